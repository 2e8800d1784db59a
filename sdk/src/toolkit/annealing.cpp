#include <algorithm>
#include <cmath>
#include <harmonium/compute/ops.hpp>
#include <harmonium/inference/particles.hpp>
#include <harmonium/toolkit/annealing.hpp>

namespace harmonium {

Annealing::Annealing(const Context& context, std::string task)
    : path_{context.options.integer("steps"), Path::linear}, tempering_(context) {
    if (const std::string& schedule = context.options.text("schedule"); schedule != "linear") {
        path_.schedule = schedule == "sigmoid" ? Path::sigmoid : Path::cold;
    }
    path_.progress = [&host = context.host, task = std::move(task), steps = path_.steps](int done) {
        host.progress(task, done, steps);
    };
}

void Annealing::require_room(const Rbm& rbm, int chains) {
    require_memory(3.0 * chains * (rbm.visible().size() + rbm.hidden().size()) * sizeof(float),
                   text(chains, " chains"));
}

Path Annealing::path_to(const Rbm& rbm) const {
    Path path = path_;
    path.base = tempering_.at(rbm, 0.0F).base;
    return path;
}

Result Annealing::estimate_log_z(const Rbm& rbm, int chains, Random& random) const {
    Batch batch(rbm, chains);
    return log_z_from_weights(0, anneal(rbm, path_to(rbm), batch, random));
}

std::vector<double> Annealing::reverse_log_z(const Rbm& rbm, Batch& chains, Random& random) const {
    return anneal_back(rbm, path_to(rbm), chains, random);
}

Result log_z_from_weights(double base_log_z, std::span<const double> log_weights) {
    const auto chains = static_cast<double>(log_weights.size());
    Result result = describe_weights(log_weights);
    result.numbers["log_z"] = base_log_z + log_sum_exp(log_weights) - std::log(chains);
    // The mean weight's relative error: the weights' variance over their squared mean is chains / ESS - 1.
    const double relative_variance = std::max(chains / result.numbers["effective_sample_size"] - 1, 0.0);
    result.numbers["stderr"] = std::sqrt(relative_variance / (chains - 1));
    return result;
}

Result describe_weights(std::span<const double> log_weights) {
    const double effective = effective_count(log_weights);
    Result result{.numbers = {{"effective_sample_size", effective}}};
    if (!(effective >= std::max(20.0, static_cast<double>(log_weights.size()) / 20))) {
        result.warnings.push_back(text("few chains carry the weight (an effective ", std::round(effective * 10) / 10,
                                       " of ", log_weights.size(),
                                       "), so the estimate may be off by more than its standard error; use more "
                                       "steps, and at least 100 chains"));
    }
    return result;
}

} // namespace harmonium
