#include <harmonium/statistics.hpp>

namespace harmonium {

Statistics::Statistics(const Context& context)
    : sampled_epochs_(context.options.integer("hidden_states")), sums_(context.host.backend()) {}

void Statistics::gather(Update& update, Phase model, Parameters& gradient, float weight, bool add) {
    model.rbm.update_means(model.batch);
    update.samples = &model.batch;
    const auto mean_over = [&](Phase phase, float factor) {
        FreeEnergyGradient::Term term{phase, factor / static_cast<float>(phase.batch.rows())};
        if (update.epoch < sampled_epochs_) {
            Batch& batch = phase.batch;
            phase.rbm.draw_hidden(batch, update.random);
            phase.rbm.hidden().statistic(phase.rbm.parameters.hidden, batch.hidden, batch.hidden);
            term.hidden = batch.hidden;
        }
        return term;
    };
    sums_.sum(gradient, {mean_over({update.rbm, update.data}, weight), mean_over(model, -weight)}, add);
}

} // namespace harmonium
