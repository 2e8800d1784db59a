#pragma once

#include <cstdint>
#include <harmonium/compute/philox.hpp>
#include <harmonium/compute/view.hpp>
#include <span>

/// Block Gibbs sampling of discrete layers, and the update that follows it, as primitives of a back end. `Rbm` and
/// `Learner` use them unasked, so no sampler or estimator needs this header.
namespace harmonium {

/// Units with only a bias b, and p(x) ∝ exp((b + I) x), by their values.
enum class DiscreteKind : std::uint8_t { none, bits, spins, one_hot };

struct DiscreteGroup {
    DiscreteKind kind;
    int first;
    int size;
    /// The units of each variable.
    int block;

    bool operator==(const DiscreteGroup&) const = default;
};

/// One side of a machine, with the states of some chains.
struct DiscreteLayer {
    /// Empty unless all its units are discrete.
    std::span<const DiscreteGroup> groups;
    /// The biases at β = 1 and at β = 0.
    ConstMatrix bias;
    ConstMatrix base;
    Matrix states;
};

/// A machine and its chains, with the arrays of a Batch.
struct DiscreteChains {
    ConstMatrix weights;
    DiscreteLayer visible;
    DiscreteLayer hidden;
    Matrix inputs;
    Matrix means;
    ConstMatrix clamped;
};

struct NativeMove {
    /// What the functions of Rbm with these names do.
    enum class Kind : std::uint8_t { update_inputs, update_means, draw_hidden, draw_visible };

    Kind kind;
    RandomKey key{};
    float beta = 1;
    /// A β for each chain, in place of `beta`; or empty.
    ConstMatrix betas{};
    /// If there are any, `draw_hidden` first adds F_from(x) - F_β(x) to each chain's.
    View<double> log_weights{};
    float from = 0;
};

/// A term of a gradient: `weight` times the sum of visible' hidden over the rows.
struct NativeTerm {
    ConstMatrix visible;
    ConstMatrix hidden;
    /// A further factor for each row; or empty.
    ConstMatrix row_weights;
    float weight;
};

/// With the gathered G: D = scale G + extra - μ g_c' - g_b λ', V = momentum V + D - decay W, and W += rate V.
struct NativeStep {
    /// What centering takes out of one side; all empty for none.
    struct Center {
        ConstMatrix offsets{};
        ConstMatrix bias_gradient{};
        /// Receives what the step adds to these units' inputs through the other side's offsets: ΔW λ or ΔW' μ.
        View<double> shifts{};
    };

    Matrix weights;
    /// Blocks of whole rows, in order; none without momentum.
    std::span<const Matrix> velocities{};
    float rate = 0;
    float decay = 0;
    float momentum = 0;
    float scale = 1;
    ConstMatrix extra{};
    Center visible{};
    Center hidden{};
};

// The abilities of a back end to do these whole. A function that returns false has changed nothing, and the general
// kernels must do its work.

class NativeSweeps {
  public:
    virtual ~NativeSweeps() = default;

    /// In a deferred pass, moves that follow each other keep the chains in the back end's own form.
    virtual bool advance(const DiscreteChains& chains, const NativeMove& move) = 0;
};

class NativeSteps {
  public:
    virtual ~NativeSteps() = default;

    /// Keeps the sum of the terms for `step`, in a form of its own, and writes the biases' gradients.
    virtual bool gather(std::span<const DiscreteGroup> visible, std::span<const NativeTerm> terms,
                        Matrix visible_gradient, Matrix hidden_gradient) = 0;
    virtual void step(const NativeStep& step) = 0;
};

} // namespace harmonium
