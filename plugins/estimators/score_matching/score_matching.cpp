#include <algorithm>
#include <cmath>
#include <harmonium/abilities/quantities.hpp>
#include <harmonium/compute/kernel.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/estimator.hpp>
#include <harmonium/machine/gaussian.hpp>

using namespace harmonium;

// With λ = 1 / σ², and m, v and κ the first three cumulants of a hidden unit's statistic,
//
//     J = Σ_i (ψ_i² / 2 - λ_i) + Σ_j S_j v_j      ψ_i = λ_i (b_i + Σ_j W_ij m_j - x_i)      S_j = Σ_i (λ_i W_ij)²

/// Gaussian units' parameters.
struct Normals {
    ConstMatrix parameters;
    static constexpr int sigma_row = 1;
    HM_FN float bias(int unit) const { return parameters[unit]; }
    HM_FN float sigma(int unit) const { return parameters(sigma_row, unit); }
    HM_FN float precision(int unit) const { return 1 / math::square(sigma(unit)); }
};

struct SumCurvatures {
    Matrix curvatures;
    ConstMatrix weights;
    Normals units;
    HM_FN static float start(int /*row*/, int /*j*/) { return 0; }
    HM_FN float step(float sum, int /*row*/, int j, int i) const {
        return sum + math::square(units.precision(i) * weights(i, j));
    }
    HM_FN void finish(float sum, int /*row*/, int j) const { curvatures[j] = sum; }
};

/// Gives the visible terms of J, and keeps λ ψ, its derivative by b.
struct Score {
    Matrix bias_derivatives;
    ConstMatrix states;
    ConstMatrix inputs;
    Normals units;
    HM_FN float operator()(int row, int i) const {
        const float precision = units.precision(i);
        const float score = precision * (units.bias(i) - states(row, i) + inputs(row, i));
        bias_derivatives(row, i) = precision * score;
        return score * score / 2 - precision;
    }
};

/// dJ/dI = v dJ/dm + S κ, in place of κ.
struct InputDerivatives {
    Matrix third_cumulants;
    ConstMatrix mean_derivatives;
    ConstMatrix variances;
    ConstMatrix curvatures;
    HM_FN void operator()(int row, int j) const {
        third_cumulants(row, j) =
            variances(row, j) * mean_derivatives(row, j) + curvatures[j] * third_cumulants(row, j);
    }
};

/// Subtracts the derivative by W through S, and gives Σ_j W_ij² v_j for that by σ.
struct ThroughCurvatures {
    Matrix direction;
    ConstMatrix weights;
    ConstMatrix mean_variances;
    Normals units;
    HM_FN float operator()(int i, int j) const {
        const float weighted = weights(i, j) * mean_variances[j];
        direction(i, j) -= 2 * math::square(units.precision(i)) * weighted;
        return weights(i, j) * weighted;
    }
};

/// -dJ/dσ = (2 / σ) λ dJ/dλ, where λ acts through ψ, through I by way of t(x) = λ x, and through S.
struct VisibleSigmaDerivatives {
    Matrix direction;
    ConstMatrix bias_derivatives;
    ConstMatrix statistic;
    ConstMatrix statistic_derivatives;
    View<const double> weighted_squares;
    Normals units;
    HM_FN static float start(int /*row*/, int /*i*/) { return 0; }
    HM_FN float step(float sum, int /*row*/, int i, int k) const {
        const float score = bias_derivatives(k, i) * math::square(units.sigma(i));
        return sum + score * score + statistic(k, i) * statistic_derivatives(k, i);
    }
    HM_FN void finish(float sum, int /*row*/, int i) const {
        const float precision = units.precision(i);
        direction[i] = 2 / units.sigma(i) *
                       (sum / static_cast<float>(statistic.rows) - precision +
                        2 * precision * precision * static_cast<float>(weighted_squares[i]));
    }
};

/// A Gaussian hidden unit's m and v are both proportional to 1 / σ².
struct HiddenSigmaDerivatives {
    Matrix direction;
    ConstMatrix mean_derivatives;
    ConstMatrix means;
    ConstMatrix curvatures;
    Normals units;
    HM_FN static float start(int /*row*/, int /*j*/) { return 0; }
    HM_FN float step(float sum, int /*row*/, int j, int k) const { return sum + mean_derivatives(k, j) * means(k, j); }
    HM_FN void finish(float sum, int /*row*/, int j) const {
        direction[j] = 2 / units.sigma(j) * (sum / static_cast<float>(means.rows) + curvatures[j] * units.precision(j));
    }
};

class ScoreMatching final : public Estimator, public Measure, public Objective, public Quantities {
  public:
    static constexpr auto name = "score_matching";
    static constexpr auto summary =
        "The squared distance between the model's and the data's derivatives of log p(x), halved and up to a constant";

    explicit ScoreMatching(const Context& context)
        : backend_(context.host.backend()), curvatures_(backend_), variances_(backend_), mean_variances_(backend_),
          bias_derivatives_(backend_), mean_derivatives_(backend_), input_derivatives_(backend_), sums_(backend_) {}

    Better better() const override { return Better::lower; }
    std::string quantity(std::string_view figure) const override {
        return figure == "value" ? "score matching loss (1 / data's unit²)" : "";
    }

    void require_applicable(const Rbm& rbm, const Split& /*split*/) const override {
        const Group& visible = rbm.data_units();
        const Group& hidden = rbm.hidden().groups().front();
        if (rbm.labels() != nullptr) {
            throw InputError("score_matching has no derivative by a label; train on likelihood or discriminative, "
                             "and measure with ais or accuracy");
        }
        if (!is_gaussian(visible)) {
            throw InputError("score_matching needs Gaussian visible units, but these are ", visible.type, "; use ",
                             visible.unit->support().values == 2 && !visible.unit->support().one_hot
                                 ? "ratio_matching or pseudo_likelihood"
                                 : "likelihood to train and ais to measure");
        }
        if (hidden.unit->block(hidden.size) > 1 || !(hidden.unit->bias_only() || is_gaussian(hidden))) {
            throw InputError("score_matching needs independent hidden units that are Gaussian or have only a bias, "
                             "but these are ",
                             hidden.type, "; use likelihood to train and ais to measure");
        }
    }

    Result measure(const Rbm& rbm, BatchLoader& rows, Random& /*random*/) override {
        Array<double> values(backend_, rows.count());
        find_curvatures(rbm);
        rows.for_each_batch(rbm, [&](int first, Batch& batch) {
            rbm.update_means(batch);
            score(rbm, batch, values.view().col_range(first, batch.rows()));
        });
        return {.numbers = {{"value", mean_of(values.to_host())}}};
    }

    void gradient(Update& update, Parameters& out) override {
        const Rbm& rbm = update.rbm;
        const Batch& data = update.data;
        const ConstMatrix weights = rbm.parameters.weights;
        const float each = 1 / static_cast<float>(data.rows());
        sums_.resize(std::max(data.rows(), weights.rows));
        find_curvatures(rbm);
        score(rbm, data, sums_);
        find_input_derivatives(rbm, data);

        const std::array products{
            Product{.left = bias_derivatives_, .right = data.means, .transpose_left = true, .scale = -each},
            Product{.left = data.coupled(), .right = input_derivatives_, .transpose_left = true, .scale = -each}};
        backend_.multiply(out.weights, products, false);
        mean_variances_.resize(weights.cols);
        sum_columns(backend_, mean_variances_, variances_, each);
        sum_rows(backend_, extent_of(weights), {sums_},
                 ThroughCurvatures{out.weights, weights, mean_variances_, {rbm.parameters.visible}});
        sum_columns(backend_, out.visible.view().row(0), bias_derivatives_, -each);
        sum_columns(backend_, out.hidden.view().row(0), input_derivatives_, -each);
        write_sigma_derivatives(rbm, data, out);
    }

  private:
    /// The kernels read a bias and a σ.
    bool is_gaussian(const Group& group) const {
        return group.parameters.size() == 2 && harmonium::is_gaussian(backend_, group);
    }

    void find_curvatures(const Rbm& rbm) {
        curvatures_.resize(rbm.hidden().size());
        fold(backend_, {1, rbm.hidden().size(), rbm.visible().size()},
             SumCurvatures{curvatures_, rbm.parameters.weights, {rbm.parameters.visible}});
    }

    /// J of each row. It leaves the variances and the derivatives by b.
    void score(const Rbm& rbm, const Batch& batch, View<double> out) {
        variances_.resize(batch.rows(), rbm.hidden().size());
        bias_derivatives_.resize(batch.rows(), rbm.visible().size());
        rbm.hidden().cumulant(2, rbm.parameters.hidden, batch.inputs, variances_);
        dot_rows(backend_, {out}, variances_, curvatures_.view().repeated(batch.rows()));
        sum_rows(backend_, extent_of(batch.visible.view()), {.out = out, .add = true},
                 Score{bias_derivatives_, batch.visible, rbm.visible_inputs(batch.means), {rbm.parameters.visible}});
    }

    void find_input_derivatives(const Rbm& rbm, const Batch& data) {
        mean_derivatives_.resize(data.rows(), rbm.hidden().size());
        input_derivatives_.resize(data.rows(), rbm.hidden().size());
        multiply(backend_, mean_derivatives_, {.left = bias_derivatives_, .right = rbm.parameters.weights});
        rbm.hidden().cumulant(3, rbm.parameters.hidden, data.inputs, input_derivatives_);
        for_each(backend_, extent_of(input_derivatives_.view()),
                 InputDerivatives{input_derivatives_, mean_derivatives_, variances_, curvatures_});
    }

    void write_sigma_derivatives(const Rbm& rbm, const Batch& data, Parameters& out) {
        const Matrix visible = out.visible.view().row(Normals::sigma_row);
        if (learns_scales(rbm.visible())) {
            fold(backend_, {1, visible.cols, data.rows()},
                 VisibleSigmaDerivatives{visible,
                                         bias_derivatives_,
                                         data.coupled(),
                                         rbm.visible_inputs(input_derivatives_),
                                         sums_,
                                         {rbm.parameters.visible}});
        } else {
            fill(backend_, visible, 0);
        }
        if (!rbm.hidden().bias_only()) {
            const Matrix hidden = out.hidden.view().row(Normals::sigma_row);
            fold(backend_, {1, hidden.cols, data.rows()},
                 HiddenSigmaDerivatives{hidden, mean_derivatives_, data.means, curvatures_, {rbm.parameters.hidden}});
        }
    }

    Backend& backend_;
    Array<float> curvatures_;
    Array<float> variances_;
    Array<float> mean_variances_;
    /// Each row's derivatives of J by b, by m and by I.
    Array<float> bias_derivatives_;
    Array<float> mean_derivatives_;
    Array<float> input_derivatives_;
    Array<double> sums_;
};

HARMONIUM_PLUGIN(ScoreMatching)
