#pragma once

#include <harmonium/machine/batch_loader.hpp>
#include <harmonium/sampler.hpp>

namespace harmonium::conditional {

/// Each training row has a distribution of its own, so a chain that has sampled another row's would be far from it.
/// This keeps a state for each row, and has a sampler go on from those of the minibatch, with their covariates clamped.
class RowChains final : public Sampler {
  public:
    /// The chains start at the rows of the loader. The last group of the machine's visible layer holds the covariates.
    RowChains(std::unique_ptr<Sampler> inner, const Rbm& rbm, BatchLoader& rows, Random random);

    /// Takes the rows of the next update, and gives that of each chain.
    std::vector<int> choose(std::span<const int> rows);

    void start(const Rbm& rbm, int chains, Random& random) override;
    Phase advance(const Rbm& rbm, const Batch* data, Random& random) override;
    void after_update(const Step& step, Random& random) override { inner_->after_update(step, random); }

    Abilities plugin_abilities() const override { return inner_->plugin_abilities(); }
    bool reads_direction() const override { return inner_->reads_direction(); }
    bool weighs_samples() const override { return inner_->weighs_samples(); }
    bool uses_base() const override { return inner_->uses_base(); }
    Result diagnostics() const override { return inner_->diagnostics(); }
    void state(State& state) override;

  private:
    std::unique_ptr<Sampler> inner_;
    Array<float> states_;
    Batch starts_;
    /// A row for each chain. They repeat if the chains are more.
    Array<int> chosen_;
    int distinct_ = 0;
    /// Where the chains are fewer, the rows take turns.
    int turn_ = 0;
};

} // namespace harmonium::conditional
