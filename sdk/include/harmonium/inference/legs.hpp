#pragma once

#include <harmonium/inference/bases.hpp>
#include <harmonium/inference/path.hpp>
#include <harmonium/inference/pooling.hpp>

namespace harmonium {

/// Annealing from several bases at once.
///
/// While β is low, a base holds its leg of chains inside one cluster. Toward the model each would have to spread over
/// all that sweeps can reach, and the few chains that do so early would take all the weight. So from there on the
/// chains follow the *mixture* of all bases' paths, in stages. At each they are weighed by the mixture's density, draw
/// a base by its share of that, and sweep under it. The mixture changes little, since it covers all clusters
/// throughout. Legs in far modes then add up, and legs in one mode average, with no need to know which are which.
class Legs {
  public:
    /// `shares` are the bases' in the mixtures; a base with 0 takes no part. The path's `progress` is told the steps
    /// that are done, as a mean over the chains of one call.
    Legs(const Rbm& rbm, const Bases& bases, Path path, const std::vector<double>& shares);

    /// `chains` for each base that takes part.
    std::vector<int> each(int chains) const;
    /// In multiply-adds.
    double cost_of_chain() const;

    /// Anneals so many more chains from each base, and pools all that there are. The first chains also normalise the
    /// mixtures' parts, so every base that takes part needs some. Throws if no chain has stayed finite.
    Pooled add(const std::vector<int>& sizes, Random& random);
    /// As the function `anneal_back`, after `add`.
    std::vector<double> anneal_back(const Batch& starts, Random& random);

    std::vector<ChainEnd> ends;
    Rows states;

  private:
    /// A number for each part of the mixture and each chain.
    using Table = std::vector<std::vector<double>>;
    struct Flock;

    void anneal_together(const std::vector<int>& sizes, Random& random);
    void fit_start(const Flock& flock);
    bool cut_unvisited_claims(const Flock& flock, const std::vector<double>& own_log_z);
    void fit_stage(const Flock& flock, const Table& table);
    void weigh(Flock& flock, int stage, const Download<double>& sums, double sign);
    void move(Flock& flock, int stage, Random& random) const;
    void pass_stages(Flock& flock, bool to_model, Random& random);
    void show(double done) const;

    int parts() const { return static_cast<int>(used_.size()); }
    Path way_of(int part) const;
    InverseTemperature beta_at(int stage, int part) const;
    Download<double> queue_table(int stage, const Batch& chains) const;
    Table table_of(const Download<double>& sums) const;
    Table table_at(int stage, const Batch& chains) const { return table_of(queue_table(stage, chains)); }
    std::vector<double> terms_of(const Table& table, int stage, int chain) const;
    std::vector<double> claims_on(const Table& table, int chain) const;

    const Rbm& rbm_;
    const Bases& bases_;
    Path path_;
    /// The base of each part.
    std::vector<int> used_;
    std::vector<double> log_shares_;
    /// The steps that are done at each stage. The legs join at the first, and the last is the model.
    std::vector<int> stages_;
    /// For each stage, the logarithm of each part's share over its Z.
    std::vector<std::vector<double>> log_factors_;
    /// Chains that are too many for one batch anneal in turns.
    int turn_ = 0;
    int turns_ = 1;
};

} // namespace harmonium
