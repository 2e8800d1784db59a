#include "network.hpp"
#include "sums.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/inference/annealing.hpp>
#include <harmonium/inference/particles.hpp>
#include <harmonium/machine/two_valued.hpp>
#include <harmonium/toolkit/gradient_model.hpp>
#include <harmonium/toolkit/interruption.hpp>

namespace harmonium::bm {
namespace {

/// Its parameters are those of the centered energy in network.hpp, so the optimizer works in centered coordinates.
class GeneralMachine final : public GradientModel, public Density, public Variational {
  public:
    static constexpr auto name = "bm";
    static constexpr auto summary =
        "A Boltzmann machine in which any unit may be coupled to any other (Ackley, Hinton, Sejnowski 1985)";
    static constexpr std::array options{
        Option::integer("hidden", 0, "the number of hidden units").at_least(0).at_most(1 << 24),
        Option::plugin("visible", Kind::unit, "bernoulli", "the type of all its units, which have two values"),
        Option::integer("chains", 100, "the persistent chains of the negative phase").at_least(1),
        Option::integer("sweeps", 1, "their sweeps for each update").at_least(1),
        Option::integer("mean_field_steps", 10, "the steps of the positive phase").at_least(1),
        Option::real("init.weights", 0.1, "the standard deviation of the hidden units' first couplings")
            .at_least(0)
            .at_most(1e12),
    };

    explicit GeneralMachine(const Context& context)
        : GradientModel(context), options_(context.options), host_(context.host), hidden_(options_.integer("hidden")),
          sweeps_(options_.integer("sweeps")), steps_(options_.integer("mean_field_steps")) {}

    void build(const DataShape& shape) override {
        const Group group{"visible", options_.text("visible"), host_.create_part<Unit>(options_, "visible"),
                          shape.width};
        const std::optional<TwoValued> unit = two_valued(backend(), group);
        if (!unit || unit->tilt != 0) {
            throw options_.error("visible", "bm needs units with two values, such as bernoulli or spin; for ",
                                 group.type, " units use the model rbm");
        }
        visible_ = std::make_unique<Rbm>(backend(), Layer({group}), Layer({{"hidden", group.type, group.unit, 0}}));
        require_memory(4.0 * units() * units() * sizeof(float), text("the couplings of ", units(), " units"));
        bias_ = &add_parameter("bias", 1, units());
        couplings_ = &add_parameter("couplings", units(), units(), Decay::yes);
        offsets_.assign(std::vector<float>(units(), unit->low + unit->span / 2));
        energy_ = {bias_->values, offsets_, couplings_->values, unit->low, unit->span};
    }

    std::string shape_text() const override {
        return text("bm of ", width(), " visible and ", hidden_, " hidden ", options_.text("visible"), " units");
    }

    bool is_discrete() const override { return true; }

    void state(State& state) override {
        GradientModel::state(state);
        state.field("offsets", offsets_);
        if (!std::ranges::all_of(offsets_.to_host(), [this](float offset) {
                return offset > energy_.low && offset < energy_.low + energy_.span;
            })) {
            throw InputError("the entry offsets holds a value that is not between the units' two");
        }
    }

    void require_rows(const Split& split) const override {
        require_in_range(*visible_, split);
        require_on_support(*visible_, split);
    }

    /// Independent units with the data's means, as if each value had been seen once more.
    Result initialize(const TrainingData& data, Random random) override {
        const Moments moments(data.split.rows);
        const auto count = static_cast<double>(moments.count);
        std::vector<float> offsets = offsets_.to_host();
        std::vector<float> bias(units());
        for (int unit = 0; unit < width(); ++unit) {
            const double share = std::clamp(
                ((moments.mean[unit] - energy_.low) / energy_.span * count + 1) / (count + 2), 1e-6, 1 - 1e-6);
            offsets[unit] = static_cast<float>(energy_.low + share * energy_.span);
            bias[unit] = static_cast<float>(std::log(share / (1 - share)) / energy_.span);
        }
        std::vector<float> values(couplings_->values.view().size());
        const Matrix couplings = view_of(values, units(), units());
        random.branch("start").fill_normal(couplings);
        const auto spread = static_cast<float>(options_.real("init.weights"));
        for (int i = 0; i < units(); ++i) {
            for (int j = 0; j < units(); ++j) {
                couplings(i, j) *= i < j && j >= width() ? spread : 0;
            }
        }
        offsets_.assign(offsets);
        bias_->values.assign(bias);
        couplings_->values.assign(couplings);
        return {};
    }

    void start_training(TrainingConfig config, BatchLoader& training, Random random) override {
        GradientModel::start_training(std::move(config), training, random);
        network_ = std::make_unique<Network>(host_, energy_);
        chains_.resize(units(), options_.integer("chains"));
        Random first = random.branch("chains");
        network_->sweep(chains_, first, 0);
    }

    void training_state(State& state) override {
        GradientModel::training_state(state);
        state.field("chains", chains_);
    }

    void require_exact() const override {
        if (!is_small()) {
            throw InputError("exact enumerates at most ", most_units, " units of bm, ", most_hidden,
                             " of them hidden, but these are ", units(), " and ", hidden_,
                             "; measure with bound, which without hidden units is the likelihood");
        }
    }
    double exact_log_z() const override { return Sums(backend(), energy_).exact({}); }
    void log_density(ConstMatrix rows, std::span<double> out) const override { sum_each(rows, out, &Sums::exact); }
    void log_bound(ConstMatrix rows, std::span<double> out) const override { sum_each(rows, out, &Sums::bound); }

    Result estimate_log_z(int chains, int steps, Random& random) const override {
        if (units() <= most_units) {
            return {.numbers = {{"log_z", exact_log_z()}}};
        }
        Network network(host_, energy_);
        Array<float> states(backend(), units(), chains);
        network.follow();
        return log_z_from_weights(network.anneal(states, steps, random));
    }

    /// The chains anneal over the first half of their steps, and are then resampled by their weights.
    Rows draw(const SampleRequest& request, Random& random) const override {
        Network network(host_, energy_);
        Array<float> chains(backend(), units(), request.count);
        network.follow();
        const int cooling = (request.steps + 1) / 2;
        Array<int> picks(backend());
        picks.assign(resample(network.anneal(chains, cooling, random), request.count, random));
        Array<float> by_chain(backend(), request.count, units());
        Array<float> picked(backend(), request.count, units());
        transpose(backend(), by_chain, chains);
        select_rows(backend(), picked, by_chain, picks);
        transpose(backend(), chains, picked);
        for (int step = cooling; step <= request.steps; ++step) {
            network.sweep(chains, random);
            host_.progress("sampling", step, request.steps);
        }
        const std::vector<float> states = chains.to_host();
        const ConstMatrix by_unit = view_of(states, units(), request.count);
        Rows rows(width());
        std::vector<float> row(width());
        for (int chain = 0; chain < request.count; ++chain) {
            for (int unit = 0; unit < width(); ++unit) {
                row[unit] = energy_.low + (by_unit(unit, chain) > 0 ? energy_.span : 0);
            }
            rows.append(view_of(row));
        }
        return rows;
    }

    /// The hidden units' means or, without any, each visible unit's mean given the others.
    Rows transform(const Rows& rows) const override {
        const Sums sums(backend(), energy_);
        Rows result(hidden_ > 0 ? hidden_ : width());
        rows.for_each_block([&](int /*first*/, ConstMatrix block) {
            for (int row = 0; row < block.rows; ++row) {
                const std::vector<float> means = sums.means(std::span(block.row(row).data, block.cols));
                result.append(view_of(means).col_range(units() - result.width(), result.width()));
            }
        });
        return result;
    }

    std::vector<Gallery> galleries() const override {
        const std::vector<float> values = couplings_->values.to_host();
        const ConstMatrix upper = view_of(values, units(), units());
        Gallery gallery{text("Each ", hidden_ > 0 ? "hidden" : "visible",
                             " unit's couplings to the visible ones. Grey is 0, and each has its own scale."),
                        Rows(width())};
        std::vector<float> row(width());
        for (int unit = hidden_ > 0 ? width() : 0; unit < units(); ++unit) {
            for (int other = 0; other < width(); ++other) {
                row[other] = upper(std::min(unit, other), std::max(unit, other));
            }
            gallery.vectors.append(view_of(row));
        }
        return {gallery};
    }

  private:
    static constexpr int most_units = 24;
    static constexpr int most_hidden = 14;

    int width() const { return visible_->visible().size(); }
    int units() const { return width() + hidden_; }
    bool is_small() const { return units() <= most_units && hidden_ <= most_hidden; }

    void gradient(ConstMatrix rows, Random& random) override {
        network_->follow();
        data_.resize(units(), rows.rows);
        network_->infer(rows, data_, steps_);
        for (int sweep = 0; sweep < sweeps_; ++sweep) {
            network_->sweep(chains_, random);
        }
        network_->gradient(data_, chains_, bias_->gradient, couplings_->gradient);
    }

    void sum_each(ConstMatrix rows, std::span<double> out, double (Sums::*sum)(std::span<const float>) const) const {
        const Sums sums(backend(), energy_);
        for (int row = 0; row < rows.rows; ++row) {
            stop_if_interrupted(host_);
            out[row] = (sums.*sum)(std::span(rows.row(row).data, rows.cols));
        }
    }

    Options options_;
    Host& host_;
    int hidden_;
    int sweeps_;
    int steps_;
    /// The visible units alone, which check the rows.
    std::unique_ptr<Rbm> visible_;
    Parameter* bias_ = nullptr;
    Parameter* couplings_ = nullptr;
    Array<float> offsets_{backend()};
    Energy energy_;
    std::unique_ptr<Network> network_;
    Array<float> data_{backend()};
    Array<float> chains_{backend()};
};

} // namespace
} // namespace harmonium::bm

HARMONIUM_PLUGIN(harmonium::bm::GeneralMachine)
