#include "engine/model/gap_pattern.hpp"

#include "engine/data/words.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/machine/batch_loader.hpp>

namespace harmonium {
namespace {

constexpr std::size_t most_causes = 2;

/// Between words, or at about the quartiles. No cut is a row's own value.
std::vector<float> cuts_of(const Schema& columns, const Moments& moments, int col) {
    constexpr std::size_t most_words = 64;
    std::vector<float> cuts;
    if (holds_words(columns, col)) {
        while (cuts.size() + 1 < std::min(columns.words[col].size(), most_words)) {
            cuts.push_back(static_cast<float>(cuts.size()) + 0.5F);
        }
    } else if (!moments.constant(col)) {
        for (const double score : {-0.67, 0.0, 0.67}) {
            cuts.push_back(static_cast<float>(moments.mean[col] + score * std::sqrt(moments.variance[col])));
        }
    }
    return cuts;
}

} // namespace

std::size_t GapPattern::Cause::state(ConstMatrix row) const {
    return std::isnan(row[column]) ? cuts.size() + 1 : std::ranges::lower_bound(cuts, row[column]) - cuts.begin();
}

std::size_t GapPattern::Rule::combinations() const {
    std::size_t count = 1;
    for (const Cause& cause : causes) {
        count *= cause.states();
    }
    return count;
}

std::size_t GapPattern::Rule::combination(ConstMatrix row) const {
    std::size_t index = 0;
    for (const Cause& cause : causes) {
        index = index * cause.states() + cause.state(row);
    }
    return index;
}

double GapPattern::Rule::fit(ConstMatrix rows, double usual) {
    constexpr double prior_rows = 0.1;
    std::vector<std::array<double, 2>> counts(combinations());
    for (int row = 0; row < rows.rows; ++row) {
        ++counts[combination(rows.row(row))][std::isnan(rows(row, column)) ? 1 : 0];
    }
    double score = 0;
    chances.clear();
    for (const auto& [present, missing] : counts) {
        const double chance = (missing + prior_rows * usual) / (present + missing + prior_rows);
        chances.push_back(static_cast<float>(chance));
        score += present + missing > 0
                     ? missing * std::log(chance) + present * std::log1p(-chance) - std::log(rows.rows) / 2
                     : 0;
    }
    return score;
}

GapPattern::GapPattern(const Table& training) {
    const int width = training.rows.width();
    const Rows some = Split{.origin = {}, .rows = training.rows, .weights = training.weights}
                          .by_weight(std::min(training.rows.count(), std::clamp(1'000'000 / width, 300, 20'000)))
                          .rows;
    std::vector<float> values(static_cast<std::size_t>(some.count()) * width);
    const Matrix rows = view_of(values, some.count(), width);
    some.read(0, rows);
    std::vector<double> shares(width);
    for (std::size_t cell = 0; cell < values.size(); ++cell) {
        shares[cell % width] += std::isnan(values[cell]) ? 1.0 / rows.rows : 0;
    }
    std::vector<int> order = evenly_spaced(0, width);
    std::ranges::stable_sort(order, {}, [&](int col) { return shares[col]; });
    const Moments moments(training.rows);
    for (int place = 0; place < width; ++place) {
        const double usual = std::min(shares[order[place]], 1 - 1e-6);
        if (usual == 0) {
            continue;
        }
        // Of many columns it tries those that come just before, and some of the rest.
        constexpr int nearest = 8;
        std::vector<int> earlier = evenly_spaced(32, std::max(place - nearest, 0));
        for (int other = std::max(place - nearest, 0); other < place; ++other) {
            earlier.push_back(other);
        }
        Rule best{order[place]};
        double highest = best.fit(rows, usual);
        for (std::size_t turn = 0; turn < most_causes && best.causes.size() == turn; ++turn) {
            const Rule before = best;
            for (const int other : earlier) {
                for (const auto& cuts : {std::vector<float>(), cuts_of(training.columns, moments, order[other])}) {
                    Rule rule = before;
                    rule.causes.push_back({order[other], cuts});
                    if (const double score = rule.fit(rows, usual); score > highest + 1e-6) {
                        highest = score;
                        best = rule;
                    }
                }
            }
        }
        rules_.push_back(std::move(best));
    }
}

GapPattern::GapPattern(const nlohmann::json& saved, int width) {
    const auto is_column = [width](const auto& owner) { return owner.column >= 0 && owner.column < width; };
    for (const nlohmann::json& entry : saved) {
        Rule& rule = rules_.emplace_back(Rule{entry.at("column")});
        entry.at("chances").get_to(rule.chances);
        for (const nlohmann::json& cause : entry.at("causes")) {
            rule.causes.push_back({cause.at("column"), cause.at("cuts")});
        }
        if (!is_column(rule) || !std::ranges::all_of(rule.causes, is_column) || rule.causes.size() > most_causes ||
            rule.chances.size() != rule.combinations()) {
            throw InputError("the metadata gaps does not fit the columns");
        }
    }
}

Json GapPattern::json() const {
    Json all = Json::array();
    for (const Rule& rule : rules_) {
        Json causes = Json::array();
        for (const Cause& cause : rule.causes) {
            causes.push_back({{"column", cause.column}, {"cuts", cause.cuts}});
        }
        all.push_back({{"column", rule.column}, {"causes", causes}, {"chances", rule.chances}});
    }
    return all;
}

Rows GapPattern::blank(const Rows& rows, Random& random) const {
    return rows.mapped(rows.width(), [&](ConstMatrix in, Matrix out) {
        std::vector<float> uniforms(in.size());
        const Matrix points = view_of(uniforms, in.rows, in.cols);
        random.fill_uniform(points);
        for (int row = 0; row < in.rows; ++row) {
            std::copy_n(in.row(row).data, in.cols, out.row(row).data);
            for (const Rule& rule : rules_) {
                if (points(row, rule.column) < rule.chances[rule.combination(out.row(row))]) {
                    out(row, rule.column) = NAN;
                }
            }
        }
    });
}

} // namespace harmonium
