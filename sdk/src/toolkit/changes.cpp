#include <harmonium/compute/kernel.hpp>
#include <harmonium/toolkit/detail/changes.hpp>
#include <harmonium/toolkit/detail/flips.hpp>

namespace harmonium {
namespace {

/// No change is written as 0, and never as -0.
struct Negate {
    Matrix out;
    ConstMatrix costs;
    HM_FN void operator()(int row, int col) const { out(row, col) = 0 - costs(row, col); }
};

} // namespace

void cell_changes(const Rbm& rbm, const Batch& batch, Matrix out) {
    if (rbm.is_deep()) {
        throw InputError("a deep machine has no closed form for the change of one cell; use the model rbm");
    }
    FlipCosts flips(rbm);
    flips.follow(rbm);
    for_each(rbm.backend(), extent_of(out), Negate{out, flips.costs(rbm, batch)});
}

} // namespace harmonium
