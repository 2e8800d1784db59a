#include "trainer.hpp"

#include <harmonium/toolkit/detail/start.hpp>
#include <harmonium/toolkit/own_term.hpp>

namespace harmonium::test {
namespace {

TrainingConfig completed(Host& host, const Method& method, TrainingConfig recipe) {
    recipe.estimator = host.create<Estimator>(method.estimator.type, method.estimator.settings);
    recipe.sampler = host.create<Sampler>(method.sampler.type, method.sampler.settings);
    recipe.statistics = host.create<Statistics>(method.statistics.type, method.statistics.settings);
    recipe.optimizer = host.create<Optimizer>(method.optimizer.type, method.optimizer.settings);
    introduce_sampler(recipe);
    return recipe;
}

} // namespace

Rbm started_model(Host& host, const Split& split, const Named& visible, int hidden, double weights) {
    Rbm rbm(host.backend(), Layer({make_group(host, "visible", visible.type, split.rows.width(), visible.settings)}),
            Layer({make_group(host, "hidden", "bernoulli", hidden)}));
    const Moments moments = visible_moments(rbm, split);
    initialize(rbm, moments, {.weights = weights}, Random(1, "start"));
    match_visible_base(rbm, moments);
    return rbm;
}

Split split_of(const std::vector<float>& values, int width) {
    Split split{.origin = "test rows", .rows = Rows(width)};
    split.rows.append(view_of(values, static_cast<int>(values.size()) / width, width));
    return split;
}

std::vector<float> two_clusters(int rows, int width, float mean, float gap, float sigma, float upper) {
    Random random(3, "clusters");
    std::vector<float> values(static_cast<std::size_t>(rows) * width);
    std::vector<float> sides(rows);
    random.fill_normal(view_of(values));
    random.fill_uniform(view_of(sides));
    for (std::size_t index = 0; index < values.size(); ++index) {
        values[index] = mean + (sides[index / width] < upper ? gap : -gap) / 2 + sigma * values[index];
    }
    return values;
}

TrainingConfig penalized(Host& host, const Named& penalty) {
    TrainingConfig config;
    config.penalties.push_back(host.create<Penalty>(penalty.type, penalty.settings));
    return config;
}

Trainer::Trainer(Host& host, Rbm& rbm, const Split& split, const Method& method, TrainingConfig controls)
    : rbm_(rbm), loader_(host.backend(), split), batch_(rbm, method.batch),
      learner_(rbm, completed(host, method, std::move(controls)), visible_moments(rbm, split), Random(1, "train")) {}

void Trainer::train(int updates, bool falling) {
    const int batches = loader_.count() / batch_.rows();
    for (const int end = done_ + updates; done_ < end; ++done_) {
        loader_.load(rbm_, done_ % batches * batch_.rows(), batch_.rows(), batch_);
        learner_.update(batch_, done_ / batches,
                        falling ? static_cast<float>(end - done_) / static_cast<float>(updates) : 1);
    }
    REQUIRE_FALSE(learner_.diverged());
}

double Trainer::likelihood() { return log_likelihood(rbm_, loader_, check::exact_log_z(rbm_)).numbers.at("value"); }

} // namespace harmonium::test
