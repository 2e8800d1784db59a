#include "bins.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/data/table.hpp>
#include <nlohmann/json.hpp>
#include <numeric>
#include <set>

namespace harmonium::columns {

/// Lays out the pieces, each with the mass that it has before any value is counted.
class Bins::Cutter {
  public:
    Cutter(const Lattice& lattice, std::span<const Occurrence> values, int most) : lattice_(lattice) {
        for (const Occurrence& value : values) {
            rows_ += value.count;
        }
        most_ = std::min<double>(most, std::max(8.0, std::floor(2 * std::pow(rows_, 0.4))));
        if (!take_few(values)) {
            take_many(values);
            find_holes();
        }
        for (const Point& point : points_) {
            below_.push_back(below_.back() + point.count);
        }
        find_bins();
        even_out();
    }

    std::vector<Piece> cut() {
        pieces_ = {{0, 0, false, tail_mass}};
        std::int64_t start = points_.front().index;
        for (std::size_t first = 0, end = 1; first < points_.size(); first = end++) {
            while (end < points_.size() && !must_part(end)) {
                ++end;
            }
            start = add_halves(first, end, start);
        }
        pieces_.push_back({start, points_.back().bin, false, tail_mass});
        // A column without a negative value has most likely a bound there.
        if (const double least = lattice_.value(static_cast<double>(pieces_[1].start)) / lattice_.step;
            least > -0.5 && least < 0.5) {
            pieces_.front().mass = tail_mass / 50;
        }
        return std::move(pieces_);
    }

  private:
    /// In rows.
    static constexpr double tail_mass = 0.3;
    static constexpr double hole_mass = 0.2;
    static constexpr std::size_t neighbours = 6;

    struct Point : Occurrence {
        bool has_own_piece = false;
        bool has_own_bin = false;
        bool follows_hole = false;
        int bin = 0;
    };

    /// Ratings, counts and codes have a bin for each value. Off a short scale, a value of just one row is not stored.
    bool take_few(std::span<const Occurrence> values) {
        constexpr std::int64_t longest_scale = 12;
        const auto distinct = static_cast<double>(values.size());
        const auto is_single = [](const Occurrence& value) { return value.count < 2; };
        const bool is_scale = values.back().index - values.front().index <= longest_scale && values.size() > 1;
        if (!is_scale && (distinct > most_ || rows_ < many_copies * distinct ||
                          3.0 * static_cast<double>(std::ranges::count_if(values, is_single)) > distinct)) {
            return false;
        }
        for (const Occurrence& value : values) {
            if (is_scale || !is_single(value)) {
                points_.push_back({value, true, true});
            }
        }
        least_rows_ = 0;
        return true;
    }

    /// A value stands alone if it fills a bin, or if far more rows have it than its neighbours suggest.
    void take_many(std::span<const Occurrence> values) {
        for (std::size_t at = 0; at < values.size(); ++at) {
            const std::size_t low = at - std::min(at, neighbours);
            const std::size_t high = std::min(at + neighbours, values.size() - 1);
            double around = -values[at].count;
            for (std::size_t other = low; other <= high; ++other) {
                around += values[other].count;
            }
            const double expected = around / std::max(1.0, static_cast<double>(values[high].index - values[low].index));
            const double count = values[at].count;
            const bool fills_bin = count >= many_copies && values[at].weight * most_ >= rows_;
            points_.push_back(
                {values[at], fills_bin || count >= expected + 3 * std::sqrt(expected) + many_copies - 1e-9, fills_bin});
        }
    }

    /// The mean distance between the values from `at` on to one side; 0 at a value that stands alone.
    double spacing(std::size_t at, int side) const {
        const std::size_t far = at + side * neighbours;
        if (points_[at].has_own_piece) {
            return 0;
        }
        return far < points_.size() ? std::abs(static_cast<double>(points_[far].index - points_[at].index)) / neighbours
                                    : HUGE_VAL;
    }

    /// A hole is so wide that many rows would lie in it, were they as dense there as on either side.
    void find_holes() {
        const double many = std::max(12.0, rows_ / most_ / 4);
        for (std::size_t at = 1; at < points_.size(); ++at) {
            const double usual = std::max(spacing(at - 1, -1), spacing(at, 1));
            points_[at].follows_hole =
                usual > 0 && static_cast<double>(points_[at].index - points_[at - 1].index) > many * usual;
        }
    }

    /// The values without a bin of their own share the others, by equal weight.
    void find_bins() {
        double shared = 0;
        double own = 0;
        for (const Point& point : points_) {
            (point.has_own_bin ? own : shared) += point.has_own_bin ? 1 : point.weight;
        }
        const double each = shared / std::max(4.0, most_ - own);
        double below = 0;
        double before = 0;
        double in_bin = 0;
        double left = rows_;
        for (std::size_t at = 0; at < points_.size(); ++at) {
            Point& point = points_[at];
            const double quantile = point.has_own_bin ? -1 : std::floor((below + point.weight / 2) / each + 1e-9);
            const bool begins = at > 0 && (point.has_own_bin || point.follows_hole || quantile != before) &&
                                in_bin >= least_rows_ && left >= least_rows_;
            point.bin = at == 0 ? 0 : points_[at - 1].bin + (begins ? 1 : 0);
            before = begins || at == 0 || point.has_own_bin ? quantile : before;
            in_bin = (begins ? 0 : in_bin) + point.count;
            below += point.has_own_bin ? 0 : point.weight;
            left -= point.count;
        }
    }

    /// Rows crowd by chance, and a bin that ends with such a crowd would draw their very values too often. So each edge
    /// moves, by no more than chance has moved it, to where Σ rows² / width is least: the density at the rows' values.
    void even_out() {
        constexpr int rounds = 3;
        std::vector<std::size_t> first_starts;
        std::vector<bool> is_fixed(points_.back().bin + 1);
        for (std::size_t at = 0; at < points_.size(); ++at) {
            first_starts.resize(points_[at].bin + 1, at);
            is_fixed[points_[at].bin] =
                is_fixed[points_[at].bin] || points_[at].has_own_piece || points_[at].follows_hole;
        }
        first_starts.push_back(points_.size());
        const auto crowding = [&](std::size_t first, std::size_t end) {
            const double rows = below_[end] - below_[first];
            return rows < least_rows_ ? HUGE_VAL : rows * rows / static_cast<double>(edge(end) - edge(first));
        };
        std::vector<std::size_t> starts = first_starts;
        for (std::size_t turn = 0; turn < rounds * is_fixed.size(); ++turn) {
            const std::size_t bin = turn % is_fixed.size();
            if (bin == 0 || is_fixed[bin - 1] || is_fixed[bin]) {
                continue;
            }
            const double home = below_[first_starts[bin]];
            const double rows = std::min(home - below_[first_starts[bin - 1]], below_[first_starts[bin + 1]] - home);
            const double reach = std::min(0.45 * rows, 2.5 * std::sqrt(rows));
            const auto cost = [&](std::size_t at) {
                return crowding(starts[bin - 1], at) + crowding(at, starts[bin + 1]);
            };
            for (std::size_t at = starts[bin - 1] + 1; at < starts[bin + 1]; ++at) {
                if (std::abs(below_[at] - home) <= reach && cost(at) < cost(starts[bin])) {
                    starts[bin] = at;
                }
            }
        }
        for (std::size_t at = 0, bin = 0; at < points_.size(); ++at) {
            bin += at == starts[bin + 1] ? 1 : 0;
            points_[at].bin = static_cast<int>(bin);
        }
    }

    /// Whether these points are spread too unevenly among the cuts for chance, by the G-test at about 1%. A piece that
    /// chance has made would draw its rows' very values too often.
    bool is_uneven(std::size_t first, std::size_t end, const std::set<std::int64_t>& cuts) const {
        std::map<std::int64_t, double> counts;
        for (std::size_t at = first; at < end; ++at) {
            counts[*std::prev(cuts.upper_bound(points_[at].index))] += points_[at].count;
        }
        const double even = (below_[end] - below_[first]) / static_cast<double>(*cuts.rbegin() - *cuts.begin());
        double sum = 0;
        for (const auto& [cut, count] : counts) {
            sum += 2 * count * std::log(count / static_cast<double>(*cuts.upper_bound(cut) - cut) / even);
        }
        return sum > 2.3 * static_cast<double>(cuts.size());
    }

    /// Where the values before `at` end.
    std::int64_t edge(std::size_t at) const {
        return at == 0 ? points_.front().index : at == points_.size() ? points_.back().index + 1 : border(at).first;
    }

    bool must_part(std::size_t at) const {
        const Point& point = points_[at];
        return point.bin != points_[at - 1].bin || point.follows_hole || point.has_own_piece ||
               points_[at - 1].has_own_piece;
    }

    /// A round number beyond an extreme value, on the scale of its distance from `inner`, and on its side of 0.
    std::int64_t rounded_outward(std::int64_t extreme, std::int64_t inner, int side) const {
        const double value = side * lattice_.value(static_cast<double>(extreme));
        double unit = decade_of(std::max(1.0, std::abs(static_cast<double>(extreme - inner))) * lattice_.step);
        unit = value < 0 ? std::min(unit, decade_of(-value)) : unit;
        const std::int64_t limit = lattice_.index(side * std::ceil(value / unit - 1e-9) * unit);
        return side > 0 ? std::max(limit, extreme) : std::min(limit, extreme);
    }

    /// Where the values before `at` end, and where those from it on begin.
    std::pair<std::int64_t, std::int64_t> border(std::size_t at) const {
        const Point& low = points_[at - 1];
        const Point& high = points_[at];
        if (high.follows_hole || (low.has_own_piece && high.has_own_piece)) {
            return {low.index + 1 + std::llround(spacing(at - 1, -1) - 0.01),
                    high.index - std::llround(spacing(at, 1) - 0.01)};
        }
        const std::int64_t edge = low.has_own_piece    ? low.index + 1
                                  : high.has_own_piece ? high.index
                                                       : low.index + (high.index - low.index + 1) / 2;
        return {edge, edge};
    }

    /// Adds the points from `first` up to `end` as a piece from `start` on, and any hole. Gives the next one's start.
    std::int64_t add(std::size_t first, std::size_t end, std::int64_t start) {
        const Point& point = points_[first];
        const bool is_last = end == points_.size();
        auto [stop, next] = is_last ? std::pair(points_.back().index + 1, points_.back().index + 1) : border(end);
        if (point.has_own_piece || (first > 0 && !is_last)) {
            pieces_.push_back({start, point.bin, true, 0});
        } else {
            start = first == 0 ? rounded_outward(start, stop, -1) : start;
            if (is_last) {
                stop = next = rounded_outward(stop - 1, start, 1) + 1;
            }
            // Values thin out toward the end, perhaps by orders of magnitude.
            std::set cuts{start};
            for (const std::int64_t part : {32, 8, 2}) {
                cuts.insert(is_last ? start + (stop - start) / part : stop - (stop - start) / part);
            }
            cuts.insert(stop);
            if (!is_uneven(first, end, cuts)) {
                cuts = {start, stop};
            }
            for (auto cut = cuts.begin(); *cut < stop; ++cut) {
                const double share = static_cast<double>(*std::next(cut) - *cut) / static_cast<double>(stop - start);
                pieces_.push_back({*cut, point.bin, true, hole_mass * (0.5 + share)});
            }
        }
        // A value in a hole belongs to the nearer bin.
        if (const std::int64_t middle = stop + (next - stop + 1) / 2; stop < next) {
            pieces_.push_back({stop, point.bin, false, hole_mass / 2});
            if (middle < next) {
                pieces_.push_back({middle, points_[end].bin, false, hole_mass / 2});
            }
        }
        return next;
    }

    /// The same, in halves for as long as their densities differ.
    std::int64_t add_halves(std::size_t first, std::size_t end, std::int64_t start) {
        const double half = (below_[end] - below_[first]) / 2;
        const std::size_t middle = std::ranges::lower_bound(below_, below_[first] + half) - below_.begin();
        if (half < std::max(12.0, rows_ / 256) || middle <= first || middle >= end ||
            !is_uneven(first, end, {start, edge(middle), edge(end)})) {
            return add(first, end, start);
        }
        return add_halves(middle, end, add_halves(first, middle, start));
    }

    const Lattice& lattice_;
    double rows_ = 0;
    double most_;
    /// In a bin.
    double least_rows_ = many_copies;
    std::vector<Point> points_;
    /// The rows before each point, and all.
    std::vector<double> below_{0};
    std::vector<Piece> pieces_;
};

Bins::Bins(const Lattice& lattice, std::span<const Occurrence> values, int most)
    : lattice_(lattice), pieces_(Cutter(lattice, values, most).cut()) {
    for (const Occurrence& value : values) {
        pieces_[piece_at(value.index)].mass += value.weight;
    }
    sum_up();
}

Bins::Bins(const nlohmann::json& saved) : lattice_{saved.at("step"), saved.at("origin")} {
    constexpr std::int64_t farthest = 1'000'000'000'000'000;
    bool is_sound = lattice_.step > 0;
    for (const nlohmann::json& piece : saved.at("pieces")) {
        const Piece next{piece.at(0), piece.at(1), piece.at(2), piece.at(3)};
        const std::int64_t rise = std::int64_t{next.bin} - (pieces_.empty() ? 0 : pieces_.back().bin);
        is_sound = is_sound && next.mass > 0 && next.mass < 1e30 && next.start > -farthest && next.start < farthest &&
                   (rise == 0 || (rise == 1 && !pieces_.empty())) &&
                   (pieces_.size() < 2 || next.start > pieces_.back().start);
        pieces_.push_back(next);
    }
    if (is_sound && pieces_.size() > 2 && !pieces_.front().is_drawn && !pieces_.back().is_drawn) {
        sum_up();
    }
    if (drawn_.empty() || std::ranges::any_of(drawn_, [](const auto& places) { return places.empty(); })) {
        throw InputError("the metadata coding has bins that are corrupt");
    }
}

nlohmann::json Bins::json() const {
    nlohmann::json pieces;
    for (const Piece& piece : pieces_) {
        pieces.push_back({piece.start, piece.bin, piece.is_drawn, piece.mass});
    }
    return {{"step", lattice_.step}, {"origin", lattice_.origin}, {"pieces", pieces}};
}

void Bins::sum_up() {
    const std::size_t bins = pieces_.back().bin + 1;
    drawn_.resize(bins);
    totals_.resize(bins);
    means_.resize(bins);
    std::vector<double> drawn_masses(bins);
    for (std::size_t place = 0; place < pieces_.size(); ++place) {
        const auto& [start, bin, is_drawn, mass] = pieces_[place];
        totals_[bin] += mass;
        total_ += mass;
        if (is_drawn) {
            drawn_[bin].push_back(place);
            drawn_masses[bin] += mass;
            means_[bin] += mass * lattice_.value(static_cast<double>(start) + (width(place) - 1) / 2);
        }
    }
    std::ranges::transform(means_, drawn_masses, means_.begin(), std::divides());
}

bool Bins::are_values() const {
    return std::ranges::all_of(drawn_,
                               [this](const auto& places) { return places.size() == 1 && width(places[0]) == 1; });
}

std::size_t Bins::piece_at(std::int64_t index) const {
    return std::ranges::upper_bound(pieces_.begin() + 1, pieces_.end(), index, {}, &Piece::start) - pieces_.begin() - 1;
}

// Of a tail, the share (1 + t / s)^-2 lies t steps out or more. The scale s is a part of the column's range.
double Bins::log_mass(std::size_t piece, std::int64_t index) const {
    const double log_own = std::log(pieces_[piece].mass / lattice_.step);
    if (piece > 0 && piece + 1 < pieces_.size()) {
        return log_own - std::log(width(piece));
    }
    const double scale = tail_scale();
    const auto steps = static_cast<double>(piece == 0 ? pieces_[1].start - 1 - index : index - pieces_.back().start);
    const double near = 1 + steps / scale;
    const double far = near + 1 / scale;
    return log_own + std::log((near + far) / scale) - 2 * std::log(near * far);
}

double Bins::log_density(float value) const { return log_marginal(index_of(value)) - log_share(bin_of(value)); }

std::vector<double> Bins::edges() const {
    std::vector<double> all;
    for (const Piece& piece : std::span(pieces_).subspan(1)) {
        all.push_back(lattice_.value(static_cast<double>(piece.start)));
    }
    for (int power = -6; power <= 14; ++power) {
        const double steps = std::ceil(tail_scale() * std::pow(1.4, power));
        all.push_back(lattice_.value(static_cast<double>(pieces_[1].start) - steps));
        all.push_back(lattice_.value(static_cast<double>(pieces_.back().start) + steps));
    }
    return all;
}

double Bins::log_marginal(std::int64_t index) const { return log_mass(piece_at(index), index) - std::log(total_); }

std::pair<double, double> Bins::range(int bin) const {
    return {lattice_.value(static_cast<double>(pieces_[drawn(bin).front()].start)),
            lattice_.value(static_cast<double>(pieces_[drawn(bin).back() + 1].start - 1))};
}

void Bins::draw(Matrix column, Random& random) const {
    // A bin may have more values than one float can choose among.
    std::vector<float> values(2 * column.size());
    const Matrix uniforms = view_of(values, column.rows, 2);
    random.fill_uniform(uniforms);
    for (int row = 0; row < column.rows; ++row) {
        const double uniform = (std::floor(uniforms(row, 0) * 0x1p16) + uniforms(row, 1)) * 0x1p-16;
        column(row, 0) = static_cast<float>(quantile(static_cast<int>(column(row, 0)), uniform));
    }
}

double Bins::quantile(int bin, double uniform) const {
    const std::vector<std::size_t>& places = drawn(bin);
    const auto add_mass = [this](double sum, std::size_t place) { return sum + pieces_[place].mass; };
    double point = uniform * std::accumulate(places.begin(), places.end(), 0.0, add_mass);
    auto place = places.begin();
    for (; place + 1 != places.end() && point >= pieces_[*place].mass; ++place) {
        point -= pieces_[*place].mass;
    }
    const double offset = std::min(std::floor(point / pieces_[*place].mass * width(*place)), width(*place) - 1);
    return lattice_.value(static_cast<double>(pieces_[*place].start) + offset);
}

double Bins::nearest(double value) const {
    const std::int64_t index = lattice_.index(value);
    double best = HUGE_VAL;
    for (std::size_t place = 0; place < pieces_.size(); ++place) {
        if (pieces_[place].is_drawn) {
            const double own = lattice_.value(
                static_cast<double>(std::clamp(index, pieces_[place].start, pieces_[place + 1].start - 1)));
            best = std::abs(own - value) < std::abs(best - value) ? own : best;
        }
    }
    return best;
}

} // namespace harmonium::columns
