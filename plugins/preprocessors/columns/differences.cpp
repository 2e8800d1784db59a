#include "differences.hpp"

#include <algorithm>
#include <harmonium/compute/ops.hpp>
#include <harmonium/machine/batch_loader.hpp>
#include <numeric>
#include <optional>

namespace harmonium::columns {
namespace {

struct Link {
    int col;
    int base;
    double lead;
    /// The entropy of the column less that of the difference, in nats.
    double gain;
};

/// Of a density that is constant between some quantiles, and no higher than one step allows.
double entropy_of(std::vector<double> values, double step) {
    constexpr std::size_t parts = 16;
    std::ranges::sort(values);
    const auto quantile = [&](std::size_t part) {
        return values[(values.size() - 1) * (2 * part + 1) / (2 * parts + 2)];
    };
    double sum = 0;
    for (std::size_t part = 0; part < parts; ++part) {
        sum += std::log(std::max((parts + 1) * (quantile(part + 1) - quantile(part)), step));
    }
    return sum / parts;
}

double variance_of(std::span<const double> values) {
    const double mean = mean_of(values);
    return std::accumulate(values.begin(), values.end(), 0.0,
                           [mean](double sum, double value) { return sum + math::square(value - mean); }) /
           static_cast<double>(values.size());
}

class Linker {
  public:
    Linker(const Coding& coding, const Table& training, std::span<const Candidate> candidates)
        : coding_(coding), schema_(training.columns) {
        constexpr int most_rows = 1000;
        training.rows.select(evenly_spaced(most_rows, training.rows.count()))
            .for_each_block([&](int, ConstMatrix block) {
                for (const Candidate& candidate : candidates) {
                    std::vector<double>& own = values_[candidate.col];
                    for (int row = 0; row < block.rows; ++row) {
                        own.push_back(block(row, candidate.col));
                    }
                }
            });
    }

    /// The column that is mostly the lower is the base, so that a sum keeps their sign.
    std::optional<Link> link(Candidate one, Candidate other) const {
        constexpr std::size_t fewest_rows = 30;
        Pair pair = pair_of(one.col, other.col);
        if (pair.cells.size() < fewest_rows) {
            return std::nullopt;
        }
        if (!pair.fits || mean_of(pair.differences) < 0) {
            if (Pair reverse = pair_of(other.col, one.col); reverse.fits) {
                pair = std::move(reverse);
            }
        }
        // About what the bins of two columns can tell of each other. Real units hold a linear relation themselves.
        constexpr double tight = 1.5;
        const double wanted = is_bound(pair) ? 0 : one.is_binned || other.is_binned ? tight : HUGE_VAL;
        if (!pair.fits || leaves_bounds(pair) ||
            variance_of(pair.differences) > variance_of(pair.cells) * (wanted > 0 ? 0.5 : HUGE_VAL)) {
            return std::nullopt;
        }
        const double step = coding_.columns[pair.link.col].steps->lattice.step;
        pair.link.gain = entropy_of(pair.cells, step) - entropy_of(pair.differences, step);
        return pair.link.gain > wanted ? std::optional(pair.link) : std::nullopt;
    }

  private:
    /// Over the rows that have both cells.
    struct Pair {
        Link link;
        /// Whether both are in the same unit, and their difference lies on the column's steps.
        bool fits;
        std::vector<double> cells{};
        std::vector<double> differences{};
    };

    Pair pair_of(int col, int base) const {
        const auto notation = [this](int own) {
            return notation_of(schema_, own) != nullptr ? schema_.notations[own] : Notation();
        };
        const Notation own = notation(col);
        const Notation theirs = notation(base);
        const double ratio = coding_.columns[base].steps->lattice.step / coding_.columns[col].steps->lattice.step;
        Pair pair{{col, base, static_cast<double>(theirs.origin - own.origin) / own.unit, 0},
                  own.calendar.empty() == theirs.calendar.empty() && own.unit == theirs.unit &&
                      std::abs(ratio - std::round(ratio)) < 1e-6 * ratio};
        const std::vector<double>& cells = values_.at(col);
        const std::vector<double>& bases = values_.at(base);
        for (std::size_t row = 0; row < cells.size(); ++row) {
            if (const double difference = cells[row] - bases[row] - pair.link.lead; !std::isnan(difference)) {
                pair.cells.push_back(cells[row]);
                pair.differences.push_back(difference);
            }
        }
        return pair;
    }

    /// Whether one row's base and another's difference often sum to what the column cannot hold. Samples would then
    /// pile up at its bound.
    bool leaves_bounds(const Pair& pair) const {
        const Steps& steps = *coding_.columns[pair.link.col].steps;
        const std::size_t count = pair.cells.size();
        std::size_t outside = 0;
        for (std::size_t row = 0; row < count; ++row) {
            const double sum = pair.cells[row] - pair.differences[row] + pair.differences[(row + count / 2) % count];
            outside += sum < steps.low - steps.lattice.step / 2 || sum > steps.high + steps.lattice.step / 2 ? 1 : 0;
        }
        return 20 * outside > count;
    }

    /// Whether the differences keep one sign, though they come near 0, and though cells of other rows would not.
    static bool is_bound(const Pair& pair) {
        const double mean = mean_of(pair.differences);
        const std::size_t count = pair.cells.size();
        std::size_t broken = 0;
        std::size_t by_chance = 0;
        for (std::size_t row = 0; row < count; ++row) {
            broken += pair.differences[row] * mean < 0 ? 1 : 0;
            by_chance +=
                (pair.cells[(row + count / 2) % count] - pair.cells[row] + pair.differences[row]) * mean < 0 ? 1 : 0;
        }
        // A normal distribution would have 1% beyond 2.33 standard deviations.
        return by_chance >= 10 + 50 * broken && std::abs(mean) < 2.33 * std::sqrt(variance_of(pair.differences));
    }

    const Coding& coding_;
    const Schema& schema_;
    std::map<int, std::vector<double>> values_;
};

/// The best first. Each column meets only its neighbours, so that the work grows no faster than the table.
std::vector<Link> links_among(const Coding& coding, const Table& training, std::span<const Candidate> candidates) {
    constexpr std::size_t neighbours = 32;
    const Linker linker(coding, training, candidates);
    std::vector<Link> links;
    for (std::size_t one = 0; one < candidates.size(); ++one) {
        for (std::size_t other = one - std::min(one, neighbours); other < one; ++other) {
            if (const std::optional<Link> link = linker.link(candidates[one], candidates[other])) {
                links.push_back(*link);
            }
        }
    }
    std::ranges::stable_sort(links, std::greater(), &Link::gain);
    return links;
}

} // namespace

double difference_at(const Coding& coding, int col, ConstMatrix row) {
    const Column& column = coding.columns[col];
    return as_written(row[col]) - as_written(row[column.base]) - column.lead;
}

std::vector<bool> take_differences(Coding& coding, const Table& training, std::span<const Candidate> candidates) {
    std::vector<bool> is_linked(coding.width());
    std::vector<int> family = evenly_spaced(0, coding.width());
    std::vector<int> linked;
    std::map<int, Lattice> lattices;
    for (const auto& [col, base, lead, gain] : links_among(coding, training, candidates)) {
        Column& column = coding.columns[col];
        const int own = family[col];
        const int theirs = family[base];
        if (column.base >= 0 || own == theirs ||
            std::ranges::count(family, own) + std::ranges::count(family, theirs) > largest_family) {
            continue;
        }
        std::ranges::replace(family, own, theirs);
        column.base = base;
        column.lead = lead;
        is_linked[col] = is_linked[base] = true;
        linked.push_back(col);
        const Lattice& lattice = column.steps->lattice;
        const double origin = lattice.origin - coding.columns[base].steps->lattice.origin - lead;
        lattices[col] = {lattice.step, std::remainder(origin, lattice.step)};
    }
    if (linked.empty()) {
        return is_linked;
    }
    const int first = linked.front();
    coding.host->notice(text(column_text(training.columns, first), " is modelled by its difference from ",
                             column_text(training.columns, coding.columns[first].base),
                             linked.size() > 1 ? "; and likewise " : "",
                             some_of(training.columns, {linked.begin() + 1, linked.end()})));
    const auto subtract = [&](ConstMatrix in, Matrix out) {
        for (int row = 0; row < in.rows; ++row) {
            map_columns(in.row(row), out.row(row), [&](float /*value*/, int col) {
                return coding.columns[col].base < 0 ? 0 : difference_at(coding, col, in.row(row));
            });
        }
    };
    for_each_marginal(
        {.rows = training.rows.mapped(coding.width(), subtract), .weights = training.weights}, linked,
        [&](int col, const Marginal& marginal) { coding.columns[col].bins = std::make_shared<Bins>(marginal.bins()); },
        lattices);
    return is_linked;
}

} // namespace harmonium::columns
