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
    const int width = rbm.visible().size() + rbm.hidden().size();
    const auto infer = [&](int samples) {
        require_memory(4.0 * samples * width * sizeof(float), text(samples, " particles"));
        return infer_by_default(host_, rbm, rows.split(), {.samples = samples}, random);
    };
    constexpr int usual_samples = 400;
    Particles particles = particles_ && !wanted_ ? *particles_ : infer(wanted_.value_or(usual_samples));
    if (!wanted_ && particles.log_z.error == 0) {
        particles = infer(std::clamp(5'000'000 / width, 1000, 20'000));
    }
    Result result = measure_particles(rbm, particles, rows.split(), random);
    result.numbers["particles"] = effective_count(particles.log_weights);
    if (!particles.log_z.settled()) {
        result.warnings.push_back(particles.log_z.doubt +
                                  ", so the particles may not stand for the model; raise inference.max_work");
    }
    return result_.emplace(std::move(result));
}

} // namespace harmonium
