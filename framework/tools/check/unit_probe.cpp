#include "tools/check/unit_probe.hpp"

#include "tools/check/models.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/compute/ops.hpp>
#include <harmonium/machine/chains.hpp>
#include <utility>

namespace harmonium::check {

UnitProbe::UnitProbe(Backend& backend, const Unit& unit, std::uint64_t seed)
    : backend_(backend), unit_(unit), random_(seed, "check"), variable_(block_variable_of(unit)), atom_(atom_of(unit)),
      support_(variable_ != nullptr ? variable_->range() : unit.support()), block_(unit.block(suiting_width(unit, 3))) {
    list_states();
    // Unlike each other and the initial values, so that no mix-up hides.
    float stretch = 1;
    for (const UnitParameter& parameter : unit.parameters()) {
        for (int k = 0; k < block_; ++k) {
            const float shift = 0.3F - 0.25F * static_cast<float>(k % 4);
            parameters.push_back(parameter.floor > 0 ? 1.3F * stretch : parameter.initial + shift);
            base.push_back(parameter.floor > 0 ? 0.7F * stretch : parameter.initial - 2 * shift);
        }
        stretch *= parameter.floor > 0 ? 1.5F : 1;
    }
}

void UnitProbe::list_states() {
    if (support_.one_hot) {
        states_.resize(static_cast<std::size_t>(block_) * block_);
        for (int k = 0; k < block_; ++k) {
            states_[k * block_ + k] = 1;
        }
        return;
    }
    if (support_.values > 0) {
        values_ = evenly_spaced(support_.low, support_.high, support_.values);
    } else if (support_.whole) {
        constexpr int counts = 1 << 11;
        values_ = evenly_spaced(support_.low, support_.low + counts, counts + 1);
    } else {
        constexpr int nodes = 1 << 13;
        constexpr float reach = 32;
        first_ = std::isinf(support_.low) ? std::min(support_.high, 0.0F) - reach : support_.low;
        const double last = std::isinf(support_.high) ? std::max(support_.low, 0.0F) + reach : support_.high;
        spacing_ = (last - first_) / nodes;
        values_ =
            evenly_spaced(static_cast<float>(first_ + spacing_ / 2), static_cast<float>(last - spacing_ / 2), nodes);
    }
    states_ = values_;
    if (atom_) {
        states_.push_back(*atom_);
    }
    if (variable_ != nullptr) {
        const Floats all = std::exchange(states_, Floats(states_.size() * block_));
        for (std::size_t state = 0; state < all.size(); ++state) {
            variable_->write_statistics(all[state], std::span(states_).subspan(state * block_, block_));
        }
    } else if (block_ > 1) {
        throw InputError("its blocks are not one-hot, so their states are unknown; make it a BlockVariable too");
    }
}

int UnitProbe::state_of(const float* sample) const {
    if (support_.one_hot) {
        const auto on = static_cast<int>(std::find(sample, sample + block_, 1.0F) - sample);
        return on < block_ && std::count(sample, sample + block_, 0.0F) == block_ - 1 ? on : -1;
    }
    const std::span statistics(sample, block_);
    if (variable_ != nullptr && !variable_->holds(statistics)) {
        return -1;
    }
    const float value = variable_ != nullptr ? variable_->value_of(statistics) : *sample;
    if (value == atom_) {
        return state_count() - 1;
    }
    if (!std::isfinite(value) || value < support_.low || value > support_.high) {
        return -1;
    }
    if (support_.whole) {
        return value == std::floor(value) ? static_cast<int>(std::min(value, values_.back()) - support_.low) : -1;
    }
    if (support_.values == 0) {
        return static_cast<int>(std::clamp((value - first_) / spacing_, 0.0, static_cast<double>(values_.size()) - 1));
    }
    const float steps = (value - support_.low) / (values_[1] - values_[0]);
    return std::abs(steps - std::round(steps)) < 1e-3F ? static_cast<int>(std::lround(steps)) : -1;
}

Array<float> UnitProbe::place(const Floats& values, int copies) const {
    Floats wide;
    for (auto row = values.begin(); row != values.end(); row += block_) {
        for (int copy = 0; copy < copies; ++copy) {
            wide.insert(wide.end(), row, row + block_);
        }
    }
    Array<float> array(backend_);
    array.assign(view_of(wide, static_cast<int>(values.size()) / block_, block_ * copies));
    return array;
}

template <class Call> UnitProbe::Floats UnitProbe::map(const Floats& in, const Call& call) const {
    Array<float> out = place(Floats(in.size(), NAN));
    call(place(parameters), place(in), out);
    return out.to_host();
}

std::vector<double> UnitProbe::sum(const Floats& in, void (Unit::*function)(const UnitSetting&, ConstMatrix,
                                                                            const RowSums&) const) const {
    Array<double> out(backend_, static_cast<int>(in.size()) / block_);
    (unit_.*function)({place(parameters), place(base), beta}, place(in), {out});
    return out.to_host();
}

std::vector<double> UnitProbe::log_weight(const Floats& states) const { return sum(states, &Unit::log_weight); }
std::vector<double> UnitProbe::log_partition(const Floats& inputs) const { return sum(inputs, &Unit::log_partition); }

UnitProbe::Floats UnitProbe::statistic(const Floats& states) const {
    return map(states, [&](ConstMatrix own, ConstMatrix in, Matrix out) { unit_.statistic(own, in, out); });
}

UnitProbe::Floats UnitProbe::cumulant(int order, const Floats& inputs) const {
    return map(inputs, [&](ConstMatrix own, ConstMatrix in, Matrix out) { unit_.cumulant(order, own, in, out); });
}

UnitProbe::Floats UnitProbe::scale() const {
    return map(Floats(block_), [&](ConstMatrix own, ConstMatrix /*in*/, Matrix out) { unit_.scale(own, out); });
}

UnitProbe::Floats UnitProbe::log_partition_derivative(int index, const Floats& inputs) const {
    return map(inputs, [&](ConstMatrix own, ConstMatrix in, Matrix out) {
        unit_.log_partition_derivative(index, own, in, out);
    });
}

UnitProbe::Floats UnitProbe::log_weight_derivative(int index, const Floats& states, const Floats& inputs) const {
    return map(inputs, [&](ConstMatrix own, ConstMatrix in, Matrix out) {
        unit_.log_weight_derivative(index, own, place(states), in, out);
    });
}

// Many variables to a row, where the type allows, so that the vector loops run; and a β for each row.
UnitProbe::Floats UnitProbe::sample(const Floats& inputs, int count) const {
    const int copies = unit_.block(128 * block_) == block_ ? 128 : 1;
    const int rows = count / copies;
    Array<float> out(backend_, rows, copies * block_);
    Array<float> betas(backend_, rows);
    fill(backend_, out, NAN);
    fill(backend_, betas, beta);
    const InverseTemperature temperature = beta == 1 ? InverseTemperature() : InverseTemperature(ConstMatrix(betas));
    unit_.sample({place(parameters, copies), place(base, copies), temperature},
                 place(inputs, copies).view().repeated(rows), out, random_);
    return out.to_host();
}

} // namespace harmonium::check
