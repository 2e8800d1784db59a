#include "marginal.hpp"

#include <algorithm>
#include <harmonium/compute/math.hpp>

namespace harmonium::columns {

namespace {

/// By its skewness and kurtosis, as Jarque and Bera test it, at about 0.1% for a hundred rows.
bool looks_normal(std::span<const Occurrence> values) {
    const auto sum_of = [&](double centre, int power) {
        double sum = 0;
        for (const Occurrence& value : values) {
            sum += value.weight * std::pow(static_cast<double>(value.index) - centre, power);
        }
        return sum;
    };
    const double rows = sum_of(0, 0);
    const double mean = sum_of(0, 1) / rows;
    const double variance = sum_of(mean, 2) / rows;
    const double skewness = sum_of(mean, 3) / rows / std::pow(variance, 1.5);
    const double excess = sum_of(mean, 4) / rows / math::square(variance) - 3;
    return rows / 6 * (math::square(skewness) + math::square(excess) / 4) < 30;
}

void require_one_scale(const Table& training, int col, const Marginal& marginal) {
    if (marginal.swamped_by) {
        throw InputError(training.origin, ": ", column_text(training.columns, col), " holds ", *marginal.swamped_by,
                         ", beside which most of its values cannot be told apart; if that marks a missing value, list "
                         "it in data.missing_values, and otherwise give the column as logarithms");
    }
}

} // namespace

double Steps::nearest(double value) const {
    return lattice.value(static_cast<double>(lattice.index(std::clamp(value, low, high))));
}

Marginal::Marginal(std::vector<Cell> cells, int most_bins, const Lattice* lattice) : most_bins_(most_bins) {
    std::ranges::stable_sort(cells, {}, &Cell::value);
    std::vector<float> distinct;
    double copies = 0;
    double weight = 0;
    for (const Cell& cell : cells) {
        if (distinct.empty() || distinct.back() != cell.value) {
            distinct.push_back(cell.value);
        }
        copies += cell.copies;
        weight += cell.weight;
    }
    lattice_ = lattice != nullptr ? *lattice : Lattice::of(distinct);
    for (std::size_t at = 0; at < cells.size(); ++at) {
        const bool repeats = at > 0 && cells[at].value == cells[at - 1].value;
        const std::int64_t index = repeats ? values_.back().index : lattice_.index(as_written(cells[at].value));
        if (values_.empty() || values_.back().index != index) {
            values_.push_back({index, 0, 0});
        }
        values_.back().count += cells[at].copies;
        values_.back().weight += cells[at].weight * (copies / weight);
    }
    if (lattice == nullptr && 2 * values_.size() < distinct.size()) {
        swamped_by = std::max(distinct.front(), distinct.back(),
                              [](float one, float other) { return std::abs(one) < std::abs(other); });
    }
}

Steps Marginal::steps(double full) const {
    const double least = lattice_.value(static_cast<double>(values_.front().index));
    const double greatest = lattice_.value(static_cast<double>(values_.back().index));
    const double slack = lattice_.step / 1000;
    Steps steps{lattice_};
    if (least > -slack) {
        steps.low = least < slack ? 0 : lattice_.origin > slack ? lattice_.origin : lattice_.step;
        steps.high = greatest < full + slack ? full : steps.high;
    } else if (greatest < slack) {
        steps.high = greatest > -slack ? 0 : lattice_.value(std::ceil(-lattice_.origin / lattice_.step - 1e-3) - 1);
    }
    // Many rows at an extreme, and few beside it, show a floor or a ceiling.
    const auto is_bound = [](const Occurrence& end, const Occurrence& next) {
        return end.count >= many_copies && end.count > 2 * next.count;
    };
    if (values_.size() > 2) {
        steps.low = is_bound(values_.front(), values_[1]) ? least : steps.low;
        steps.high = is_bound(values_.back(), values_[values_.size() - 2]) ? greatest : steps.high;
    }
    return steps;
}

double Marginal::gain(std::span<const Occurrence> rest, std::span<const Occurrence> held) const {
    double total = 0;
    double mean = 0;
    double squares = 0;
    for (const Occurrence& value : rest) {
        const double distance = static_cast<double>(value.index) - mean;
        total += value.weight;
        mean += distance * value.weight / total;
        squares += value.weight * distance * (static_cast<double>(value.index) - mean);
    }
    // In steps. At 0.4, the density has the height of one whole step's probability.
    const double variance = std::max(squares / total, 0.16);
    const Bins bins(lattice_, rest, most_bins_);
    double sum = 0;
    for (const Occurrence& value : held) {
        const double normal = -(math::square(static_cast<double>(value.index) - mean) / variance + std::log(variance) +
                                math::log_two_pi) /
                              2;
        sum += value.weight * (bins.log_marginal(value.index) + std::log(lattice_.step) - normal);
    }
    return sum;
}

bool Marginal::favours_bins() const {
    constexpr int folds = 5;
    constexpr double most_by_lot = 50;
    const Bins all = bins();
    if (all.are_values()) {
        return true;
    }
    if (values_.size() < 2 * folds) {
        return false;
    }
    // The values are dealt out in their order, so that neither that of the rows nor a change of units matters.
    const auto lots_for = [](const Occurrence& value) {
        return value.count > most_by_lot ? 0 : std::lround(value.count);
    };
    std::int64_t count = 0;
    for (const Occurrence& value : values_) {
        count += lots_for(value);
    }
    const std::vector<int> lots = Random(0, "folds").integers(static_cast<int>(count), folds);
    double sum = 0;
    for (int fold = 0; fold < folds; ++fold) {
        std::vector<Occurrence> rest;
        std::vector<Occurrence> held;
        auto lot = lots.begin();
        for (const Occurrence& value : values_) {
            const auto end = lot + lots_for(value);
            const double share =
                lot == end ? 1.0 / folds : static_cast<double>(std::count(lot, end, fold)) / value.count;
            lot = end;
            for (const auto& [list, part] : {std::pair(&held, share), std::pair(&rest, 1 - share)}) {
                if (part > 0) {
                    list->push_back({value.index, part * value.count, part * value.weight});
                }
            }
        }
        sum += rest.empty() ? 0 : gain(rest, held);
    }
    // Bins lose a tight linear relation, so they must win by more than chance lets them on a normal column.
    return sum > (looks_normal(values_) ? 2 * std::sqrt(all.count()) : 0);
}

void for_each_marginal(const Table& training, std::span<const int> columns,
                       const std::function<void(int, const Marginal&)>& visit, const std::map<int, Lattice>& lattices) {
    // Each bin is a unit, so a wide table has fewer.
    const int most_bins = std::clamp(8192 / training.rows.width(), 8, 32);
    const std::size_t together = std::max(1, (1 << 21) / training.rows.count());
    const std::vector<float> copies = copies_by_weight(training);
    for (; !columns.empty(); columns = columns.subspan(std::min(together, columns.size()))) {
        std::vector<std::vector<Marginal::Cell>> cells(std::min(together, columns.size()));
        training.rows.for_each_block([&](int first, ConstMatrix block) {
            for (int row = 0; row < block.rows; ++row) {
                const float weight = training.weights.empty() ? 1 : training.weights[first + row];
                for (std::size_t own = 0; weight > 0 && own < cells.size(); ++own) {
                    if (const float value = block(row, columns[own]); !std::isnan(value)) {
                        cells[own].push_back({value, copies[first + row], weight});
                    }
                }
            }
        });
        for (std::size_t own = 0; own < cells.size(); ++own) {
            if (!cells[own].empty()) {
                const auto given = lattices.find(columns[own]);
                const Marginal marginal(std::move(cells[own]), most_bins,
                                        given != lattices.end() ? &given->second : nullptr);
                require_one_scale(training, columns[own], marginal);
                visit(columns[own], marginal);
            }
        }
    }
}

} // namespace harmonium::columns
