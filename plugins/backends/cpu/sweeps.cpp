#include "sweeps.hpp"

#include <cmath>

namespace harmonium::cpu {
namespace {

/// So many chains' fields stay in the second cache beside a panel.
constexpr int largest_crew = 64;
constexpr double tilt_unit = 0x1p-26;
constexpr double largest_tilt = 1e6;

bool are_same(const DiscreteLayer& first, const DiscreteLayer& second) {
    return is_same(first.bias, second.bias) && is_same(first.base, second.base) && is_same(first.states, second.states);
}

bool are_same(const DiscreteChains& first, const DiscreteChains& second) {
    return is_same(first.weights, second.weights) && is_same(first.inputs, second.inputs) &&
           is_same(first.means, second.means) && is_same(first.clamped, second.clamped) &&
           are_same(first.visible, second.visible) && are_same(first.hidden, second.hidden);
}

bool is_of_one_kind(std::span<const DiscreteGroup> groups) {
    return groups.front().kind != DiscreteKind::one_hot &&
           std::ranges::count(groups, groups.front().kind, &DiscreteGroup::kind) == std::ssize(groups);
}

} // namespace

/// The chains of one task.
template <class Set> class Sweeps::Crew {
    using S = Simd<Set>;

  public:
    HM_FN Crew(const Sweeps& all, Space& space, int first, int count)
        : all_(all), space_(space), first_(first), count_(count), visible_(all.visible_.bits.row_range(first, count)),
          hidden_(all.hidden_.bits.row_range(first, count)) {}

    HM_FN void run() {
        space_.visible.forget();
        space_.hidden.forget();
        for (const NativeMove& move : all_.moves_) {
            if (!multiplies(move.kind)) {
                use_inputs(move);
                continue;
            }
            if (move.kind == NativeMove::Kind::draw_visible) {
                space_.visible.template follow<Set>(hidden_, all_.weights_->down());
                Set::apart([&] { draw_visible(move); });
            }
            space_.hidden.template follow<Set>(visible_, all_.weights_->up());
            if (all_.weighs_) {
                space_.hidden.follow_values(all_.tilts_.data(), std::span(space_.tilts).first(count_));
            }
        }
        Set::apart([&] { write(); });
    }

  private:
    HM_FN float beta_of(const NativeMove& move, int chain) const {
        return move.betas.data != nullptr ? move.betas[first_ + chain] : move.beta;
    }
    HM_FN FieldInputs<Set> inputs_of(const Fields& fields, int chain) const {
        return {fields[chain], all_.weights_->step()};
    }

    template <class Inputs>
    HM_FN auto draw_of(const Side& side, Odds& odds, const NativeMove& move, int chain, Inputs inputs) const {
        odds.set(side.units, side.biases, beta_of(move, chain));
        return LayerDraw<Set, Inputs>(side.units, odds, inputs, move.key, first_ + chain);
    }

    template <class Draw> HM_FN void draw_all(Draw draw, std::uint64_t* words) const {
        draw.two_valued(words);
        draw.one_hot(words, space_.scratch.data());
    }

    HM_FN void draw_visible(const NativeMove& move) const {
        const bool is_masked = !all_.clamps_.empty();
        for (int chain = 0; chain < count_; ++chain) {
            std::uint64_t* words = &visible_(chain, 0);
            std::uint64_t* drawn = is_masked ? space_.drawn.data() : words;
            draw_all(draw_of(all_.visible_, space_.visible_odds, move, chain, inputs_of(space_.visible, chain)), drawn);
            for (int word = 0; is_masked && word < visible_.cols; ++word) {
                const std::uint64_t clamps = all_.clamps_(first_ + chain, word);
                words[word] = (words[word] & clamps) | (drawn[word] & ~clamps);
            }
        }
    }

    HM_FN void use_inputs(const NativeMove& move) const {
        const auto each_chain = [&](const auto& inputs, const auto& act) {
            Set::apart([&] {
                for (int chain = 0; chain < count_; ++chain) {
                    act(chain, draw_of(all_.hidden_, space_.hidden_odds, move, chain, inputs(chain)));
                }
            });
        };
        const auto from_fields = [&](int chain) { return inputs_of(space_.hidden, chain); };
        const auto plainly = [&](int chain, auto draw) {
            move.kind == NativeMove::Kind::update_means ? draw.write_means(&all_.chains_.means(first_ + chain, 0))
                                                        : draw_all(draw, &hidden_(chain, 0));
        };
        if (!move.log_weights.empty()) {
            const double change = static_cast<double>(move.beta) - move.from;
            each_chain(from_fields, [&](int chain, auto draw) {
                move.log_weights[first_ + chain] +=
                    change * (all_.rest_tilt_ + static_cast<double>(space_.tilts[chain]) * tilt_unit) +
                    draw.two_valued_with_gain(&hidden_(chain, 0), all_.hidden_.biases, static_cast<float>(change));
            });
        } else if (space_.hidden.is_known()) {
            each_chain(from_fields, plainly);
        } else {
            const ConstMatrix stored = all_.chains_.inputs;
            each_chain([&](int chain) { return StoredInputs<Set>{&stored(first_ + chain, 0), stored.cols}; }, plainly);
        }
    }

    HM_FN void write() const {
        const DiscreteChains& out = all_.chains_;
        for (int chain = 0; chain < count_; ++chain) {
            if (all_.visible_.is_drawn) {
                write_states<Set>(&visible_(chain, 0), all_.visible_.units, &out.visible.states(first_ + chain, 0));
            }
            if (all_.hidden_.is_drawn) {
                write_states<Set>(&hidden_(chain, 0), all_.hidden_.units, &out.hidden.states(first_ + chain, 0));
            }
            if (all_.has_fields_) {
                const FieldInputs<Set> inputs = inputs_of(space_.hidden, chain);
                float* row = &out.inputs(first_ + chain, 0);
                for (int unit = 0, size = out.inputs.cols; unit < size; unit += S::width) {
                    S::store(row + unit, size - unit, inputs.at(unit));
                }
            }
        }
    }

    const Sweeps& all_;
    Space& space_;
    int first_;
    int count_;
    View<std::uint64_t> visible_;
    View<std::uint64_t> hidden_;
};

Sweeps::Sweeps(ThreadPool& pool, CpuVariant variant)
    : pool_(pool), variant_(variant), fixed_(pool, variant), passing_(pool, variant), spaces_(pool.threads()) {}

bool Sweeps::add(const DiscreteChains& chains, const NativeMove& move, bool is_fixed, float tolerance) {
    const bool weighs = !move.log_weights.empty();
    const bool needs_weights = multiplies(move.kind) || weighs;
    const bool needs_one_kind = weighs || move.kind == NativeMove::Kind::update_means;
    if (chains.inputs.empty() || (needs_one_kind && !is_of_one_kind(chains.hidden.groups)) ||
        (needs_weights && std::max(chains.weights.rows, chains.weights.cols) > most_panel_rows)) {
        return false;
    }
    // Moves that wait take memory, and keep an interruption waiting.
    constexpr std::size_t most_moves = 1024;
    if (!is_open_ || !are_same(chains, chains_) || moves_.size() >= most_moves) {
        run();
        begin(chains);
    }
    if (needs_weights) {
        if (!read_states(move.kind) || !pack_weights(is_fixed, tolerance)) {
            return false;
        }
        if (move.kind == NativeMove::Kind::draw_visible) {
            weights_->pack_down(visible_.units, hidden_.units);
        }
        if (move.kind == NativeMove::Kind::draw_visible && !chains.clamped.empty() && clamps_.empty()) {
            read_clamps();
        }
        if (weighs && !has_fields_) {
            moves_.push_back({NativeMove::Kind::update_inputs});
        }
        has_fields_ = true;
        weighs_ = weighs_ || weighs;
    }
    if (move.kind == NativeMove::Kind::draw_hidden || move.kind == NativeMove::Kind::draw_visible) {
        Side& drawn = move.kind == NativeMove::Kind::draw_hidden ? hidden_ : visible_;
        drawn.is_known = drawn.is_drawn = true;
    }
    moves_.push_back(move);
    return true;
}

bool Sweeps::read_states(NativeMove::Kind kind) {
    if (kind != NativeMove::Kind::draw_visible) {
        return read(visible_, chains_.visible.states);
    }
    return read(hidden_, chains_.hidden.states) && (chains_.clamped.empty() || read(visible_, chains_.visible.states));
}

bool Sweeps::pack_weights(bool is_fixed, float tolerance) {
    if (weights_ == nullptr) {
        PackedWeights& own = is_fixed ? fixed_ : passing_;
        if (!own.holds(chains_.weights)) {
            own.pack(chains_.weights, visible_.units, hidden_.units);
        }
        weights_ = &own;
    }
    return weights_->error() <= tolerance;
}

void Sweeps::begin(const DiscreteChains& chains) {
    chains_ = chains;
    if (std::max(chains.weights.rows, chains.weights.cols) > most_panel_rows) {
        chains_.visible.groups = {}; // only the hidden draws are made here, so the other layer needs no room
    }
    for (const auto& [side, layer] : {std::pair{&visible_, &chains_.visible}, std::pair{&hidden_, &chains_.hidden}}) {
        side->units.describe(layer->groups);
        side->bits = side->memory.shaped(chains.inputs.rows, std::max(side->units.words(), 1));
        side->is_known = side->is_drawn = false;
    }
    for (Space& space : spaces_) {
        prepare(space, std::min(chains.inputs.rows, largest_crew));
    }
    weights_ = nullptr;
    clamps_ = {};
    has_fields_ = weighs_ = false;
    is_open_ = true;
}

bool Sweeps::read(Side& side, ConstMatrix states) {
    if (side.is_known) {
        return true;
    }
    std::atomic<bool> has_strays = false;
    const int tasks = std::min(pool_.threads(), states.rows);
    pool_.run(tasks, states.size() > 20'000, [&](int task, int /*thread*/) {
        with_set(variant_, [&]<class Set>(Set) {
            StateScanner<Set> scanner;
            const Tile own = Tiling{states.rows, states.cols, 1, tasks}[task];
            for (int row = own.first_row; row < own.end_row && !scanner.has_strays(); ++row) {
                for (int word = 0; word < side.bits.cols; ++word) {
                    side.bits(row, word) = scanner.word(&states(row, 0), side.units, word);
                }
            }
            if (scanner.has_strays()) {
                has_strays = true;
            }
        });
    });
    side.is_known = !has_strays;
    return side.is_known;
}

void Sweeps::read_clamps() {
    const ConstMatrix marks = chains_.clamped;
    clamps_ = clamp_memory_.shaped(marks.rows, visible_.units.words());
    with_set(variant_, [&]<class Set>(Set) {
        for (int row = 0; row < marks.rows; ++row) {
            for (int word = 0; word < clamps_.cols; ++word) {
                clamps_(row, word) = StateScanner<Set>().word(&marks(row, 0), visible_.units, word);
            }
        }
    });
}

void Sweeps::prepare_tilts() {
    const UnitTable& units = visible_.units;
    tilts_.assign(padded(units.size) + 1, 0);
    rest_tilt_ = 0;
    for (int unit = 0; unit < units.size; ++unit) {
        const double slope = visible_.biases.slope[unit];
        tilts_[unit] = std::llround(std::clamp(slope * units.spans[unit], -largest_tilt, largest_tilt) / tilt_unit);
        rest_tilt_ += slope * units.lows[unit];
    }
}

void Sweeps::prepare(Space& space, int chains) const {
    space.visible.reset(chains, hidden_.units, visible_.units);
    space.hidden.reset(chains, visible_.units, hidden_.units);
    space.tilts.resize(chains);
    space.drawn.resize(visible_.units.words());
    for (const auto& [odds, side] : {std::pair{&space.visible_odds, &visible_}, {&space.hidden_odds, &hidden_}}) {
        const std::size_t size = padded(side->units.size);
        odds->gains.resize(size);
        odds->shifts.resize(size);
        for (const DiscreteGroup& group : side->units.groups) {
            const std::size_t classes = static_cast<std::size_t>(padded(group.block)) * Avx512::width;
            space.scratch.resize(std::max(space.scratch.size(), size + word_bits + classes));
        }
    }
}

void Sweeps::run() {
    if (!std::exchange(is_open_, false)) {
        return;
    }
    if (!moves_.empty()) {
        if (visible_.is_drawn || weighs_) {
            visible_.biases.read(chains_.visible, visible_.units.size);
        }
        hidden_.biases.read(chains_.hidden, hidden_.units.size);
        if (weighs_) {
            prepare_tilts();
        }
        const int rows = chains_.inputs.rows;
        const double work = static_cast<double>(rows) * static_cast<double>(moves_.size()) *
                            (hidden_.units.size + (has_fields_ ? 2 * visible_.units.size : 0) + word_bits);
        const int threads = work > 12'000 ? std::min(pool_.threads(), rows) : 1;
        const int crews = std::min(rows, divide_up(divide_up(rows, largest_crew), threads) * threads);
        for (Space& space : spaces_) {
            space.visible_odds.beta = space.hidden_odds.beta = -1;
        }
        pool_.run(crews, threads > 1, [&](int crew, int thread) {
            const Tile own = Tiling{rows, 1, 1, crews}[crew];
            with_set(variant_, [&]<class Set>(Set) {
                Crew<Set>(*this, spaces_[thread], own.first_row, own.end_row - own.first_row).run();
            });
        });
        moves_.clear();
    }
    passing_.forget();
}

} // namespace harmonium::cpu
