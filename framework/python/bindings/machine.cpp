#include "python/bindings/machine.hpp"

#include <harmonium/machine/gradient.hpp>

namespace harmonium::python {
namespace {

ConstMatrix states_of(const Given<float, 2>& given, const Layer& layer, const char* side) {
    const ConstMatrix states = view_of_given(given);
    if (states.rows == 0 || states.cols != layer.size()) {
        throw InputError("the ", side, " states are ", states.rows, " x ", states.cols, "; give rows of ", layer.size(),
                         " values");
    }
    return states;
}

nb::object biases(const Array<float>& parameters) {
    return to_numpy(download(parameters.backend(), parameters.view().row(0)),
                    {static_cast<std::size_t>(parameters.cols())});
}

std::vector<std::string> types_of(const Layer& layer) {
    std::vector<std::string> types;
    for (const Group& group : layer.groups()) {
        types.insert(types.end(), group.size, group.type);
    }
    return types;
}

nb::object means_given(const Machine& machine, const Given<float, 2>& visible) {
    Batch batch = machine.batch_of(visible);
    machine.rbm().update_means(batch);
    return downloaded(machine.rbm().backend(), batch.means);
}

nb::object sample_hidden(const Machine& machine, const Given<float, 2>& visible) {
    Batch batch = machine.batch_of(visible);
    machine.rbm().draw_hidden(batch, *machine.random);
    return downloaded(machine.rbm().backend(), batch.hidden);
}

nb::object sample_visible(const Machine& machine, const Given<float, 2>& hidden) {
    const Rbm& rbm = machine.rbm();
    const ConstMatrix states = states_of(hidden, rbm.hidden(), "hidden");
    Batch batch(rbm, states.rows);
    batch.hidden.assign(states);
    rbm.draw_visible(batch, *machine.random);
    return downloaded(rbm.backend(), batch.visible);
}

nb::object sample_base(const Machine& machine, int count) {
    if (count < 1) {
        throw InputError("the count of samples must be at least 1");
    }
    Batch batch(machine.rbm(), count);
    machine.rbm().draw_base(batch, *machine.random);
    return downloaded(machine.rbm().backend(), batch.visible);
}

nb::object free_energy(const Machine& machine, const Given<float, 2>& visible) {
    const Batch batch = machine.batch_of(visible);
    Array<double> sums(machine.rbm().backend(), batch.rows());
    machine.rbm().free_energy(batch, {sums});
    return to_numpy(sums.to_host(), {visible.shape(0)});
}

nb::object free_energy_gradient(const Machine& machine, const Given<float, 2>& visible,
                                const std::optional<Given<float, 1>>& weights) {
    const Rbm& rbm = machine.rbm();
    Batch batch = machine.batch_of(visible);
    rbm.update_means(batch);
    Array<float> factors(rbm.backend());
    if (weights) {
        if (weights->shape(0) != visible.shape(0)) {
            throw InputError("there are ", weights->shape(0), " weights for ", batch.rows(),
                             " rows; give one for each");
        }
        factors.assign(ConstMatrix{weights->data(), 1, batch.rows(), batch.rows()});
    }
    Parameters gradient(rbm);
    FreeEnergyGradient(rbm.backend()).sum(gradient, {{{rbm, batch}, -1 / static_cast<float>(batch.rows()), factors}});
    return nb::module_::import_("harmonium._plugins")
        .attr("Gradient")(downloaded(rbm.backend(), gradient.weights), downloaded(rbm.backend(), gradient.visible),
                          downloaded(rbm.backend(), gradient.hidden));
}

} // namespace

const Rbm& Machine::rbm() const {
    if (model == nullptr) {
        throw RunError("a Machine serves only during the call that it was given to; keep its arrays instead");
    }
    return *model;
}

Batch Machine::batch_of(const Given<float, 2>& visible) const {
    const ConstMatrix states = states_of(visible, rbm().visible(), "visible");
    Batch batch(rbm(), states.rows);
    batch.visible.assign(states);
    rbm().update_inputs(batch);
    return batch;
}

nb::object downloaded(Backend& backend, ConstMatrix values) {
    return to_numpy(download(backend, values),
                    {static_cast<std::size_t>(values.rows), static_cast<std::size_t>(values.cols)});
}

void bind_machine(nb::module_& module) {
    nb::class_<Machine>(
        module, "Machine",
        "The model, as a plugin gets it or `model.machine()` gives it. States are float32 arrays with a row for each "
        "chain and a column for each unit; a category is one-hot.")
        .def_prop_ro(
            "weights",
            [](const Machine& self) {
                return downloaded(self.rbm().backend(), as_dense(self.rbm())->parameters.weights);
            },
            "A copy, with a row for each visible unit and a column for each hidden one.")
        .def_prop_ro("visible_bias", [](const Machine& self) { return biases(self.rbm().parameters.visible); })
        .def_prop_ro("hidden_bias", [](const Machine& self) { return biases(self.rbm().parameters.hidden); })
        .def_prop_ro("visible_types", [](const Machine& self) { return types_of(self.rbm().visible()); })
        .def_prop_ro("hidden_types", [](const Machine& self) { return types_of(self.rbm().hidden()); })
        .def("hidden_means", &means_given, nb::arg("visible"), "The hidden units' means, given visible states.")
        .def("sample_hidden", &sample_hidden, nb::arg("visible"), "Draws hidden states, given visible ones.")
        .def("sample_visible", &sample_visible, nb::arg("hidden"), "Draws visible states, given hidden ones.")
        .def("sample_base", &sample_base, nb::arg("count"),
             "Draws visible states from independent units with the data's moments.")
        .def("free_energy", &free_energy, nb::arg("visible"), "F of each row, which is -log p less log Z.")
        .def("free_energy_gradient", &free_energy_gradient, nb::arg("visible"), nb::arg("weights") = nb::none(),
             "The Gradient of the mean over the rows of F, or of each row's weight times its F.");
}

} // namespace harmonium::python
