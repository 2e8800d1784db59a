#include <algorithm>
#include <cstdlib>
#include <harmonium/compute/kernel.hpp>
#include <harmonium/compute/ops.hpp>
#include <harmonium/machine/batch_loader.hpp>

namespace harmonium {
namespace {

constexpr std::array parameter_fields{&Parameters::weights, &Parameters::visible, &Parameters::hidden};

/// x = s² t(x)
struct UndoStatistic {
    Matrix values;
    ConstMatrix scales;
    HM_FN void operator()(int row, int col) const { values(row, col) *= math::square(scales[col]); }
};

/// A wiring with the layers' roles exchanged.
class Turned final : public Wiring {
  public:
    explicit Turned(std::shared_ptr<const Wiring> other)
        : Wiring(other->rows(), other->cols()), other_(std::move(other)) {}

    static std::shared_ptr<const Wiring> of(const std::shared_ptr<const Wiring>& wiring) {
        const auto* turned = dynamic_cast<const Turned*>(wiring.get());
        return turned != nullptr ? turned->other_ : wiring ? std::make_shared<Turned>(wiring) : nullptr;
    }

    void to_hidden(ConstMatrix stored, ConstMatrix visible, Matrix out) const override {
        other_->to_visible(stored, visible, out);
    }
    void to_visible(ConstMatrix stored, ConstMatrix hidden, Matrix out) const override {
        other_->to_hidden(stored, hidden, out);
    }
    void add_gradient(ConstMatrix first, ConstMatrix second, float scale, Matrix out) const override {
        other_->add_gradient(second, first, scale, out);
    }

  private:
    std::shared_ptr<const Wiring> other_;
};

std::shared_ptr<const Rbm> borrowed(const Rbm& rbm) { return {std::shared_ptr<const Rbm>(), &rbm}; }

void assign_initial(Array<float>& parameters, const Layer& layer) {
    const std::vector<float> values = layer.initial();
    parameters.assign(view_of(values, layer.parameter_rows(), layer.size()));
}

} // namespace

Parameters::Parameters(Backend& backend) : weights(backend), visible(backend), hidden(backend) {}

Parameters::Parameters(const Rbm& rbm) : Parameters(rbm.backend()) {
    for (const auto field : parameter_fields) {
        (this->*field).resize((rbm.parameters.*field).rows(), (rbm.parameters.*field).cols());
    }
    clear();
}

void Parameters::clear() {
    for (const auto field : parameter_fields) {
        fill(weights.backend(), this->*field, 0);
    }
}

void Parameters::assign(const Parameters& other) {
    for (const auto field : parameter_fields) {
        copy(weights.backend(), this->*field, other.*field);
    }
}

void Parameters::combine(float a, const Parameters& x, float b, const Parameters& y) {
    for (const auto field : parameter_fields) {
        harmonium::combine(weights.backend(), this->*field, a, x.*field, b, y.*field);
    }
}

void Parameters::state(State& state) {
    state.field("weights", weights);
    state.field("visible", visible);
    state.field("hidden", hidden);
}

void Base::make_uniform(const Parameters& model) {
    for (const auto& [own, source] : {std::pair{&visible, &model.visible}, std::pair{&hidden, &model.hidden}}) {
        own->resize(source->rows(), source->cols());
        copy(own->backend(), *own, *source);
        fill(own->backend(), own->view().row(0), 0);
    }
}

Rbm::Rbm(Backend& backend, Layer visible, Layer hidden, std::shared_ptr<const Wiring> wiring)
    : parameters(backend), base{Array<float>(backend), Array<float>(backend)}, visible_(std::move(visible)),
      hidden_(std::move(hidden)), wiring_(std::move(wiring)), visible_scratch_(backend), hidden_scratch_(backend),
      draws_(backend) {
    if (!std::ranges::is_sorted(visible_.groups(), {}, &Group::depth) ||
        !std::ranges::is_sorted(hidden_.groups(), {}, &Group::depth)) {
        throw InputError("the groups on each side of a deep machine must be in the order of their depth");
    }
    if (wiring_ &&
        (visible_.groups().size() != 1 || hidden_.groups().size() != 1 || hidden_.size() % wiring_->shared() != 0)) {
        throw InputError("tied weights need one type of unit in each layer, no labels, and hidden units in whole runs");
    }
    parameters.weights.resize(wiring_ ? wiring_->rows() : visible_.size(), wiring_ ? wiring_->cols() : hidden_.size());
    fill(backend, parameters.weights, 0);
    assign_initial(parameters.visible, visible_);
    assign_initial(parameters.hidden, hidden_);
    assign_initial(base.visible, visible_);
    assign_initial(base.hidden, hidden_);
}

Rbm Rbm::clone() const {
    Rbm result(backend(), visible_, hidden_, wiring_);
    result.parameters.assign(parameters);
    copy(backend(), result.base.visible, base.visible);
    copy(backend(), result.base.hidden, base.hidden);
    result.rungs = rungs;
    return result;
}

Rbm Rbm::dense() const {
    require_memory(sizeof(float) * (1.0 * hidden_.size() + visible_.size()) * visible_.size(),
                   text("writing out the weights of ", visible_.size(), " x ", hidden_.size(), " units"));
    Rbm result(backend(), visible_, hidden_);
    Array<int> units(backend());
    units.assign(evenly_spaced(0, visible_.size()));
    weight_rows(units, result.parameters.weights);
    copy(backend(), result.parameters.visible, parameters.visible);
    copy(backend(), result.parameters.hidden, parameters.hidden);
    copy(backend(), result.base.visible, base.visible);
    copy(backend(), result.base.hidden, base.hidden);
    return result;
}

std::shared_ptr<const Rbm> as_dense(const Rbm& rbm) {
    return rbm.wiring() != nullptr ? std::make_shared<const Rbm>(rbm.dense()) : borrowed(rbm);
}

std::shared_ptr<const Rbm> as_seen_by(const Plugin& plugin, const Rbm& rbm) {
    return plugin.plugin_abilities().wiring ? borrowed(rbm) : as_dense(rbm);
}

Rbm Rbm::transposed() const {
    Rbm result(backend(), hidden_, visible_, Turned::of(wiring_));
    wiring_ ? copy(backend(), result.parameters.weights, parameters.weights)
            : transpose(backend(), result.parameters.weights, parameters.weights);
    copy(backend(), result.parameters.visible, parameters.hidden);
    copy(backend(), result.parameters.hidden, parameters.visible);
    copy(backend(), result.base.visible, base.hidden);
    copy(backend(), result.base.hidden, base.visible);
    return result;
}

const Group* Rbm::labels() const {
    const auto found = std::ranges::find(visible_.groups(), "label", &Group::role);
    return found != visible_.groups().end() ? &*found : nullptr;
}

const Group& Rbm::data_units() const {
    const auto found = std::ranges::find_if(visible_.groups(), &Group::holds_data);
    return found != visible_.groups().end() ? *found : visible_.groups().front();
}

int Rbm::data_columns() const {
    int columns = 0;
    for (const Group& group : visible_.groups()) {
        columns += group.holds_data() ? group.columns() : 0;
    }
    return columns;
}

bool Rbm::is_simple() const {
    const std::vector<Group>& groups = visible_.groups();
    return hidden_.groups().size() == 1 && groups.front().holds_data() && !groups.front().indexed &&
           groups.size() == (labels() != nullptr ? 2 : 1);
}

std::vector<WeightBlock> Rbm::weight_blocks() const {
    if (wiring_) {
        return {{"weights", 0, wiring_->rows(), 0, wiring_->cols()}};
    }
    std::vector<WeightBlock> blocks;
    for (const Group& group : visible_.groups()) {
        const std::string own = &group == &data_units() ? "weights" : group.role + ".weights";
        if (!is_deep()) {
            blocks.push_back({own, group.first, group.size, 0, hidden_.size()});
            continue;
        }
        for (const Group& other : hidden_.groups()) {
            if (std::abs(group.depth - other.depth) == 1) {
                const Group& upper = group.depth > other.depth ? group : other;
                blocks.push_back({group.depth == 0 ? own : upper.role + ".weights", group.first, group.size,
                                  other.first, other.size});
            }
        }
    }
    return blocks;
}

void Rbm::to_hidden(ConstMatrix weights, ConstMatrix visible, Matrix out) const {
    wiring_ ? wiring_->to_hidden(weights, visible, out) : multiply(backend(), out, {.left = visible, .right = weights});
}

void Rbm::to_visible(ConstMatrix weights, ConstMatrix hidden, Matrix out) const {
    wiring_ ? wiring_->to_visible(weights, hidden, out)
            : multiply(backend(), out, {.left = hidden, .right = weights, .transpose_right = true});
}

void Rbm::add_weight_gradient(ConstMatrix visible, ConstMatrix hidden, float scale, Matrix out) const {
    wiring_
        ? wiring_->add_gradient(visible, hidden, scale, out)
        : multiply(backend(), out, {.left = visible, .right = hidden, .transpose_left = true, .scale = scale}, true);
}

void Rbm::weight_rows(View<const int> units, Matrix out) const {
    if (!wiring_) {
        select_rows(backend(), out, parameters.weights, units);
        return;
    }
    draws_.resize(out.rows, visible_.size());
    write_indicators(backend(), draws_, units);
    to_hidden(parameters.weights, draws_, out);
}

void Rbm::tie(Matrix hidden_values) const { average_runs(hidden_values, wiring_ ? wiring_->shared() : 1, draws_); }

void Rbm::draw_free(const UnitSetting& units, ConstMatrix inputs, Batch& batch, Random& random) const {
    if (batch.masked()) {
        draws_.resize(batch.rows(), visible_.size());
        visible_.sample(units, inputs, draws_, random);
        batch.assign_free(draws_);
    } else {
        visible_.sample(units, inputs, batch.visible, random);
    }
    update_inputs(batch);
}

bool Rbm::moves_natively(NativeMove move, Batch& batch, Random* random, const InverseTemperature& beta) const {
    NativeSweeps* native = backend().native();
    if (native == nullptr || hidden_.discrete().empty()) {
        return false;
    }
    move.key = random != nullptr ? random->next() : RandomKey{};
    move.beta = beta.all;
    move.betas = beta.each;
    const Base& far = base_of(beta);
    return native->advance({.weights = parameters.weights,
                            .visible = {visible_.discrete(), parameters.visible, far.visible, batch.visible},
                            .hidden = {hidden_.discrete(), parameters.hidden, far.hidden, batch.hidden},
                            .inputs = batch.inputs,
                            .means = batch.means,
                            .clamped = batch.clamped},
                           move);
}

void Rbm::update_inputs(Batch& batch) const {
    if (is_discrete() && moves_natively({NativeMove::Kind::update_inputs}, batch, nullptr)) {
        return;
    }
    if (!visible_.bias_only()) {
        visible_.statistic(parameters.visible, batch.visible, batch.statistic);
    }
    to_hidden(parameters.weights, batch.coupled(), batch.inputs);
}

void Rbm::update_means(Batch& batch) const {
    if (!moves_natively({NativeMove::Kind::update_means}, batch, nullptr)) {
        hidden_.cumulant(1, parameters.hidden, batch.inputs, batch.means);
    }
}

void Rbm::draw_hidden(Batch& batch, Random& random, InverseTemperature beta) const {
    if (!moves_natively({NativeMove::Kind::draw_hidden}, batch, &random, beta)) {
        hidden_.sample(hidden_at(beta), batch.inputs, batch.hidden, random);
    }
}

void Rbm::draw_visible(Batch& batch, Random& random, InverseTemperature beta) const {
    if (is_discrete() && moves_natively({NativeMove::Kind::draw_visible}, batch, &random, beta)) {
        return;
    }
    ConstMatrix coupled = batch.hidden;
    if (!hidden_.bias_only()) {
        hidden_scratch_.resize(batch.rows(), hidden_.size());
        hidden_.statistic(parameters.hidden, batch.hidden, hidden_scratch_);
        coupled = hidden_scratch_;
    }
    draw_free(visible_at(beta), visible_inputs(coupled), batch, random);
}

void Rbm::sweep(Batch& batch, Random& random, InverseTemperature beta) const {
    in_pass(backend(), {.deferred = takes_passes()}, [&] {
        draw_hidden(batch, random, beta);
        draw_visible(batch, random, beta);
    });
}

// Rounding the weights costs about as much as it saves in one sweep.
void Rbm::sweeps(int count, Batch& batch, Random& random, InverseTemperature beta) const {
    bool is_rounded = false;
    in_pass(backend(), fixed_pass(count > 2 ? Pass::for_samples : 0), [&] {
        is_rounded = is_discrete() && backend().native() != nullptr;
        for (int done = 0; done < count; ++done) {
            sweep(batch, random, beta);
        }
    });
    if (is_rounded) {
        update_inputs(batch);
    }
}

void Rbm::draw_base(Batch& batch, Random& random) const {
    visible_scratch_.resize(batch.rows(), visible_.size());
    fill(backend(), visible_scratch_, 0);
    draw_free({base.visible}, visible_scratch_, batch, random);
}

void Rbm::free_energy(const Batch& batch, const RowSums& sums, InverseTemperature beta) const {
    visible_.log_weight(visible_at(beta), batch.visible, {sums.out, -sums.scale, sums.add});
    hidden_.log_partition(hidden_at(beta), batch.inputs, {sums.out, -sums.scale, true});
}

ConstMatrix Rbm::visible_inputs(ConstMatrix hidden_statistic) const {
    visible_scratch_.resize(hidden_statistic.rows, visible_.size());
    to_visible(parameters.weights, hidden_statistic, visible_scratch_);
    return visible_scratch_;
}

void Rbm::visible_means(ConstMatrix hidden_statistic, Matrix out) const {
    visible_.cumulant(1, parameters.visible, visible_inputs(hidden_statistic), out);
    if (!visible_.bias_only()) {
        visible_scratch_.resize(visible_.size());
        visible_.scale(parameters.visible, visible_scratch_);
        for_each(backend(), extent_of(out), UndoStatistic{out, visible_scratch_});
    }
}

Download<double> Rbm::queue_base_log_z() const {
    Array<float> zeros(backend(), visible_.size() + hidden_.size());
    Array<double> log_z(backend(), 1);
    fill(backend(), zeros, 0);
    visible_.log_partition({base.visible}, zeros.view().col_range(0, visible_.size()), {log_z});
    hidden_.log_partition({base.hidden}, zeros.view().col_range(0, hidden_.size()), {.out = log_z, .add = true});
    return log_z.queue_to_host();
}

} // namespace harmonium
