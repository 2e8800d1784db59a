#include "gradient.hpp"

#include <bit>

namespace harmonium::cpu {
namespace {

/// A task steps a word of visible units in so many panels.
constexpr int band = 8;
constexpr int row_words = word_bits / 2;

float factor_of(const NativeTerm& term, int row) {
    return term.row_weights.empty() ? term.weight : term.weight * term.row_weights[row];
}

/// Rounds up with the probability of the fraction, by a hash of the value and its row. So rows that count for less than
/// a step still add up, as those of a large batch beside a few chains must.
template <class Set> HM_FN typename Set::Bits dithered(const typename Set::Floats& values, int row) {
    using S = Simd<Set>;
    typename S::Bits hash = (S::bits_of(values) + static_cast<std::uint32_t>(row)) * philox::multiplier_0;
    hash = (hash ^ hash >> 15U) * philox::multiplier_1;
    return S::nearest(values + S::to_floats(hash) * 0x1p-32F);
}

} // namespace

template <class Set>
HM_FN bool FactoredGradient::read_visible(std::span<const NativeTerm> terms, int word, Matrix gradient) {
    StateScanner<Set> scanner;
    std::array<float, word_bits> sums{};
    float whole = 0;
    int block = 0;
    for (const NativeTerm& term : terms) {
        for (int first = 0; first < term.visible.rows; first += word_bits, ++block) {
            const int count = std::min(word_bits, term.visible.rows - first);
            std::array<std::uint64_t, word_bits> square{};
            for (int row = 0; row < count; ++row) {
                square[row] = scanner.word(&term.visible(first + row, 0), units_, word);
                whole += factor_of(term, first + row);
            }
            if (scanner.has_strays()) {
                return false;
            }
            transpose_bits(square);
            std::ranges::copy(square, &bits_(block, word * word_bits));
            for (int unit = 0; unit < word_bits; ++unit) {
                if (term.row_weights.empty()) {
                    sums[unit] += term.weight * static_cast<float>(std::popcount(square[unit]));
                    continue;
                }
                for (std::uint64_t ones = square[unit]; ones != 0; ones &= ones - 1) {
                    sums[unit] += factor_of(term, first + std::countr_zero(ones));
                }
            }
        }
    }
    for (int at = 0, unit = word * word_bits; at < word_bits && unit < units_.size; ++at, ++unit) {
        gradient[unit] = units_.spans[unit] * sums[at] + units_.lows[unit] * whole;
    }
    return true;
}

// Each column has a step of its own, so that a unit that is nearly always off still learns.
template <class Set>
HM_FN void FactoredGradient::pack_hidden(std::span<const NativeTerm> terms, int panel, Matrix gradient) {
    using S = Simd<Set>;
    using Floats = typename S::Floats;
    constexpr int vectors = word_bits / S::width;
    const int first = panel * word_bits;
    const int cols = gradient.cols - first;
    const auto each_row = [&](const auto& visit) {
        int position = 0;
        for (const NativeTerm& term : terms) {
            for (int row = 0; row < term.hidden.rows; ++row) {
                std::array<Floats, vectors> values;
                const float* from = &term.hidden(row, first);
                const float factor = factor_of(term, row);
#pragma GCC unroll 16
                for (int vector = 0; vector < vectors; ++vector) {
                    values[vector] = S::load(from + vector * S::width, cols - vector * S::width) * factor;
                }
                visit(position + row, values);
            }
            position += padded(term.hidden.rows);
        }
    };
    std::array<Floats, vectors> scales{};
    each_row([&](int /*position*/, const std::array<Floats, vectors>& values) {
#pragma GCC unroll 16
        for (int vector = 0; vector < vectors; ++vector) {
            scales[vector] = S::max(scales[vector], S::abs(values[vector]));
        }
    });
    for (int vector = 0; vector < vectors; ++vector) {
        const int at = vector * S::width;
        const Floats step = S::max(scales[vector], S::all(1e-30F)) / (largest_entry - 1);
        S::store(&steps_[first + at], step);
        scales[vector] = 1 / step;
    }
    std::array<typename S::Bits, vectors> totals{};
    std::uint32_t* rows = &panels_(panel, 0);
    each_row([&](int position, const std::array<Floats, vectors>& values) {
#pragma GCC unroll 8
        for (int vector = 0; vector < vectors; vector += 2) {
            const typename S::Bits lower = dithered<Set>(values[vector] * scales[vector], position);
            const typename S::Bits upper = dithered<Set>(values[vector + 1] * scales[vector + 1], position);
            totals[vector] += lower;
            totals[vector + 1] += upper;
            S::store(&rows[position * row_words + vector / 2 * S::width], paired(lower, upper));
        }
    });
    std::fill_n(rows + panels_.cols - row_words, row_words, raised_zero);
    // The biases' gradient has the same rounding, which centering would otherwise magnify.
    for (int at = 0; at < word_bits; at += S::width) {
        const Floats total = S::to_floats(totals[at / S::width]);
        S::store(&totals_[first + at], total);
        S::store(gradient.data + first + at, cols - at, total * S::load(&steps_[first + at]));
    }
}

bool FactoredGradient::gather(std::span<const DiscreteGroup> visible, std::span<const NativeTerm> terms,
                              Matrix visible_gradient, Matrix hidden_gradient) {
    units_.describe(visible);
    rows_.clear();
    for (const NativeTerm& term : terms) {
        for (int left = term.visible.rows; left > 0; left -= word_bits) {
            rows_.push_back(~std::uint64_t{0} >> std::max(word_bits - left, 0));
        }
    }
    if (rows_.size() * word_bits > most_panel_rows) {
        return false;
    }
    const int panels = words_for(hidden_gradient.cols);
    bits_ = bit_memory_.shaped(static_cast<int>(rows_.size()), padded(units_.size));
    panels_ = panel_memory_.shaped(panels, (bits_.rows * word_bits + 1) * row_words);
    steps_.resize(padded(hidden_gradient.cols));
    totals_.resize(steps_.size());
    const bool is_shared = rows_.size() * (units_.size + steps_.size()) > 400;
    std::atomic<bool> is_read = true;
    pool_.run(units_.words(), is_shared, [&](int word, int /*thread*/) {
        with_set(variant_, [&]<class Set>(Set) {
            if (is_read && !read_visible<Set>(terms, word, visible_gradient)) {
                is_read = false;
            }
        });
    });
    pool_.run(is_read ? panels : 0, is_shared, [&](int panel, int /*thread*/) {
        with_set(variant_, [&]<class Set>(Set) { pack_hidden<Set>(terms, panel, hidden_gradient); });
    });
    return is_read;
}

/// The step of one word of visible units.
template <class Set> class FactoredGradient::Stepper {
    using S = Simd<Set>;
    using Floats = typename S::Floats;

  public:
    HM_FN Stepper(const FactoredGradient& all, const NativeStep& step, int word, std::uint16_t* memory)
        : all_(all), step_(step), first_(word * word_bits), count_(std::min(word_bits, all.units_.size - first_)) {
        const int words = all.bits_.rows;
        int rows = 0;
        for (const std::uint64_t present : all.rows_) {
            rows += std::popcount(present);
        }
        for (int at = 0; at < count_; ++at) {
            const int unit = first_ + at;
            int ones = 0;
            for (int block = 0; block < words; ++block) {
                ones += std::popcount(all.bits_(block, unit));
            }
            // A unit that is mostly on lists the rows in which it is off.
            const bool lists_off = 2 * ones > rows;
            const float span = all.units_.spans[unit] * step.scale;
            const float low = all.units_.lows[unit] * step.scale;
            const bool is_centered = !step.visible.offsets.empty();
            rows_[at] = {
                .list = RowList(memory, words, words * word_bits,
                                [&](int block) { return all.bits_(block, unit) ^ (lists_off ? all.rows_[block] : 0); }),
                .of_list = lists_off ? -span : span,
                .of_total = lists_off ? low + span : low,
                .offset = is_centered ? step.visible.offsets[unit] : 0,
                .bias_gradient = is_centered ? step.visible.bias_gradient[unit] : 0,
                .velocity = velocity_of(unit),
                .shift = {}};
        }
    }

    /// `hidden_shifts` takes this word's part of ΔW' μ.
    HM_FN void step_panel(int panel, float* hidden_shifts) {
        const int cols = step_.weights.cols - panel * word_bits;
        constexpr int all_pairs = word_bits / S::width / 2;
        if (cols < word_bits) {
            with_pairs<Set, word_bits>(cols, [&](auto pairs) { step_rows<pairs, Work::ragged>(panel, hidden_shifts); });
        } else if (!step_.velocities.empty() || !step_.extra.empty()) {
            Set::apart([&] { step_rows<all_pairs, Work::all>(panel, hidden_shifts); });
        } else if (!step_.visible.offsets.empty()) {
            Set::apart([&] { step_rows<all_pairs, Work::centered>(panel, hidden_shifts); });
        } else {
            Set::apart([&] { step_rows<all_pairs, Work::plain>(panel, hidden_shifts); });
        }
    }

    HM_FN void write_shifts(float* visible_shifts) const {
        for (int at = 0; at < count_; ++at) {
            visible_shifts[first_ + at] = S::sum(S::load(rows_[at].shift.data()));
        }
    }

  private:
    struct Row {
        RowList list;
        /// Its gradient is this times the sum of the listed rows, and that times the sum of all.
        float of_list;
        float of_total;
        float offset;
        float bias_gradient;
        float* velocity;
        std::array<float, S::width> shift;
    };

    float* velocity_of(int unit) const {
        for (const Matrix block : step_.velocities) {
            if (unit < block.rows) {
                return &block(unit, 0);
            }
            unit -= block.rows;
        }
        return nullptr;
    }

    /// Each does more than the one before: offsets, then momentum and an extra gradient, then a panel that is not
    /// whole.
    enum class Work : std::uint8_t { plain, centered, all, ragged };

    template <int Pairs, Work Needed> HM_FN void step_rows(int panel, float* hidden_shifts) {
        const int first = panel * word_bits;
        const int cols = Needed < Work::ragged ? word_bits : step_.weights.cols - first;
        const std::uint32_t* statistics = &all_.panels_(panel, 0);
        const float* steps = &all_.steps_[first];
        const float* totals = &all_.totals_[first];
        const float* offsets = &all_.offsets_[first];
        const float* bias_gradient = &all_.bias_gradient_[first];
        const NativeStep step = step_;
        std::array<Floats, 2 * Pairs> shifts{};
        for (int at = 0; at < count_; ++at) {
            Row& row = rows_[at];
            if (Needed == Work::plain && row.list.fours == 0 && row.of_total == 0 && step.decay == 0) {
                continue;
            }
            float* weights = &step.weights(first_ + at, first);
#pragma GCC unroll 4
            for (int ahead = word_bits; ahead < 2 * word_bits; ahead += 16) {
                __builtin_prefetch(weights + ahead, 1, 2);
            }
            PanelSums<Set, word_bits, Pairs> sums;
            sums.template add<1>(statistics, row.list);
            const auto [list, of_list, of_total, offset, own_gradient, velocity, last_shift] = row;
            Floats shift = S::load(last_shift.data());
#pragma GCC unroll 16
            for (int vector = 0; vector < 2 * Pairs; ++vector) {
                const int col = vector * S::width;
                const Floats old = S::load(weights + col, cols - col);
                Floats direction =
                    (S::to_floats(sums[vector]) * of_list + S::load(totals + col) * of_total) * S::load(steps + col) -
                    old * step.decay;
                if (Needed >= Work::centered) {
                    direction -= S::load(bias_gradient + col) * offset;
                    direction -= S::load(offsets + col) * own_gradient;
                }
                if (Needed >= Work::all && !step.extra.empty()) {
                    direction += S::load(&step.extra(first_ + at, first) + col, cols - col);
                }
                if (Needed >= Work::all && velocity != nullptr) {
                    direction += S::load(velocity + first + col, cols - col) * step.momentum;
                    S::store(velocity + first + col, cols - col, direction);
                }
                S::store(weights + col, cols - col, old + direction * step.rate);
                if (Needed >= Work::centered) {
                    shift += direction * S::load(offsets + col);
                    shifts[vector] += direction * offset;
                }
            }
            S::store(row.shift.data(), shift);
        }
        std::memcpy(hidden_shifts + first, shifts.data(), sizeof(shifts));
    }

    const FactoredGradient& all_;
    const NativeStep& step_;
    int first_;
    int count_;
    std::array<Row, word_bits> rows_;
};

void FactoredGradient::step(const NativeStep& step) {
    const auto pad = [&](std::vector<float>& to, ConstMatrix from) {
        to.assign(steps_.size(), 0);
        std::copy_n(from.data, from.cols, to.begin());
    };
    pad(offsets_, step.hidden.offsets);
    pad(bias_gradient_, step.hidden.bias_gradient);
    const int panels = words_for(step.weights.cols);
    const int bands = divide_up(panels, band);
    const Matrix visible_parts = visible_parts_.shaped(bands, padded(units_.size));
    const Matrix hidden_parts = hidden_parts_.shaped(units_.words(), padded(step.weights.cols));
    const int longest = bits_.rows * word_bits + RowList::slack;
    for (Buffer<std::uint16_t>& lists : lists_) {
        lists.shaped(word_bits, longest);
    }
    pool_.run(units_.words() * bands, step.weights.size() * bits_.rows > 20'000, [&](int task, int thread) {
        with_set(variant_, [&]<class Set>(Set) {
            const int word = task / bands;
            Stepper<Set> stepper(*this, step, word, lists_[thread].shaped(word_bits, longest).data);
            for (int panel = task % bands * band, end = std::min(panel + band, panels); panel < end; ++panel) {
                stepper.step_panel(panel, &hidden_parts(word, 0));
            }
            stepper.write_shifts(&visible_parts(task % bands, 0));
        });
    });
    for (const auto& [shifts, parts] :
         {std::pair{step.visible.shifts, visible_parts}, {step.hidden.shifts, hidden_parts}}) {
        std::fill_n(shifts.data, shifts.cols, 0);
        for (int part = 0; part < parts.rows; ++part) {
            for (int unit = 0; unit < shifts.cols; ++unit) {
                shifts[unit] += step.rate * parts(part, unit);
            }
        }
    }
}

} // namespace harmonium::cpu
