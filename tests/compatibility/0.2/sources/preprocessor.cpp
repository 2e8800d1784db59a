// A preprocessor. This one divides by the training rows' largest magnitude.
#include <algorithm>
#include <cmath>
#include <harmonium/preprocessor.hpp>

using namespace harmonium;

class Frozen final : public Preprocessor {
  public:
    static constexpr auto name = "frozen_preprocessor";
    static constexpr auto summary = "Divides by the largest magnitude in the training rows";

    void fit(const Rows& training) override {
        const Moments moments(training);
        largest_ = std::max(std::ranges::max(moments.maximum), -std::ranges::min(moments.minimum));
        if (largest_ == 0) {
            throw InputError("every training value is 0, so there is nothing to divide by; check the data");
        }
    }

    void apply(ConstMatrix in, Matrix out, int /*first_row*/, Random& /*random*/) const override {
        map_columns(in, out, [this](float value, int /*col*/) { return value / largest_; });
    }

    void invert(ConstMatrix in, Matrix out) const override {
        map_columns(in, out, [this](float value, int /*col*/) { return value * largest_; });
    }

    std::optional<double> log_determinant(const Rows& input) const override {
        return -input.width() * std::log(largest_);
    }

    /// What `fit` found, for the model file. The same code saves and restores.
    void state(State& state) override { state.field("largest", largest_); }

  private:
    double largest_ = 1;
};

HARMONIUM_PLUGIN(Frozen)
