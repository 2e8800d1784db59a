#pragma once

#include <harmonium/machine/batch_loader.hpp>
#include <harmonium/machine/rbm.hpp>
#include <harmonium/machine/two_valued.hpp>
#include <memory>
#include <string_view>

namespace harmonium {

namespace detail {
class HiddenResponse;
}

/// The costs d_i = F(x with visible unit i flipped) - F(x) of all units of a batch, and the gradient of any
/// function of them. To flip a one-hot unit is to turn it on in its variable, which costs 0 if it is on. A unit that is
/// neither one-hot nor two-valued costs 0, and counts as given.
/// Both take O(N M) time for a row, and no memory of the size N M for a row.
class FlipCosts {
  public:
    /// Throws unless the model and the rows suit. `estimator` is the name in the message.
    static void require_applicable(const Rbm& rbm, const Split& split, std::string_view estimator,
                                   bool takes_one_hot = false);

    /// It serves any model with these layers.
    explicit FlipCosts(const Rbm& rbm);
    FlipCosts(const FlipCosts&) = delete;
    FlipCosts& operator=(const FlipCosts&) = delete;
    ~FlipCosts();

    /// Takes in the model's weights. Call it before `costs`, whenever they have changed.
    void follow(const Rbm& rbm);
    /// Rows x visible units, from the batch's `visible` and `inputs`. The caller may overwrite them.
    Matrix costs(const Rbm& rbm, const Batch& batch);
    /// out = Σ derivatives(r, i) dd_ri/dθ, for the batch of the last `costs`, whose `means` are up to date.
    void gradient(const Rbm& rbm, const Batch& batch, ConstMatrix derivatives, Parameters& out);

  private:
    /// For each visible group.
    std::vector<std::optional<TwoValued>> units_;
    std::unique_ptr<detail::HiddenResponse> response_;
    /// What a flip adds to each x; 1 for one-hot units.
    Array<float> steps_;
    Array<float> costs_;
    Array<float> input_derivatives_;
};

} // namespace harmonium
