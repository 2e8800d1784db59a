#include "engine/model/conditional.hpp"

#include "engine/data/lags.hpp"
#include "engine/model/densities.hpp"

#include <algorithm>
#include <cmath>

namespace harmonium {
namespace {

/// Rows of the table, with the covariates as they are.
Rows table_given(Session& session, Stack& model, const Rows& table, const GapEffort& effort, Random& random) {
    const Stage& stage = model.stages.front();
    const Rows drawn =
        model.preprocess.invert(draw_given(session, stage, model.preprocess.coded(table), effort, random), random);
    const std::vector<int> kept = given_columns(model);
    Rows all(table.width());
    std::vector<float> given(table.width());
    std::vector<float> line(table.width());
    for (int row = 0; row < table.count(); ++row) {
        table.read(row, view_of(given));
        drawn.read(row, view_of(line));
        for (const int col : kept) {
            line[col] = given[col];
        }
        all.append(view_of(line));
    }
    return all;
}

} // namespace

const Conditional* conditional_of(const Model& model) { return dynamic_cast<const Conditional*>(&model); }

std::vector<int> modelled_places(const Stage& stage) {
    std::vector<int> places = evenly_spaced(0, stage.width);
    std::erase_if(places, [&](int place) { return std::ranges::binary_search(stage.given, place); });
    return places;
}

std::vector<int> given_columns(const Stack& model) {
    std::vector<int> columns = model.stages.front().given;
    for (int& place : columns) {
        place = model.preprocess.coding->places()[place].column();
    }
    std::ranges::sort(columns);
    return columns;
}

void leave_out_jacobians(const ColumnCoding& coding, std::span<const int> given, const Rows& coded,
                         std::vector<double>& log_jacobians) {
    if (given.empty()) {
        return;
    }
    coded.for_each_block([&](int first, ConstMatrix block) {
        for (const int place : given) {
            const double log_scale = std::log(coding.number(place, 1) - coding.number(place, 0));
            for (int row = 0; row < block.rows; ++row) {
                log_jacobians[first + row] += std::isnan(block(row, place)) ? 0 : log_scale;
            }
        }
    });
}

void forget_unseen(const ColumnCoding& coding, std::span<const int> given, Table& data) {
    for (const int place : given) {
        std::erase_if(data.unseen,
                      [&](const auto& cell) { return cell.first.second == coding.places()[place].column(); });
    }
}

Rows draw_given(Session& session, const Stage& stage, const Rows& rows, const GapEffort& effort, Random& random) {
    const std::vector<int> modelled = modelled_places(stage);
    std::vector<float> values(static_cast<std::size_t>(rows.count()) * rows.width());
    const Matrix all = view_of(values, rows.count(), rows.width());
    rows.read(0, all);
    for (int row = 0; row < all.rows; ++row) {
        std::ranges::for_each(modelled, [&](int place) { all(row, place) = NAN; });
    }
    const Split blank{"the covariates", Rows(all)};
    BatchLoader loader(session.backend(), blank);
    loader.gap_effort = effort;
    for_each_filling(session, stage, loader, 1, random, [&](int position, const Filling& filling) {
        for (std::size_t gap = 0; gap < filling.cells.size(); ++gap) {
            all(position, filling.cells[gap].column) = filling.draws[gap];
        }
    });
    std::ranges::replace_if(values, [](float value) { return std::isnan(value); }, 0);
    return Rows(all);
}

Rows sample_given(Session& session, Stack& model, const Rows& table, int count, const GapEffort& effort,
                  Random random) {
    const int own = own_columns(model.schema, table.width());
    Rows rows(table.width());
    if (std::ssize(model.stages.front().given) > table.width() - own) {
        std::vector<int> picks(count);
        for (int row = 0; row < count; ++row) {
            picks[row] = row % table.count();
        }
        rows = table_given(session, model, table.select(picks), effort, random);
    } else {
        GapEffort silent = effort;
        silent.host = nullptr;
        std::vector<float> line(table.width());
        table.read(table.count() - 1, view_of(line));
        for (int row = 1; row <= count; ++row) {
            line = next_row(model.schema, line);
            table_given(session, model, Rows(view_of(line)), silent, random).read(0, view_of(line));
            rows.append(view_of(line));
            session.progress("sampling", row, count);
        }
    }
    return select_columns(rows, evenly_spaced(0, own));
}

} // namespace harmonium
