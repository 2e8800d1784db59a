#include "covariates.hpp"
#include "joint.hpp"

#include <algorithm>
#include <harmonium/abilities/conditional.hpp>
#include <harmonium/abilities/tested_on.hpp>
#include <harmonium/machine/pairing.hpp>
#include <harmonium/toolkit/bipartite_model.hpp>

namespace harmonium::conditional {
namespace {

class ConditionalMachine final : public Model, public Conditional, public Density, public TestedOn {
  public:
    static constexpr auto name = "conditional";
    static constexpr auto summary = "An RBM whose biases follow covariates; `model.given` and `data.lags` imply it";
    static constexpr std::array options{
        Option::plugin("visible", Kind::unit, "bernoulli", "the units that hold the modelled columns"),
        Option::plugin("hidden", Kind::unit, "bernoulli",
                       "the hidden units; by default one for each column, from 10 to 500"),
        Option::real("init.weights", 0.2, "the first weights' standard deviation").at_least(0).at_most(1e12),
        Option::real("init.tau", 0.1, "the first mixture weight of a hidden unit over Gaussian units").above(0),
        BipartiteModel::gap_sweeps_option,
    };

    explicit ConditionalMachine(const Context& context) : host_(context.host), options_(context.options) {}

    Abilities plugin_abilities() const override { return {.masks = true, .groups = true}; }
    TestCase tested_on() const override { return {.given = 1}; }

    void build(const DataShape& shape) override {
        std::vector<Group> groups = shape.groups;
        if (groups.empty()) {
            groups.push_back(
                {"visible", options_.text("visible"), host_.create_part<Unit>(options_, "visible"), shape.width});
        }
        covariates_ = std::make_unique<Covariates>(groups, shape.given);
        hidden_ = {"hidden", options_.text("hidden"), host_.create_part<Unit>(options_, "hidden"),
                   options_.has("hidden.units") ? options_.integer("hidden.units")
                                                : std::clamp(covariates_->modelled_columns(), 10, 500)};
        const double features = covariates_->features();
        require_memory(4 * sizeof(float) * (Layer(groups).size() + features) * (hidden_.size + 2 * features),
                       text("a model with ", features, " covariates"));
        joint_ = std::make_unique<Joint>(host_, *covariates_, hidden_);
    }

    Settings settled_options() const override { return {{"hidden.units", text(hidden_.size)}}; }
    std::string shape_text() const override {
        return text(covariates_->modelled_columns(), " columns x ", hidden_.size, " ", hidden_.type, ", given ",
                    covariates_->features(), " features");
    }
    bool is_discrete() const override {
        return std::ranges::all_of(covariates_->modelled(),
                                   [](const Group& group) { return group.unit->support().is_discrete(); });
    }

    std::vector<LearnedParameter> learned_parameters() override {
        Parameters& all = joint_->parameters();
        return {{"weights", &all.weights}, {"visible", &all.visible}, {"hidden", &all.hidden}};
    }
    void state(State& state) override {
        joint_->state(state);
        state.field("given", *covariates_);
    }

    void require_rows(const Split& split) const override { require_on_support(modelled(), modelled_of(split)); }
    void require_trainable() const override {
        if (const auto pair = unbounded_pair(modelled())) {
            throw options_.error(
                "hidden", *pair,
                " are both unbounded, so Z is infinite once the weights grow; use bounded hidden units");
        }
    }

    Result initialize(const TrainingData& data, Random random) override {
        covariates_->fit(data.split);
        joint_->initialize(modelled_of(data.split), start(), random.branch("start"));
        return {};
    }

    std::string train_keys() const override {
        return "estimator sampler statistics optimizer weight_decay l1b log_penalty";
    }

    void start_training(TrainingConfig config, BatchLoader& training, Random random) override {
        // Any other would take the covariates for columns to model.
        if (!dynamic_cast<const Objective&>(*config.estimator).uses_sampler() &&
            config.estimator->plugin_name() != std::string_view("pseudo_likelihood")) {
            throw InputError("train.estimator: ", config.estimator->plugin_name(),
                             " cannot train a conditional model; use likelihood or pseudo_likelihood");
        }
        if (const std::string_view sampler = config.sampler ? config.sampler->plugin_name() : "";
            sampler == "coupled" || sampler == "pmcmc") {
            throw InputError("train.sampler: ", sampler,
                             " needs chains of one distribution, and here each has a row's own; use pcd, pt or cd");
        }
        config.estimator->require_applicable(modelled(), modelled_of(training.split()));
        covariates_->note_gaps(training.split().rows);
        joint_->start_training(std::move(config), training.split().rows, random);
    }
    void begin_epoch(BatchLoader& /*training*/) override { joint_->begin_epoch(); }
    void update(const Minibatch& minibatch) override {
        joint_->update(std::span(minibatch.loader.order()).subspan(minibatch.first, minibatch.rows), minibatch.epoch,
                       minibatch.schedule, options_.integer("gap_sweeps"));
    }
    void training_state(State& state) override { joint_->training_state(state); }
    Result training_diagnostics() const override { return joint_->diagnostics(); }

    Rows draw(const SampleRequest& /*request*/, Random& /*random*/) const override {
        throw InputError("this model draws rows given their covariates; name a file of those with `sample --given`, or "
                         "have `complete` draw the cells that rows lack");
    }
    Rows transform(const Rows& rows) const override { return joint_->hidden_means(rows); }

    void require_exact() const override {
        if (!joint_->is_exact()) {
            throw InputError("each row has a Z of its own, and both layers have too many states to list them for all; "
                             "measure with likelihood");
        }
    }
    void log_density(ConstMatrix rows, std::span<double> out) const override {
        int unsettled = 0;
        std::ranges::copy(joint_->log_probabilities(Rows(rows), {}, unsettled), out.begin());
    }

    std::vector<double> log_probabilities(BatchLoader& rows) const override {
        return joint_->log_probabilities(asked(rows), rows.gap_effort, rows.unsettled_rows = 0);
    }

    std::vector<double> independent_log_probabilities(const Split& training, BatchLoader& rows) const override {
        if (!independent_) {
            fit_independent(training);
        }
        int unsettled = 0;
        return independent_->log_probabilities(asked(rows), {}, unsettled);
    }

    const Rbm& modelled() const override { return joint_->plain(); }
    void for_each_posterior(BatchLoader& rows, const Visit& visit) const override {
        joint_->for_each_posterior(asked(rows), rows.gap_effort, rows.unsettled_rows = 0, visit);
    }

  private:
    StartSettings start() const { return {options_.real("init.weights"), options_.real("init.tau")}; }
    Split modelled_of(const Split& split) const {
        return {split.origin, covariates_->modelled_of(split.rows), {}, split.weights};
    }
    static Rows asked(const BatchLoader& rows) { return rows.split().rows.select(rows.order()); }

    /// Without hidden units one sweep is an exact sample, and the likelihood is that of a generalised linear model.
    void fit_independent(const Split& training) const {
        constexpr int updates = 4000;
        constexpr int batch = 100;
        const Split plain = training.weights.empty() ? training : training.by_weight(4 * training.rows.count());
        Group none = hidden_;
        none.size = 0;
        independent_ = std::make_unique<Joint>(host_, *covariates_, none);
        Random random(0, "independent columns");
        independent_->initialize(modelled_of(plain), start(), random);
        independent_->start_training(
            {.estimator = host_.create<Estimator>("likelihood"),
             .sampler = host_.create<Sampler>("pcd"),
             .statistics = host_.create<Statistics>("centered"),
             .optimizer = host_.create<Optimizer>("sgd"),
             .chains = batch,
             .rate = 0.2F / std::max(1.0F, static_cast<float>(covariates_->features()) / batch),
             .weight_decay = 0.1F / static_cast<float>(training.rows.count())},
            plain.rows, random.branch("train"));
        for (int update = 0; update < updates; ++update) {
            std::vector<int> rows = random.integers(batch, plain.rows.count());
            std::ranges::sort(rows);
            rows.erase(std::ranges::unique(rows).begin(), rows.end());
            independent_->update(rows, 1, 1 - static_cast<float>(update) / updates, 1);
            host_.progress("fitting independent columns", update + 1, updates);
        }
    }

    Host& host_;
    Options options_;
    Group hidden_;
    std::unique_ptr<Covariates> covariates_;
    std::unique_ptr<Joint> joint_;
    mutable std::unique_ptr<Joint> independent_;
};

} // namespace
} // namespace harmonium::conditional

HARMONIUM_PLUGIN(harmonium::conditional::ConditionalMachine)
