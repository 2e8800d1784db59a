#pragma once

#include "buffer.hpp"
#include "packed_weights.hpp"

#include <bit>

namespace harmonium::cpu {

/// The integer inputs that one layer's bits give the other, for a thread's chains. A chain starts from whatever is
/// nearest: its own last bits, its neighbour's, or none. Sums are exact, so that choice changes no result.
class Fields {
  public:
    /// Forgets the last bits.
    void reset(int chains, const UnitTable& from, const UnitTable& to) {
        from_ = &from;
        to_ = &to;
        values_ = value_memory_.shaped(chains, padded(to.size));
        last_ = last_memory_.shaped(chains, from.words());
        lists_ = list_memory_.shaped(chains, padded(from.size) + RowList::slack).data;
        changes_.resize(chains);
        is_known_ = false;
    }
    void forget() { is_known_ = false; }
    bool is_known() const { return is_known_; }
    const std::uint32_t* operator[](int chain) const { return &values_(chain, 0); }

    template <class Set> HM_FN void follow(View<const std::uint64_t> bits, const Panels& panels) {
        Set::apart([&] { list_changes(bits, panels); });
        constexpr int cols = weight_cols<Set>;
        for (int panel = 0; panel * cols < to_->size; ++panel) {
            with_pairs<Set, cols>(to_->size - panel * cols,
                                  [&](auto pairs) { add_changes<Set, pairs>(panels, panel, bits.rows); });
        }
        is_known_ = true;
    }

    /// After each `follow`, keeps sums[chain] at the sum of the values of its bits. The row of zeros has the value 0.
    void follow_values(const std::int64_t* values, std::span<std::int64_t> sums) const {
        const auto sum_of = [values](const RowList& list) {
            std::int64_t sum = 0;
            for (const std::uint16_t *at = list.rows, *end = at + 4 * std::ptrdiff_t{list.fours}; at != end; at += 4) {
                sum += (values[at[0]] + values[at[1]]) + (values[at[2]] + values[at[3]]);
            }
            return sum;
        };
        for (std::size_t chain = 0; chain < sums.size(); ++chain) {
            const Change& change = changes_[chain];
            sums[chain] = (change.origin < 0 ? 0 : sums[change.origin]) + sum_of(change.on) - sum_of(change.off);
        }
    }

  private:
    struct Change {
        /// The chain that it starts from, or -1.
        int origin;
        const std::uint32_t* start;
        RowList on;
        RowList off;
    };

    HM_FN void list_changes(View<const std::uint64_t> bits, const Panels& panels) {
        std::uint16_t* memory = lists_;
        const int words = bits.cols;
        for (int chain = 0; chain < bits.rows; ++chain) {
            const int near = is_known_ ? chain : chain - 1;
            const std::uint64_t* now = &bits(chain, 0);
            const std::uint64_t* before = near < 0 ? now : &last_(near, 0);
            int ones = 0;
            int flips = 0;
            for (int word = 0; word < words; ++word) {
                ones += std::popcount(now[word]);
                flips += std::popcount(now[word] ^ before[word]);
            }
            // A second list costs about as much as a few rows.
            if (near < 0 || ones <= flips + 8) {
                changes_[chain] = {-1, panels.rest.data(),
                                   RowList(memory, words, panels.zero_row(), [&](int word) { return now[word]; }),
                                   RowList()};
            } else {
                changes_[chain] = {
                    near, &values_(near, 0),
                    RowList(memory, words, panels.zero_row(), [&](int word) { return now[word] & ~before[word]; }),
                    RowList(memory, words, panels.zero_row(), [&](int word) { return before[word] & ~now[word]; })};
            }
            std::copy_n(now, words, &last_(chain, 0));
        }
    }

    template <class Set, int Pairs> HM_FN void add_changes(const Panels& panels, int panel, int chains) {
        using S = Simd<Set>;
        constexpr int cols = weight_cols<Set>;
        const std::uint32_t* rows = panels[panel];
        const View<std::uint32_t> out = values_.col_range(panel * cols, cols);
        const Change* changes = changes_.data();
        // The next panel comes into the second cache meanwhile.
        constexpr int most_ahead = 32;
        const auto* ahead = reinterpret_cast<const char*>(panels[(panel + 1) % divide_up(to_->size, cols)]);
        const int lines = std::min(cols / 32 * from_->size / chains, most_ahead);
        for (int chain = 0; chain < chains; ++chain) {
            for (int line = 0; line < lines; ++line, ahead += 64) {
                __builtin_prefetch(ahead, 0, 2);
            }
            const Change& change = changes[chain];
            PanelSums<Set, cols, Pairs> sums;
            sums.template add<1>(rows, change.on);
            sums.template add<-1>(rows, change.off);
            const std::uint32_t* start = change.start + std::ptrdiff_t{panel} * cols;
#pragma GCC unroll 16
            for (int vector = 0; vector < 2 * Pairs; ++vector) {
                S::store(&out(chain, vector * S::width), S::load(start + vector * S::width) + sums[vector]);
            }
        }
    }

    const UnitTable* from_ = nullptr;
    const UnitTable* to_ = nullptr;
    Buffer<std::uint32_t> value_memory_;
    Buffer<std::uint64_t> last_memory_;
    Buffer<std::uint16_t> list_memory_;
    View<std::uint32_t> values_;
    View<std::uint64_t> last_;
    std::uint16_t* lists_ = nullptr;
    std::vector<Change> changes_;
    bool is_known_ = false;
};

} // namespace harmonium::cpu
