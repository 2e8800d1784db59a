#pragma once

#include "engine/io/safetensors.hpp"
#include "engine/model/stack.hpp"

/// The one way to a machine's log Z and samples.
namespace harmonium {

/// The work of an inference that only serves a picture or a trial: a few tenths of a second of one core.
inline constexpr double light_work = 4e10;

/// Whether a model is a bipartite machine whose Z is finite.
bool has_inference(const Model& model);

/// The user's inference, or else the default one.
Choice chosen_inference(Session& session, const std::optional<Choice>& choice);

/// Runs that.
Particles infer(Session& session, const std::optional<Choice>& choice, const Target& given, Precision precision,
                Random random);

/// Those that a model carries, if they are true of its top stage as it is now; otherwise null.
const Particles* known_particles(const Stack& model);

/// Some of those by their weights, also if the parameters have changed since; or none.
Rows known_modes(const Stack& model);

/// The known particles; they are worked out if need be, and the model then keeps them. `rows` are some of the top
/// stage's, or null.
const Particles& particles_of(Session& session, const Stack& model, const Split* rows, std::uint64_t seed,
                              std::optional<Precision> precision = {});

/// Independent draws from the top stage with its label held at this class, or free at -1; and the machine of that.
struct Drawn {
    Rbm rbm;
    Batch states;
};
Drawn draw_states(Session& session, const Stack& model, int count, int label, Random& random,
                  double most_work = HUGE_VAL);

/// A file holds log Z, and some of the particles with equal weights.
void write_inferred(Archive& archive, const Stack& model);
void read_inferred(const Archive& archive, Stack& model);

} // namespace harmonium
