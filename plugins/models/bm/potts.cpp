#include "form.hpp"
#include "potts_chains.hpp"

#include <cmath>
#include <harmonium/compute/ops.hpp>
#include <harmonium/inference/annealing.hpp>
#include <harmonium/inference/particles.hpp>
#include <harmonium/toolkit/interruption.hpp>

namespace harmonium::bm {
namespace {

/// A copy of the fields and couplings on the host, for sums in float64.
class Terms {
  public:
    Terms(Backend& backend, const Pairs& pairs)
        : fields_(download(backend, pairs.fields())), couplings_(download(backend, pairs.couplings())) {}

    /// What a unit adds to -E beside these others.
    double gain(int unit, std::span<const int> others) const {
        double sum = fields_[unit];
        for (const int other : others) {
            sum += couplings_[unit * fields_.size() + other];
        }
        return sum;
    }

    /// log Σ exp(-E) over the `free` variables, less the -E of the units that are `on`.
    double log_sum(std::span<const Variable> free, std::vector<int>& on) const {
        if (free.empty()) {
            return 0;
        }
        std::vector<double> terms;
        if (free.front().is_bit) {
            terms.push_back(log_sum(free.subspan(1), on));
        }
        for (int unit = free.front().first; unit < free.front().first + free.front().size; ++unit) {
            const double own = gain(unit, on);
            on.push_back(unit);
            terms.push_back(own + log_sum(free.subspan(1), on));
            on.pop_back();
        }
        return log_sum_exp(terms);
    }

  private:
    std::vector<float> fields_;
    std::vector<float> couplings_;
};

class PottsForm final : public Form {
  public:
    explicit PottsForm(const Setting& setting)
        : setting_(setting), backend_(setting.host.backend()), variables_(variables_of(layer())) {}

    std::string excess() const override {
        double states = 1;
        for (const Variable& variable : variables_) {
            states *= variable.size + (variable.is_bit ? 1 : 0);
        }
        return states <= most_states ? "" : text("exact enumerates at most ", most_states, " rows of bm's categories");
    }

    double exact_log_z() const override {
        std::vector<int> on;
        return Terms(backend_, present()).log_sum(variables_, on);
    }

    void log_density(ConstMatrix rows, std::span<double> out) const override {
        const Terms terms(backend_, present());
        for (int row = 0; row < rows.rows; ++row) {
            stop_if_interrupted(setting_.host);
            std::vector<int> on;
            out[row] = 0;
            for (int col = 0; col < rows.cols; ++col) {
                const auto& [first, size, is_bit] = variables_[col];
                if (const float index = rows(row, col) - (is_bit ? 1.0F : 0.0F);
                    index >= 0 && index < static_cast<float>(size)) {
                    out[row] += terms.gain(first + static_cast<int>(index), on);
                    on.push_back(first + static_cast<int>(index));
                }
            }
        }
    }
    void log_bound(ConstMatrix rows, std::span<double> out) const override { log_density(rows, out); }

    /// Shorter chains serve if nearly all of them count, and if longer ones have not found more weight than they.
    Result estimate_log_z(int chains, int steps, Random& random) const override {
        if (excess().empty()) {
            return {.numbers = {{"log_z", exact_log_z()}}};
        }
        const Pairs pairs = present();
        double shorter = -HUGE_VAL;
        for (int share = 32;; share /= 2) {
            const int own = (steps + share - 1) / share;
            Result found = log_z_from_weights(new_chains(pairs, chains, random).anneal(setting_.host, own, random));
            const double log_z = found.numbers.at("log_z");
            if (share == 1 || (found.numbers.at("effective_sample_size") > chains / 2.0 &&
                               std::abs(log_z - shorter) < 3 * found.numbers.at("stderr"))) {
                return found;
            }
            shorter = log_z;
        }
    }

    /// The chains anneal over the first half of their steps, and are then resampled by their weights.
    Rows draw(const SampleRequest& request, Random& random) const override {
        const Pairs pairs = present();
        PottsChains chains = new_chains(pairs, request.count, random);
        const int cooling = (request.steps + 1) / 2;
        chains.select(resample(chains.anneal(setting_.host, cooling, random), request.count, random));
        for (int step = cooling; step <= request.steps; ++step) {
            chains.sweep(random);
            setting_.host.progress("sampling", step, request.steps);
        }
        Rows rows(setting_.visible.data_columns());
        append_data(rows, setting_.visible, chains.states());
        return rows;
    }

    Rows transform(const Rows& rows) const override {
        Pairs pairs = present();
        const Split split{"the rows", rows};
        Rows result(pairs.units());
        BatchLoader(backend_, split).for_each_batch(setting_.visible, [&](int /*first*/, const Batch& batch) {
            const std::vector<float> means = download(backend_, pairs.conditional_means(layer(), batch.visible));
            result.append(view_of(means, batch.rows(), pairs.units()));
        });
        return result;
    }

    void start_chains(Random& random) override {
        chains_.reset();
        pairs_.emplace(backend_, setting_.energy);
        chains_.emplace(new_chains(*pairs_, setting_.options.integer("chains"), random));
    }

    void chains_state(State& state) override { chains_->state(state); }

    void gradient(const Batch& data, Matrix bias, Matrix couplings, Random& random) override {
        pairs_->follow();
        for (int sweep = setting_.options.integer("sweeps"); sweep > 0; --sweep) {
            chains_->sweep(random);
        }
        pairs_->likelihood_gradient(data, chains_->states(), bias, couplings);
    }

  private:
    static constexpr int most_states = 1 << 22;

    const Layer& layer() const { return setting_.visible.visible(); }
    Pairs present() const { return {backend_, setting_.energy}; }
    PottsChains new_chains(const Pairs& pairs, int count, Random& random) const {
        require_memory(sizeof(float) * 2.0 * count * pairs.units(), text(count, " chains"));
        return {backend_, layer(), pairs, setting_.energy.offsets, count, random};
    }

    Setting setting_;
    Backend& backend_;
    std::vector<Variable> variables_;
    std::optional<Pairs> pairs_;
    std::optional<PottsChains> chains_;
};

} // namespace

std::unique_ptr<Form> potts_form(const Setting& setting) { return std::make_unique<PottsForm>(setting); }

} // namespace harmonium::bm
