#include "engine/model/trajectories.hpp"

#include "engine/model/inference.hpp"
#include "host/defaults.hpp"

#include <harmonium/machine/gaps.hpp>
#include <harmonium/toolkit/inference.hpp>

namespace harmonium {
namespace {

/// Gaps, and units that a row does not give, are first drawn given the rest.
Batch chains_from(const Rbm& rbm, const Split& rows, int count, Random& random) {
    std::vector<int> picks(count);
    for (int chain = 0; chain < count; ++chain) {
        picks[chain] = chain % rows.rows.count();
    }
    const Split starts = rows.select(picks);
    BatchLoader loader(rbm.backend(), starts);
    Batch chains(rbm, count);
    loader.load(rbm, 0, count, chains);
    draw_gaps(rbm, chains, chains.masked() ? loader.gap_effort.steps : 0, random);
    chains.clamped.resize(count, 0);
    return chains;
}

} // namespace

Rows draw_trajectories(Session& session, const Stack& stack, const TrajectoryRequest& request,
                       const std::optional<Choice>& sampler, Random& random) {
    const Stage& top = stack.stages.back();
    const Rbm* whole = machine_of(*top.model);
    if (whole == nullptr) {
        throw InputError(top.choice.name(), " draws its own samples, so its chains can be neither started nor "
                                            "followed; leave out --from and --every");
    }
    const auto [count, steps, unused, label] = request.chains;
    Rbm rbm = label < 0 ? whole->clone() : given_label(*whole, label);
    const int kept = steps / request.every;
    require_memory(sizeof(float) * (3.0 * (rbm.visible().size() + rbm.hidden().size()) + 2.0 * kept * top.width) *
                       count,
                   text(kept, " states of ", count, " chains"));

    std::optional<Batch> chains;
    std::unique_ptr<Sampler> own;
    if (request.from != nullptr) {
        chains = chains_from(rbm, *request.from, count, random);
    } else if (!sampler && has_inference(*top.model)) {
        chains = draw_states(session, stack, count, label, random).states;
    } else {
        own = session.make<Sampler>(sampler ? *sampler : session.choose(Kind::sampler, {}, defaults::sampler));
        rbm = as_seen_by(*own, rbm)->clone();
        own->start(rbm, count, random);
    }
    Rows rows(rbm.data_columns());
    for (int step = 1; step <= kept * request.every; ++step) {
        if (chains) {
            rbm.sweep(*chains, random);
        }
        const Batch& states = chains ? *chains : own->advance(rbm, nullptr, random).batch;
        if (step % request.every == 0) {
            append_data(rows, rbm, states.visible);
        }
        session.progress("sampling", step, std::int64_t{kept} * request.every);
    }
    return finished_samples(stack, std::move(rows), random);
}

} // namespace harmonium
