#include "zoo.hpp"

#include <cmath>
#include <harmonium/abilities/tested_on.hpp>
#include <harmonium/baseline.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/inference/particles.hpp>
#include <harmonium/toolkit/gradient_model.hpp>
#include <numeric>

using namespace harmonium;
using namespace harmonium::test;

namespace {

/// A convolutional machine on pictures of 2 x 3 bits: one filter of two neighbours in a line, at four positions. Its
/// negative phase is from exact samples, so its gradient has a sampler's noise.
class Tied final : public GradientModel, public Density, public TestedOn {
  public:
    static constexpr auto name = "tied";
    static constexpr auto summary = "";

    explicit Tied(const Context& context) : GradientModel(context), fault_(context.options.text("fault")) {
        for (int number = 0; number < count * width; ++number) {
            states_.push_back(static_cast<float>(number / width >> number % width & 1));
        }
    }

    TestCase tested_on() const override { return {.shape = fault_ == "no shape" ? ImageShape{} : ImageShape{2, 3}}; }
    bool is_discrete() const override { return true; }

    void build(const DataShape& shape) override {
        if (shape.width != width) {
            throw InputError("it takes pictures of 2 x 3");
        }
        // The filter, the hidden bias and the visible bias.
        own_ = &add_parameter("filter", 1, 4);
    }
    Result initialize(const TrainingData& /*data*/, Random /*random*/) override {
        own_->values.assign(std::vector{1.0F, -1.5F, 0.0F, 0.0F});
        return {};
    }

    void log_density(ConstMatrix rows, std::span<double> out) const override {
        const std::vector<float> own = own_->values.to_host();
        for (int row = 0; row < rows.rows; ++row) {
            const float* x = rows.row(row).data;
            out[row] = own[3] * std::accumulate(x, x + width, 0.0);
            for (const int at : positions) {
                out[row] += math::softplus(own[0] * x[at] + own[1] * x[at + 1] + own[2]);
            }
        }
    }
    double exact_log_z() const override { return log_sum_exp(log_weights()); }

    Rows draw(const SampleRequest& request, Random& random) const override {
        return Rows(view_of(states_, count, width))
            .select(resample(log_weights(), request.count, random, Resampling::independent));
    }
    Rows transform(const Rows& rows) const override { return rows; }

    void gradient(ConstMatrix rows, Random& random) override {
        const float factor = fault_ == "0.8 times" ? 0.8F : 1;
        std::vector<float> sum(4);
        add_phase(sum, download(backend(), rows), factor);
        add_phase(sum, dense(draw({.count = 50}, random)), -factor);
        own_->gradient.assign(sum);
    }

  private:
    static constexpr int width = 6;
    static constexpr int count = 1 << width;
    static constexpr std::array positions{0, 1, 3, 4};

    std::vector<double> log_weights() const {
        std::vector<double> values(count);
        log_density(view_of(states_, count, width), values);
        return values;
    }

    void add_phase(std::vector<float>& sum, const std::vector<float>& rows, float factor) const {
        const std::vector<float> own = own_->values.to_host();
        const float each = factor * width / static_cast<float>(rows.size());
        for (const float* x = rows.data(); x != rows.data() + rows.size(); x += width) {
            sum[3] += each * std::accumulate(x, x + width, 0.0F);
            for (const int at : positions) {
                const float on = each * math::sigmoid(own[0] * x[at] + own[1] * x[at + 1] + own[2]);
                const bool counts = fault_ != "one position" || at == 0;
                sum[0] += counts ? on * x[at] : 0;
                sum[1] += counts ? on * x[at + 1] : 0;
                sum[2] += on;
            }
        }
    }

    std::string fault_;
    std::vector<float> states_;
    Parameter* own_ = nullptr;
};

/// Bits that are independent given the first.
class Conditional final : public Baseline, public TestedOn {
  public:
    static constexpr auto name = "conditional";
    static constexpr auto summary = "";

    explicit Conditional(const Context& context) : fault_(context.options.text("fault")) {}

    TestCase tested_on() const override { return {.given = fault_ == "no covariates" ? 0 : 1}; }
    bool is_discrete() const override { return true; }
    int width() const override { return static_cast<int>(chances_.size()) / 2; }
    void state(State& state) override { state.field("chances", chances_); }
    Rows transform(const Rows& rows) const override { return rows; }

    Result fit(const Rows& training, std::span<const double> /*mixing*/, Random& /*random*/) override {
        chances_.assign(2 * static_cast<std::size_t>(training.width()), 1);
        const std::vector<float> values = dense(training);
        std::array<float, 2> counts{2, 2};
        for (const float* x = values.data(); x != values.data() + values.size(); x += width()) {
            ++counts.at(x[0] > 0 ? 1 : 0);
            for (int col = 1; col < width(); ++col) {
                chances_[2 * col + (x[0] > 0 ? 1 : 0)] += x[col];
            }
        }
        for (std::size_t index = 0; index < chances_.size(); ++index) {
            chances_[index] /= counts.at(index % 2);
        }
        return {};
    }

    void log_density(ConstMatrix rows, std::span<double> out) const override {
        for (int row = 0; row < rows.rows; ++row) {
            out[row] = fault_ == "joint" ? std::log(0.5) : 0;
            for (int col = 1; col < width(); ++col) {
                out[row] += std::log(std::abs(1 - rows(row, col) - chance(col, rows(row, 0))));
            }
        }
    }

    void sample(Matrix out, Random& random) const override {
        random.fill_uniform(out);
        for (int row = 0; row < out.rows; ++row) {
            out(row, 0) = std::round(out(row, 0));
            for (int col = 1; col < width(); ++col) {
                out(row, col) = out(row, col) < chance(col, fault_ == "samples" ? 0 : out(row, 0)) ? 1 : 0;
            }
        }
    }

  private:
    float chance(int col, float given) const { return chances_[2 * col + (given > 0 ? 1 : 0)]; }

    std::string fault_;
    std::vector<float> chances_;
};

} // namespace

TEST_CASE("check takes a model on the shape that it names, and catches a wrong tied gradient") {
    CHECK(Specimen::written<Tied>("none").checks(check::Verdict::passed) ==
          "normalised, samples, learning, gradient, same seed, save and restore, model file");
    CHECK(Specimen::written<Tied>("none").seeds_with(check::Verdict::passed, "gradient") == 10);
    CHECK(Specimen::written<Tied>("one position").seeds_with(check::Verdict::failed, "gradient", "filter(0, ") == 10);
    CHECK(Specimen::written<Tied>("0.8 times").seeds_with(check::Verdict::failed, "gradient", "times") == 10);
    const std::vector<check::Finding> refused = Specimen::written<Tied>("no shape").findings();
    REQUIRE(refused.size() == 1);
    CHECK(refused.front().verdict == check::Verdict::skipped);
    CHECK(refused.front().detail == "it takes pictures of 2 x 3");
}

TEST_CASE("check takes a conditional model with its covariates") {
    CHECK(Specimen::written<Conditional>("none").checks(check::Verdict::passed) ==
          "normalised, samples, same seed, save and restore, model file");
    CHECK(Specimen::written<Conditional>("none").seeds_with(check::Verdict::passed, "samples") == 10);
    CHECK(Specimen::written<Conditional>("samples").seeds_with(check::Verdict::failed, "samples") == 10);
    CHECK_MENTIONS(Specimen::written<Conditional>("joint").checks(), "normalised");
    CHECK_MENTIONS(Specimen::written<Conditional>("no covariates").checks(), "normalised");
}
