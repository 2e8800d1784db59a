#include <algorithm>
#include <harmonium/inference/target.hpp>
#include <harmonium/machine/gaps.hpp>
#include <utility>

namespace harmonium {

double sweep_cost(const Rbm& rbm) {
    constexpr double real_draw = 600;
    constexpr double count_draw = 4000;
    double cost = sweep_cost(rbm.visible().size(), rbm.hidden().size());
    if (const Wiring* wiring = rbm.wiring()) {
        // Both layers take the general kernels.
        constexpr double slowness = 8;
        cost = slowness * (sweep_cost(rbm.visible().size() + rbm.hidden().size(), 0) / 2 +
                           2.0 * wiring->rows() * wiring->cols() * wiring->shared());
    }
    for (const Layer* layer : {&rbm.visible(), &rbm.hidden()}) {
        for (const Group& group : layer->groups()) {
            const Support support = group.unit->support();
            cost += group.size * (support.whole ? count_draw : support.is_discrete() ? 0 : real_draw);
        }
    }
    return cost;
}

Rows hints_from(const Rbm& rbm, const Split& split, Random& random) {
    constexpr int sweeps = 20;
    const int width = rbm.visible().size();
    const Split some = split.drawn(std::clamp(4'000'000 / width, 64, 2000), random);
    BatchLoader loader(rbm.backend(), some);
    Rows hints(width);
    hints.reserve(some.rows.count());
    std::vector<std::pair<int, Download<float>>> batches;
    const auto append_batches = [&] {
        for (const auto& [rows, states] : std::exchange(batches, {})) {
            hints.append(view_of(states.get(), rows, width));
        }
    };
    loader.for_each_batch(rbm, [&](int /*first*/, Batch& batch) {
        draw_gaps(rbm, batch, batch.masked() ? sweeps : 0, random);
        batches.emplace_back(batch.rows(), batch.visible.queue_to_host());
        if (batches.back().second.has_arrived()) {
            append_batches();
        }
    });
    append_batches();
    return hints;
}

Batch batch_of(const Rbm& rbm, const Rows& states) {
    Batch batch(rbm, states.count());
    batch.visible.resize(states.count(), states.width());
    states.for_each_block([&](int first, ConstMatrix block) {
        upload(rbm.backend(), batch.visible.view().row_range(first, block.rows), block);
    });
    rbm.update_inputs(batch);
    return batch;
}

Rows to_rows(Backend& backend, ConstMatrix values) {
    if (backend.shares_host_memory()) {
        backend.synchronize();
        return Rows(values);
    }
    const std::vector<float> host = download(backend, values);
    return Rows(view_of(host, values.rows, values.cols));
}

} // namespace harmonium
