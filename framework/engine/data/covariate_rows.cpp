#include "engine/data/covariate_rows.hpp"

#include "engine/data/words.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

namespace harmonium {
namespace {

void for_each_row(const Table& table, const std::function<void(int, ConstMatrix)>& visit) {
    table.rows.for_each_block([&](int first, ConstMatrix block) {
        for (int row = 0; row < block.rows; ++row) {
            visit(first + row, block.row(row));
        }
    });
}

/// The covariates that a row must have.
class Requirement {
  public:
    Requirement(const Table& training, std::span<const int> columns)
        : training_(training), columns_(columns), required_(columns.begin(), columns.end()),
          rare_states_(training.rows.width(), NAN) {
        for (const int col : columns) {
            if (holds_words(training.columns, col)) {
                const std::vector<std::string>& words = training.columns.words[col];
                if (const auto other = std::ranges::find(words, other_word); other != words.end()) {
                    const auto state = static_cast<float>(other - words.begin());
                    double count = 0;
                    for_each_row(training, [&](int /*index*/, ConstMatrix row) { count += row[col] == state ? 1 : 0; });
                    rare_states_[col] = 10 * count < training.rows.count() ? state : NAN;
                }
            }
        }
        if (!training.rows.has_gaps() &&
            std::ranges::all_of(rare_states_, [](float state) { return std::isnan(state); })) {
            return;
        }
        while (const std::optional<Cell> cell = starved()) {
            excuse_for(*cell);
        }
    }

    bool is_met(ConstMatrix row) const {
        return std::ranges::none_of(required_, [&](int col) { return lacks(row, col); });
    }
    const std::vector<int>& excused() const { return excused_; }

  private:
    /// A column and a value stand for the rows that have it.
    using Cell = std::pair<int, float>;
    static constexpr Cell all_rows{-1, 0};

    bool lacks(ConstMatrix row, int col) const { return std::isnan(row[col]) || row[col] == rare_states_[col]; }

    /// Training rows of which too few would be left.
    std::optional<Cell> starved() const {
        constexpr double fewest_rows = 10;
        std::map<Cell, std::array<double, 2>> counts;
        for_each_row(training_, [&](int /*index*/, ConstMatrix row) {
            const std::size_t met = is_met(row) ? 1 : 0;
            ++counts[all_rows].at(met);
            for (const int col : columns_) {
                if (!lacks(row, col) && (holds_words(training_.columns, col) || row[col] == 0 || row[col] == 1)) {
                    ++counts[{col, row[col]}].at(met);
                }
            }
        });
        const auto found = std::ranges::find_if(counts, [](const auto& entry) {
            const auto [lost, kept] = entry.second;
            return entry.first == all_rows ? lost > kept : lost > fewest_rows * std::max(kept, 1.0);
        });
        return found != counts.end() ? std::optional(found->first) : std::nullopt;
    }

    /// Excuses the column that those rows lack most, and any that they lack half as often.
    void excuse_for(const Cell& cell) {
        std::vector<double> counts(training_.rows.width());
        for_each_row(training_, [&](int /*index*/, ConstMatrix row) {
            for (const int col : required_) {
                counts[col] += (cell == all_rows || row[cell.first] == cell.second) && lacks(row, col) ? 1 : 0;
            }
        });
        const auto is_often = [&, most = std::ranges::max(counts)](int col) { return 2 * counts[col] >= most; };
        std::ranges::copy_if(required_, std::back_inserter(excused_), is_often);
        std::erase_if(required_, is_often);
    }

    const Table& training_;
    std::span<const int> columns_;
    std::vector<int> required_;
    std::vector<int> excused_;
    /// The index of `other_word` in each column where under a tenth of the rows have it, and otherwise NaN.
    std::vector<float> rare_states_;
};

} // namespace

void keep_rows_with_covariates(Host& host, std::span<const int> columns, std::vector<Table>& tables) {
    if (columns.empty()) {
        return;
    }
    const Requirement requirement(tables.front(), columns);
    if (!requirement.excused().empty()) {
        host.notice(text(tables.front().origin, ": too many rows lack ",
                         some_of(tables.front().columns, requirement.excused()),
                         " to leave them out, so there the model is given an estimate from the other covariates"));
    }
    for (Table& table : tables) {
        const int count = table.rows.count();
        std::vector<int> kept;
        for_each_row(table, [&](int index, ConstMatrix row) {
            if (requirement.is_met(row)) {
                kept.push_back(index);
            }
        });
        if (!kept.empty() && std::ssize(kept) < count) {
            host.notice(text(table.origin, ": the run leaves out the ", count - std::ssize(kept), " of ", count,
                             " rows that lack a covariate, or have a rare word for one"));
            table.keep(kept);
        }
    }
}

} // namespace harmonium
