#include <algorithm>
#include <cmath>
#include <harmonium/preprocessor.hpp>

using namespace harmonium;

class Standardize final : public Preprocessor {
  public:
    static constexpr auto name = "standardize";
    static constexpr auto summary =
        "Gives each column of the training rows mean 0 and variance 1; a constant one is only shifted";

    void fit(const Rows& training) override {
        const Moments moments(training);
        mean_ = moments.mean;
        deviation_.resize(mean_.size());
        for (int col = 0; col < training.width(); ++col) {
            deviation_[col] = moments.constant(col) ? 1 : std::sqrt(moments.variance[col]);
        }
    }

    int output_width(int input_width) const override {
        if (std::ssize(mean_) != input_width || deviation_.size() != mean_.size() ||
            std::ranges::min(deviation_) <= 0) {
            throw InputError("the entries of standardize do not suit rows of ", input_width, " values");
        }
        return input_width;
    }

    void apply(ConstMatrix in, Matrix out, int /*first_row*/, Random& /*random*/) const override {
        map_columns(in, out, [this](float value, int col) { return (value - mean_[col]) / deviation_[col]; });
    }

    void invert(ConstMatrix in, Matrix out) const override {
        map_columns(in, out, [this](float value, int col) { return mean_[col] + value * deviation_[col]; });
    }

    std::optional<double> log_determinant(const Rows& /*input*/) const override {
        double sum = 0;
        for (const double deviation : deviation_) {
            sum -= std::log(deviation);
        }
        return sum;
    }

    void state(State& state) override {
        state.field("mean", mean_);
        state.field("deviation", deviation_);
    }

  private:
    std::vector<double> mean_;
    std::vector<double> deviation_;
};

HARMONIUM_PLUGIN(Standardize)
