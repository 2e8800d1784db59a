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
    for (std::size_t pair = 0; pair < sums.strengths.size(); ++pair) {
        const float difference = sums.strengths[pair] / static_cast<float>(few.rows.count());
        sums.values[pair] = difference / math::square(support.high - support.low);
        // In the zero-sum gauge, the four entries are ± a quarter of it.
        sums.strengths[pair] = std::abs(difference) / 2;
    }
    return sums;
}

/// A column of the table of pairs.
struct Field {
    std::string name;
    std::function<std::string(int i, int j)> cell;
};

std::vector<Field> fields_of(const Inquiry& inquiry, Couplings& scores) {
    const Table& input = inquiry.rows.input();
    std::vector<Field> fields;
    const auto add_both = [&](const std::string& prefix, const std::function<std::string(int col)>& cell) {
        fields.push_back({prefix + "i", [cell, &inquiry](int i, int /*j*/) { return cell(inquiry.column_at(i)); }});
        fields.push_back({prefix + "j", [cell, &inquiry](int /*i*/, int j) { return cell(inquiry.column_at(j)); }});
    };
    add_both("", [&](int col) { return text(column_number(input.columns, col)); });
    fields.push_back({"score", [&](int i, int j) { return text(scores(i, j)); }});
    if (!input.columns.alphabet.empty()) {
        add_both("column_", [&](int col) {
            const int site = column_number(input.columns, col);
            return text(input.site_columns.empty() ? site : input.site_columns.at(site - 1));
        });
        std::vector<float> first(inquiry.stage().width);
        inquiry.rows.part().split.rows.read(0, view_of(first));
        inquiry.warn_of_numbering(1);
        add_both("residue_", [residues = residue_numbers(input, 0, first)](int col) {
            const std::optional<int>& residue = residues[col];
            return residue ? text(*residue) : "";
        });
    } else if (!input.columns.names.empty()) {
        add_both("column_", [&](int col) { return column_name(input.columns, col); });
    }
    std::vector<bool> is_two_valued;
    for (const Group& group : data_groups(inquiry.session, inquiry.stage())) {
        const Support support = group.unit->support();
        is_two_valued.insert(is_two_valued.end(), group.columns(), support.values == 2 && !support.one_hot);
    }
    if (std::ranges::count(is_two_valued, true) > 1) {
        fields.push_back({"value", [&scores, is_two_valued](int i, int j) {
                              const float value = scores.values[static_cast<std::size_t>(i) * scores.columns + j];
                              return is_two_valued[i] && is_two_valued[j] ? text(value) : "";
                          }});
    }
    return fields;
}

} // namespace

Couplings coupling_scores(Session& session, const Stage& stage, BatchLoader& rows, std::uint64_t seed) {
    const Rbm* rbm = stage.rbm();
    Random random(seed, "gaps");
    const Pairwise* pairwise = pairwise_of(*stage.model);
    Couplings couplings = pairwise != nullptr
                              ? couplings_of(Layer(data_groups(session, stage)), pairwise->pair_couplings())
                          : rbm != nullptr && !rbm->hidden().groups().front().unit->support().one_hot
                              ? couplings_of(*as_dense(*rbm), rows, random)
                              : couplings_by_weights(session, stage, rows.split(), seed);
    couplings.correct_average_product();
    return couplings;
}

void list_couplings(const Inquiry& inquiry, const LineSink& write) {
    inquiry.require_own_columns("couplings");
    inquiry.require_no_covariates("couplings");
    const Schema& columns = inquiry.rows.input().columns;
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
    std::vector<Field> fields = fields_of(inquiry, scores);
    std::vector<std::string> line(fields.size());
    std::ranges::transform(fields, line.begin(), &Field::name);
    write(line);
    for (const std::pair<int, int>& pair : pairs) {
        std::ranges::transform(fields, line.begin(),
                               [&](const Field& field) { return field.cell(pair.first, pair.second); });
        write(line);
    }
}

} // namespace harmonium
