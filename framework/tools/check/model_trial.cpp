#include "tools/check/model_trial.hpp"

#include "engine/run/trainable.hpp"
#include "host/defaults.hpp"

#include <algorithm>
#include <cmath>
#include <harmonium/machine/enumeration.hpp>
#include <harmonium/toolkit/deep.hpp>
#include <harmonium/toolkit/detail/controls.hpp>
#include <numeric>

namespace harmonium::check {
namespace {

constexpr int trial_rows = 200;

class RawGradient final : public Statistics, public Coordinates {
  public:
    using Statistics::Statistics;

    Abilities plugin_abilities() const override { return {.wiring = true}; }
};

/// Has a structure to learn, in four bits or two reals, whichever the model is for, or else in the shape that it names.
Rbm source_for(const Exam& exam) {
    constexpr int bit_columns = 4;
    const TestCase& asked = exam.test_case;
    const int pixels = asked.shape.height * asked.shape.width;
    const Stage stage = stage_for(exam, pixels > 0 ? pixels : bit_columns + asked.given);
    const Rbm* machine = machine_of(*stage.model);
    const bool is_discrete = stage.model->is_discrete();
    const std::string unit = !asked.visible.empty()                   ? asked.visible
                             : stage.choice.parts.contains("visible") ? stage.choice.options.text("visible")
                             : machine != nullptr                     ? machine->data_units().type
                             : is_discrete                            ? defaults::binary_unit
                                                                      : defaults::real_unit;
    const int usual = is_discrete ? bit_columns : 2;
    const int width = pixels > 0 ? pixels : asked.given + (is_discrete || asked.given == 0 ? usual : 1);
    expect(asked.given >= 0 && asked.given < width, "tested_on() names ", asked.given, " covariates among ", width,
           " columns; leave one to model");
    Rbm source(exam.session.backend(), Layer({make_group(exam.session, "visible", unit, width)}),
               Layer({make_group(exam.session, "hidden", defaults::binary_unit, 1)}));
    // Two clusters on either side of the origin, and no farther apart in many columns than in few.
    constexpr std::array pattern{3.0F, -2.5F, 2.0F, 3.5F, -1.5F};
    std::vector<float> weights(width);
    for (int col = 0; col < width; ++col) {
        weights[col] = pattern[col % pattern.size()] * std::sqrt(static_cast<float>(usual) / static_cast<float>(width));
    }
    source.parameters.weights.assign(view_of(weights).as_column());
    std::ranges::transform(weights, weights.begin(), [](float weight) { return -weight / 2; });
    upload(source.backend(), source.parameters.visible.view().row(0), view_of(weights));
    const float balance = is_discrete ? std::accumulate(weights.begin(), weights.end(), 0.0F) : 0;
    source.parameters.hidden.assign(std::vector{balance + 0.5F});
    return source;
}

Split rows_from(const Rbm& source) {
    Random random(1, "trial rows");
    return as_split(source, exact_draws(source, trial_rows, random));
}

} // namespace

Stage stage_for(const Exam& exam, int width) {
    return make_stage(exam.session, "", exam.plugin,
                      {.width = width, .image = exam.test_case.shape, .given = evenly_spaced(0, exam.test_case.given)});
}

ModelTrial::ModelTrial(const Exam& exam, std::unique_ptr<Optimizer> optimizer)
    : source_(source_for(exam)), split_(rows_from(source_)), stage_(stage_for(exam, split_.rows.width())),
      loader_(exam.session.backend(), split_) {
    const Random random(exam.seed, "check");
    model().require_rows(split_);
    model().initialize({split_}, random);
    if (!iterates()) {
        return;
    }
    TrainPlan plan = TrainPlan::read(exam.session, {}, model());
    plan.complete(trial_rows, {"train"});
    TrainingConfig config = make_training_config(exam.session, plan, *exam.session.make<Schedule>(plan.schedule));
    if (optimizer) {
        config.optimizer = std::move(optimizer);
        config.statistics = std::make_unique<RawGradient>(Context{{}, exam.session});
    }
    model().start_training(std::move(config), loader_, random);
}

void ModelTrial::train_until(int updates) {
    for (; iterates() && done_ < updates; ++done_) {
        model().begin_epoch(loader_);
        model().update({loader_, 0, trial_rows, done_});
    }
    for (const LearnedParameter& parameter : model().learned_parameters()) {
        expect(!has_diverged({parameter.values}), parameter.name, " is not finite after ", updates, " updates");
    }
}

std::vector<double> ModelTrial::log_probabilities(const Rows& rows) {
    const Split split{"states", rows};
    std::vector<double> values;
    double log_z = 0;
    if (const Rbm* machine = machine_of(model())) {
        require_summable(*machine);
        if (std::min(log2_state_count(machine->visible()), log2_state_count(machine->hidden())) > 20) {
            throw InputError("its machine has too many states to enumerate");
        }
        BatchLoader loader(machine->backend(), split);
        values = marginal_free_energies(*machine, loader);
        std::ranges::transform(values, values.begin(), std::negate());
        log_z = enumerated_log_z(*machine);
    } else if (const auto* density = dynamic_cast<const Density*>(&model())) {
        density->require_exact();
        values.resize(rows.count());
        rows.for_each_block([&](int first, ConstMatrix block) {
            density->log_density(block, std::span(values).subspan(first, block.rows));
        });
        log_z = density->exact_log_z();
    } else {
        throw InputError("it is neither Bipartite nor a Density");
    }
    for (double& value : values) {
        value -= log_z;
    }
    return values;
}

double ModelTrial::objective() {
    if (const Rbm* machine = machine_of(model())) {
        return mean_of(mean_field_bounds(*machine, loader_, settled_mean_field_steps)) - enumerated_log_z(*machine);
    }
    if (const auto* variational = dynamic_cast<const Variational*>(&model())) {
        return mean_of(row_values(loader_, std::bind_front(&Variational::log_bound, variational))) -
               dynamic_cast<const Density&>(model()).exact_log_z();
    }
    return mean_of(log_probabilities(split_.rows));
}

void ModelTrial::exchange(State state, bool training) {
    state.field("model", model());
    if (training && iterates()) {
        state.field("updates", done_);
        State inner = state.child("training");
        model().training_state(inner);
    }
}

Tensors ModelTrial::save(bool training) {
    Tensors tensors;
    exchange(State::saving(tensors), training);
    return tensors;
}

void ModelTrial::restore(const Tensors& tensors, bool training) {
    without_refusal([&] { exchange(State::restoring(tensors), training); });
}

} // namespace harmonium::check
