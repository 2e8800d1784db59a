#include <harmonium/sampler.hpp>
#include <harmonium/statistics.hpp>

namespace harmonium {

Statistics::Statistics(const Context& context)
    : data_states_(context.host.backend()), model_states_(context.host.backend()), sums_(context.host.backend()) {
    if (context.options.has("hidden_states")) {
        sampled_epochs_ = context.options.integer("hidden_states");
    }
}

void Statistics::gather(Update& update, Phase model, Parameters& gradient, float weight, bool add) {
    model.rbm.update_means(model.batch);
    update.samples = &model.batch;
    if (auto* reader = dynamic_cast<StepReader*>(update.sampler)) {
        reader->gathered(update, weight);
    }
    const auto mean_over = [&](Phase phase, float factor, Array<float>& states) {
        // The states may come from other parameters, but the energy to differentiate is the model's own.
        FreeEnergyGradient::Term term{{update.rbm, phase.batch}, factor / static_cast<float>(phase.batch.rows())};
        if (update.epoch < sampled_epochs_.value_or(update.from_zero ? 1 : 0)) {
            const Rbm& rbm = phase.rbm;
            states.resize(phase.batch.rows(), rbm.hidden().size());
            rbm.hidden().sample(rbm.hidden_at(), phase.batch.inputs, states, update.random);
            rbm.hidden().statistic(rbm.parameters.hidden, states, states);
            term.hidden = states;
        }
        return term;
    };
    const FreeEnergyGradient::Term positive = mean_over({update.rbm, update.data}, weight, data_states_);
    const FreeEnergyGradient::Term negative = mean_over(model, -weight, model_states_);
    update.is_fused = update.may_fuse && gather_natively(gradient, positive, negative);
    if (!update.is_fused) {
        sums_.sum(gradient, {positive, negative}, add);
    }
}

} // namespace harmonium
