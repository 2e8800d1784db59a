#include "form.hpp"
#include "potts_chains.hpp"

#include <cmath>
#include <harmonium/compute/ops.hpp>
#include <harmonium/inference/target.hpp>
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

    Particles anneal(const std::vector<float>& means, int count, int steps, Random& random) const override {
        const Pairs pairs = present();
        PottsChains chains(backend_, layer(), pairs, means, count, random);
        std::vector<double> log_weights = chains.anneal(setting_.host, steps, random);
        return {to_rows(backend_, chains.states()), std::move(log_weights)};
    }

    Rows swept(const Rows& states, int sweeps, Random& random) const override {
        const Pairs pairs = present();
        PottsChains chains = new_chains(pairs, states.count(), random);
        chains.assign(states);
        for (int sweep = 1; sweep <= sweeps; ++sweep) {
            chains.sweep(random);
            setting_.host.progress("sampling", sweep, sweeps);
        }
        return to_rows(backend_, chains.states());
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
        pairs_ = std::make_unique<Pairs>(backend_, setting_.energy);
        chains_ = std::make_unique<PottsChains>(new_chains(*pairs_, setting_.options.integer("chains"), random));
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
        return {backend_, layer(), pairs, download(backend_, setting_.energy.offsets), count, random};
    }

    Setting setting_;
    Backend& backend_;
    std::vector<Variable> variables_;
    std::unique_ptr<Pairs> pairs_;
    std::unique_ptr<PottsChains> chains_;
};

} // namespace

std::unique_ptr<Form> potts_form(const Setting& setting) { return std::make_unique<PottsForm>(setting); }

} // namespace harmonium::bm
