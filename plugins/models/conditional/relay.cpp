#include "relay.hpp"

#include <algorithm>
#include <harmonium/compute/kernel.hpp>
#include <harmonium/compute/ops.hpp>

namespace harmonium::conditional {
namespace {

struct Products {
    ConstMatrix inputs;
    ConstMatrix bias;
    ConstMatrix betas;
    float beta;
    HM_FN float operator()(int row, int col) const {
        const int partner = col + inputs.cols / 2;
        return (betas.data != nullptr ? betas[row] : beta) * (bias[col] + inputs(row, col)) *
               (bias[partner] + inputs(row, partner));
    }
};

class Relay final : public Unit {
  public:
    explicit Relay(Backend& backend) : backend_(backend) {}

    Support support() const override { return Support::reals(); }
    std::vector<UnitParameter> parameters() const override { return {{}}; }
    bool bias_only() const override { return true; }
    void match(const Moments& /*moments*/, Matrix out) const override { std::fill_n(out.data, out.cols, 0.0F); }

    void sample(const UnitSetting& units, ConstMatrix inputs, Matrix out, Random& /*random*/) const override {
        cumulant(1, units.parameters, inputs, out);
    }
    void log_partition(const UnitSetting& units, ConstMatrix inputs, const RowSums& sums) const override {
        sum_rows(backend_, {inputs.rows, inputs.cols / 2}, sums,
                 Products{inputs, units.parameters, units.beta.each, units.beta.all});
    }
    void log_weight(const UnitSetting& /*units*/, ConstMatrix states, const RowSums& sums) const override {
        dot_rows(backend_, {sums.out, 0, sums.add}, states, states);
    }

    void cumulant(int order, ConstMatrix parameters, ConstMatrix inputs, Matrix out) const override {
        const int count = out.cols / 2;
        const float factor = order == 1 ? 1 : 0;
        combine(backend_, out.col_range(count, count), factor, inputs, factor, parameters.repeated(out.rows));
        fill(backend_, out.col_range(0, count), 0);
    }
    void statistic(ConstMatrix /*parameters*/, ConstMatrix states, Matrix out) const override {
        copy(backend_, out, states);
    }
    void scale(ConstMatrix /*parameters*/, Matrix out) const override { fill(backend_, out, 1); }

  private:
    Backend& backend_;
};

} // namespace

Group relay_group(Backend& backend, int count) {
    return {"relay", "relay", std::make_shared<Relay>(backend), 2 * count};
}

} // namespace harmonium::conditional
