#include "legs.hpp"
#include "potts_chains.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/abilities/pairwise.hpp>
#include <harmonium/inference/partition.hpp>
#include <harmonium/inference/target.hpp>
#include <harmonium/machine/two_valued.hpp>
#include <harmonium/toolkit/detail/start.hpp>
#include <harmonium/toolkit/gradient_model.hpp>

namespace harmonium::bm {
namespace {

/// Its parameters are those of the centered energy in energy.hpp, so the optimizer works in centered coordinates.
class GeneralMachine final : public GradientModel, public Density, public Variational, public Pairwise {
  public:
    static constexpr auto name = "bm";
    static constexpr auto summary =
        "A Boltzmann machine in which any unit may be coupled to any other (Ackley, Hinton, Sejnowski 1985)";
    static constexpr std::array options{
        Option::integer("hidden", 0, "the number of hidden units").at_least(0).at_most(1 << 24),
        Option::plugin("visible", Kind::unit, "bernoulli", "the type of all its units: two-valued, or categorical"),
        Option::integer("chains", 100, "the persistent chains of the negative phase").at_least(1),
        Option::integer("sweeps", 1, "their sweeps for each update").at_least(1),
        Option::integer("mean_field_steps", 10, "the steps of the positive phase").at_least(1),
        Option::real("init.weights", 0.1, "the standard deviation of the hidden units' first couplings")
            .at_least(0)
            .at_most(1e12),
    };

    explicit GeneralMachine(const Context& context)
        : GradientModel(context), options_(context.options), host_(context.host), hidden_(options_.integer("hidden")) {}

    Abilities plugin_abilities() const override { return {.weights = is_potts_, .groups = true}; }
    std::string train_keys() const override { return "estimator " + GradientModel::train_keys(); }

    void build(const DataShape& shape) override {
        std::vector<Group> groups = shape.groups;
        if (groups.empty()) {
            groups.push_back(
                {"visible", options_.text("visible"), host_.create_part<Unit>(options_, "visible"), shape.width});
        }
        is_potts_ = std::ranges::any_of(groups, &Group::indexed);
        const TwoValued unit = common_unit(groups);
        visible_ = std::make_unique<Rbm>(backend(), Layer(groups),
                                         Layer({{"hidden", "bernoulli", host_.create<Unit>("bernoulli"), 0}}));
        require_memory(4.0 * units() * units() * sizeof(float), text("the couplings of ", units(), " units"));
        bias_ = &add_parameter("bias", 1, units());
        couplings_ = &add_parameter("couplings", units(), units(), Decay::yes);
        offsets_.assign(std::vector<float>(units(), unit.low + unit.span / 2));
        std::vector<int> variables = evenly_spaced(0, units());
        for (const Variable& variable : variables_of(visible_->visible())) {
            std::fill_n(variables.begin() + variable.first, variable.size, variable.first);
        }
        variables_.assign(variables);
        energy_ = {bias_->values, offsets_, couplings_->values, variables_, unit.low, unit.span};
        form_ = (is_potts_ ? potts_form : binary_form)({host_, options_, *visible_, energy_});
    }

    std::string shape_text() const override {
        return is_potts_ ? text("bm of ", visible_->data_columns(), " variables with ", width(), " units")
                         : text("bm of ", width(), " visible and ", hidden_, " hidden ", visible_->data_units().type,
                                " units");
    }

    bool is_discrete() const override { return true; }

    void state(State& state) override {
        GradientModel::state(state);
        state.field("offsets", offsets_);
        const auto is_inside = [this](float mean) { return mean > energy_.low && mean < energy_.low + energy_.span; };
        if (!std::ranges::all_of(offsets_.to_host(), is_inside)) {
            throw InputError("the entry offsets holds a value that is not between the units' two");
        }
        if (state.is_restoring() ? state.has("modes") : !modes_.empty()) {
            state.field("modes", modes_);
        }
        if (modes_.size() % width() != 0 || !std::ranges::all_of(modes_, is_inside)) {
            throw InputError("the entry modes does not hold means of the visible units; remove it");
        }
        // For readers of the file alone.
        if (!state.is_restoring()) {
            std::vector<float> uncentered = fields();
            state.field("fields", uncentered);
        }
    }

    void require_rows(const Split& split) const override {
        require_in_range(*visible_, split);
        require_on_support(*visible_, split);
    }

    /// Independent units with the data's means, as if each value had been seen once more.
    Result initialize(const TrainingData& data, Random random) override {
        const Moments moments = visible_moments(*visible_, data.split);
        const auto count = static_cast<double>(moments.count);
        std::vector<float> offsets = offsets_.to_host();
        std::vector<float> bias(units());
        for (const auto& [first, size, is_bit] : variables_of(visible_->visible())) {
            for (int unit = first; unit < first + size; ++unit) {
                const double seen = (moments.mean[unit] - energy_.low) / energy_.span * count;
                const double share = std::clamp((seen + 1) / (count + (is_bit ? 2 : size)), 1e-6, 1 - 1e-6);
                offsets[unit] = static_cast<float>(energy_.low + share * energy_.span);
                bias[unit] = static_cast<float>(std::log(is_bit ? share / (1 - share) : share) / energy_.span);
            }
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
        const std::string objective = config.estimator ? config.estimator->plugin_name() : "likelihood";
        GradientModel::start_training(std::move(config), training, random);
        batch_ = Batch(*visible_, 0);
        find_modes(training.split());
        pairs_.reset();
        if (objective == "pseudo_likelihood" && hidden_ == 0) {
            pairs_.emplace(backend(), energy_);
            return;
        }
        if (objective != "likelihood") {
            host_.warn(text("train.estimator ", objective,
                            " does not apply to this bm, which learns the likelihood "
                            "instead; without hidden units it also takes pseudo_likelihood"));
        }
        Random first = random.branch("chains");
        form_->start_chains(first);
    }

    void update(const Minibatch& minibatch) override {
        minibatch.loader.load(*visible_, minibatch.first, minibatch.rows, batch_);
        GradientModel::update(minibatch);
    }

    void training_state(State& state) override {
        GradientModel::training_state(state);
        if (!pairs_) {
            form_->chains_state(state);
        }
    }

    void prepare_measures(Occasion /*occasion*/, BatchLoader& rows) override {
        if (modes_.empty()) {
            find_modes(rows.split());
        }
    }

    void require_exact() const override {
        if (const std::string excess = form_->excess(); !excess.empty()) {
            throw InputError(excess, "; measure with bound, which without hidden units is the likelihood");
        }
    }
    double exact_log_z() const override { return form_->exact_log_z(); }
    void log_density(ConstMatrix rows, std::span<double> out) const override { form_->log_density(rows, out); }
    void log_bound(ConstMatrix rows, std::span<double> out) const override { form_->log_bound(rows, out); }
    Result estimate_log_z(int chains, int steps, Random& random) const override {
        if (form_->has_exact_log_z()) {
            return {.numbers = {{"log_z", exact_log_z()}}};
        }
        const Particles& found = measured_.emplace(fields(), particles(chains, steps, random)).second;
        Result result{.numbers = {{"log_z", found.log_z.value},
                                  {"stderr", found.log_z.error},
                                  {"effective_sample_size", effective_count(found.log_weights)}}};
        if (!found.log_z.settled()) {
            result.warnings.push_back(found.log_z.doubt);
        }
        return result;
    }

    Rows draw(const SampleRequest& request, Random& random) const override {
        constexpr int usual_steps = 1000;
        const bool has_enough = measured_ && measured_->first == fields() &&
                                3 * effective_count(measured_->second.log_weights) > request.count;
        const Particles found =
            has_enough ? measured_->second : particles(request.count, std::max(request.steps, usual_steps), random);
        if (!has_enough && !found.log_z.settled()) {
            host_.warn(found.log_z.doubt + ", so the modes' shares among the samples may be off; give more --steps");
        }
        const Rows states = form_->swept(found.states.select(resample(found.log_weights, request.count, random)),
                                         request.steps, random);
        Rows rows(visible_->data_columns());
        Array<float> visible(backend());
        states.for_each_block([&](int /*first*/, ConstMatrix block) {
            visible.assign(block.col_range(0, width()));
            append_data(rows, *visible_, visible);
        });
        return rows;
    }

    Rows transform(const Rows& rows) const override { return form_->transform(rows); }

    bool is_pairwise() const override { return hidden_ == 0; }
    std::vector<float> pair_couplings() const override {
        return download(backend(), Pairs(backend(), energy_).couplings());
    }

    std::vector<Gallery> galleries() const override {
        if (is_potts_) {
            return {};
        }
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
    int width() const { return visible_->visible().size(); }
    int units() const { return width() + hidden_; }

    void find_modes(const Split& split) {
        constexpr int most_clusters = 6;
        Random random(0, "modes");
        modes_ = cluster_means(clusters_of(hints_from(*visible_, split, random), most_clusters), energy_);
    }

    Particles particles(int samples, int most_steps, Random& random) const {
        require_memory(sizeof(float) * 8.0 * samples * units(), text(samples, " chains"));
        return anneal_legs(*form_, {host_, options_, *visible_, energy_}, modes_, samples, most_steps, random);
    }

    std::vector<float> fields() const { return download(backend(), Pairs(backend(), energy_).fields()); }

    /// The two values that every unit has. Those of a category's are 0 and 1.
    TwoValued common_unit(const std::vector<Group>& groups) const {
        constexpr TwoValued bit{0, 1, 0, 0};
        const TwoValued common = is_potts_ ? bit : two_valued(backend(), groups.front()).value_or(bit);
        for (const Group& group : groups) {
            const std::optional<TwoValued> unit =
                group.indexed && group.unit->bias_only() ? bit : two_valued(backend(), group);
            if (!unit || unit->tilt != 0 || unit->low != common.low || unit->span != common.span) {
                throw options_.error("visible",
                                     "bm needs units with two values, such as bernoulli or spin, or categorical ones "
                                     "with bits beside them; for ",
                                     group.type, " units use the model rbm");
            }
        }
        if (is_potts_ && hidden_ > 0) {
            throw options_.error("hidden",
                                 "over categorical units bm has no hidden ones; set this to 0, or use the model rbm");
        }
        return common;
    }

    void gradient(ConstMatrix /*rows*/, Random& random) override {
        if (pairs_) {
            pairs_->follow();
            pairs_->pseudo_likelihood_gradient(visible_->visible(), batch_, bias_->gradient, couplings_->gradient);
        } else {
            form_->gradient(batch_, bias_->gradient, couplings_->gradient, random);
        }
    }

    Options options_;
    Host& host_;
    int hidden_;
    bool is_potts_ = false;
    /// The visible units alone, which check and load the rows.
    std::unique_ptr<Rbm> visible_;
    Parameter* bias_ = nullptr;
    Parameter* couplings_ = nullptr;
    Array<float> offsets_{backend()};
    Array<int> variables_{backend()};
    Energy energy_;
    std::unique_ptr<Form> form_;
    /// The visible units' means in each cluster of the training rows, from which annealing starts.
    std::vector<float> modes_;
    /// The particles of the last log Z, with the fields by which to tell whether the parameters have changed since.
    mutable std::optional<std::pair<std::vector<float>, Particles>> measured_;
    Batch batch_{backend()};
    /// Only under the pseudo-likelihood, which has no chains.
    std::optional<Pairs> pairs_;
};

} // namespace
} // namespace harmonium::bm

HARMONIUM_PLUGIN(harmonium::bm::GeneralMachine)
