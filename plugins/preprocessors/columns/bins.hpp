#pragma once

#include <cmath>
#include <harmonium/compute/random.hpp>
#include <harmonium/data/lattice.hpp>
#include <nlohmann/json_fwd.hpp>
#include <vector>

namespace harmonium::columns {

/// One of a column's distinct values.
struct Occurrence {
    /// On the column's lattice.
    std::int64_t index;
    /// How many rows have it, and their weight on a scale where all weigh as much as they are many.
    double count;
    double weight;
};

/// Cuts a column of numbers into the states of an ordinal unit, and gives each bin a distribution over its lattice.
///
/// The lattice is covered by pieces. Within a piece all values are equally likely, but for the two tails. A value that
/// many rows have is a piece of its own, and no other value is stored. The tails and the holes between values have a
/// little mass, so that any value has a finite score, but are never drawn.
class Bins {
  public:
    /// The values are in rising order, and there is at least one. It aims at no more than `most` bins.
    Bins(const Lattice& lattice, std::span<const Occurrence> values, int most);
    /// From what `json` gave. Throws an InputError if that is not sound.
    explicit Bins(const nlohmann::json& saved);
    nlohmann::json json() const;

    int count() const { return static_cast<int>(totals_.size()); }
    /// Whether each bin draws a single value, as for ratings.
    bool are_values() const;

    const Lattice& lattice() const { return lattice_; }
    std::int64_t index_of(float value) const { return lattice_.index(as_written(value)); }
    int bin_of(float value) const { return pieces_[piece_at(index_of(value))].bin; }
    bool draws(std::int64_t index) const { return pieces_[piece_at(index)].is_drawn; }
    /// The log-probability of the value's cell within its bin, less that of the step.
    double log_density(float value) const;
    /// The same within the whole column, with the bins' shares as they were fitted.
    double log_marginal(std::int64_t index) const;
    double log_share(int bin) const { return std::log(totals_[bin] / total_); }
    /// In no order, the values at which the density changes; in the tails, those between which it changes little.
    std::vector<double> edges() const;

    double mean(int bin) const { return means_.at(bin); }
    /// The least and the greatest value that a bin draws.
    std::pair<double, double> range(int bin) const;
    /// Replaces each index of a bin in a column by a draw from that bin.
    void draw(Matrix column, Random& random) const;
    /// The nearest value that can be drawn.
    double nearest(double value) const;

  private:
    struct Piece {
        /// Its first index; it ends where the next begins. The first piece has no start, and the last no end.
        std::int64_t start;
        int bin;
        bool is_drawn;
        double mass;
    };

    class Cutter;

    std::size_t piece_at(std::int64_t index) const;
    double width(std::size_t piece) const {
        return static_cast<double>(pieces_[piece + 1].start - pieces_[piece].start);
    }
    double tail_scale() const { return 1 + static_cast<double>(pieces_.back().start - pieces_[1].start) / 8; }
    double log_mass(std::size_t piece, std::int64_t index) const;
    /// The places of a bin's pieces that are drawn.
    const std::vector<std::size_t>& drawn(int bin) const { return drawn_.at(bin); }
    /// From a uniform number in [0, 1).
    double quantile(int bin, double uniform) const;
    void sum_up();

    Lattice lattice_;
    std::vector<Piece> pieces_;
    std::vector<std::vector<std::size_t>> drawn_;
    std::vector<double> totals_;
    std::vector<double> means_;
    double total_ = 0;
};

} // namespace harmonium::columns
