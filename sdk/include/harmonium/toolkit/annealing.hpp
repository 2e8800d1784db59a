#pragma once

#include <harmonium/core/result.hpp>
#include <harmonium/inference/path.hpp>
#include <harmonium/machine/chains.hpp>
#include <span>

namespace harmonium {

/// Annealing along a path that a plugin's options describe. The plugin declares the three options among its own.
class Annealing {
  public:
    static constexpr Option steps_option =
        Option::integer("steps", 10000, "the sweeps between the base and the model").at_least(1);
    static constexpr Option schedule_option =
        Option::choice("schedule", "cold", "cold linear sigmoid",
                       "the spacing of β: closer toward the model, even, or closer at both ends");
    static constexpr Option base_option = Tempering::option("matched");

    /// `task` names the progress bar.
    Annealing(const Context& context, std::string task);

    /// Annealed importance sampling (Neal 2001), from the base to the model. It gives "log_z", its "stderr"
    /// and the "effective_sample_size", with a warning if that is small.
    Result estimate_log_z(const Rbm& rbm, int chains, Random& random) const;

    /// Takes chains from the model to the base, and gives log Z_0 minus each one's log-weight.
    std::vector<double> reverse_log_z(const Rbm& rbm, Batch& chains, Random& random) const;

    /// For `require_applicable`: throws if that many chains would not fit the memory.
    static void require_room(const Rbm& rbm, int chains);

  private:
    Path path_to(const Rbm& rbm) const;

    Path path_;
    mutable Tempering tempering_;
};

/// (Σ w)² / Σ w² as "effective_sample_size", and a warning if few chains carry the weight.
Result describe_weights(std::span<const double> log_weights);
/// The same with "log_z" and its "stderr", for chains that were annealed from a base with this log Z.
Result log_z_from_weights(double base_log_z, std::span<const double> log_weights);

} // namespace harmonium
