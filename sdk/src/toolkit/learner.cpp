#include "implied_coordinates.hpp"

#include <algorithm>
#include <harmonium/compute/kernel.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/toolkit/detail/learner.hpp>
#include <utility>

namespace harmonium {
namespace {

/// d/d(log σ) = σ d/dσ
struct BeginLogStep {
    Matrix derivative;
    Matrix change;
    ConstMatrix values;
    ConstMatrix gradient;
    HM_FN void operator()(int /*row*/, int col) const {
        derivative[col] = values[col] * gradient[col];
        change[col] = 0;
    }
};

struct EndLogStep {
    Matrix values;
    ConstMatrix change;
    float floor;
    HM_FN void operator()(int /*row*/, int col) const {
        values[col] = math::max(values[col] * math::exp(change[col]), floor);
    }
};

std::string name_of(const Group& group, const UnitParameter& parameter) {
    return text(group.role, ".", parameter.name);
}

} // namespace

std::vector<std::string> parameter_names(const Rbm& rbm) {
    std::vector<std::string> names;
    std::ranges::transform(rbm.weight_blocks(), std::back_inserter(names), &WeightBlock::name);
    for (const Layer* layer : {&rbm.visible(), &rbm.hidden()}) {
        for (const Group& group : layer->groups()) {
            for (const UnitParameter& parameter : group.parameters) {
                names.push_back(name_of(group, parameter));
            }
        }
    }
    return names;
}

Learner::Learner(Rbm& rbm, TrainingConfig config, const Moments& training, Random random)
    : rbm_(rbm), config_(std::move(config)), objective_(dynamic_cast<Objective&>(*config_.estimator)),
      adapter_(detail::adapt_statistics(*config_.statistics, rbm, config_.optimizer->is_proportional())),
      coordinates_(adapter_ ? *adapter_ : dynamic_cast<Coordinates&>(*config_.statistics)), random_(random),
      gauges_(rbm, config_.frozen), ordered_(rbm, training, OrderedWeights::share_at(config_.rate)), gradient_(rbm),
      one_(rbm.backend()) {
    if (!objective_.uses_sampler()) {
        config_.sampler.reset();
    }
    std::erase_if(config_.penalties, [](const auto& penalty) { return !penalty->is_active(); });
    require_abilities({.groups = !rbm.is_simple(), .depth = rbm.is_deep()});
    if (config_.clip_norm > 0) {
        config_.clip_scales.resize(rbm.wiring() != nullptr ? 0 : rbm.visible().size(), 1);
        config_.clip_scales.resize(rbm.parameters.weights.rows(), 1);
        clipping_.emplace(rbm.backend(), config_.clip_norm, config_.clip_scales);
    }
    from_zero_ =
        std::ranges::all_of(rbm.parameters.weights.to_host(), [](float weight) { return weight == 0; }) ? 1 : 0;
    one_.assign(std::vector{1.0F});
    projects_ = !config_.optimizer->is_proportional() &&
                std::ranges::none_of(config_.frozen, [](const std::string& name) { return name.ends_with("weights"); });
    if (factors_of(rbm) != nullptr) {
        factors_.emplace(rbm);
    }

    if (rbm.wiring() != nullptr) {
        make_twin();
    }
    const Rbm& seen = samples_twin_ ? twin_->rbm : rbm;
    objective_.start(seen);
    config_.statistics->start(rbm, training);
    add_weight_slots();
    add_unit_slots(rbm.visible(), &Parameters::visible, coordinates_.visible_scales());
    add_unit_slots(rbm.hidden(), &Parameters::hidden, coordinates_.hidden_scales());
    config_.optimizer->start(slots_);
    if (config_.sampler) {
        config_.sampler->start(seen, config_.chains, random_);
    }
    review_ = dynamic_cast<UpdateReview*>(config_.sampler.get());
    if (review_ != nullptr) {
        review_->start_reviews(rbm);
        gathered_state(State::saving(fresh_));
    } else {
        rbm.rungs.reset();
    }
    const auto takes_passes = [](const Plugin* plugin) {
        return plugin == nullptr || plugin->plugin_abilities().passes;
    };
    std::vector<const Plugin*> plugins{config_.estimator.get(), config_.sampler.get(), config_.statistics.get(),
                                       config_.optimizer.get()};
    for (const auto& penalty : config_.penalties) {
        plugins.push_back(penalty.get());
    }
    // An objective without a sampler is an exact gradient, and a sampler that reviews keeps estimates of Z.
    pass_ = {.deferred = rbm.takes_passes() && std::ranges::all_of(plugins, takes_passes),
             .tolerance = config_.sampler != nullptr && review_ == nullptr ? Pass::for_proposals : 0,
             .repeated = true,
             .fixed = rbm.parameters.weights};
    if (can_fuse()) {
        auto& optimizer = dynamic_cast<FusedOptimizer&>(*config_.optimizer);
        unit_slots_ = slots_;
        for (std::size_t index = 0, count = rbm.weight_blocks().size(); index < count; ++index) {
            unit_slots_[index].values = {};
            if (optimizer.momentum() > 0) {
                velocities_.push_back(optimizer.velocity(index));
            }
        }
    }
}

void Learner::make_twin() {
    const auto needs_twin = [](const auto& plugin) { return plugin && !plugin->plugin_abilities().wiring; };
    harmonium::require_abilities(*config_.statistics, {.wiring = true});
    // These change the machine that they are shown, or read its steps.
    if (dynamic_cast<const UpdateReview*>(config_.sampler.get()) != nullptr ||
        dynamic_cast<const StepReader*>(config_.sampler.get()) != nullptr) {
        harmonium::require_abilities(*config_.estimator, {.wiring = true});
        harmonium::require_abilities(*config_.sampler, {.wiring = true});
    }
    samples_twin_ = needs_twin(config_.estimator) || needs_twin(config_.sampler);
    if (samples_twin_ || std::ranges::any_of(config_.penalties, needs_twin)) {
        twin_.emplace(rbm_);
    }
}

bool Learner::can_fuse() const {
    return rbm_.is_discrete() && !rbm_.is_deep() && objective_.only_gathers() && held_weights_.empty() && !clipping_ &&
           ordered_.empty() && config_.sampler && !config_.sampler->reads_direction() &&
           dynamic_cast<const FusedStatistics*>(config_.statistics.get()) != nullptr &&
           dynamic_cast<const FusedOptimizer*>(config_.optimizer.get()) != nullptr;
}

// Samplers and statistics see a machine through its own functions, which take any groups, and they only read the data.
void Learner::require_abilities(Abilities needed) const {
    const bool weighted = needed.weights || (config_.sampler && config_.sampler->weighs_samples());
    harmonium::require_abilities(*config_.estimator, needed);
    harmonium::require_abilities(*config_.statistics, {.weights = weighted});
    if (config_.sampler) {
        harmonium::require_abilities(*config_.sampler, {.weights = needed.weights});
    }
    for (const auto& penalty : config_.penalties) {
        harmonium::require_abilities(*penalty, {.weights = needed.weights && penalty->is_of_rows()});
    }
}

bool Learner::is_frozen(const std::string& name) const { return std::ranges::count(config_.frozen, name) > 0; }

void Learner::add_weight_slots() {
    const ConstMatrix rows = coordinates_.visible_scales();
    const ConstMatrix cols = coordinates_.hidden_scales();
    std::vector<WeightBlock> blocks = rbm_.weight_blocks();
    std::erase_if(blocks, [this](const WeightBlock& block) { return is_frozen(block.name); });
    for (const WeightBlock& block : blocks) {
        Slot& slot = slots_.emplace_back(Slot{block.name, block.part(rbm_.parameters.weights.view()),
                                              block.part(gradient_.weights.view()), 1, config_.weight_decay});
        if (!rows.empty() && !cols.empty() && rbm_.wiring() == nullptr) {
            slot.row_scales = rows.col_range(block.first_row, block.rows);
            slot.column_scales = cols.col_range(block.first_col, block.cols);
        }
    }
    if (rbm_.wiring() != nullptr) {
        held_weights_.assign(blocks.empty() ? 1 : 0, gradient_.weights);
        return;
    }
    for (const Group& visible : rbm_.visible().groups()) {
        for (const Group& hidden : rbm_.hidden().groups()) {
            if (std::ranges::none_of(blocks, [&](const WeightBlock& block) {
                    return block.first_row == visible.first && block.first_col <= hidden.first &&
                           hidden.first < block.first_col + block.cols;
                })) {
                held_weights_.push_back(hidden.part(gradient_.weights.view().row_range(visible.first, visible.size)));
            }
        }
    }
}

void Learner::add_unit_slots(const Layer& layer, Array<float> Parameters::* side, ConstMatrix scales) {
    const Matrix values = rbm_.parameters.*side;
    const Matrix gradient = gradient_.*side;
    for (const Group& group : layer.groups()) {
        for (int index = 0; index < std::ssize(group.parameters); ++index) {
            const UnitParameter& parameter = group.parameters[index];
            Slot slot{name_of(group, parameter), group.part(values).row(index), group.part(gradient).row(index),
                      parameter.rate};
            if (parameter.rate == 0 || is_frozen(slot.name)) {
                held_units_.push_back(group.part(gradient).row(index));
                if (index == 0) {
                    config_.statistics->freeze_bias(group);
                }
                continue;
            }
            if (parameter.floor > 0) {
                scales_.push_back({slot.values, slot.gradient, parameter.floor,
                                   Array<float>(rbm_.backend(), group.size), Array<float>(rbm_.backend(), group.size)});
                slot.values = scales_.back().change;
                slot.gradient = scales_.back().derivative;
            } else if (index == 0 && !scales.empty()) {
                slot.row_scales = one_;
                slot.column_scales = group.part(scales);
            }
            slots_.push_back(std::move(slot));
        }
    }
}

void Learner::update(Batch& data, int epoch, float schedule) {
    if (data.weighted() || data.masked()) {
        require_abilities({.weights = data.weighted(), .masks = data.masked()});
    }
    rbm_.update_means(data);
    gauges_.measure(data, schedule);
    Update update{rbm_, data, config_.sampler.get(), *config_.statistics, random_, epoch};
    update.from_zero = from_zero_ != 0;
    update.may_fuse = !unit_slots_.empty() && momentum_in_coordinates_;
    find_gradient(update);
    const float rate = config_.rate * schedule * (review_ != nullptr ? review_->rate_factor() : 1);
    update.is_fused ? fused_step(update, rate) : shape_and_step(update, rate);
    config_.statistics->after_update(rbm_);
    gauges_.fix();
    rbm_.tie(rbm_.parameters.hidden);

    if (Sampler* sampler = config_.sampler.get()) {
        const Parameters& taken = sampler->reads_direction() ? direction() : gradient_;
        if (twin_ && samples_twin_) {
            twin_->follow();
            sampler->after_update({twin_->rbm, twin_->written_out(taken), config_.rate}, random_);
        } else {
            sampler->after_update({rbm_, taken, config_.rate, clipping_ ? clipping_->factors() : ConstMatrix()},
                                  random_);
        }
    }
    if (review_ != nullptr && !review_->review(rbm_, data, schedule, random_)) {
        gathered_state(State::restoring(fresh_));
    }
}

void Learner::find_gradient(Update& update) {
    if (twin_) {
        twin_->follow();
    }
    if (!twin_ || !samples_twin_) {
        objective_.gradient(update, gradient_);
        return;
    }
    Update dense{twin_->rbm, update.data, update.sampler, update.statistics, random_, update.epoch};
    dense.from_zero = update.from_zero;
    objective_.gradient(dense, twin_->gradient);
    update.samples = dense.samples;
    gradient_.clear();
    twin_->add_gradient_to(gradient_);
}

// As part of the gradient, a penalty leads to the same optimum under any statistics.
void Learner::penalize(const Batch& data) {
    for (const bool of_rows : {true, false}) {
        for (const auto& penalty : config_.penalties) {
            if (penalty->is_of_rows() != of_rows) {
                continue;
            }
            if (twin_ && !penalty->plugin_abilities().wiring) {
                twin_->gradient.clear();
                penalty->apply(twin_->rbm, data, twin_->gradient);
                twin_->add_gradient_to(gradient_);
            } else {
                penalty->apply(rbm_, data, gradient_);
            }
        }
        if (of_rows && data.mass != 1) {
            gradient_.combine(data.mass, gradient_, 0, gradient_);
        }
    }
}

void Learner::shape_and_step(const Update& update, float rate) {
    penalize(update.data);
    hold(held_units_);
    ordered_.trim(gradient_.weights);
    config_.statistics->shape_weights(update, gradient_);
    // Shared parameters step along the mean of their directions, so that a rate means what it does in a dense machine.
    if (const Wiring* wiring = rbm_.wiring()) {
        combine(rbm_.backend(), gradient_.weights, 1 / static_cast<float>(wiring->shared()), gradient_.weights, 0,
                gradient_.weights);
        rbm_.tie(gradient_.hidden);
    }
    ordered_.shape(gradient_.weights);
    hold(held_weights_);
    if (clipping_) {
        clipping_->apply(gradient_.weights);
    }
    coordinates_.enter(update, gradient_);
    hold(held_units_);
    if (factors_) {
        factors_->shape(gradient_);
    }
    is_mapped_back_ = false;
    if (!std::exchange(momentum_in_coordinates_, true) && !adapter_) {
        detail::carry_momentum(*config_.optimizer, slots_, coordinates_, rbm_);
    }
    rbm_.backend().release_weights();
    step(rate);
    if (projects_) {
        ordered_.project(rbm_.parameters.weights);
    }
    if (factors_) {
        factors_->bound(rbm_);
    }
    coordinates_.leave(update, rbm_);
}

void Learner::fused_step(const Update& update, float rate) {
    Backend& backend = rbm_.backend();
    NativeStep step{.weights = rbm_.parameters.weights,
                    .velocities = velocities_,
                    .rate = rate,
                    .decay = config_.weight_decay,
                    .momentum = dynamic_cast<const FusedOptimizer&>(*config_.optimizer).momentum(),
                    .scale = update.data.mass};
    if (!config_.penalties.empty()) {
        fill(backend, gradient_.weights, 0);
        penalize(update.data);
        step.extra = gradient_.weights;
    } else if (step.scale != 1) {
        combine(backend, gradient_.visible, step.scale, gradient_.visible, 0, gradient_.visible);
        combine(backend, gradient_.hidden, step.scale, gradient_.hidden, 0, gradient_.hidden);
    }
    hold(held_units_);
    auto& statistics = dynamic_cast<FusedStatistics&>(*config_.statistics);
    statistics.before_fused_step(update, gradient_, step);
    backend.release_weights();
    backend.native_steps()->step(step);
    config_.optimizer->step(unit_slots_, rate);
    statistics.after_fused_step(rbm_);
}

void Learner::gathered_state(State state) {
    state.field("statistics", *config_.statistics);
    state.field("optimizer", *config_.optimizer);
}

const Parameters& Learner::direction() const {
    if (!std::exchange(is_mapped_back_, true)) {
        coordinates_.map_back(gradient_);
        hold(held_units_);
    }
    return gradient_;
}

void Learner::hold(const std::vector<Matrix>& directions) const {
    for (const Matrix direction : directions) {
        fill(rbm_.backend(), direction, 0);
    }
}

void Learner::step(float rate) {
    for (ScaleParameter& scale : scales_) {
        for_each(rbm_.backend(), extent_of(scale.values),
                 BeginLogStep{scale.derivative, scale.change, scale.values, scale.gradient});
    }
    config_.optimizer->step(slots_, rate);
    for (const ScaleParameter& scale : scales_) {
        for_each(rbm_.backend(), extent_of(scale.values), EndLogStep{scale.values, scale.change, scale.floor});
    }
}

bool Learner::diverged() {
    const Parameters& model = rbm_.parameters;
    return has_diverged({&model.weights, &model.visible, &model.hidden});
}

void Learner::state(State& state) {
    state.field("random", random_);
    state.field("from_zero", from_zero_);
    state.field("estimator", *config_.estimator);
    gathered_state(state);
    if (config_.sampler) {
        state.field("sampler", *config_.sampler);
    }
    for (const auto& penalty : config_.penalties) {
        state.field(text("penalty.", penalty->plugin_name()), *penalty);
    }
    constexpr auto mark = "momentum_in_coordinates";
    if (state.is_restoring()) {
        momentum_in_coordinates_ = state.has(mark);
    } else if (int yes = 1; momentum_in_coordinates_) {
        state.field(mark, yes);
    }
}

} // namespace harmonium
