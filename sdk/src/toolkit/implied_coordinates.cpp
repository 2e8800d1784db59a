#include "implied_coordinates.hpp"

#include <harmonium/compute/ops.hpp>

namespace harmonium::detail {
namespace {

/// A step in proportion to the direction keeps whatever the units' direction makes up for.
class ShapedDirection final : public Coordinates {
  public:
    void enter(const Update& update, Parameters& gradient) override { update.statistics.shape_units(update, gradient); }
};

/// Any other step does not. So the units step as if the weights stood still, and then make up for their real step.
class ShapedStep final : public Coordinates {
  public:
    explicit ShapedStep(const Rbm& rbm) : step_(rbm), direction_(rbm) {}

    void enter(const Update& update, Parameters& gradient) override {
        Backend& backend = update.rbm.backend();
        direction_.assign(gradient);
        update.statistics.shape_units(update, direction_);
        fill(backend, gradient.weights, 0);
        update.statistics.shape_units(update, gradient);
        copy(backend, gradient.weights, direction_.weights);
        copy(backend, step_.weights, update.rbm.parameters.weights);
    }

    void leave(const Update& update, Rbm& rbm) override {
        Parameters& model = rbm.parameters;
        combine(rbm.backend(), step_.weights, 1, model.weights, -1, step_.weights);
        fill(rbm.backend(), step_.visible, 0);
        fill(rbm.backend(), step_.hidden, 0);
        update.statistics.shape_units(update, step_);
        combine(rbm.backend(), model.visible.view().row(0), 1, model.visible, 1, step_.visible);
        combine(rbm.backend(), model.hidden.view().row(0), 1, model.hidden, 1, step_.hidden);
    }

    void map_back(Parameters& direction) override { direction.assign(direction_); }

  private:
    Parameters step_;
    Parameters direction_;
};

/// The velocity's entries are `prefix` and then a slot's name.
void carry_one(Tensors& tensors, const std::string& prefix, Coordinates& coordinates, const Rbm& rbm) {
    Backend& backend = rbm.backend();
    const auto exchange = [&](State state, const std::string& name, Matrix values) {
        const bool is_there = State::restoring(tensors).has(prefix + name);
        if (is_there) {
            state.field(prefix + name, backend, values, {values.rows, values.cols});
        }
        return is_there;
    };
    Parameters shift(rbm);
    for (const WeightBlock& block : rbm.weight_blocks()) {
        exchange(State::restoring(tensors), block.name, block.part(shift.weights.view()));
    }
    coordinates.map_back(shift);
    for (const auto& [layer, shifts] :
         {std::pair{&rbm.visible(), &shift.visible}, std::pair{&rbm.hidden(), &shift.hidden}}) {
        for (const Group& group : layer->groups()) {
            const std::string name = text(group.role, ".", group.parameters.front().name);
            if (Array<float> velocity(backend, group.size); exchange(State::restoring(tensors), name, velocity)) {
                combine(backend, velocity, 1, velocity, -1, group.part(shifts->view()));
                exchange(State::saving(tensors), name, velocity);
            }
        }
    }
}

} // namespace

std::unique_ptr<Coordinates> adapt_statistics(Statistics& statistics, const Rbm& rbm, bool is_step_proportional) {
    if (dynamic_cast<Coordinates*>(&statistics) != nullptr) {
        return nullptr;
    }
    if (is_step_proportional) {
        return std::make_unique<ShapedDirection>();
    }
    return std::make_unique<ShapedStep>(rbm);
}

void carry_momentum(Optimizer& optimizer, std::span<const Slot> slots, Coordinates& coordinates, const Rbm& rbm) {
    // An optimizer like Adam has always worked on centered biases.
    if (!optimizer.is_proportional() || slots.empty()) {
        return;
    }
    Tensors tensors;
    State saving = State::saving(tensors);
    optimizer.state(saving);
    const Slot& first = slots.front();
    for (const auto& [name, tensor] : Tensors(tensors)) {
        if (name.ends_with(first.name) && !name.ends_with("label." + first.name) &&
            tensor.type == tensor_type<float>() &&
            tensor.shape == std::vector<std::int64_t>{first.values.rows, first.values.cols}) {
            carry_one(tensors, name.substr(0, name.size() - first.name.size()), coordinates, rbm);
        }
    }
    State restoring = State::restoring(tensors);
    optimizer.state(restoring);
}

} // namespace harmonium::detail
