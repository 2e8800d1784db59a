#include <algorithm>
#include <cmath>
#include <harmonium/baseline.hpp>

using namespace harmonium;

class Shifted final : public Baseline {
  public:
    static constexpr auto name = "frozen_baseline";
    static constexpr auto summary = "A standard normal around the rows' mean";

    Result fit(const Rows& training, std::span<const double> /*mixing*/, Random& /*random*/) override {
        mean_ = Moments(training).mean;
        return {.numbers = {{"rows", training.count()}}};
    }
    int width() const override { return static_cast<int>(mean_.size()); }
    void log_density(ConstMatrix rows, std::span<double> out) const override {
        std::ranges::fill(out, 0);
        for (int index = 0; index < rows.rows * rows.cols; ++index) {
            const double gap = rows(index / rows.cols, index % rows.cols) - mean_[index % rows.cols];
            out[index / rows.cols] -= (gap * gap + math::log_two_pi) / 2;
        }
    }
    void sample(Matrix out, Random& random) const override {
        random.fill_normal(out);
        for (int index = 0; index < out.rows * out.cols; ++index) {
            out(index / out.cols, index % out.cols) += static_cast<float>(mean_[index % out.cols]);
        }
    }
    Rows transform(const Rows& rows) const override { return rows; }
    std::vector<Gallery> galleries() const override { return {}; }
    void state(State& state) override { state.field("mean", mean_); }

  private:
    std::vector<double> mean_;
};

HARMONIUM_PLUGIN(Shifted)
