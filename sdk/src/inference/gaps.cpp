#include <algorithm>
#include <cmath>
#include <deque>
#include <harmonium/compute/ops.hpp>
#include <harmonium/machine/gaps.hpp>

namespace harmonium {
namespace {

void for_each_row_with_gaps(const Rbm& rbm, const BatchLoader& rows, Label label,
                            const std::function<void(int position, std::vector<int> units)>& visit) {
    std::vector<float> row(rows.split().rows.width());
    for (int position = 0; rows.split().rows.has_gaps() && position < rows.count(); ++position) {
        rows.split().rows.read(rows.order()[position], view_of(row));
        if (std::vector<int> units = free_units(rbm, row, label); !units.empty()) {
            visit(position, std::move(units));
        }
    }
}

std::span<const int> ruled_out_at(const BatchLoader& rows, int position) {
    const std::vector<std::vector<int>>& all = rows.split().ruled_out;
    return all.empty() ? std::span<const int>() : all[rows.order()[position]];
}

} // namespace

std::vector<int> free_units(const Rbm& rbm, std::span<const float> row, Label label) {
    std::vector<int> units;
    if (std::ranges::none_of(row, [](float value) { return std::isnan(value); })) {
        return units;
    }
    for (const Group& group : rbm.visible().groups()) {
        const int block = group.indexed ? group.unit->block(group.size) : 1;
        for (int unit = 0; unit < group.size; ++unit) {
            if (group.holds_data() ? std::isnan(row[unit / block]) : group.depth > 0 || label == Label::free) {
                units.push_back(group.first + unit);
            }
        }
        row = row.subspan(group.holds_data() ? group.columns() : 0);
    }
    return units;
}

void draw_gaps(const Rbm& rbm, Batch& batch, int sweeps, Random& random) {
    for (int sweep = 0; sweep < sweeps; ++sweep) {
        rbm.sweep(batch, random);
    }
}

void for_each_posterior(const Rbm& rbm, BatchLoader& rows, Label label,
                        const std::function<void(int, const RowPosterior&)>& visit, bool asks_means) {
    const Group* labels = label == Label::held ? rbm.labels() : nullptr;
    Batch batch(rbm, 0);
    GapEffort effort = rows.gap_effort;
    ModeStarts starts(rbm, effort);
    int count = 0;
    if (effort.infer) {
        for_each_row_with_gaps(rbm, rows, label, [&](int /*position*/, const std::vector<int>& /*units*/) { ++count; });
    }
    effort.most_work /= std::max(count, 1) * (labels != nullptr ? labels->size : 1.0);
    rows.unsettled_rows = 0;

    // A device is given many rows before any is visited, so that one wait serves them all.
    constexpr std::size_t most_ahead = 256;
    constexpr std::int64_t most_floats = 16 << 20;
    const bool works_ahead = !rbm.backend().shares_host_memory();
    std::deque<std::pair<int, RowPosterior>> made;
    std::int64_t floats = 0;
    const auto visit_made = [&] {
        for (floats = 0; !made.empty(); made.pop_front()) {
            visit(made.front().first, made.front().second);
        }
    };
    for_each_row_with_gaps(rbm, rows, label, [&](int position, const std::vector<int>& units) {
        bool is_settled = true;
        for (int held = 0; held < (labels != nullptr ? labels->size : 1); ++held) {
            rows.load(rbm, position, 1, batch, false);
            if (labels != nullptr) {
                fill(rbm.backend(), batch.visible.view().col_range(labels->first + held, 1), 1);
                rbm.update_inputs(batch);
            }
            RowPosterior posterior(rbm, batch, 0, units, effort, &starts, ruled_out_at(rows, position),
                                   works_ahead && asks_means);
            is_settled = is_settled && posterior.is_settled();
            floats += posterior.footprint();
            made.emplace_back(position, std::move(posterior));
            if (!works_ahead || made.size() >= most_ahead || floats >= most_floats) {
                visit_made();
            }
        }
        rows.unsettled_rows += is_settled ? 0 : 1;
        if (rows.gap_effort.host != nullptr) {
            rows.gap_effort.host->progress("summing out missing values", position + 1, rows.count());
        }
    });
    visit_made();
}

void note_approximate_gaps(Result& result, const BatchLoader& rows) {
    if (rows.unsettled_rows > 0) {
        result.warnings.push_back(text("the sum over the missing values of ", rows.unsettled_rows, " of ", rows.count(),
                                       " rows has not settled, so the answer is approximate, and their likelihood "
                                       "tends to be low"));
    }
}

} // namespace harmonium
