// log p(y | x) = d_y + Σ_j A_j(I_j + U_yj) - log Σ over all classes. Its gradient is that of -F(x, k), summed
// over the classes k with the weights [k = y] - p(k | x). Matrices "by class" have a row for each class and data row.
#include <algorithm>
#include <harmonium/abilities/quantities.hpp>
#include <harmonium/compute/kernel.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/estimator.hpp>
#include <harmonium/sampler.hpp>

using namespace harmonium;

struct InputsByClass {
    Matrix out;
    ConstMatrix unlabelled;
    ConstMatrix label_weights;

    HM_FN void operator()(int row, int j) const {
        out(row, j) = unlabelled(row % unlabelled.rows, j) + label_weights(row / unlabelled.rows, j);
    }
};

/// ([k = y] - p(k | x)) / rows, as classes x rows.
struct ClassErrors {
    Matrix out;
    View<const double> log_partitions;
    ConstMatrix label_bias;
    ConstMatrix one_hot;

    HM_FN float score(int k, int row) const {
        return static_cast<float>(log_partitions[k * out.cols + row] - log_partitions[row]) + label_bias[k];
    }

    HM_FN void operator()(int /*row*/, int row) const {
        float top = score(0, row);
        for (int k = 1; k < out.rows; ++k) {
            top = math::max(score(k, row), top);
        }
        float total = 0;
        for (int k = 0; k < out.rows; ++k) {
            total += math::exp(score(k, row) - top);
        }
        for (int k = 0; k < out.rows; ++k) {
            out(k, row) = (one_hot(row, k) - math::exp(score(k, row) - top) / total) / static_cast<float>(out.cols);
        }
    }
};

struct WeighErrors {
    Matrix errors;
    ConstMatrix weights;
    HM_FN void operator()(int k, int row) const { errors(k, row) *= weights[row]; }
};

struct SumOverClasses {
    Matrix out;
    ConstMatrix by_class;
    ConstMatrix errors;

    HM_FN static float start(int /*row*/, int /*j*/) { return 0; }
    HM_FN float step(float sum, int row, int j, int k) const {
        return sum + errors(k, row) * by_class(k * errors.cols + row, j);
    }
    HM_FN void finish(float sum, int row, int j) const { out(row, j) = sum; }
};

struct SumOverRows {
    Matrix out;
    ConstMatrix by_class;
    ConstMatrix errors;

    HM_FN static float start(int /*k*/, int /*j*/) { return 0; }
    HM_FN float step(float sum, int k, int j, int row) const {
        return sum + errors(k, row) * by_class(k * errors.cols + row, j);
    }
    HM_FN void finish(float sum, int k, int j) const { out(k, j) = sum; }
};

struct LabelBiasGradient {
    static constexpr bool is_sum = true;
    Matrix out;
    ConstMatrix errors;

    HM_FN static float start(int /*row*/, int /*k*/) { return 0; }
    HM_FN float step(float sum, int /*row*/, int k, int row) const { return sum + errors(k, row); }
    HM_FN void finish(float sum, int /*row*/, int k) const { out[k] = sum; }
};

class Discriminative final : public Estimator, public Measure, public Objective, public Quantities {
  public:
    static constexpr auto name = "discriminative";
    static constexpr auto summary = "log p(y | x) of a model with labels, in nats; as an objective it can be a hybrid";
    static constexpr std::array options{
        Option::real("generative", 0, "train on log p(y | x) + this times log p(x, y), with train.sampler's chains")
            .at_least(0)
            .at_most(1e6),
    };

    explicit Discriminative(const Context& context)
        : backend_(context.host.backend()), alpha_(context.options.real("generative")) {}

    Better better() const override { return Better::higher; }
    std::string quantity(std::string_view figure) const override {
        return figure == "value" ? "log p(label | row) (nats per row)" : "";
    }
    bool describes_stack() const override { return true; }
    Abilities plugin_abilities() const override { return {.weights = true, .groups = true}; }
    bool uses_sampler() const override { return alpha_ > 0; }
    bool learns_rows() const override { return alpha_ > 0; }
    /// Only the rows near a boundary give a gradient, but the generative part must keep near its usual rate.
    double default_rate_factor() const override { return 2 / std::max(alpha_, 0.05); }
    void require_applicable(const Rbm& rbm, const Split& split) const override { require_labels(rbm, split); }

    Result measure(const Rbm& rbm, BatchLoader& rows, Random& /*random*/) override {
        const std::vector<double> log_probabilities = class_log_probabilities(rbm, rows);
        std::vector<double> own(rows.count());
        for (int position = 0; position < rows.count(); ++position) {
            own[position] =
                log_probabilities[static_cast<std::size_t>(position) * rbm.labels()->size + rows.class_at(position)];
        }
        return {.numbers = {{"value", rows.mean(own)}}};
    }

    void gradient(Update& update, Parameters& out) override {
        find_errors(update.rbm, update.data);
        write_gradient(update.rbm, update.data, out);
        if (alpha_ > 0) {
            const Phase model = update.sampler->advance(update.rbm, &update.data, update.random);
            update.statistics.gather(update, model, out, static_cast<float>(alpha_), true);
        }
    }

  private:
    void find_errors(const Rbm& rbm, const Batch& data) {
        const Group& labels = *rbm.labels();
        const ConstMatrix one_hot = labels.part(data.visible.view());
        const ConstMatrix label_weights = rbm.parameters.weights.view().row_range(labels.first, labels.size);
        by_row_.resize(data.rows(), rbm.hidden().size());
        inputs_.resize(labels.size * data.rows(), rbm.hidden().size());
        log_partitions_.resize(inputs_.rows());
        errors_.resize(labels.size, data.rows());

        copy(backend_, by_row_, data.inputs);
        multiply(backend_, by_row_, {.left = one_hot, .right = label_weights, .scale = -1}, true);
        for_each(backend_, extent_of(inputs_.view()), InputsByClass{inputs_, by_row_, label_weights});
        rbm.hidden().log_partition(rbm.hidden_at(), inputs_, {log_partitions_});
        for_each(backend_, {1, data.rows(), labels.size},
                 ClassErrors{errors_, log_partitions_, labels.part(rbm.parameters.visible.view()), one_hot});
        if (data.weighted()) {
            for_each(backend_, extent_of(errors_.view()), WeighErrors{errors_, data.weights});
        }
    }

    void sum_over_classes() {
        fold(backend_, {by_row_.rows(), by_row_.cols(), errors_.rows()}, SumOverClasses{by_row_, by_class_, errors_});
    }

    void write_gradient(const Rbm& rbm, const Batch& data, Parameters& out) {
        const Group& labels = *rbm.labels();
        const Group& hidden = rbm.hidden().groups().front();
        by_class_.resize(inputs_.rows(), inputs_.cols());
        fill(backend_, out.visible, 0);
        fill(backend_, out.hidden, 0);
        for (int index = 0; !hidden.unit->bias_only() && index < std::ssize(hidden.parameters); ++index) {
            hidden.unit->log_partition_derivative(index, rbm.parameters.hidden, inputs_, by_class_);
            sum_over_classes();
            sum_columns(backend_, out.hidden.view().row(index), by_row_, 1);
        }

        rbm.hidden().cumulant(1, rbm.parameters.hidden, inputs_, by_class_);
        sum_over_classes();
        if (hidden.unit->bias_only()) {
            sum_columns(backend_, out.hidden, by_row_, 1);
        }
        multiply(backend_, out.weights.view().row_range(0, labels.first),
                 {.left = data.coupled().col_range(0, labels.first), .right = by_row_, .transpose_left = true});
        fold(backend_, {labels.size, hidden.size, data.rows()},
             SumOverRows{out.weights.view().row_range(labels.first, labels.size), by_class_, errors_});
        fold(backend_, {1, labels.size, data.rows()}, LabelBiasGradient{labels.part(out.visible.view()), errors_});
        // f(x) is the same for every class, so the data units' own parameters act only through t(x).
        if (learns_scales(rbm.visible())) {
            add_scale_derivatives(rbm.visible(), rbm.parameters.visible, data.visible, rbm.visible_inputs(by_row_), 1,
                                  out.visible, scratch_);
        }
    }

    Backend& backend_;
    double alpha_;
    Array<float> inputs_{backend_};
    Array<float> by_class_{backend_};
    Array<float> by_row_{backend_};
    Array<float> errors_{backend_};
    Array<float> scratch_{backend_};
    Array<double> log_partitions_{backend_};
};

HARMONIUM_PLUGIN(Discriminative)
