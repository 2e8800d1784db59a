#include "model/model.hpp"

#include "host/defaults.hpp"

#include <algorithm>
#include <harmonium/inference.hpp>
#include <numeric>

namespace harmonium {
namespace {

void require_one_hot(const Group& units, const std::string& origin, int row, std::span<const float> values) {
    const int block = units.unit->block(units.size);
    for (int first = 0; first < units.size; first += block) {
        const float sum = std::accumulate(&values[first], &values[first] + block, 0.0F);
        if (std::abs(sum - 1) > 1e-3F) {
            throw InputError(origin, ": in row ", row + 1, ", columns ", first + 1, " to ", first + block, " sum to ",
                             sum, ", but ", units.type, " units take ", units.unit->support().description(),
                             "; check the data and the size of a block");
        }
    }
}

std::string cure_for(const Support& support) {
    if (!support.bounded()) {
        return text("add preprocess { rescale { clamp true } }, or use ", defaults::real_unit, " units");
    }
    const std::string ends =
        support.low == 0 && support.high == 1 ? "" : text("low ", support.low, "  high ", support.high, " ");
    return text("add preprocess { rescale { ", ends,
                "} }, with clamp true if these rows pass the training rows' range");
}

} // namespace

Stage make_stage(Session& session, std::string name, const Choice& visible, int width, const Choice& hidden,
                 int classes) {
    const int units = hidden.options.integer("units");
    if (session.backend().shares_host_memory()) {
        require_memory((static_cast<double>(width) + classes + 8) * (units + 8.0) * sizeof(float),
                       text("a model of ", width, " x ", units, " units"));
    }
    std::vector<Group> below{{"visible", visible.name(), session.make<Unit>(visible), width}};
    if (classes > 0) {
        below.push_back({"label", defaults::label_unit, session.create<Unit>(defaults::label_unit), classes});
    }
    Layer above({{"hidden", hidden.name(), session.make<Unit>(hidden), units}});
    return {std::move(name), visible, hidden, Rbm(session.backend(), Layer(std::move(below)), std::move(above))};
}

std::string Model::description() const {
    if (baseline_choice) {
        return text(baseline_choice->name(), " on ", baseline->width(), " values");
    }
    std::vector<std::string> parts;
    for (const Stage& stage : stages) {
        const Rbm& rbm = stage.rbm;
        parts.push_back(text(stage.name, stage.name.empty() ? "" : ": ", rbm.data_units().size, " ",
                             stage.visible.name(),
                             rbm.labels() != nullptr ? text(" and ", rbm.labels()->size, " classes") : "", " x ",
                             rbm.hidden().size(), " ", stage.hidden.name()));
    }
    return joined(parts, "; ");
}

Split pass_up(const Stage& stage, const Split& split, Random* random) {
    Feed feed(stage.rbm.backend(), split);
    return {text(split.origin, ", as hidden ", random != nullptr ? "states" : "means", " of the layer ", stage.name),
            random != nullptr ? hidden_samples(stage.rbm, feed, *random) : hidden_means(stage.rbm, feed),
            split.classes};
}

Rows pass_down(const Model& model, Rows top_visible, Random* random) {
    for (std::size_t index = model.stages.size() - 1; index > 0; --index) {
        top_visible = visible_given(model.stages[index - 1].rbm, top_visible, random);
    }
    return top_visible;
}

void require_in_range(const Rbm& rbm, const Split& split) {
    const Group& units = rbm.data_units();
    const Support support = units.unit->support();
    const float low = std::max(support.low, -std::numeric_limits<float>::max());
    const float high = std::min(support.high, std::numeric_limits<float>::max());
    split.rows.for_each_block([&](int first, ConstMatrix block) {
        for (int row = 0; row < block.rows; ++row) {
            const std::span values(block.row(row).data, block.cols);
            int inside = 0;
#pragma omp simd reduction(+ : inside)
            for (int col = 0; col < block.cols; ++col) {
                inside += static_cast<int>(values[col] >= low) & static_cast<int>(values[col] <= high);
            }
            if (inside < block.cols) {
                const auto bad =
                    std::ranges::find_if_not(values, [&](float value) { return value >= low && value <= high; });
                throw InputError(split.origin, ": row ", first + row + 1, ", column ", bad - values.begin() + 1, " is ",
                                 *bad, ", but ", units.type, " units take ",
                                 Support::interval(support.low, support.high).description(), "; ", cure_for(support));
            }
            if (support.one_hot) {
                require_one_hot(units, split.origin, first + row, values);
            }
        }
    });
}

} // namespace harmonium
