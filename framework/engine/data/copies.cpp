#include "engine/data/copies.hpp"

#include "engine/data/classes.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <harmonium/compute/math.hpp>
#include <harmonium/machine/batch_loader.hpp>
#include <numeric>
#include <unordered_map>

namespace harmonium {
namespace {

/// A row's key is the sum of its cells', so that of a row with one other cell is an addition away.
std::uint64_t cell_key(int col, float value) {
    if (value == 0) {
        return 0;
    }
    const std::uint32_t bits = std::isnan(value) ? 1 : std::bit_cast<std::uint32_t>(value);
    std::uint64_t key = static_cast<std::uint64_t>(col) << 32U | bits;
    for (const std::uint64_t odd : {0xD2B74407B1CE6E93U, 0x9E3779B97F4A7C15U, 0xCA5A826395121157U}) {
        key = (key ^ key >> 31U) * odd;
    }
    return key ^ key >> 31U;
}

std::vector<std::uint64_t> row_keys(const Rows& rows) {
    std::vector<std::uint64_t> keys(rows.count());
    rows.for_each_block([&](int first, ConstMatrix block) {
        for (int row = 0; row < block.rows; ++row) {
            for (int col = 0; col < block.cols; ++col) {
                keys[first + row] += cell_key(col, block(row, col));
            }
        }
    });
    return keys;
}

std::vector<std::uint64_t> row_keys(const Table& data) {
    std::vector<std::uint64_t> keys = row_keys(data.rows);
    const std::vector<std::string> labels = plain_labels(data.labels);
    for (std::size_t row = 0; row < labels.size(); ++row) {
        keys[row] += std::hash<std::string>()(labels[row]);
    }
    return keys;
}

struct Repeats {
    int first_row;
    int count = 0;
};
using RepeatsByKey = std::unordered_map<std::uint64_t, Repeats>;

/// Draws from a short list of patterns leave hardly any row single, and their counts scatter as Poisson's do or more.
/// Rows that were each copied about as often leave none single either, but their counts hardly scatter.
bool is_drawn_from_patterns(const RepeatsByKey& distinct, int rows) {
    constexpr std::size_t fewest_to_split = 25;
    constexpr double often = 10;
    const double mean = static_cast<double>(rows) / static_cast<double>(distinct.size());
    double scatter = 0;
    int single = 0;
    for (const auto& [key, repeats] : distinct) {
        scatter += math::square(repeats.count - mean);
        single += repeats.count == 1 ? 1 : 0;
    }
    return distinct.size() < fewest_to_split || (mean >= often && 100 * single <= rows && 2 * scatter > rows);
}

/// For each column, the keys of the values that most distinct rows share.
std::vector<std::vector<std::uint64_t>> common_cells(const Rows& rows, const std::vector<int>& distinct) {
    constexpr std::size_t most_values = 16;
    const int most_rows = std::clamp(4'000'000 / rows.width(), 25, 2000);
    std::vector<int> some = evenly_spaced(most_rows, static_cast<int>(distinct.size()));
    std::ranges::transform(some, some.begin(), [&](int place) { return distinct[place]; });
    std::vector<float> values(some.size() * rows.width());
    const Matrix cells = view_of(values, static_cast<int>(some.size()), rows.width());
    rows.select(some).read(0, cells);
    std::vector<std::vector<std::uint64_t>> common(rows.width());
    for (int col = 0; col < cells.cols; ++col) {
        std::map<std::uint64_t, int> counts;
        for (int row = 0; row < cells.rows; ++row) {
            ++counts[cell_key(col, cells(row, col))];
        }
        std::erase_if(counts, [](const auto& value) { return value.second < 2; });
        std::ranges::transform(counts, std::back_inserter(common[col]), [](const auto& value) { return value.first; });
        std::ranges::stable_sort(common[col], std::greater(), [&](std::uint64_t key) { return counts[key]; });
        common[col].resize(std::min(common[col].size(), most_values));
    }
    return common;
}

/// Whether a row turns into another of the table when one common value gives way to another.
bool has_neighbour(ConstMatrix row, std::uint64_t key, const std::vector<std::vector<std::uint64_t>>& common,
                   const RepeatsByKey& distinct) {
    for (int col = 0; col < row.cols; ++col) {
        const std::uint64_t own = cell_key(col, row[col]);
        const auto is_there = [&](std::uint64_t other) { return other != own && distinct.contains(key - own + other); };
        if (std::ranges::count(common[col], own) > 0 && std::ranges::any_of(common[col], is_there)) {
            return true;
        }
    }
    return false;
}

/// Visits the values that these columns have in the rows whose count is not 0.
void for_counted_cells(const Rows& rows, std::span<const float> counts, const std::vector<int>& columns,
                       const std::function<void(int row, int col, float value)>& visit) {
    rows.for_each_block([&](int first, ConstMatrix block) {
        for (int row = 0; row < block.rows; ++row) {
            for (const int col : columns) {
                if (counts[first + row] > 0 && !std::isnan(block(row, col))) {
                    visit(first + row, col, block(row, col));
                }
            }
        }
    });
}

} // namespace

std::vector<int> originals_of(const Table& data) {
    const int count = data.rows.count();
    const std::vector<std::uint64_t> keys = row_keys(data);
    RepeatsByKey distinct;
    std::vector<int> firsts;
    for (int row = 0; row < count; ++row) {
        if (++distinct.try_emplace(keys[row], Repeats{row}).first->second.count == 1) {
            firsts.push_back(row);
        }
    }
    std::vector<int> originals(count);
    std::iota(originals.begin(), originals.end(), 0);
    if (std::ssize(firsts) == count || is_drawn_from_patterns(distinct, count)) {
        return originals;
    }
    const std::vector<std::vector<std::uint64_t>> common = common_cells(data.rows, firsts);
    // A row that is far commoner than the rest, such as one of zeros, is a mode, which every split must show.
    const double most_copies = std::max(10.0 * count / static_cast<double>(firsts.size()), count / 100.0);
    std::vector<bool> is_copied(count);
    std::vector<float> cells(data.rows.width());
    for (int row = 0; row < count; ++row) {
        const Repeats& repeats = distinct.at(keys[row]);
        if (repeats.count > 1 && repeats.count <= most_copies && repeats.first_row == row) {
            data.rows.read(row, view_of(cells));
            is_copied[row] = !has_neighbour(view_of(cells), keys[row], common, distinct);
        }
        originals[row] = is_copied[repeats.first_row] ? repeats.first_row : row;
    }
    return originals;
}

std::vector<std::set<float>> values_of_copied_rows(const Rows& rows, std::span<const float> copies,
                                                   const std::vector<int>& columns) {
    constexpr std::size_t fewest_records = 8;
    std::vector<std::set<float>> found(rows.width());
    if (columns.empty()) {
        return found;
    }
    const std::vector<std::uint64_t> keys = row_keys(rows);
    std::unordered_map<std::uint64_t, int> firsts;
    std::vector<float> totals(keys.size());
    for (int row = 0; row < rows.count(); ++row) {
        totals[firsts.try_emplace(keys[row], row).first->second] += copies[row];
    }
    const auto is_copied = [](float total) { return total > 1 && total < many_copies; };
    if (firsts.size() < fewest_records || std::ranges::none_of(totals, is_copied)) {
        return found;
    }
    // The one distinct row that has each value, or -1.
    std::vector<std::unordered_map<float, int>> owners(rows.width());
    for_counted_cells(rows, totals, columns, [&](int row, int col, float value) {
        if (const auto [owner, is_new] = owners[col].try_emplace(value, row); !is_new) {
            owner->second = -1;
        }
    });
    // Those values by the key of the rest of their row.
    std::vector<std::unordered_map<std::uint64_t, float>> by_rest(rows.width());
    for (const int col : columns) {
        for (const auto& [value, row] : owners[col]) {
            if (row >= 0 && is_copied(totals[row])) {
                by_rest[col].emplace(keys[row] - cell_key(col, value), value);
            }
        }
    }
    for_counted_cells(rows, totals, columns, [&](int row, int col, float value) {
        const auto entry = by_rest[col].find(keys[row] - cell_key(col, value));
        if (entry != by_rest[col].end() && entry->second != value) {
            by_rest[col].erase(entry);
        }
    });
    for (const int col : columns) {
        for (const auto& [rest, value] : by_rest[col]) {
            found[col].insert(value);
        }
    }
    return found;
}

} // namespace harmonium
