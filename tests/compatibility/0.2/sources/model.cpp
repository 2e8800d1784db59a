#include <algorithm>
#include <harmonium/compute/kernel.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/toolkit/gradient_model.hpp>

using namespace harmonium;

// An autoregressive model of bits: p(x_j = 1 | the bits before it) = sigmoid(b_j + Σ_{i < j} x_i W_ij).

/// Turns each input x'W into x - p, the derivative of log p(x) by it.
struct Residuals {
    Matrix inputs;
    ConstMatrix rows;
    ConstMatrix bias;
    HM_FN void operator()(int row, int j) const {
        inputs(row, j) = rows(row, j) - math::sigmoid(bias[j] + inputs(row, j));
    }
};

/// Copies W_ij for i < j, and zeros the rest.
struct KeepEarlier {
    Matrix out;
    ConstMatrix in;
    HM_FN void operator()(int i, int j) const { out(i, j) = math::select(i < j, in(i, j), 0); }
};

class Frozen final : public GradientModel, public Density {
  public:
    static constexpr auto name = "frozen_model";
    static constexpr auto summary = "Each bit is a logistic regression on the bits before it";

    using GradientModel::GradientModel;

    void build(const DataShape& shape) override {
        width_ = shape.width;
        weights_ = &add_parameter("weights", width_, width_, Decay::yes);
        bias_ = &add_parameter("bias", 1, width_);
    }

    bool is_discrete() const override { return true; }
    void require_rows(const Split& split) const override { require_bits(split, name); }

    /// The parameters are zeros already, which is a good start here.
    Result initialize(const TrainingData& /*data*/, Random /*random*/) override { return {}; }

    /// This runs in the back end's memory, which may be a GPU's. The rest may use plain loops, on the host.
    void gradient(ConstMatrix rows, Random& /*random*/) override {
        const float each = 1 / static_cast<float>(rows.rows);
        residuals_.resize(rows.rows, width_);
        scratch_.resize(width_, width_);
        for_each(backend(), {width_, width_}, KeepEarlier{scratch_, weights_->values});
        multiply(backend(), residuals_, {.left = rows, .right = scratch_});
        for_each(backend(), extent_of(rows), Residuals{residuals_, rows, bias_->values});
        multiply(backend(), scratch_, {.left = rows, .right = residuals_, .transpose_left = true, .scale = each});
        for_each(backend(), {width_, width_}, KeepEarlier{weights_->gradient, scratch_});
        sum_columns(backend(), bias_->gradient, residuals_, each);
    }

    void log_density(ConstMatrix rows, std::span<double> out) const override {
        std::ranges::fill(out, 0);
        for_each_input(rows,
                       [&](int row, int j, float input) { out[row] += rows(row, j) * input - math::softplus(input); });
    }

    Rows draw(const SampleRequest& request, Random& random) const override {
        std::vector<float> values(static_cast<std::size_t>(request.count) * width_);
        const Matrix drawn = view_of(values, request.count, width_);
        random.fill_uniform(drawn);
        for_each_input(
            drawn, [&](int row, int j, float input) { drawn(row, j) = drawn(row, j) < math::sigmoid(input) ? 1 : 0; });
        return Rows(drawn);
    }

    /// Each bit's probability, given those before it.
    Rows transform(const Rows& rows) const override {
        return rows.mapped(width_, [&](ConstMatrix in, Matrix out) {
            for_each_input(in, [&](int row, int j, float input) { out(row, j) = math::sigmoid(input); });
        });
    }

  private:
    /// Calls visit(row, j, b_j + Σ_{i < j} x_i W_ij), for each row's columns in order.
    template <class Visit> void for_each_input(ConstMatrix rows, const Visit& visit) const {
        const std::vector<float> weights = weights_->values.to_host();
        const std::vector<float> bias = bias_->values.to_host();
        for (int row = 0; row < rows.rows; ++row) {
            for (int j = 0; j < width_; ++j) {
                float input = bias[j];
                for (int i = 0; i < j; ++i) {
                    input += rows(row, i) * weights[i * width_ + j];
                }
                visit(row, j, input);
            }
        }
    }

    int width_ = 0;
    Parameter* weights_ = nullptr;
    Parameter* bias_ = nullptr;
    Array<float> residuals_{backend()};
    Array<float> scratch_{backend()};
};

HARMONIUM_PLUGIN(Frozen)
