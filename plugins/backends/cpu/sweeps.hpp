#pragma once

#include "draws.hpp"
#include "fields.hpp"

namespace harmonium::cpu {

inline bool multiplies(NativeMove::Kind kind) {
    return kind == NativeMove::Kind::update_inputs || kind == NativeMove::Kind::draw_visible;
}

/// Moves of one set of chains that have been asked for and have not run yet. A thread takes some chains through all of
/// them, as bits, and only then writes their floats. A chain's result depends on neither its thread nor on when the
/// moves run.
class Sweeps {
  public:
    Sweeps(ThreadPool& pool, CpuVariant variant);

    /// `is_fixed` says that the weights have a promise. False if the weights are too coarse for the tolerance, or a
    /// state is none that its unit has.
    bool add(const DiscreteChains& chains, const NativeMove& move, bool is_fixed, float tolerance);
    /// After this, any memory but the fixed weights may be read and changed.
    void run();
    void forget_fixed() { fixed_.forget(); }

  private:
    struct Side {
        UnitTable units;
        Biases biases;
        Buffer<std::uint64_t> memory;
        View<std::uint64_t> bits;
        /// Whether the bits will be up to date after the moves so far, and whether the floats will not.
        bool is_known = false;
        bool is_drawn = false;
    };

    /// What a thread needs for its chains. The fields are those that a layer receives.
    struct Space {
        Fields visible;
        Fields hidden;
        Odds visible_odds;
        Odds hidden_odds;
        std::vector<std::int64_t> tilts;
        std::vector<float> scratch;
        std::vector<std::uint64_t> drawn;
    };

    template <class Set> class Crew;

    void begin(const DiscreteChains& chains);
    bool read_states(NativeMove::Kind kind);
    bool pack_weights(bool is_fixed, float tolerance);
    bool read(Side& side, ConstMatrix states);
    void read_clamps();
    void prepare_tilts();
    void prepare(Space& space, int chains) const;

    ThreadPool& pool_;
    CpuVariant variant_;
    /// Weights with a promise, and any others, which last only as long as the moves.
    PackedWeights fixed_;
    PackedWeights passing_;
    PackedWeights* weights_ = nullptr;

    bool is_open_ = false;
    DiscreteChains chains_;
    std::vector<NativeMove> moves_;
    Side visible_;
    Side hidden_;
    Buffer<std::uint64_t> clamp_memory_;
    View<std::uint64_t> clamps_;
    bool has_fields_ = false;
    bool weighs_ = false;
    /// (b - b0) x of the visible units is a constant and a tilt for each bit, in fixed point.
    std::vector<std::int64_t> tilts_;
    double rest_tilt_ = 0;
    std::vector<Space> spaces_;
};

} // namespace harmonium::cpu
