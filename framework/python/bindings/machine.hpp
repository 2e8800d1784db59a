#pragma once

#include "python/bindings/arrays.hpp"

#include <harmonium/machine/rbm.hpp>

namespace harmonium::python {

/// What a Python plugin is given of a model. Python may keep it, so it is closed when the plugin's method returns.
/// One from `model.machine()` has an owner, and stays open.
struct Machine {
    const Rbm* model;
    Random* random;
    std::shared_ptr<void> owner{};

    const Rbm& rbm() const;
    /// A batch of these visible states, with its inputs.
    Batch batch_of(const Given<float, 2>& visible) const;
};

/// A back end's memory as an array of Python's own.
nb::object downloaded(Backend& backend, ConstMatrix values);

void bind_machine(nb::module_& module);

} // namespace harmonium::python
