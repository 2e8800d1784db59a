#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <harmonium/compute/backend.hpp>
#include <harmonium/compute/detail/cpu_targets.hpp>
#include <harmonium/data/reweighting.hpp>
#include <limits>
#include <numeric>
#include <thread>
#include <unordered_map>

// A row meets a panel of as many others as a vector has bits. For each column and state the panel has a mask of the
// rows that hold it. The row picks one mask in each column, and adding these up bit by bit counts its matches with
// every row of the panel.
namespace harmonium {
namespace {

constexpr int word_bits = 64;
constexpr int most_lanes = 512;
/// The columns that are added before a carry moves on.
constexpr int low_digits = 4;
constexpr int stretch = 1 << low_digits;

/// One bit for each row of a panel. A vector wider than the processor's would be worked on in memory.
template <int Lanes> struct alignas(Lanes / 8) MaskOf {
    // NOLINTNEXTLINE(modernize-use-using): GCC drops the attribute from a dependent alias.
    typedef std::uint64_t Bits __attribute__((vector_size(Lanes / 8)));
    Bits bits = {};
};

/// Adds two bits to a digit, and leaves the carry in the first.
template <class Mask> void add_pair(Mask& digit, Mask& first, const Mask& second) {
    const Mask odd{digit.bits ^ first.bits};
    first.bits = (digit.bits & first.bits) | (odd.bits & second.bits);
    digit.bits = odd.bits ^ second.bits;
}

template <class Mask> void add_carry(std::span<Mask> digits, const Mask& first) {
    Mask carry{first.bits};
    for (Mask& digit : digits) {
        digit.bits ^= carry.bits;
        carry.bits &= ~digit.bits;
    }
}

/// Each cell as the number of its state among those of its column.
template <class State> struct Table {
    View<const State> states;
    /// How many states the earlier columns have; and then, all of them.
    std::vector<std::size_t> offsets;
    /// How many masks a panel may need.
    std::size_t masks = 1;

    explicit Table(View<const State> all) : states(all), offsets(all.cols + 1UL) {
        std::vector<State> highest(states.cols);
        for (int row = 0; row < states.rows; ++row) {
            for (int col = 0; col < states.cols; ++col) {
                highest[col] = std::max(highest[col], states(row, col));
            }
        }
        for (int col = 0; col < states.cols; ++col) {
            offsets[col + 1] = offsets[col] + highest[col] + 1;
            masks += std::min<std::size_t>(highest[col] + 1UL, most_lanes);
        }
    }
};

/// What is wanted of the pairs that match in `needed` columns.
struct Question {
    int needed;
    /// Each row's group, and not the count of its neighbours.
    bool links;
};

/// Disjoint sets of rows, each under its first.
class Links {
  public:
    explicit Links(int count) : parents_(count) { std::iota(parents_.begin(), parents_.end(), 0); }

    int first_of(int row) {
        while (parents_[row] != row) {
            row = parents_[row] = parents_[parents_[row]];
        }
        return row;
    }

    void link(int one, int other) {
        const auto [first, second] = std::minmax({first_of(one), first_of(other)});
        parents_[second] = first;
    }

  private:
    std::vector<int> parents_;
};

/// One thread's share of the pairs. Counts are whole numbers, so they add up alike however the pairs are shared.
template <class State, int Lanes> class Counter {
    using Mask = MaskOf<Lanes>;
    /// A number for each row of a panel, as binary digits from the lowest on.
    using Digits = std::array<Mask, 33>;

  public:
    Counter(const Table<State>& table, Question question)
        : links(question.links ? table.states.rows : 0), is_linking_(question.links), states_(table.states),
          offsets_(table.offsets.data()), masks_(table.masks), places_(table.offsets.back()), counts_(states_.rows),
          top_(std::max<int>(std::bit_width(table.offsets.size()), low_digits)) {
        // Counting from here, the top digit turns to 1 with the last match that is needed.
        const std::uint64_t start = (1UL << top_) - question.needed;
        for (int digit = 0; digit <= top_; ++digit) {
            start_[digit].bits -= start >> digit & 1U;
        }
    }

    Links links;
    const std::vector<int>& counts() const { return counts_; }

    /// Counts the pairs whose later row is in the panel that begins at `first`.
    void count_pairs(int first) {
        const int size = std::min(Lanes, states_.rows - first);
        set_masks(first, size);
        Digits matches;
        Digits earlier;
        for (int row = 0; row < first + size; ++row) {
            count_matches(row, matches);
            const Mask& near = matches[top_];
            int found = 0;
            for (int word = 0; word < Lanes / word_bits; ++word) {
                found += std::popcount(near.bits[word]);
                for (std::uint64_t left = is_linking_ ? near.bits[word] : 0; left != 0; left &= left - 1) {
                    links.link(row, first + word * word_bits + std::countr_zero(left));
                }
            }
            counts_[row] += found;
            if (found > 0 && row < first) {
                add_carry(std::span(earlier).first(std::bit_width(row + 1U)), near);
            }
        }
        for (int lane = 0; lane < size; ++lane) {
            for (int digit = 0; digit < std::numeric_limits<int>::digits; ++digit) {
                counts_[first + lane] +=
                    static_cast<int>(earlier[digit].bits[lane / word_bits] >> lane % word_bits & 1U) << digit;
            }
            for (int col = 0; col < states_.cols; ++col) {
                places_[offsets_[col] + states_(first + lane, col)] = 0;
            }
        }
    }

  private:
    void set_masks(int first, int size) {
        std::size_t used = 0;
        for (int col = 0; col < states_.cols; ++col) {
            for (int lane = 0; lane < size; ++lane) {
                std::size_t& place = places_[offsets_[col] + states_(first + lane, col)];
                if (place == 0) {
                    place = ++used;
                    masks_[place] = {};
                }
                masks_[place].bits[lane / word_bits] |= 1UL << lane % word_bits;
            }
        }
    }

    /// Adds 2^Depth columns to the lowest digits by a tree of carry-save adders.
    template <int Depth, bool MayEnd>
    void add_columns(const State* own, int col, std::array<Mask, low_digits>& low, Mask& carry) const {
        if constexpr (Depth == 0) {
            carry.bits = masks_[MayEnd && col >= states_.cols ? 0 : places_[offsets_[col] + own[col]]].bits;
        } else {
            Mask other;
            add_columns<Depth - 1, MayEnd>(own, col, low, carry);
            add_columns<Depth - 1, MayEnd>(own, col + (1 << (Depth - 1)), low, other);
            add_pair(low[Depth - 1], carry, other);
        }
    }

    /// Sets the digits of `matches` from `low_digits` to the top.
    void count_matches(int row, Digits& matches) const {
        const State* own = states_.row(row).data;
        std::array low{start_[0], start_[1], start_[2], start_[3]};
        const std::span high = std::span(matches).subspan(low_digits, top_ + 1 - low_digits);
        std::copy_n(start_.begin() + low_digits, high.size(), high.begin());
        for (int col = 0; col < states_.cols; col += stretch) {
            Mask carry;
            states_.cols - col < stretch ? add_columns<low_digits, true>(own, col, low, carry)
                                         : add_columns<low_digits, false>(own, col, low, carry);
            add_carry(high, carry);
        }
    }

    bool is_linking_;
    Digits start_;
    View<const State> states_;
    const std::size_t* offsets_;
    /// The first one is empty.
    std::vector<Mask> masks_;
    /// For each state of each column, which mask is its own.
    std::vector<std::size_t> places_;
    std::vector<int> counts_;
    int top_;
};

template <class State> HARMONIUM_BASELINE void count_baseline(Counter<State, 128>& counter, int first) {
    counter.count_pairs(first);
}
template <class State> HARMONIUM_AVX2 void count_avx2(Counter<State, 256>& counter, int first) {
    counter.count_pairs(first);
}
template <class State> HARMONIUM_AVX512 void count_avx512(Counter<State, 512>& counter, int first) {
    counter.count_pairs(first);
}

template <class State, int Lanes>
std::vector<int> count_neighbours(Host& host, const Table<State>& table, Question question,
                                  void (*count_panel)(Counter<State, Lanes>&, int)) {
    const int count = table.states.rows;
    const int panels = (count - 1) / Lanes + 1;
    const int threads = std::clamp(host.threads(), 1, panels);
    require_memory(static_cast<double>(threads) *
                       static_cast<double>(table.masks * sizeof(MaskOf<Lanes>) +
                                           table.offsets.back() * sizeof(std::size_t) + count * sizeof(int)),
                   text("reweighting on ", threads, " threads"));
    std::vector<Counter<State, Lanes>> counters;
    counters.reserve(threads);
    while (std::ssize(counters) < threads) {
        counters.emplace_back(table, question);
    }
    std::atomic<int> next = 0;
    std::vector<std::jthread> helpers;
    for (Counter<State, Lanes>& counter : std::span(counters).subspan(1)) {
        helpers.emplace_back([&](const std::stop_token& stop) {
            for (int panel = 0; !stop.stop_requested() && (panel = next++) < panels;) {
                count_panel(counter, panel * Lanes);
            }
        });
    }
    for (int panel = next++; panel < panels; panel = next++) {
        // A panel's work grows with its place.
        host.progress("reweighting", std::int64_t{panel} * panel / panels, panels);
        count_panel(counters.front(), panel * Lanes);
    }
    helpers.clear();
    host.progress("reweighting", panels, panels);
    std::vector<int> totals(count);
    Links& all = counters.front().links;
    for (Counter<State, Lanes>& counter : counters) {
        std::ranges::transform(totals, counter.counts(), totals.begin(), std::plus());
        for (int row = 0; question.links && row < count; ++row) {
            all.link(row, counter.links.first_of(row));
        }
    }
    for (int row = 0; question.links && row < count; ++row) {
        totals[row] = all.first_of(row);
    }
    return totals;
}

/// `state_of(col, value)` numbers the states of each column from 0.
template <class State, class Numbering>
std::vector<int> count_by_state(Host& host, const Rows& rows, Question question, Numbering state_of) {
    std::vector<State> storage(static_cast<std::size_t>(rows.count()) * rows.width());
    const View<State> states = view_of(storage, rows.count(), rows.width());
    rows.for_each_block([&](int first, ConstMatrix block) {
        for (int row = 0; row < block.rows; ++row) {
            for (int col = 0; col < block.cols; ++col) {
                states(first + row, col) = static_cast<State>(state_of(col, block(row, col)));
            }
        }
    });
    const Table<State> table(states);
    switch (best_cpu_variant()) {
    case CpuVariant::avx512:
        return count_neighbours(host, table, question, count_avx512<State>);
    case CpuVariant::avx2:
        return count_neighbours(host, table, question, count_avx2<State>);
    default:
        return count_neighbours(host, table, question, count_baseline<State>);
    }
}

bool all_whole_up_to(const Rows& rows, float most) {
    bool fits = true;
    rows.for_each_block([&](int /*first*/, ConstMatrix block) {
        for (int row = 0; fits && row < block.rows; ++row) {
            fits = std::all_of(block.row(row).data, block.row(row).data + block.cols, [&](float value) {
                return std::isnan(value) || (value >= 0 && value <= most && value == std::floor(value));
            });
        }
    });
    return fits;
}

std::vector<int> count_near_rows(Host& host, const Rows& rows, double identity, bool links) {
    // 0.56 * 25 is a little over 14 in floating point.
    const Question question{std::min(static_cast<int>(std::ceil(identity * rows.width() * (1 - 1e-12))), rows.width()),
                            links};
    if (question.needed <= 0 || rows.count() == 0) {
        std::vector<int> alike(rows.count(), links ? 0 : rows.count());
        return alike;
    }
    const double cells = static_cast<double>(rows.count()) * rows.width();
    const std::string task = text("reweighting ", rows.count(), " rows of ", rows.width(), " values");
    if (const float shift = rows.has_gaps() ? 1 : 0; all_whole_up_to(rows, 255 - shift)) {
        require_memory(cells, task);
        return count_by_state<std::uint8_t>(
            host, rows, question, [&](int /*col*/, float value) { return std::isnan(value) ? 0 : value + shift; });
    }
    require_memory(cells * sizeof(std::uint32_t), task);
    std::vector<std::unordered_map<std::uint32_t, std::size_t>> seen(rows.width());
    return count_by_state<std::uint32_t>(host, rows, question, [&](int col, float value) {
        // Adding 0 turns -0 into 0.
        const auto bits = std::bit_cast<std::uint32_t>(std::isnan(value) ? NAN : value + 0.0F);
        return seen[col].try_emplace(bits, seen[col].size()).first->second;
    });
}

} // namespace

std::vector<float> neighbour_weights(Host& host, const Rows& rows, double identity) {
    const std::vector<int> counts = count_near_rows(host, rows, identity, false);
    std::vector<float> weights(counts.size());
    std::ranges::transform(counts, weights.begin(), [](int count) { return static_cast<float>(1.0 / count); });
    return weights;
}

std::vector<int> neighbour_groups(Host& host, const Rows& rows, double identity) {
    return count_near_rows(host, rows, identity, true);
}

} // namespace harmonium
