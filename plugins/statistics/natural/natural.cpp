#include "covariance.hpp"

#include <harmonium/compute/kernel.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/toolkit/centering.hpp>
#include <harmonium/toolkit/own_term.hpp>

using namespace harmonium;
using natural::Covariance;
using natural::Units;

/// (t - offset) s, times the root of the row's weight.
struct StandardizeRows {
    Matrix out;
    ConstMatrix statistic;
    ConstMatrix offsets;
    ConstMatrix scales;
    /// One weight for all rows if `weight_stride` is 0.
    ConstMatrix weights;
    int weight_stride;
    HM_FN void operator()(int row, int unit) const {
        out(row, unit) = math::sqrt(math::max(weights[row * weight_stride], 0)) * scales[unit] *
                         (statistic(row, unit) - offsets[unit]);
    }
};

/// A block of parameters with the units in which each entry is measured.
struct Scaled {
    Matrix values;
    ConstMatrix row_scales;
    ConstMatrix column_scales;
    HM_FN float scale(int row, int col) const { return row_scales[row] * column_scales[col]; }
};

struct DivideByScales {
    Scaled block;
    HM_FN void operator()(int row, int col) const { block.values(row, col) /= block.scale(row, col); }
};

struct MultiplyByScales {
    Scaled block;
    HM_FN void operator()(int row, int col) const { block.values(row, col) *= block.scale(row, col); }
};

/// The standardised step.
struct FindStep {
    Matrix step;
    Scaled after;
    ConstMatrix before;
    HM_FN void operator()(int row, int col) const {
        step(row, col) = (after.values(row, col) - before(row, col)) / after.scale(row, col);
    }
};

struct WeightedEntries {
    View<const double> values;
    /// One weight for all if `weight_stride` is 0.
    ConstMatrix weights;
    int weight_stride;
    HM_FN double operator()(int /*row*/, int col) const { return weights[col * weight_stride] * values[col]; }
};

struct ShortenStep {
    Matrix after;
    ConstMatrix before;
    View<const double> squared_length;
    float limit;
    HM_FN float length() const { return math::sqrt(static_cast<float>(squared_length[0])); }
    HM_FN bool active() const { return length() > limit; }
    HM_FN float start(int row, int col) const { return after(row, col) - before(row, col); }
    HM_FN float step(float change, int /*row*/, int /*col*/, int /*k*/) const { return change * (limit / length()); }
    HM_FN void finish(float change, int row, int col) const { after(row, col) = before(row, col) + change; }
};

/// The covariance of a layer's standardised units. Groups count as uncorrelated, so that the gradient of a block
/// of weights that is frozen, or that a deep machine lacks, never reaches another block.
class LayerCovariance {
  public:
    LayerCovariance() = default;
    LayerCovariance(Backend& backend, const Layer& layer, int rank, float damping) {
        for (const Group& group : layer.groups()) {
            // Spins then train as bits do.
            const Support support = group.unit->support();
            const float gap = support.values == 2 ? support.high - support.low : 1;
            if (group.size > 0) {
                parts_.push_back({group, Covariance(backend, group.size, rank, damping * gap * gap)});
            }
        }
    }

    void add(ConstMatrix rows, float weight) {
        for (Part& part : parts_) {
            part.covariance.add(part.group.part(rows), weight);
        }
    }
    void refresh(float kept) {
        for (Part& part : parts_) {
            part.covariance.refresh(kept);
        }
    }
    void add_squared_lengths(ConstMatrix rows, View<double> lengths) {
        for (Part& part : parts_) {
            part.covariance.add_squared_lengths(part.group.part(rows), lengths);
        }
    }
    template <class Visit> void for_each_group(const Visit& visit) const {
        for (const Part& part : parts_) {
            visit(part.group, part.covariance);
        }
    }
    void solve(Matrix values, Units units) {
        for (Part& part : parts_) {
            part.covariance.solve(part.of(values, units), units);
        }
    }
    void state(State& state) {
        for (Part& part : parts_) {
            state.field(part.group.role, part.covariance);
        }
    }

  private:
    struct Part {
        Group group;
        Covariance covariance;
        Matrix of(Matrix values, Units units) const {
            return units == Units::rows ? values.row_range(group.first, group.size) : group.part(values);
        }
    };

    std::vector<Part> parts_;
};

/// With the centered direction ΔW, the covariance C of the data and that of the hidden means, H:
///
///     ΔW' = (C + d I)⁻¹ ΔW (H + d I)⁻¹        g_b' = (C + d I)⁻¹ g_b
class Natural final : public Centering, public OffsetGradient {
  public:
    static constexpr auto name = "natural";
    static constexpr auto summary = "The centered gradient, divided by both layers' covariances; for clustered rows";
    static constexpr std::array options{
        Option::real("damping", 0.1, "added to each unit's variance, in the square of its scale")
            .at_least(1e-4)
            .at_most(1e6),
        Option::integer("rank", 16, "the leading eigenvectors that are kept of each covariance")
            .at_least(1)
            .at_most(1024),
        Option::real("max_step", 2, "a longer step, in the metric of the covariances, is cut to this; 0 is no limit")
            .at_least(0)
            .at_most(1e30),
    };

    explicit Natural(const Context& context)
        : Centering(context), backend_(context.host.backend()),
          damping_(static_cast<float>(context.options.real("damping"))), rank_(context.options.integer("rank")),
          max_step_(static_cast<float>(context.options.real("max_step"))), visible_means_(backend_),
          hidden_means_(backend_), one_(backend_), rows_(backend_), before_(backend_), step_(backend_),
          projected_(backend_), row_lengths_(backend_), squared_length_(backend_, 1) {}

    Abilities plugin_abilities() const override { return {.weights = true, .passes = true}; }
    Offsets last_offsets() const override { return {visible_offsets(), hidden_offsets()}; }

    void precondition_rows(Matrix visible, Matrix hidden) override {
        visible_.solve(visible, Units::columns);
        hidden_.solve(hidden, Units::columns);
    }

    void start(const Rbm& rbm, const Moments& training) override {
        Centering::start(rbm, training);
        visible_means_.assign(std::vector<float>(training.mean.begin(), training.mean.end()));
        hidden_means_.assign(std::vector<float>(rbm.hidden().size()));
        one_.assign(std::vector{1.0F});
        if (max_step_ > 0) {
            before_ = Parameters(rbm);
        }
        visible_ = LayerCovariance(backend_, rbm.visible(), rank_, damping_);
        hidden_ = LayerCovariance(backend_, rbm.hidden(), rank_, damping_);
    }

    void enter(const Update& update, Parameters& gradient) override {
        Centering::enter(update, gradient);
        if (max_step_ > 0) {
            before_.assign(update.rbm.parameters);
        }
    }

    void leave(const Update& update, Rbm& rbm) override {
        if (max_step_ > 0) {
            limit_step(rbm.parameters);
        }
        Centering::leave(update, rbm);
    }

    void state(State& state) override {
        state.field("updates", updates_);
        state.field("visible_means", visible_means_);
        state.field("hidden_means", hidden_means_);
        state.field("visible_covariance", visible_);
        state.field("hidden_covariance", hidden_);
    }

  private:
    /// The first updates all renew the covariances, since the axes start at random.
    static constexpr int first_updates = 8;
    static constexpr int updates_between_batches = 4;
    static constexpr int updates_between_refreshes = 16;
    static constexpr float kept_at_refresh = 0.75F;
    static constexpr float offset_rate = 0.01F;

    void offsets(const Update& update, Matrix visible, Matrix hidden) override {
        const Rbm& rbm = update.rbm;
        const auto follow = [&](Matrix means, ConstMatrix values) {
            const float rate = updates_ == 0 ? 1 : offset_rate;
            combine(backend_, means, 1 - rate, means, 0, means);
            update.data.column_means(means, values, rate, true);
        };
        for (const Group& group : rbm.visible().groups()) {
            if (group.depth > 0) {
                follow(group.part(visible_means_.view()), group.part(update.data.visible.view()));
            }
        }
        follow(hidden_means_, update.data.means);
        rbm.visible().statistic(rbm.parameters.visible, visible_means_, visible);
        copy(backend_, hidden, hidden_means_);
    }

    void precondition_weights(const Update& update, Matrix direction) override {
        learn_covariances(update);
        const Scaled weights{direction, visible_scales(), hidden_scales()};
        for_each(backend_, extent_of(direction), DivideByScales{weights});
        visible_.solve(direction, Units::rows);
        hidden_.solve(direction, Units::columns);
        for_each(backend_, extent_of(direction), MultiplyByScales{weights});
    }

    void precondition_visible_bias(Matrix direction) override {
        const Scaled bias{direction, one_, visible_scales()};
        for_each(backend_, extent_of(direction), DivideByScales{bias});
        visible_.solve(direction, Units::columns);
        for_each(backend_, extent_of(direction), MultiplyByScales{bias});
    }

    void learn_covariances(const Update& update) {
        const auto standardized = [&](const Batch& batch, ConstMatrix statistic, ConstMatrix offsets,
                                      ConstMatrix scales) {
            // A sampler's own weights may be negative, and its states show their spread without them.
            const bool weighs = batch.weighted() && (&batch == &update.data || update.sampler == nullptr ||
                                                     !update.sampler->weighs_samples());
            rows_.resize(statistic.rows, statistic.cols);
            for_each(backend_, extent_of(statistic),
                     StandardizeRows{rows_, statistic, offsets, scales, weighs ? batch.weights : one_, weighs ? 1 : 0});
            return ConstMatrix(rows_);
        };
        const bool is_early = updates_ < first_updates;
        if (is_early || updates_ % updates_between_batches == 0) {
            const Batch& data = update.data;
            visible_.add(standardized(data, data.coupled(), visible_offsets(), visible_scales()), data.mass);
            for (const Batch* phase : {&data, update.samples}) {
                if (phase != nullptr) {
                    hidden_.add(standardized(*phase, phase->means, hidden_means_, hidden_scales()), data.mass);
                }
            }
        }
        if (is_early || updates_ % updates_between_refreshes == 0) {
            visible_.refresh(kept_at_refresh);
            hidden_.refresh(kept_at_refresh);
        }
        ++updates_;
    }

    /// The squared length of a step U, u_b, u_c is tr(U' C U H) + u_b' C u_b + u_c' H u_c, with C and H damped: about
    /// twice the divergence between the models before and after it. This is the optimizer's real step, so the limit
    /// holds under any rate and momentum.
    void limit_step(Parameters& model) {
        fill(backend_, squared_length_, 0);
        const auto step_of = [&](const Scaled& after, ConstMatrix before) {
            step_.resize(before.rows, before.cols);
            for_each(backend_, extent_of(before), FindStep{step_, after, before});
            return ConstMatrix(step_);
        };
        const auto add_rows = [&](ConstMatrix rows, LayerCovariance& columns, ConstMatrix weights) {
            row_lengths_.resize(rows.rows);
            fill(backend_, row_lengths_, 0);
            columns.add_squared_lengths(rows, row_lengths_);
            sum_rows(backend_, {1, rows.rows}, {.out = squared_length_, .add = true},
                     WeightedEntries{row_lengths_, weights, weights.cols > 1 ? 1 : 0});
        };
        // With C = F'F + D, the trace is a sum over the rows of U, weighted by D, and over the few of F U.
        const ConstMatrix step = step_of({model.weights, visible_scales(), hidden_scales()}, before_.weights);
        visible_.for_each_group([&](const Group& group, const Covariance& covariance) {
            const ConstMatrix own = step.row_range(group.first, group.size);
            projected_.resize(covariance.factor().rows, own.cols);
            multiply(backend_, projected_, {.left = covariance.factor(), .right = own});
            add_rows(own, hidden_, covariance.diagonal());
            add_rows(projected_, hidden_, one_);
        });
        add_rows(step_of({model.visible, one_, visible_scales()}, before_.visible.view().row(0)), visible_, one_);
        add_rows(step_of({model.hidden, one_, hidden_scales()}, before_.hidden.view().row(0)), hidden_, one_);
        for (const auto part : {&Parameters::weights, &Parameters::visible, &Parameters::hidden}) {
            fold(backend_, extent_of((model.*part).view()),
                 ShortenStep{model.*part, before_.*part, squared_length_, max_step_});
        }
    }

    Backend& backend_;
    float damping_;
    int rank_;
    float max_step_;

    std::int64_t updates_ = 0;
    /// Those of a deep machine's upper layers run, as the hidden ones do.
    Array<float> visible_means_;
    Array<float> hidden_means_;
    LayerCovariance visible_;
    LayerCovariance hidden_;

    Array<float> one_;
    Array<float> rows_;
    Parameters before_;
    Array<float> step_;
    Array<float> projected_;
    Array<double> row_lengths_;
    Array<double> squared_length_;
};

HARMONIUM_PLUGIN(Natural)
