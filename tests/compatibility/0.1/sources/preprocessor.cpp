#include <harmonium/preprocessor.hpp>

using namespace harmonium;

class FromZero final : public Preprocessor {
  public:
    static constexpr auto name = "frozen_preprocessor";
    static constexpr auto summary = "Subtracts each column's minimum";

    void fit(const Rows& training) override { least_ = Moments(training).minimum; }
    void apply(ConstMatrix in, Matrix out, int /*first_row*/, Random& /*random*/) const override {
        map_columns(in, out, [this](float value, int col) { return value - least_.at(col); });
    }
    void invert(ConstMatrix in, Matrix out) const override {
        map_columns(in, out, [this](float value, int col) { return value + least_.at(col); });
    }
    std::optional<double> log_determinant(const Rows& /*input*/) const override { return 0; }
    void state(State& state) override { state.field("least", least_); }

  private:
    std::vector<float> least_;
};

HARMONIUM_PLUGIN(FromZero)
