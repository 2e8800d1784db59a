#include "exclusive_bits.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <harmonium/machine/batch_loader.hpp>

namespace harmonium::columns {
namespace {

/// The rows in which a column, or any of some columns, is on.
struct RowSet {
    std::vector<std::uint64_t> words;
    int count = 0;

    bool meets(const RowSet& other) const {
        return !std::ranges::equal(words, other.words, [](auto own, auto theirs) { return (own & theirs) == 0; });
    }
    void add(const RowSet& other) {
        std::ranges::transform(words, other.words, words.begin(), std::bit_or());
        count += other.count;
    }
};

class Finder {
  public:
    explicit Finder(const Table& data)
        : rows_(data.rows.count()), sets_(data.rows.width(), {std::vector<std::uint64_t>(rows_ / 64 + 1)}) {
        std::vector<bool> is_bit(data.rows.width(), true);
        data.rows.for_each_block([&](int first, ConstMatrix block) {
            for (int row = 0; row < block.rows; ++row) {
                for (int col = 0; col < block.cols; ++col) {
                    if (block(row, col) == 1) {
                        sets_[col].words[(first + row) / 64] |= std::uint64_t{1} << (first + row) % 64;
                        ++sets_[col].count;
                    } else if (block(row, col) != 0) {
                        is_bit[col] = false;
                    }
                }
            }
        });
        free_ = evenly_spaced(0, data.rows.width());
        std::erase_if(free_, [&](int col) { return !is_bit[col] || holds_words(data.columns, col); });
    }

    std::vector<ExclusiveBits> find() {
        const std::size_t bits = free_.size();
        take_runs();
        take_cliques();
        return 3 * (bits - free_.size()) >= bits ? std::move(groups_) : std::vector<ExclusiveBits>();
    }

  private:
    /// Neighbours of which exactly one is on in every row, however rare some of them are.
    void take_runs() {
        for (std::size_t first = 0; first < free_.size();) {
            RowSet all = sets_[free_[first]];
            std::size_t end = first + 1;
            for (; end < free_.size() && all.count < rows_ && !all.meets(sets_[free_[end]]); ++end) {
                all.add(sets_[free_[end]]);
            }
            if (all.count == rows_ && end > first + 1) {
                take({&free_[first], free_.data() + end});
            } else {
                ++first;
            }
        }
    }

    /// Any others, from the commonest on, where chance cannot explain that they never meet.
    void take_cliques() {
        const double telling = 2 * std::log(static_cast<double>(sets_.size())) + 5;
        std::vector<int> order = free_;
        std::ranges::stable_sort(order, std::greater(), [&](int col) { return sets_[col].count; });
        for (auto first = order.begin(); first != order.end(); ++first) {
            std::vector<int> members{*first};
            RowSet all = sets_[*first];
            for (auto next = first + 1; is_free(*first) && next != order.end(); ++next) {
                const double surprise = -sets_[*next].count * std::log1p(-1.0 * all.count / (rows_ + 1));
                if (surprise > telling && is_free(*next) && !all.meets(sets_[*next])) {
                    members.push_back(*next);
                    all.add(sets_[*next]);
                }
            }
            if (members.size() > 1 && 2 * all.count >= rows_) {
                take(std::move(members));
            }
        }
    }

    bool is_free(int col) const { return std::ranges::binary_search(free_, col); }

    void take(std::vector<int> columns) {
        std::ranges::sort(columns);
        std::erase_if(free_, [&](int col) { return std::ranges::binary_search(columns, col); });
        groups_.push_back({std::move(columns), 1.0 / (rows_ + 2)});
    }

    int rows_;
    std::vector<RowSet> sets_;
    std::vector<int> free_;
    std::vector<ExclusiveBits> groups_;
};

} // namespace

float ExclusiveBits::state_of(ConstMatrix row) const {
    const bool has_gap = std::ranges::any_of(columns, [&](int col) { return std::isnan(row[col]); });
    return has_gap
               ? NAN
               : static_cast<float>(std::ranges::find(columns, 1, [&](int col) { return row[col]; }) - columns.begin());
}

// Over all patterns with j further bits on, Σ_j C(k, j) / 2kʲ stays under 1.
double ExclusiveBits::log_chance(ConstMatrix row) const {
    if (std::ranges::all_of(columns, [&](int col) { return std::isnan(row[col]); })) {
        return 0;
    }
    const auto further = static_cast<double>(std::ranges::count(columns, 1, [&](int col) { return row[col]; }) - 1);
    return further > 0 ? std::log(broken / 2) - further * std::log(states() - 1) : std::log1p(-broken);
}

std::vector<int> ExclusiveBits::ruled_out(ConstMatrix row) const {
    std::vector<int> ruled;
    const auto on = std::ranges::find(columns, 1, [&](int col) { return row[col]; }) - columns.begin();
    for (int state = 0, none = states() - 1; std::isnan(state_of(row)) && state <= none; ++state) {
        if (on < none ? state != on : state < none && row[columns[state]] == 0) {
            ruled.push_back(state);
        }
    }
    return ruled;
}

std::vector<ExclusiveBits> find_exclusive_bits(const Table& data) {
    constexpr int fewest_rows = 100;
    constexpr int widest = 10'000;
    if (data.image || data.rows.count() < fewest_rows || data.rows.width() > widest) {
        return {};
    }
    return Finder(data).find();
}

} // namespace harmonium::columns
