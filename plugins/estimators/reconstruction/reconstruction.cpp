#include <harmonium/abilities/quantities.hpp>
#include <harmonium/compute/kernel.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/estimator.hpp>
#include <harmonium/toolkit/deep.hpp>

using namespace harmonium;

struct SquaredDifference {
    ConstMatrix x;
    ConstMatrix y;
    ConstMatrix given;

    HM_FN float operator()(int row, int col) const { return given(row, col) * math::square(x(row, col) - y(row, col)); }
};

class Reconstruction final : public Estimator, public Measure, public Quantities {
  public:
    static constexpr auto name = "reconstruction";
    static constexpr auto summary =
        "A row's squared distance from its reconstruction; it can fall as the likelihood worsens";
    static constexpr std::array options{
        Option::integer("steps", 1, "sweeps from the row; the last uses means, and the others samples").at_least(1),
    };

    explicit Reconstruction(const Context& context) : steps_(context.options.integer("steps")) {}

    Better better() const override { return Better::lower; }
    std::string quantity(std::string_view figure) const override {
        return figure == "value" ? "squared error (data's unit² per row)" : "";
    }
    Abilities plugin_abilities() const override {
        return {.weights = true, .masks = true, .groups = true, .depth = true, .wiring = true};
    }

    Result measure(const Rbm& rbm, BatchLoader& rows, Random& random) override {
        Backend& backend = rbm.backend();
        Array<double> errors(backend, rows.count());
        Array<float> original(backend);
        Array<float> given(backend);
        const std::unique_ptr<MeanField> mean_field = rbm.is_deep() ? std::make_unique<MeanField>(rbm) : nullptr;
        fill(backend, errors, 0);
        rows.for_each_batch(rbm, [&](int first, Batch& batch) {
            original.resize(batch.rows(), rbm.visible().size());
            copy(backend, original, batch.visible);
            // A gap stands at its mean under the base, and adds no error.
            given.resize(batch.masked() ? batch.rows() : 1, rbm.visible().size());
            batch.masked() ? copy(backend, given, batch.clamped) : fill(backend, given, 1);
            const ConstMatrix mask = batch.masked() ? given.view() : given.view().repeated(batch.rows());
            if (mean_field) {
                mean_field->infer(rbm, batch, 10);
            }
            batch.clamped.resize(batch.rows(), 0);
            for (int step = 1; step < steps_; ++step) {
                rbm.sweep(batch, random);
            }
            rbm.update_means(batch);
            rbm.visible_means(batch.means, batch.visible);
            for (const Group& group : rbm.visible().groups()) {
                if (group.holds_data()) {
                    sum_rows(backend, {batch.rows(), group.size},
                             {.out = errors.view().col_range(first, batch.rows()), .add = true},
                             SquaredDifference{group.part(original.view()), group.part(batch.visible.view()),
                                               group.part(mask)});
                }
            }
        });
        return {.numbers = {{"value", rows.mean(errors.to_host())}}};
    }

  private:
    int steps_;
};

HARMONIUM_PLUGIN(Reconstruction)
