#pragma once

#include "support/fixtures.hpp"

#include <harmonium/toolkit/detail/learner.hpp>

namespace harmonium::test {

struct Named {
    std::string type;
    Settings settings{};
};

struct Method {
    Named sampler{"pcd"};
    Named statistics{"centered"};
    Named optimizer{"sgd"};
    int batch = 50;
    Named estimator{"likelihood"};
};

/// A model as `harmonium train` starts it on these rows, with Bernoulli hidden units.
Rbm started_model(Host& host, const Split& split, const Named& visible, int hidden, double weights = 0.01);

Split split_of(const std::vector<float>& values, int width);

/// Rows around two points, `mean` ± `gap` / 2 in every column, of which the upper has the share `upper`.
std::vector<float> two_clusters(int rows, int width, float mean, float gap, float sigma, float upper = 0.5F);

/// Controls that are this one penalty.
TrainingConfig penalized(Host& host, const Named& penalty);

/// Trains a model in place, on a split's rows in their order.
class Trainer {
  public:
    /// `controls` is a recipe without its plugins.
    Trainer(Host& host, Rbm& rbm, const Split& split, const Method& method, TrainingConfig controls = {});

    /// With `falling`, the rate goes linearly to 0.
    void train(int updates, bool falling = false);
    double likelihood();
    Learner& learner() { return learner_; }

  private:
    Rbm& rbm_;
    BatchLoader loader_;
    Batch batch_;
    Learner learner_;
    int done_ = 0;
};

} // namespace harmonium::test
