#include <algorithm>
#include <cmath>
#include <harmonium/compute/ops.hpp>
#include <harmonium/toolkit/bipartite_model.hpp>
#include <harmonium/toolkit/inference.hpp>

namespace harmonium {
namespace {

/// How many training rows the hidden base is matched on, during training and at its end.
constexpr int rows_for_passing_base = 1000;
constexpr int rows_for_final_base = 10'000;

/// Units that share a parameter have one entry.
void shared_state(State& state, const std::string& name, Backend& backend, Matrix values, int shared) {
    const Matrix runs{values.data, values.cols / shared, shared, shared};
    Array<float> own(backend, runs.rows);
    transpose(backend, own, runs.col_range(0, 1));
    state.field(name, backend, own.view(), {runs.rows});
    if (state.is_restoring()) {
        transpose(backend, runs, own.view().repeated(shared));
    }
}

/// Centered statistics measure rows from their mean, and real-valued columns in their standard deviations.
void settle_clipping(TrainingConfig& config, const Rbm& rbm, const Moments& moments, BatchLoader& training) {
    const auto* coordinates = dynamic_cast<const Coordinates*>(config.statistics.get());
    const bool centered = coordinates != nullptr && coordinates->is_centered();
    config.clip_scales.assign(rbm.visible().size(), 1);
    std::vector<int> units;
    for (const Group& group : rbm.visible().groups()) {
        for (int unit = group.first; group.holds_data() && unit < group.first + group.size; ++unit) {
            units.push_back(unit);
            if (centered && group.unit->support().all_reals() && !moments.constant(unit)) {
                config.clip_scales[unit] = static_cast<float>(std::sqrt(moments.variance[unit]));
            }
        }
    }
    double longest = 0;
    training.for_each_batch(rbm, [&](int /*first*/, const Batch& batch) {
        const std::vector<float> values = batch.visible.to_host();
        const ConstMatrix rows = view_of(values, batch.rows(), rbm.visible().size());
        for (int row = 0; row < rows.rows; ++row) {
            double square = 0;
            for (const int unit : units) {
                square +=
                    math::square((rows(row, unit) - (centered ? moments.mean[unit] : 0)) / config.clip_scales[unit]);
            }
            longest = std::max(longest, square);
        }
    });
    config.clip_norm = config.clip * static_cast<float>(std::sqrt(longest));
}

Rows run_chains(Host& host, const Rbm& rbm, const SampleRequest& request, Random& random) {
    require_memory(3.0 * request.count * (rbm.visible().size() + rbm.hidden().size()) * sizeof(float),
                   text(request.count, " chains"));
    request.sampler->start(rbm, request.count, random);
    const bool keeps_log_z = dynamic_cast<const UpdateReview*>(request.sampler) != nullptr;
    Pass pass = rbm.fixed_pass(keeps_log_z ? 0 : Pass::for_samples);
    pass.deferred = pass.deferred && request.sampler->plugin_abilities().passes;
    Rows rows(rbm.data_columns());
    in_pass(rbm.backend(), pass, [&] {
        for (int step = 1; step < request.steps; ++step) {
            request.sampler->advance(rbm, nullptr, random);
            host.progress("sampling", step, request.steps);
        }
        append_data(rows, rbm, request.sampler->advance(rbm, nullptr, random).batch.visible);
    });
    host.progress("sampling", request.steps, request.steps);
    return rows;
}

} // namespace

void unit_state(State& state, const Layer& layer, Array<float>& parameters, std::string_view infix, int shared) {
    for (const Group& group : layer.groups()) {
        for (int index = 0; index < std::ssize(group.parameters); ++index) {
            const std::string name = text(group.role, infix, group.parameters[index].name);
            const Matrix values = group.part(parameters.view()).row(index);
            shared > 1 ? shared_state(state, name, parameters.backend(), values, shared)
                       : state.field(name, parameters.backend(), values, {group.size});
            if (state.is_restoring() && group.parameters[index].floor > 0 &&
                std::ranges::any_of(download(parameters.backend(), values), [](float value) { return value <= 0; })) {
                throw InputError("the entry ", name, " holds a value that is not positive");
            }
        }
    }
}

BipartiteModel::BipartiteModel(const Context& context)
    : host_(context.host), batch_(context.host.backend()),
      gap_sweeps_(context.options.has(gap_sweeps_option.name) ? context.options.integer(gap_sweeps_option.name)
                                                              : static_cast<int>(gap_sweeps_option.default_number)) {}

std::vector<Group> BipartiteModel::data_groups(const DataShape& shape, const Options& given) const {
    if (!shape.groups.empty()) {
        return shape.groups;
    }
    return {{"visible", given.text("visible"), host_.create_part<Unit>(given, "visible"), shape.width}};
}

std::string BipartiteModel::data_text() const {
    std::map<std::string, int> counts;
    for (const Group& group : rbm_->visible().groups()) {
        if (group.holds_data()) {
            counts[group.type] += group.columns();
        }
    }
    std::string words;
    for (const auto& [type, count] : counts) {
        words += text(words.empty() ? "" : ", ", count, " ", type);
    }
    return words;
}

void BipartiteModel::build_machine(std::vector<Group> visible, std::vector<Group> hidden, const StartSettings& start,
                                   std::shared_ptr<const Wiring> wiring) {
    const auto size_of = [](const std::vector<Group>& groups) {
        double size = 0;
        for (const Group& group : groups) {
            if (group.role.empty() || group.type.empty() || !group.unit) {
                throw RunError(
                    "a Group for build_machine needs a role, a type and a unit, by which a model file knows it");
            }
            size += group.size;
        }
        return size;
    };
    if (host_.backend().shares_host_memory()) {
        require_memory((wiring ? 8 : size_of(visible) + 8) * (size_of(hidden) + 8) * sizeof(float),
                       text("a model of ", size_of(visible), " x ", size_of(hidden), " units"));
    }
    rbm_ =
        std::make_unique<Rbm>(host_.backend(), Layer(std::move(visible)), Layer(std::move(hidden)), std::move(wiring));
    start_ = start;
}

bool BipartiteModel::is_discrete() const {
    return std::ranges::all_of(rbm_->visible().groups(),
                               [](const Group& group) { return group.unit->support().is_discrete(); });
}

std::vector<LearnedParameter> BipartiteModel::learned_parameters() {
    Parameters& parameters = rbm_->parameters;
    return {{"weights", &parameters.weights}, {"visible", &parameters.visible}, {"hidden", &parameters.hidden}};
}

void BipartiteModel::state(State& state) {
    Rbm& rbm = *rbm_;
    for (const WeightBlock& block : rbm.weight_blocks()) {
        state.field(block.name, rbm.backend(), block.part(rbm.parameters.weights.view()), {block.rows, block.cols});
    }
    unit_state(state, rbm.visible(), rbm.parameters.visible, ".");
    const int shared = rbm.wiring() != nullptr ? rbm.wiring()->shared() : 1;
    unit_state(state, rbm.hidden(), rbm.parameters.hidden, ".", shared);
    has_base_ = state.is_restoring() ? state.has(rbm.data_units().role + ".base.bias") : has_base_;
    if (has_base_) {
        unit_state(state, rbm.visible(), rbm.base.visible, ".base.");
        unit_state(state, rbm.hidden(), rbm.base.hidden, ".base.", shared);
    } else if (state.is_restoring()) {
        rbm.use_uniform_base();
    }
}

Result BipartiteModel::initialize(const TrainingData& data, Random random) {
    harmonium::initialize(*rbm_, visible_moments(*rbm_, data.split), start_, random.branch("start"));
    return {};
}

void BipartiteModel::start_training(TrainingConfig config, BatchLoader& training, Random random) {
    const Moments moments = visible_moments(*rbm_, training.split());
    match_visible_base(*rbm_, moments);
    has_base_ = true;
    base_random_ = random.branch("base");
    gap_random_ = random.branch("gaps");
    has_gaps_ = training.split().rows.has_gaps();
    if (config.clip > 0) {
        settle_clipping(config, *rbm_, moments, training);
    }
    learner_ = std::make_unique<Learner>(*rbm_, std::move(config), moments, random.branch("train"));
    learner_->require_abilities(abilities_for(*rbm_, training.split()));
    batch_ = Batch(*rbm_, 0);
}

void BipartiteModel::begin_epoch(BatchLoader& training) {
    if (learner_->sampler() != nullptr && learner_->sampler()->uses_base()) {
        match_hidden_base(*rbm_, training, rows_for_passing_base, base_random_);
    }
}

void BipartiteModel::update(const Minibatch& minibatch) {
    Pass pass = learner_->pass();
    pass.deferred = pass.deferred && plugin_abilities().passes;
    in_pass(host_.backend(), pass, [&] {
        minibatch.loader.load(*rbm_, minibatch.first, minibatch.rows, batch_);
        draw_gaps(*rbm_, batch_, has_gaps_ ? gap_sweeps_ : 0, gap_random_);
        positive_phase(batch_);
        learner_->update(batch_, minibatch.epoch, minibatch.schedule);
    });
}

void BipartiteModel::training_state(State& state) {
    state.field("learner", *learner_);
    if (has_gaps_) {
        state.field("gaps", gap_random_);
    }
}

Result BipartiteModel::training_diagnostics() const {
    return learner_ && learner_->sampler() != nullptr ? learner_->sampler()->diagnostics() : Result{};
}

// A sampler that uses the base has it matched anew before its next epoch, so this changes no training.
void BipartiteModel::prepare_measures(Occasion occasion, BatchLoader& rows) {
    if (occasion == Occasion::trained) {
        for (const std::string& warning : training_diagnostics().warnings) {
            host_.warn(warning);
        }
    }
    if (occasion != Occasion::loaded) {
        match_hidden_base(*rbm_, rows, occasion == Occasion::trained ? rows_for_final_base : rows_for_passing_base,
                          base_random_);
    } else if (!has_base_) {
        match_visible_base(*rbm_, visible_moments(*rbm_, rows.split()));
        match_hidden_base(*rbm_, rows, 0, base_random_);
    }
}

Rows BipartiteModel::draw(const SampleRequest& request, Random& random) const {
    return request.label < 0 ? run_chains(host_, *as_seen_by(*request.sampler, *rbm_), request, random)
                             : run_chains(host_, given_label(*rbm_, request.label), request, random);
}

std::vector<Gallery> BipartiteModel::galleries() const {
    const char* title = "Filters of the first hidden layer. Grey is 0, and each has its own scale.";
    if (rbm_->wiring() != nullptr) {
        return {{title, shared_weights(*rbm_)}};
    }
    const ConstMatrix weights = rbm_->weight_blocks().front().part(machine().parameters.weights.view());
    if (weights.rows != rbm_->data_columns() || rbm_->data_units().indexed) {
        return {};
    }
    Array<float> filters(rbm_->backend(), weights.cols, weights.rows);
    transpose(rbm_->backend(), filters, weights);
    return {{title, to_rows(rbm_->backend(), filters)}};
}

} // namespace harmonium
