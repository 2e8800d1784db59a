#include <algorithm>
#include <cmath>
#include <harmonium/enumeration.hpp>
#include <harmonium/estimator.hpp>

using namespace harmonium;

class Exact final : public Estimator, public Measure {
  public:
    static constexpr auto name = "exact";
    static constexpr auto summary = "The exact log-likelihood, in nats, by enumerating the smaller discrete layer";

    explicit Exact(const Context& context) : host_(context.host) {}

    Better better() const override { return Better::higher; }
    bool is_log_likelihood() const override { return true; }

    void require_applicable(const Rbm& rbm, const Split& split) const override {
        require_finite_partition(rbm);
        const double bits = std::min(log2_state_count(rbm.visible()), log2_state_count(rbm.hidden()));
        if (std::isinf(bits)) {
            throw InputError("exact needs a discrete layer to enumerate, and both are continuous; use ais");
        }
        if (bits > most_bits + 1e-9) {
            throw InputError("exact enumerates at most 2^", most_bits, " states, but the smaller discrete layer has 2^",
                             std::round(bits * 10) / 10, "; use ais, or fewer hidden units");
        }
        require_on_support(rbm, split);
    }

    void prepare(const Rbm& rbm, Random& /*random*/) override {
        const bool visible_is_smaller = log2_state_count(rbm.visible()) <= log2_state_count(rbm.hidden());
        log_z_ = visible_is_smaller ? sum_over_visible(rbm) : sum_over_visible(rbm.transposed());
    }

    Result measure(const Rbm& rbm, Feed& rows, Random& /*random*/) override {
        return log_likelihood(rbm, rows, log_z_);
    }

  private:
    static constexpr int most_bits = 30;
    static constexpr std::int64_t block = 256;

    /// log Σ_x exp(-F(x))
    double sum_over_visible(const Rbm& rbm) const {
        const std::int64_t states = std::llround(std::exp2(log2_state_count(rbm.visible())));
        Batch batch(rbm, block);
        Array<double> log_weights(rbm.backend(), block);
        double log_z = -HUGE_VAL;
        for (std::int64_t first = 0; first < states; first += block) {
            batch.resize(static_cast<int>(std::min(block, states - first)));
            log_weights.resize(batch.rows());
            write_states(rbm.backend(), rbm.visible(), first, batch.visible);
            rbm.update_inputs(batch);
            rbm.free_energy(batch, {.out = log_weights, .scale = -1});
            log_z = log_sum_exp(std::array{log_z, log_sum_exp(log_weights.to_host())});
            host_.progress("exact", first + batch.rows(), states);
        }
        return log_z;
    }

    Host& host_;
    double log_z_ = 0;
};

HARMONIUM_PLUGIN(Exact)
