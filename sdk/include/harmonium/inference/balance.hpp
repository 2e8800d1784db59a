#pragma once

#include <functional>
#include <harmonium/core/result.hpp>
#include <harmonium/inference/particles.hpp>
#include <harmonium/inference/target.hpp>

namespace harmonium {

struct Balancing {
    /// With rough particles alone; with rough and then fine ones; or one more step, if the finest show a wide miss.
    enum class Effort : std::uint8_t { hasty, thorough, checking };

    Effort effort = Effort::thorough;
    /// Whether only the visible biases move, as they do anyway where hidden units share theirs.
    bool holds_hidden = false;
};

/// Gibbs chains do not cross between far modes, so training leaves the modes' shares to chance. This corrects them.
///
/// It moves the biases along the few directions that separate the rows' clusters and any narrow mode that is too heavy
/// (narrow_modes.hpp), to where the likelihood is highest with weighted particles standing for the model. The hidden
/// biases take part, since units that a mode keeps on or off move its weight without bending it. It repeats with fresh
/// particles until the shares hold, and takes all back if the `held_out` rows lose. `rows` and `held_out` are hints
/// (target.hpp). `infer` is told whether rough particles will do, as they do while the shares are far off.
///
/// The result is empty if there is nothing to separate, or a check finds no fault. Otherwise it has the "rounds", the
/// largest miss of a cluster's share at first, as "miss", and the held-out rows' "gain"; and "kept", which is 1 if the
/// biases have moved.
Result balance_modes(Rbm& rbm, const Rows& rows, const Rows& held_out,
                     const std::function<Particles(bool is_rough)>& infer, Balancing how = {});

} // namespace harmonium
