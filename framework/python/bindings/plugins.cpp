#include "python/bindings/call.hpp"
#include "python/bindings/machine.hpp"

#include <deque>
#include <harmonium/estimator.hpp>
#include <harmonium/sampler.hpp>
#include <nanobind/stl/variant.h>
#include <set>

namespace harmonium::python {
namespace {

/// A descriptor's `create` is told no name, so this option holds it.
constexpr auto class_option = "python_class";

/// Descriptors live for ever, and so must their texts.
const char* lasting(const std::string& words) {
    static auto& all = *new std::set<std::string>;
    return all.insert(words).first->c_str();
}

template <class Action> auto with_gil(const Action& action) {
    const nb::gil_scoped_acquire gil;
    try {
        return action();
    } catch (const nb::python_error& error) {
        if (!error.matches(PyExc_KeyboardInterrupt)) {
            throw;
        }
        Call::stop_current(error);
        throw Interrupted();
    }
}

/// An object of a class that derives from harmonium.Sampler, Measure or Objective, behind its Python adapter.
class Instance {
  public:
    Instance(const Context& context, Kind kind) {
        with_gil([&] {
            adapter_ =
                nb::module_::import_("harmonium._plugins")
                    .attr("Adapter")(kind_name(kind), context.options.text(class_option), context.options.values());
        });
    }
    Instance(const Instance&) = delete;
    Instance& operator=(const Instance&) = delete;
    ~Instance() {
        const nb::gil_scoped_acquire gil;
        adapter_.reset();
    }

    /// Calls a method with the model, a seed for NumPy, and `argument`. It needs the GIL.
    nb::object call(const char* method, const Rbm& rbm, Random& random, const nb::object& argument) const {
        const nb::object machine = nb::cast(Machine{&rbm, &random});
        const std::unique_ptr<Machine, void (*)(Machine*)> closer(nb::inst_ptr<Machine>(machine),
                                                                  [](Machine* open) { open->model = nullptr; });
        const RandomKey key = random.next();
        return adapter_.attr(method)(machine, nb::make_tuple(key.stream, key.step), argument);
    }

    void require_applicable(const Rbm& rbm) const {
        Random unused(0, "");
        const std::string refusal =
            with_gil([&] { return nb::cast<std::string>(call("refusal", rbm, unused, nb::none())); });
        if (!refusal.empty()) {
            throw InputError(refusal);
        }
    }

    template <class T> T attribute(const char* name) const {
        return with_gil([&] { return nb::cast<T>(adapter_.attr(name)); });
    }

    void state(State& state) {
        std::vector<std::uint8_t> bytes;
        with_gil([&] {
            if (state.is_restoring()) {
                state.field("attributes", bytes);
                adapter_.attr("restore")(nb::bytes(bytes.data(), bytes.size()));
            } else {
                const auto saved = nb::cast<nb::bytes>(adapter_.attr("save")());
                bytes.assign(saved.c_str(), saved.c_str() + saved.size());
                state.field("attributes", bytes);
            }
        });
    }

  private:
    nb::object adapter_;
};

class PythonSampler final : public Sampler {
  public:
    explicit PythonSampler(const Context& context) : instance_(context, kind), samples_(context.host.backend()) {}

    void start(const Rbm& rbm, int chains, Random& random) override {
        instance_.require_applicable(rbm);
        with_gil([&] { instance_.call("start", rbm, random, nb::int_(chains)); });
    }

    Phase advance(const Rbm& rbm, const Batch* data, Random& random) override {
        with_gil([&] {
            const nb::object rows = data != nullptr ? downloaded(rbm.backend(), data->visible) : nb::object(nb::none());
            samples_ = Machine{&rbm, &random}.batch_of(
                nb::cast<Given<float, 2>>(instance_.call("advance", rbm, random, rows)));
        });
        return {rbm, samples_};
    }

    bool reads_direction() const override { return false; }
    bool biased() const override { return instance_.attribute<bool>("biased"); }
    void state(State& state) override { state.field("python", instance_); }

  private:
    Instance instance_;
    Batch samples_;
};

class PythonEstimator : public Estimator {
  public:
    explicit PythonEstimator(const Context& context) : instance_(context, kind) {}

    Abilities plugin_abilities() const override { return {.groups = true}; }
    void require_applicable(const Rbm& rbm, const Split& /*split*/) const override {
        instance_.require_applicable(rbm);
    }

  protected:
    Instance instance_;
};

class PythonMeasure : public PythonEstimator, public Measure {
  public:
    using PythonEstimator::PythonEstimator;

    Better better() const override { return static_cast<Better>(instance_.attribute<int>("better")); }
    bool is_log_likelihood() const override { return instance_.attribute<bool>("is_log_likelihood"); }

    Result measure(const Rbm& rbm, BatchLoader& rows, Random& random) override {
        Rows states(rbm.visible().size());
        rows.for_each_batch(rbm, [&](int /*first*/, Batch& batch) {
            const std::vector<float> values = batch.visible.to_host();
            states.append(view_of(values, batch.rows(), states.width()));
        });
        return {.numbers = with_gil([&] {
                    return nb::cast<std::map<std::string, double>>(
                        instance_.call("measure", rbm, random, to_numpy(states)));
                })};
    }
};

/// `Base` is PythonMeasure if the class has a value too.
template <class Base> class PythonObjective final : public Base, public Objective {
  public:
    using Base::Base;

    void gradient(Update& update, Parameters& out) override {
        Backend& backend = update.rbm.backend();
        with_gil([&] {
            const nb::object parts =
                this->instance_.call("gradient", update.rbm, update.random, downloaded(backend, update.data.visible));
            take(backend, parts[0], out.weights, "weights", out.weights.rows());
            take(backend, parts[1], out.visible, "visible", 1);
            take(backend, parts[2], out.hidden, "hidden", 1);
        });
    }

    void state(State& state) override { state.field("python", this->instance_); }

  private:
    /// The rows that are left out are 0.
    void take(Backend& backend, const nb::object& part, Matrix out, const char* name, int fewest_rows) const {
        const auto array = nb::cast<Given<float, 2>>(part);
        const ConstMatrix given = view_of_given(array);
        if (given.cols != out.cols || given.rows < fewest_rows || given.rows > out.rows) {
            throw InputError(this->plugin_name(), ".gradient gave ", given.rows, " x ", given.cols, " values for ",
                             name, ", where the model has ", out.rows, " x ", out.cols);
        }
        fill(backend, out, 0);
        upload(backend, out.row_range(0, given.rows), given);
    }
};

using Default = std::variant<bool, int, double, std::string>;

Option option_of(const char* name, const Default& value) {
    if (const auto* flag = std::get_if<bool>(&value)) {
        return Option::flag(name, *flag, "");
    }
    if (const auto* whole = std::get_if<int>(&value)) {
        return Option::integer(name, *whole, "");
    }
    const auto* real = std::get_if<double>(&value);
    return real != nullptr ? Option::real(name, *real, "")
                           : Option::text(name, lasting(std::get<std::string>(value)), "");
}

template <class Class> void register_class(const std::string& name, const std::map<std::string, Default>& defaults) {
    static auto& descriptors = *new std::deque<std::pair<Descriptor, std::vector<Option>>>;
    std::vector own{Option::text(class_option, lasting(name), "the name under which Python knows it")};
    for (const auto& [option, value] : defaults) {
        own.push_back(option_of(lasting(option), value));
    }
    auto& [descriptor, options] =
        descriptors.emplace_back(Descriptor{}, detail::merge_options(Class::common_options, own));
    descriptor = {.abi = abi_version,
                  .kind = Class::kind,
                  .name = lasting(name),
                  .summary = "A Python class",
                  .options = options.data(),
                  .option_count = options.size(),
                  .common_option_count = Class::common_options.size(),
                  .create =
                      [](const Context& context) {
                          const char* known = with_gil([&] { return lasting(context.options.text(class_option)); });
                          return detail::named(new Class(context), known);
                      },
                  .recognise = nullptr};
    python_plugins().push_back({&descriptor, "Python"});
}

} // namespace

std::vector<Entry>& python_plugins() {
    static std::vector<Entry> entries;
    return entries;
}

void bind_plugins(nb::module_& module) {
    bind_machine(module);
    module.def("register_sampler", &register_class<PythonSampler>);
    module.def("register_measure", &register_class<PythonMeasure>);
    module.def("register_objective", &register_class<PythonObjective<PythonEstimator>>);
    module.def("register_measured_objective", &register_class<PythonObjective<PythonMeasure>>);
}

} // namespace harmonium::python
