#include <harmonium/compute/ops.hpp>
#include <harmonium/machine/batch_loader.hpp>
#include <harmonium/toolkit/detail/dense_twin.hpp>

namespace harmonium {

DenseTwin::DenseTwin(const Rbm& wired)
    : rbm(wired.dense()), gradient(rbm), wired_(wired),
      identity_(wired.backend(), wired.visible().size(), wired.visible().size()) {
    Array<int> units(wired.backend());
    units.assign(evenly_spaced(0, identity_.rows()));
    write_indicators(wired.backend(), identity_, units);
}

void DenseTwin::write_out(const Parameters& from, Parameters& to) const {
    wired_.to_hidden(from.weights, identity_, to.weights);
    copy(rbm.backend(), to.visible, from.visible);
    copy(rbm.backend(), to.hidden, from.hidden);
}

void DenseTwin::follow() {
    write_out(wired_.parameters, rbm.parameters);
    copy(rbm.backend(), rbm.base.visible, wired_.base.visible);
    copy(rbm.backend(), rbm.base.hidden, wired_.base.hidden);
}

void DenseTwin::add_gradient_to(Parameters& out) const {
    wired_.add_weight_gradient(identity_, gradient.weights, 1, out.weights);
    combine(rbm.backend(), out.visible, 1, out.visible, 1, gradient.visible);
    combine(rbm.backend(), out.hidden, 1, out.hidden, 1, gradient.hidden);
}

const Parameters& DenseTwin::written_out(const Parameters& direction) {
    write_out(direction, gradient);
    return gradient;
}

} // namespace harmonium
