#include "engine/model/densities.hpp"
#include "tools/answers/answers.hpp"

#include <algorithm>
#include <cmath>

namespace harmonium {
namespace {

/// For any model of two-valued cells: J_il is the mean over the rows of the mixed second difference of log p.
Couplings couplings_by_weights(Session& session, const Stage& stage, const Split& split, std::uint64_t seed) {
    const std::vector<Group> groups = data_groups(session, stage);
    const Support support = groups.front().unit->support();
    if (groups.size() > 1 || support.values != 2 || support.one_hot) {
        throw InputError("couplings needs an rbm whose hidden units are not one-hot, or else columns that all have two "
                         "values; train such a model");
    }
    const int width = stage.width;
    constexpr int most_flips = 200'000;
    const Split few =
        typical_rows(session, stage, split, std::clamp(most_flips / width / width, 4, 200), Random(seed, "gaps"));
    Couplings sums(width);
    std::vector<float> row(width);
    const auto flip = [&](int col) { row[col] = support.low + support.high - row[col]; };
    // The weights of the row, and of each that differs from it in one cell.
    const auto neighbours = [&] {
        Split flipped{split.origin, Rows(width)};
        for (int col = 0; col < width; ++col) {
            flip(col);
            flipped.rows.append(view_of(row));
            flip(col);
        }
        flipped.rows.append(view_of(row));
        BatchLoader loader(session.backend(), flipped);
        return log_weights(session, stage, loader);
    };
    for (int index = 0; index < few.rows.count(); ++index) {
        few.rows.read(index, view_of(row));

        const std::vector<double> single = neighbours();
        for (int i = 0; i < width; ++i) {
            flip(i);
            const std::vector<double> both = neighbours();
            flip(i);
            for (int l = 0; l < width; ++l) {
                const double difference = both[l] - single[i] - single[l] + single.back();
                sums(i, l) += l == i ? 0 : static_cast<float>(row[i] == row[l] ? difference : -difference);
            }
            session.progress("couplings", index * width + i + 1, std::int64_t{few.rows.count()} * width);
        }
    }
    // In the zero-sum gauge, the four entries are ± a quarter of it.
    for (float& strength : sums.strengths) {
        strength = std::abs(strength) / 2 / static_cast<float>(few.rows.count());
    }
    return sums;
}

} // namespace

Couplings coupling_scores(Session& session, const Stage& stage, BatchLoader& rows, std::uint64_t seed) {
    const Rbm* rbm = stage.rbm();
    Random random(seed, "gaps");
    Couplings couplings = rbm != nullptr && !rbm->hidden().groups().front().unit->support().one_hot
                              ? couplings_of(*rbm, rows, random)
                              : couplings_by_weights(session, stage, rows.split(), seed);
    couplings.correct_average_product();
    return couplings;
}

void list_couplings(const Inquiry& inquiry, const LineSink& write) {
    inquiry.require_own_columns("couplings");
    const Columns& columns = inquiry.rows.input().data.columns;
    Couplings scores = coupling_scores(inquiry.session, inquiry.stage(), inquiry.loader(), inquiry.seed);
    if (const Rbm* machine = inquiry.stage().rbm();
        machine != nullptr &&
        std::ranges::all_of(machine->parameters.weights.to_host(), [](float weight) { return weight == 0; })) {
        throw InputError("this model has ", machine->hidden().size() == 0 ? "no hidden units" : "only weights of 0",
                         ", so its columns are independent and no pair ranks above another; train one with "
                         "model.hidden.units and train.epochs above 0");
    }
    const auto number = [&](int place) { return column_number(columns, inquiry.column_at(place)); };
    std::vector<std::pair<int, int>> pairs;
    for (int i = 0; i < scores.columns; ++i) {
        for (int j = 0; j < scores.columns; ++j) {
            if (number(i) < number(j)) {
                pairs.emplace_back(i, j);
            }
        }
    }
    std::ranges::stable_sort(pairs, std::greater(), [&](const auto& pair) { return scores(pair.first, pair.second); });
    const std::size_t cells = columns.names.empty() ? 3 : 5;
    std::vector<std::string> line{"i", "j", "score", "column_i", "column_j"};
    line.resize(cells);
    write(line);
    for (const auto& [i, j] : pairs) {
        line = {text(number(i)), text(number(j)), text(scores(i, j)), column_name(columns, inquiry.column_at(i)),
                column_name(columns, inquiry.column_at(j))};
        line.resize(cells);
        write(line);
    }
}

} // namespace harmonium
