#include <algorithm>
#include <cmath>
#include <harmonium/compute/ops.hpp>
#include <harmonium/inference/population.hpp>
#include <harmonium/machine/enumeration.hpp>
#include <map>

namespace harmonium {

double log_z_floor(const Rbm& rbm, ConstMatrix visible, Random& random) {
    constexpr int sweeps = 5;
    const bool of_hidden = log2_state_count(rbm.hidden()) < log2_state_count(rbm.visible());
    if (!of_hidden && std::isinf(log2_state_count(rbm.visible()))) {
        return -HUGE_VAL;
    }
    Batch chains(rbm, visible.rows);
    Array<double> sums(rbm.backend(), visible.rows);
    copy(rbm.backend(), chains.visible, visible);
    rbm.update_inputs(chains);
    const Array<float>& layer = of_hidden ? chains.hidden : chains.visible;
    std::vector<std::pair<Download<float>, Download<double>>> found;
    for (int sweep = 0; sweep < sweeps; ++sweep) {
        rbm.sweep(chains, random);
        if (of_hidden) {
            rbm.hidden().log_weight(rbm.hidden_at(), chains.hidden, {sums});
            rbm.hidden().statistic(rbm.parameters.hidden, chains.hidden, chains.means);
            rbm.visible().log_partition(rbm.visible_at(), rbm.visible_inputs(chains.means), {.out = sums, .add = true});
        } else {
            rbm.free_energy(chains, {.out = sums, .scale = -1});
        }
        found.emplace_back(layer.queue_to_host(), sums.queue_to_host());
    }
    std::map<std::vector<float>, double> visited;
    for (const auto& [values, log_weights] : found) {
        for (int row = 0; row < layer.rows(); ++row) {
            const float* first = view_of(values.get(), layer.rows(), layer.cols()).row(row).data;
            visited[{first, first + layer.cols()}] = log_weights.get()[row];
        }
    }
    std::vector<double> log_weights;
    std::ranges::transform(visited, std::back_inserter(log_weights), [](const auto& state) { return state.second; });
    return log_sum_exp(log_weights);
}

} // namespace harmonium
