#include <algorithm>
#include <harmonium/inference.hpp>
#include <harmonium/machine/gaps.hpp>

namespace harmonium {

Rows hints_from(const Rbm& rbm, const Split& split, Random& random) {
    constexpr int sweeps = 20;
    const int width = rbm.visible().size();
    const int count = std::min(split.rows.count(), std::clamp(4'000'000 / width, 64, 2000));
    const Split some =
        split.weights.empty() ? split.select(evenly_spaced(count, split.rows.count())) : split.by_weight(count);
    BatchLoader loader(rbm.backend(), some);
    Rows hints(width);
    loader.for_each_batch(rbm, [&](int /*first*/, Batch& batch) {
        draw_gaps(rbm, batch, batch.masked() ? sweeps : 0, random);
        const std::vector<float> states = batch.visible.to_host();
        hints.append(view_of(states, batch.rows(), width));
    });
    return hints;
}

Batch batch_of(const Rbm& rbm, const Rows& states) {
    std::vector<float> values(static_cast<std::size_t>(states.count()) * states.width());
    const Matrix all = view_of(values, states.count(), states.width());
    states.read(0, all);
    Batch batch(rbm, states.count());
    batch.visible.assign(all);
    rbm.update_inputs(batch);
    return batch;
}

} // namespace harmonium
