#pragma once

#include <harmonium/inference.hpp>

namespace harmonium::annealing {

/// Independent units inside each of a machine's modes, from which the way to it is short and crosses no gap. The first
/// has the moments of all modes together. Each of the others has a region: the states that are likeliest under it.
class Bases {
  public:
    /// From clusters of the hints, and of the ends of quenched chains, which find modes that no hint shows.
    /// Each is cut into at most `most_clusters`.
    Bases(const Target& target, int most_clusters, Random& random);

    int count() const { return static_cast<int>(bases_.size()); }
    const Base& operator[](int index) const { return bases_[index]; }
    /// Whether a base is that of a cluster of the hints.
    bool is_hinted(int index) const { return index > 0 && index <= hinted_; }
    /// The states that it has clustered, hints first.
    const Rows& seeds() const { return seeds_; }

    /// Adds a base for the neighbourhood of one state.
    void add_around(const Rows& state, Random& random);
    /// The base of each state's region.
    std::vector<int> regions_of(const Batch& states) const;

  private:
    void add(const Rows& states, Random& random);
    void add_clusters(const Rows& states, int most, Random& random);

    const Rbm& rbm_;
    std::vector<Base> bases_;
    int hinted_ = 0;
    Rows seeds_;
};

} // namespace harmonium::annealing
