#pragma once

#include <harmonium/abilities/quantities.hpp>
#include <harmonium/compute/kernel.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/estimator.hpp>
#include <harmonium/toolkit/detail/flips.hpp>

namespace harmonium {

namespace detail {

template <class Principle> struct FlipTerms {
    ConstMatrix costs;
    HM_FN float operator()(int row, int col) const { return Principle::term(costs(row, col)); }
};

/// Smaller derivatives cannot count, and would make slow subnormal numbers in the products that follow.
HM_FN float scaled_derivative(float derivative, float scale) {
    return math::select(math::abs(derivative) < 1e-15F, 0, scale * derivative);
}

template <class Principle> struct FlipDerivatives {
    Matrix costs;
    float scale;
    HM_FN void operator()(int row, int col) const {
        costs(row, col) = scaled_derivative(Principle::derivative(costs(row, col)), scale);
    }
};

template <class Principle> struct VariableTerms {
    ConstMatrix costs;
    int classes;
    HM_FN float operator()(int row, int variable) const {
        return Principle::variable_term(costs.row(row).col_range(variable * classes, classes));
    }
};

template <class Principle> struct VariableDerivatives {
    Matrix costs;
    int classes;
    float scale;
    HM_FN void operator()(int row, int variable) const {
        const Matrix own = costs.row(row).col_range(variable * classes, classes);
        Principle::variable_derivatives(own);
        for (int k = 0; k < classes; ++k) {
            own[k] = scaled_derivative(own[k], scale);
        }
    }
};

} // namespace detail

/// A measure and objective of the form Σ_i term(d_i), over the flip costs d of two-valued visible units.
/// `Principle` has `name`, `summary`, `better`, and the HM_FN functions `term(d)` and `derivative(d)`.
/// A text `quantity` labels its value's axis in charts.
/// It takes one-hot variables too, and any groups, if it has `variable_term(costs)` of a vector with the costs of one
/// variable's classes, and `variable_derivatives(costs)`, which overwrites them.
template <class Principle>
class FlipEstimator final : public Estimator, public Measure, public Objective, public Quantities {
    static constexpr bool takes_one_hot = requires(ConstMatrix costs) { Principle::variable_term(costs); };

  public:
    static constexpr auto name = Principle::name;
    static constexpr auto summary = Principle::summary;
    static constexpr std::array options{
        Option::integer("rows", automatic, "measure at most this many evenly spaced rows; by default all").at_least(1),
    };

    explicit FlipEstimator(const Context& context)
        : host_(context.host), rows_(context.options.has("rows") ? context.options.integer("rows") : 0) {}

    Better better() const override { return Principle::better; }
    std::string quantity([[maybe_unused]] std::string_view figure) const override {
        if constexpr (requires { Principle::quantity; }) {
            return figure == "value" ? Principle::quantity : "";
        } else {
            return {};
        }
    }
    Abilities plugin_abilities() const override { return {.weights = true, .groups = takes_one_hot}; }

    void require_applicable(const Rbm& rbm, const Split& split) const override {
        FlipCosts::require_applicable(rbm, split, name, takes_one_hot);
    }

    Result measure(const Rbm& rbm, BatchLoader& rows, Random& /*random*/) override {
        FlipCosts flips(rbm);
        flips.follow(rbm);
        const FewerRows fewer(rows, rows_);
        Array<double> values(rbm.backend(), rows.count());
        rows.for_each_batch(rbm, [&](int first, const Batch& batch) {
            const ConstMatrix costs = flips.costs(rbm, batch);
            RowSums sums{values.view().col_range(first, costs.rows)};
            for (const Group& group : rbm.visible().groups()) {
                sum_terms(rbm.backend(), group, group.part(costs), sums);
                sums.add = true;
            }
            host_.progress(name, first + costs.rows, rows.count());
        });
        return {.numbers = {{"value", rows.mean(values.to_host())}}};
    }

    void start(const Rbm& rbm) override { flips_ = std::make_unique<FlipCosts>(rbm); }

    void gradient(Update& update, Parameters& out) override {
        flips_->follow(update.rbm);
        const Matrix costs = flips_->costs(update.rbm, update.data);
        const float scale = (Principle::better == Better::higher ? 1.0F : -1.0F) / static_cast<float>(costs.rows);
        for (const Group& group : update.rbm.visible().groups()) {
            differentiate(update.rbm.backend(), group, group.part(costs), scale);
        }
        if (update.data.weighted()) {
            scale_rows(update.rbm.backend(), costs, costs, update.data.weights);
        }
        flips_->gradient(update.rbm, update.data, costs, out);
    }

  private:
    static void sum_terms(Backend& backend, [[maybe_unused]] const Group& group, ConstMatrix costs,
                          const RowSums& sums) {
        if constexpr (takes_one_hot) {
            if (const int classes = group.unit->block(group.size); group.unit->support().one_hot) {
                sum_rows(backend, {costs.rows, costs.cols / classes, classes}, sums,
                         detail::VariableTerms<Principle>{costs, classes});
                return;
            }
        }
        sum_rows(backend, extent_of(costs), sums, detail::FlipTerms<Principle>{costs});
    }

    static void differentiate(Backend& backend, [[maybe_unused]] const Group& group, Matrix costs, float scale) {
        if constexpr (takes_one_hot) {
            if (const int classes = group.unit->block(group.size); group.unit->support().one_hot) {
                for_each(backend, {costs.rows, costs.cols / classes, classes},
                         detail::VariableDerivatives<Principle>{costs, classes, scale});
                return;
            }
        }
        for_each(backend, extent_of(costs), detail::FlipDerivatives<Principle>{costs, scale});
    }

    /// Keeps a loader to evenly spaced rows for as long as it lives.
    class FewerRows {
      public:
        FewerRows(BatchLoader& loader, int rows) : loader_(loader), order_(loader.order()) {
            std::vector<int> chosen = evenly_spaced(rows, loader.count());
            for (int& position : chosen) {
                position = order_[position];
            }
            loader.reorder(std::move(chosen));
        }
        FewerRows(const FewerRows&) = delete;
        FewerRows& operator=(const FewerRows&) = delete;
        ~FewerRows() { loader_.reorder(std::move(order_)); }

      private:
        BatchLoader& loader_;
        std::vector<int> order_;
    };

    Host& host_;
    int rows_;
    std::unique_ptr<FlipCosts> flips_;
};

} // namespace harmonium
