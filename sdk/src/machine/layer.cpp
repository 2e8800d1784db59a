#include <algorithm>
#include <harmonium/machine/layer.hpp>

namespace harmonium {
namespace {

UnitSetting setting_of(const Group& group, const UnitSetting& layer) {
    return {group.part(layer.parameters), layer.base.data == nullptr ? layer.base : group.part(layer.base), layer.beta};
}

Moments moments_of(const Group& group, const Moments& layer) {
    Moments result(group.size);
    result.count = layer.count;
    std::copy_n(layer.mean.begin() + group.first, group.size, result.mean.begin());
    std::copy_n(layer.variance.begin() + group.first, group.size, result.variance.begin());
    std::copy_n(layer.minimum.begin() + group.first, group.size, result.minimum.begin());
    std::copy_n(layer.maximum.begin() + group.first, group.size, result.maximum.begin());
    return result;
}

} // namespace

Layer::Layer(std::vector<Group> groups) : groups_(std::move(groups)) {
    for (Group& group : groups_) {
        group.unit->block(group.size);
        if (group.indexed && !group.unit->support().one_hot) {
            throw InputError("only one-hot units can be held as indices, and ", group.type, " units are none");
        }
        group.first = size_;
        group.parameters = group.unit->parameters();
        size_ += group.size;
        parameter_rows_ = std::max(parameter_rows_, static_cast<int>(group.parameters.size()));
        bias_only_ = bias_only_ && group.unit->bias_only();
        takes_passes_ = takes_passes_ && group.unit->plugin_abilities().passes;
        if (group.size > 0) {
            discrete_.push_back({group.unit->discrete(), group.first, group.size, group.unit->block(group.size)});
        }
    }
    if (std::ranges::count(discrete_, DiscreteKind::none, &DiscreteGroup::kind) > 0) {
        discrete_.clear();
    }
}

bool Layer::bounded() const {
    return std::ranges::all_of(groups_,
                               [](const Group& group) { return group.size == 0 || group.unit->support().bounded(); });
}

void Layer::sample(const UnitSetting& units, ConstMatrix inputs, Matrix out, Random& random) const {
    for (const Group& group : groups_) {
        group.unit->sample(setting_of(group, units), group.part(inputs), group.part(out), random);
    }
}

void Layer::log_partition(const UnitSetting& units, ConstMatrix inputs, RowSums sums) const {
    for (const Group& group : groups_) {
        group.unit->log_partition(setting_of(group, units), group.part(inputs), sums);
        sums.add = true;
    }
}

void Layer::log_weight(const UnitSetting& units, ConstMatrix states, RowSums sums) const {
    for (const Group& group : groups_) {
        group.unit->log_weight(setting_of(group, units), group.part(states), sums);
        sums.add = true;
    }
}

void Layer::cumulant(int order, ConstMatrix parameters, ConstMatrix inputs, Matrix out) const {
    for (const Group& group : groups_) {
        group.unit->cumulant(order, group.part(parameters), group.part(inputs), group.part(out));
    }
}

void Layer::statistic(ConstMatrix parameters, ConstMatrix states, Matrix out) const {
    for (const Group& group : groups_) {
        group.unit->statistic(group.part(parameters), group.part(states), group.part(out));
    }
}

void Layer::scale(ConstMatrix parameters, Matrix out) const {
    for (const Group& group : groups_) {
        group.unit->scale(group.part(parameters), group.part(out));
    }
}

std::vector<float> Layer::initial() const {
    std::vector<float> values(static_cast<std::size_t>(parameter_rows_) * size_);
    for (const Group& group : groups_) {
        int row = 0;
        for (const UnitParameter& parameter : group.parameters) {
            std::fill_n(group.part(view_of(values, parameter_rows_, size_)).row(row++).data, group.size,
                        parameter.initial);
        }
    }
    return values;
}

std::vector<float> Layer::fit(const Moments& moments, void (Unit::*how)(const Moments&, Matrix) const) const {
    std::vector<float> values = initial();
    for (const Group& group : groups_) {
        (*group.unit.*how)(moments_of(group, moments), group.part(view_of(values, parameter_rows_, size_)));
    }
    return values;
}

} // namespace harmonium
