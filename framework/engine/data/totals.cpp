#include "engine/data/totals.hpp"

#include "engine/data/words.hpp"

#include <algorithm>
#include <cmath>
#include <set>

namespace harmonium {
namespace {

/// Of some rows' values in one column.
struct ColumnSum {
    double sum = 0;
    double largest = 0;
    int cells = 0;
    int terms = 0;

    void add(float value) {
        if (!std::isnan(value)) {
            sum += value;
            largest = std::max<double>(largest, std::abs(value));
            ++cells;
            terms += value != 0 ? 1 : 0;
        }
    }
    /// The terms may have been rounded after they were added.
    bool is_sum(float value) const { return std::abs(value - sum) <= 1e-3 * std::abs(sum) + 1e-5 * largest; }
    bool is_mean(float value) const {
        return std::abs(value * static_cast<double>(cells) - sum) <= 0.02 * std::abs(sum);
    }
};

using ColumnSums = std::vector<ColumnSum>;

/// For each word that may announce a summary, the rows that have it.
using Announcements = std::vector<std::vector<int>>;

/// A word that training has kept is a category.
Announcements announcements_in(const Table& data, const Schema& known) {
    std::map<std::pair<int, std::string_view>, std::vector<int>> rows_of;
    for (int row = 0; row < std::ssize(data.labels); ++row) {
        if (names_summary(data.labels[row])) {
            rows_of[{-1, data.labels[row]}].push_back(row);
        }
    }
    for (int col = 0; col < std::ssize(data.columns.words); ++col) {
        const std::vector<std::string>& words = data.columns.words[col];
        if (std::ranges::none_of(words, names_summary)) {
            continue;
        }
        data.rows.for_each_block([&](int first, ConstMatrix block) {
            for (int row = 0; row < block.rows; ++row) {
                if (!std::isnan(block(row, col)) && names_summary(words.at(std::lround(block(row, col))))) {
                    rows_of[{col, words[std::lround(block(row, col))]}].push_back(first + row);
                }
            }
        });
    }
    Announcements all;
    for (const auto& entry : rows_of) {
        const auto has_it = [&](const auto& words) { return std::ranges::count(words, entry.first.second) > 0; };
        if (std::ranges::none_of(known.words, has_it)) {
            all.push_back(entry.second);
        }
    }
    return all;
}

/// What announces a row as a summary.
enum class Sign : std::uint8_t { none, repeated_word, lone_word };

class Auditor {
  public:
    explicit Auditor(const Table& data) : data_(data), values_(data.rows.width()) {}

    std::set<int> summaries(const Announcements& announcements) {
        std::map<int, Sign> announced;
        for (const std::vector<int>& rows : announcements) {
            for (const int row : rows) {
                announced[row] = std::max(announced[row], rows.size() == 1 ? Sign::lone_word : Sign::repeated_word);
            }
        }
        return summaries(announced);
    }

  private:
    static constexpr int last_rows = 3;

    /// Adds to `found` the rows that sum up their section, and gives the sums of the plain rows from 1 to `tail`.
    ColumnSums audit_sections(const std::map<int, Sign>& announced, int tail, std::set<int>& found) {
        std::set<int> subtotals;
        ColumnSums inner(values_.size());
        ColumnSums section(values_.size());
        data_.rows.for_each_block([&](int first, ConstMatrix block) {
            for (int row = 0; row < block.rows; ++row) {
                if (announced.contains(first + row)) {
                    if (sums_up(first + row, section, announced.at(first + row))) {
                        found.insert(first + row);
                    }
                    section.assign(values_.size(), {});
                    continue;
                }
                // A subtotal in any language shows by its sums.
                if (first + row > 0 && sums_up(block.row(row).data, section, Sign::none)) {
                    subtotals.insert(first + row);
                    section.assign(values_.size(), {});
                    continue;
                }
                add(section, block.row(row).data);
                if (first + row > 0 && first + row < tail) {
                    add(inner, block.row(row).data);
                }
            }
        });
        // One alone may be chance, unless it is among the last rows, which are judged below.
        if (subtotals.size() == 1) {
            if (const int row = subtotals.extract(subtotals.begin()).value(); row < tail) {
                data_.rows.read(row, view_of(values_));
                add(inner, values_.data());
            }
        }
        found.insert(subtotals.begin(), subtotals.end());
        return inner;
    }

    std::set<int> summaries(const std::map<int, Sign>& announced) {
        const int tail = std::max(data_.rows.count() - last_rows, 1);
        std::set<int> subtotals;
        const ColumnSums inner = audit_sections(announced, tail, subtotals);
        std::set<int> found = subtotals;
        // The sums of the rows before `cut` that are no summaries, but for `own`.
        const auto sums_before = [&](int cut, int own = -1) {
            ColumnSums sums = inner;
            for (int row = 0; row < cut; row = std::max(row + 1, tail)) {
                if (row != own && !announced.contains(row) && !subtotals.contains(row)) {
                    data_.rows.read(row, view_of(values_));
                    add(sums, values_.data());
                }
            }
            return sums;
        };
        const int count = data_.rows.count();
        const ColumnSums all = sums_before(count);
        for (const auto& [row, sign] : announced) {
            if (sums_up(row, all, sign)) {
                found.insert(row);
            }
        }
        if (sums_up(0, sums_before(count, 0), Sign::none)) {
            found.insert(0);
        }
        // A row of sums among the last ones announces a row of means beside it.
        std::vector<int> last;
        for (int cut = count - 1; cut >= tail; --cut) {
            last.push_back(cut);
            const ColumnSums above = sums_before(cut);
            if (std::ranges::any_of(last, [&](int row) { return sums_up(row, above, Sign::none); })) {
                std::ranges::copy_if(last, std::inserter(found, found.end()),
                                     [&](int row) { return sums_up(row, above, Sign::lone_word); });
                break;
            }
        }
        return found;
    }

    static void add(ColumnSums& sums, const float* values) {
        for (std::size_t col = 0; col < sums.size(); ++col) {
            sums[col].add(values[col]);
        }
    }

    /// At least half of its numbers must agree. Many rows are near a mean by chance, so only a lone word lets means
    /// tell. Without a word, one of the numbers must be a sum that is no chance.
    bool sums_up(int row, const ColumnSums& others, Sign sign) {
        data_.rows.read(row, view_of(values_));
        return sums_up(values_.data(), others, sign);
    }

    bool sums_up(const float* values, const ColumnSums& others, Sign sign) const {
        const bool is_announced = sign != Sign::none;
        int lead = 0;
        bool is_telling = false;
        for (int col = 0; col < std::ssize(values_); ++col) {
            const ColumnSum& own = others[col];
            if (const float value = values[col];
                !std::isnan(value) && !holds_words(data_.columns, col) && (value != 0 || own.terms > 0)) {
                const bool agrees = own.is_sum(value) || (is_announced && own.is_mean(value));
                lead += agrees ? 1 : -1;
                const bool may_tell = sign == Sign::lone_word ? agrees : own.is_sum(value);
                is_telling =
                    is_telling ||
                    (may_tell && (is_announced ? own.terms >= 2 : own.terms >= 5 && std::abs(value) > 2 * own.largest));
            }
        }
        return is_telling && lead >= 0;
    }

    const Table& data_;
    std::vector<float> values_;
};

/// A word most of whose rows sum up nothing is a category, as "total" is beside "partial".
std::set<int> find_summaries(const Table& data, const Schema& known) {
    Announcements announcements = announcements_in(data, known);
    const std::set<int> found = Auditor(data).summaries(announcements);
    const auto is_category = [&](const std::vector<int>& rows) {
        return 2 * std::ranges::count_if(rows, [&](int row) { return found.contains(row); }) < std::ssize(rows);
    };
    return std::erase_if(announcements, is_category) > 0 ? Auditor(data).summaries(announcements) : found;
}

} // namespace

void leave_out_totals(Host& host, Table& data, const Schema& known) {
    const std::set<int> found = data.rows.count() > 2 ? find_summaries(data, known) : std::set<int>();
    if (found.empty()) {
        return;
    }
    host.notice(text(data.origin, ": ",
                     data.decisions.emplace_back(text(
                         "left out: row ", data.row_number(*found.begin()), ", which holds totals or means of others",
                         found.size() > 1 ? text(" (", found.size(), " rows in all)") : ""))));
    std::vector<int> kept;
    for (int row = 0; row < data.rows.count(); ++row) {
        if (!found.contains(row)) {
            kept.push_back(row);
        }
    }
    data.keep(kept);
}

} // namespace harmonium
