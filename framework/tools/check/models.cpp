#include "tools/check/models.hpp"

#include "host/defaults.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/abilities/tested_on.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/estimator.hpp>
#include <harmonium/machine/enumeration.hpp>
#include <numeric>

namespace harmonium::check {
namespace {

/// Every state of the smaller discrete layer, with its log-probability plus log Z.
struct Enumeration {
    bool of_visible;
    Rbm rbm;
    Batch states;
    std::vector<double> log_weights;

    explicit Enumeration(const Rbm& model)
        : of_visible(log2_state_count(model.visible()) <= log2_state_count(model.hidden())),
          rbm(of_visible ? model.clone() : model.transposed()),
          states(rbm, static_cast<int>(std::lround(std::exp2(log2_state_count(rbm.visible()))))) {
        write_states(rbm.backend(), rbm.visible(), 0, states.visible);
        rbm.update_inputs(states);
        Array<double> sums(rbm.backend(), states.rows());
        rbm.free_energy(states, {.out = sums, .scale = -1});
        log_weights = sums.to_host();
    }
};

} // namespace

Group make_group(Host& host, const std::string& role, const std::string& type, int size, const Settings& settings) {
    return {.role = role, .type = type, .unit = host.create<Unit>(type, settings), .size = size};
}

void randomize(Rbm& rbm, float weights, std::uint64_t seed) {
    Random random(seed, "test model");
    const auto draw = [&](Matrix out, bool is_scale, float spread) {
        std::vector<float> values(out.size());
        is_scale ? random.fill_uniform(view_of(values)) : random.fill_normal(view_of(values));
        for (float& value : values) {
            value = is_scale ? 0.6F + value : spread * value;
        }
        upload(rbm.backend(), out, view_of(values, out.rows, out.cols));
    };
    const auto draw_layer = [&](const Layer& layer, Matrix parameters) {
        for (const Group& group : layer.groups()) {
            for (int index = 0; index < std::ssize(group.parameters); ++index) {
                draw(group.part(parameters).row(index), group.parameters[index].floor > 0, 0.5F);
            }
        }
    };
    draw(rbm.parameters.weights, false, weights);
    draw_layer(rbm.visible(), rbm.parameters.visible);
    draw_layer(rbm.hidden(), rbm.parameters.hidden);
}

std::vector<TinyModel> tiny_models(Host& host) {
    std::vector<TinyModel> models;
    const auto add = [&](const char* name, std::vector<Group> visible, const char* hidden, int hidden_size) {
        models.push_back({name, Rbm(host.backend(), Layer(std::move(visible)),
                                    Layer({make_group(host, "hidden", hidden, hidden_size)}))});
        randomize(models.back().rbm, 0.9F, models.size());
    };
    const auto visible = [&](const char* type, int size) { return make_group(host, "visible", type, size); };
    add("binary", {visible(defaults::binary_unit, 4)}, defaults::binary_unit, 3);
    add("real visible", {visible(defaults::real_unit, 2)}, defaults::binary_unit, 3);
    add("real hidden", {visible(defaults::binary_unit, 3)}, defaults::real_unit, 2);
    add("labels", {visible(defaults::binary_unit, 2), make_group(host, "label", defaults::label_unit, 3)},
        defaults::binary_unit, 3);
    return models;
}

std::vector<TinyModel> wide_models(Host& host) {
    constexpr int many = 70;
    constexpr int few = 4;
    std::vector<TinyModel> models;
    const auto add = [&](const char* name, int visible, int hidden) -> Rbm& {
        models.push_back(
            {name, Rbm(host.backend(), Layer({make_group(host, "visible", defaults::binary_unit, visible)}),
                       Layer({make_group(host, "hidden", defaults::binary_unit, hidden)}))});
        randomize(models.back().rbm, 0.3F, 5);
        return models.back().rbm;
    };
    // Units that lean far to one side let samplers of single changes mix soon, and make the moves' odds differ widely.
    Rbm& wide = add("wide visible", many, few);
    std::vector<float> visible = wide.parameters.visible.to_host();
    std::vector<float> hidden = wide.parameters.hidden.to_host();
    const std::vector<float> weights = wide.parameters.weights.to_host();
    for (int unit = 0; unit < many; ++unit) {
        visible[unit] += unit % 3 == 0 ? 2.5F : -2.5F;
        for (int other = 0; other < few; ++other) {
            hidden[other] -= math::sigmoid(visible[unit]) * weights[unit * few + other];
        }
    }
    wide.parameters.visible.assign(visible);
    wide.parameters.hidden.assign(hidden);
    wide.base.visible.assign(visible);
    add("wide hidden", few, many);
    return models;
}

int suiting_width(const Unit& unit, int least) {
    constexpr int most = 1024;
    for (int width = least;; ++width) {
        try {
            unit.block(width);
            return width;
        } catch (const InputError&) {
            if (width >= most) {
                throw;
            }
        }
    }
}

Rbm asked_model(Host& host, const TestCase& asked) {
    const auto group = [&](const char* role, const std::string& type, int size) {
        Group made = make_group(host, role, type.empty() ? defaults::binary_unit : type, size);
        made.size = size > 0 ? size : suiting_width(*made.unit, 3);
        return Layer({made});
    };
    Rbm rbm(host.backend(), group("visible", asked.visible, asked.shape.height * asked.shape.width),
            group("hidden", asked.hidden, 0));
    if (constexpr double most_bits = 16;
        std::min(log2_state_count(rbm.visible()), log2_state_count(rbm.hidden())) > most_bits) {
        throw InputError("tested_on() describes a machine without a known truth; one layer must have few states");
    }
    randomize(rbm, std::min(0.9F, 1.8F / std::sqrt(static_cast<float>(rbm.visible().size()))), 6);
    return rbm;
}

double exact_log_z(const Rbm& rbm) { return log_sum_exp(Enumeration(rbm).log_weights); }

std::vector<float> exact_draws(const Rbm& rbm, int rows, Random& random) {
    const Enumeration all(rbm);
    const double log_z = log_sum_exp(all.log_weights);
    std::vector<double> cumulative(all.log_weights.size());
    std::transform_inclusive_scan(all.log_weights.begin(), all.log_weights.end(), cumulative.begin(), std::plus(),
                                  [log_z](double log_weight) { return std::exp(log_weight - log_z); });
    std::vector<float> points(rows);
    random.fill_uniform(view_of(points));
    std::vector<int> picks(rows);
    std::ranges::transform(points, picks.begin(), [&](float point) {
        return static_cast<int>(std::lower_bound(cumulative.begin(), cumulative.end() - 1, point) - cumulative.begin());
    });
    Array<int> indices(rbm.backend());
    indices.assign(picks);
    Batch drawn(all.rbm, rows);
    drawn.select(all.states, indices);
    if (all.of_visible) {
        return drawn.visible.to_host();
    }
    all.rbm.draw_hidden(drawn, random);
    return drawn.hidden.to_host();
}

Split foreign_rows(const Rbm& rbm, int rows) {
    Rbm other = rbm.clone();
    randomize(other, 0.9F, 100);
    Random random(1, "foreign rows");
    return as_split(rbm, exact_draws(other, rows, random));
}

Split as_split(const Rbm& rbm, const std::vector<float>& states) {
    const int width = rbm.visible().size();
    const ConstMatrix all = view_of(states, static_cast<int>(states.size()) / width, width);
    Split split{.origin = "test rows", .rows = Rows(rbm.data_units().size)};
    split.rows.append(rbm.data_units().part(all));
    for (int row = 0; rbm.labels() != nullptr && row < all.rows; ++row) {
        const float* one_hot = rbm.labels()->part(all).row(row).data;
        split.classes.push_back(static_cast<int>(std::find(one_hot, one_hot + rbm.labels()->size, 1.0F) - one_hot));
    }
    return split;
}

} // namespace harmonium::check
