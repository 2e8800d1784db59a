// An estimator. This one measures how undecided the hidden units are. To train on
// an estimator, derive it from Objective too, and write its gradient.
#include <harmonium/compute/kernel.hpp>
#include <harmonium/estimator.hpp>

using namespace harmonium;

/// A kernel: it runs as a vector loop on the CPU, and as threads on a GPU.
struct Deviation {
    ConstMatrix variances;
    HM_FN float operator()(int row, int col) const { return math::sqrt(variances(row, col)); }
};

class Frozen final : public Estimator, public Measure {
  public:
    static constexpr auto name = "frozen_estimator";
    static constexpr auto summary = "The sum of the hidden units' standard deviations, given a row";

    Better better() const override { return Better::neither; }

    Result measure(const Rbm& rbm, BatchLoader& rows, Random& /*random*/) override {
        Array<double> sums(rbm.backend(), rows.count());
        Array<float> variances(rbm.backend());
        rows.for_each_batch(rbm, [&](int first, Batch& batch) {
            variances.resize(batch.rows(), rbm.hidden().size());
            rbm.hidden().cumulant(2, rbm.parameters.hidden, batch.inputs, variances);
            sum_rows(rbm.backend(), extent_of(variances.view()), {sums.view().col_range(first, batch.rows())},
                     Deviation{variances});
        });
        return {.numbers = {{"value", mean_of(sums.to_host())}}};
    }
};

HARMONIUM_PLUGIN(Frozen)
