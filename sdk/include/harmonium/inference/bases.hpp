#pragma once

#include <functional>
#include <harmonium/inference/target.hpp>

namespace harmonium {

/// Independent units inside each of a machine's modes, from which the way to it is short and crosses no gap.
class Bases {
  public:
    /// From clusters of the hints, and of the ends of quenched chains, which find modes that no hint shows. Each is cut
    /// into at most `most_clusters`. The first base has the moments of all together, and the last are those of the
    /// narrow modes among the hints.
    Bases(const Target& target, int most_clusters, Random& random);
    /// One for each of these sets of states.
    Bases(const Rbm& rbm, const std::vector<Rows>& clusters, Random& random);

    int count() const { return static_cast<int>(bases_.size()); }
    const Base& operator[](int index) const { return bases_[index]; }
    /// Whether a base is that of a cluster of the hints.
    bool is_hinted(int index) const { return index > 0 && index <= hinted_; }
    /// The states that it has clustered, hints first.
    const Rows& seeds() const { return seeds_; }

    /// Adds a base for the neighbourhood of these states.
    void add(const Rows& states, Random& random);

  private:
    void add_all(const std::vector<Rows>& clusters, Random& random);
    /// Leaves the wait for the device to the function that it gives.
    std::function<Base()> queue_base(const Rows& states, Random& random) const;

    const Rbm& rbm_;
    std::vector<Base> bases_;
    int hinted_ = 0;
    Rows seeds_;
};

/// The ends of about `count` chains that have fallen into the machine's modes, without regard to their weights.
Rows quenched_states(const Rbm& rbm, int count, Random& random);

} // namespace harmonium
