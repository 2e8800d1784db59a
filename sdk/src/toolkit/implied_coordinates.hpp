#pragma once

#include <harmonium/optimizer.hpp>
#include <harmonium/statistics.hpp>

/// For statistics that only shape a direction, and for checkpoints whose momentum is in the stored parameters.
namespace harmonium::detail {

/// The coordinates that the statistics' `shape_units` implies; null if they are Coordinates themselves.
std::unique_ptr<Coordinates> adapt_statistics(Statistics& statistics, const Rbm& rbm, bool is_step_proportional);

/// Rewrites an optimizer's velocity, which was in the stored parameters, as the same motion in these coordinates.
/// It knows a velocity by its entries in `state`, which end in the slots' names. It waits for the device.
void carry_momentum(Optimizer& optimizer, std::span<const Slot> slots, Coordinates& coordinates, const Rbm& rbm);

} // namespace harmonium::detail
