#include <algorithm>
#include <harmonium/toolkit/particle_measure.hpp>

namespace harmonium {

ParticleMeasure::ParticleMeasure(const Context& context) : host_(context.host) {
    if (context.options.has(particles_option.name)) {
        wanted_ = context.options.integer(particles_option.name);
    }
}

void ParticleMeasure::prepare(const Rbm& /*rbm*/, Random& /*random*/) {
    particles_.reset();
    result_.reset();
}

void ParticleMeasure::use(const Rbm& /*rbm*/, const Particles& particles, Random& /*random*/) {
    particles_ = particles;
}

Result ParticleMeasure::measure(const Rbm& rbm, BatchLoader& rows, Random& random) {
    if (result_) {
        return *result_;
    }
    if (!particles_ && !wanted_) {
        constexpr int usual_samples = 400;
        particles_ = infer_by_default(host_, rbm, rows.split(), {.samples = usual_samples}, random);
    }
    if (wanted_ || particles_->log_z.error == 0) {
        const int width = rbm.visible().size() + rbm.hidden().size();
        const int samples = wanted_.value_or(std::clamp(5'000'000 / width, 1000, 20'000));
        require_memory(4.0 * samples * width * sizeof(float), text(samples, " particles"));
        particles_ = infer_by_default(host_, rbm, rows.split(), {.samples = samples}, random);
    }
    result_ = measure_particles(rbm, *particles_, rows.split(), random);
    result_->numbers["particles"] = effective_count(particles_->log_weights);
    if (!particles_->log_z.settled()) {
        result_->warnings.push_back(particles_->log_z.doubt +
                                    ", so the particles may not stand for the model; raise inference.max_work");
    }
    return *result_;
}

} // namespace harmonium
