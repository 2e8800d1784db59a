#include "engine/model/inference.hpp"

#include "engine/io/json.hpp"
#include "host/defaults.hpp"

#include <algorithm>
#include <cstring>
#include <harmonium/estimator.hpp>
#include <harmonium/toolkit/inference.hpp>

namespace harmonium {
namespace {

constexpr auto particles_entry = "inference.particles";
constexpr auto inference_note = "inference";
constexpr int fewest_kept = 100;

const Rbm& top_machine(const Stack& model) { return *machine_of(*model.stages.back().model); }

std::uint32_t checksum_of(const Rbm& rbm) {
    const auto& [weights, visible, hidden] = rbm.parameters;
    std::uint32_t sum = 0;
    for (const Download<float>& part : {weights.queue_to_host(), visible.queue_to_host(), hidden.queue_to_host()}) {
        const std::vector<float>& values = part.get();
        sum = checksum(values.data(), values.size() * sizeof(float), sum);
    }
    return sum;
}

/// As many as show a share to within a few percent, unless they are very wide or cost next to nothing.
int usual_samples(const Rbm& rbm, bool is_exact) {
    return std::clamp(2'500'000 / rbm.visible().size(), 24, is_exact || sweep_cost(rbm) < 2e4 ? 2000 : 400);
}

/// Adds the modes that an earlier inference has found, which few rows may lack.
Rows with_earlier_modes(Rows hints, const Stack& model) {
    Rows some = known_modes(model);
    if (hints.count() == 0) {
        return some;
    }
    hints.append_all(some);
    return hints;
}

Rows stored_states(const Tensor& entry, int width) {
    const bool are_bits = entry.type == tensor_type<std::uint8_t>();
    std::vector<float> values(entry.bytes.size() / (are_bits ? 1 : sizeof(float)));
    if ((!are_bits && entry.type != tensor_type<float>()) || values.empty() ||
        entry.shape != std::vector<std::int64_t>{std::ssize(values) / width, width}) {
        throw InputError("the entry ", particles_entry, " does not hold rows of ", width, " units; remove it");
    }
    if (are_bits) {
        std::ranges::transform(entry.bytes, values.begin(), [](std::byte bit) { return bit != std::byte{}; });
    } else {
        std::memcpy(values.data(), entry.bytes.data(), values.size() * sizeof(float));
    }
    return Rows(view_of(values, static_cast<int>(entry.shape.front()), width));
}

} // namespace

bool has_inference(const Model& model) {
    const Rbm* machine = machine_of(model);
    return machine != nullptr && is_allowed([&] { require_finite_partition(*machine); });
}

Choice chosen_inference(Session& session, const std::optional<Choice>& choice) {
    return choice ? *choice : session.choose(Kind::inference, {.path = "inference"}, defaults::inference);
}

Rows known_modes(const Stack& model) {
    constexpr int most = 400;
    if (!model.inferred || model.inferred->particles.states.width() != top_machine(model).visible().size()) {
        return {};
    }
    const Particles& earlier = model.inferred->particles;
    Random random(0, "known modes");
    return earlier.states.select(resample(earlier.log_weights, std::min(most, earlier.states.count()), random));
}

Particles infer(Session& session, const std::optional<Choice>& choice, const Target& given, Precision precision,
                Random random) {
    const Choice chosen = chosen_inference(session, choice);
    const auto method = session.make<Inference>(chosen);
    const std::shared_ptr<const Rbm> seen = as_seen_by(*method, given.rbm);
    const Target target{*seen, given.hints};
    if (!method->suits(target)) {
        throw chosen.options.error("", chosen.name(), " does not apply to this model; use ", defaults::inference);
    }
    const int width = target.rbm.visible().size();
    require_memory(4.0 * precision.samples * (width + target.rbm.hidden().size()) * sizeof(float),
                   text(precision.samples, " samples"));
    Particles particles = method->run(target, precision, random);
    if (particles.states.width() != width || particles.states.count() != std::ssize(particles.log_weights) ||
        particles.log_weights.empty() || !std::isfinite(particles.log_z.value) ||
        !(effective_count(particles.log_weights) > 0)) {
        throw RunError(chosen.name(), " must give a finite log Z, and states of ", width,
                       " units with a log-weight each");
    }
    particles.log_z.method = particles.log_z.method.empty() ? chosen.name() : particles.log_z.method;
    return particles;
}

const Particles* known_particles(const Stack& model) {
    const bool holds = model.inferred && !model.stages.empty() && has_inference(*model.stages.back().model) &&
                       model.inferred->checksum == checksum_of(top_machine(model));
    return holds ? &model.inferred->particles : nullptr;
}

const Particles& particles_of(Session& session, const Stack& model, const Split* rows, std::uint64_t seed,
                              std::optional<Precision> precision) {
    if (const Particles* known = known_particles(model)) {
        return *known;
    }
    const Rbm& rbm = top_machine(model);
    Random random(seed, "inference");
    const Target target{rbm, with_earlier_modes(rows != nullptr ? hints_from(rbm, *rows, random) : Rows(), model)};
    const bool is_small = std::min(rbm.visible().size(), rbm.hidden().size()) <= 16;
    Particles found =
        infer(session, model.inference, target, precision.value_or(Precision{usual_samples(rbm, is_small)}), random);
    return model.inferred.emplace(Inferred{std::move(found), checksum_of(rbm)}).particles;
}

Drawn draw_states(Session& session, const Stack& model, int count, int label, Random& random, double most_work) {
    const bool is_light = std::isfinite(most_work);
    Rbm rbm = label < 0 ? top_machine(model).clone() : given_label(top_machine(model), label);
    const Particles* known = label < 0 ? known_particles(model) : nullptr;
    std::optional<Particles> fresh;
    // Exact samples are as cheap as their log Z. All seeds share the chance in the shares of a few kept particles.
    if (known == nullptr || (!is_light && (known->log_z.error == 0 ||
                                           effective_count(known->log_weights) + 0.5 < std::max(count, fewest_kept)))) {
        Random own = random.branch("inference");
        const Target target{rbm, label < 0 ? with_earlier_modes(Rows(), model) : Rows()};
        fresh = infer(session, model.inference, target, {count, most_work}, own);
    }
    const Particles& particles = fresh ? *fresh : *known;
    if (const double worth = effective_count(particles.log_weights); !is_light && worth < 0.9 * count) {
        session.warn(text("these ", count, " samples descend from an effective ", std::lround(worth),
                          " chains; for independent ones, raise inference.max_work"));
    }
    if (fresh && !is_light && !particles.log_z.settled()) {
        session.warn(particles.log_z.doubt + ", so the modes' shares may be off; raise inference.max_work");
    }
    Batch states = batch_of(rbm, particles.states.select(resample(particles.log_weights, count, random)));
    return {std::move(rbm), std::move(states)};
}

void write_inferred(Archive& archive, const Stack& model) {
    const Particles* particles = known_particles(model);
    if (particles == nullptr) {
        return;
    }
    const Estimate& log_z = particles->log_z;
    archive.metadata[inference_note] = json_text({{"log_z", log_z.value},
                                                  {"stderr", log_z.error},
                                                  {"method", log_z.method},
                                                  {"doubt", log_z.doubt},
                                                  {"shortfall", log_z.shortfall},
                                                  {"pareto_k", log_z.pareto_k},
                                                  {"checksum", checksum_of(top_machine(model))}},
                                                 -1);
    // They take no more room than the weights, unless they would then be too few to show a light mode.
    const Rbm& rbm = top_machine(model);
    const int width = rbm.visible().size();
    const int room = std::max({static_cast<int>(rbm.parameters.weights.view().size() / width), 4096 / width,
                               std::clamp(2'500'000 / width, 8, fewest_kept)});
    const int count = std::min({room, 400, static_cast<int>(std::lround(effective_count(particles->log_weights)))});
    Random random(0, "stored particles");
    const Rows kept = count == particles->states.count()
                          ? particles->states
                          : particles->states.select(resample(particles->log_weights, count, random));
    std::vector<float> values(static_cast<std::size_t>(count) * width);
    kept.read(0, view_of(values, count, width));
    State file = State::saving(archive.tensors);
    if (std::ranges::all_of(values, [](float value) { return value == 0 || value == 1; })) {
        std::vector<std::uint8_t> bits(values.begin(), values.end());
        file.field(particles_entry, bits);
    } else {
        file.field(particles_entry, values);
    }
    archive.tensors.at(particles_entry).shape = {count, width};
}

void read_inferred(const Archive& archive, Stack& model) {
    const auto entry = archive.tensors.find(particles_entry);
    if (!archive.metadata.contains(inference_note) || entry == archive.tensors.end() ||
        !has_inference(*model.stages.back().model)) {
        return;
    }
    const Rbm& rbm = top_machine(model);
    try {
        const Json note = Json::parse(archive.note(inference_note));
        if (note.at("checksum") != checksum_of(rbm)) {
            return;
        }
        const Estimate log_z{.value = note.at("log_z"),
                             .error = note.at("stderr"),
                             .method = note.at("method"),
                             .doubt = note.at("doubt"),
                             .shortfall = note.at("shortfall"),
                             .pareto_k = note.at("pareto_k").is_null() ? NAN : note.at("pareto_k").get<double>()};
        const Rows states = stored_states(entry->second, rbm.visible().size());
        model.inferred = {{states, std::vector<double>(states.count()), log_z}, checksum_of(rbm)};
    } catch (const Json::exception&) {
        throw InputError("the metadata ", inference_note, " is corrupt");
    }
}

} // namespace harmonium
