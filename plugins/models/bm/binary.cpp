#include "form.hpp"
#include "network.hpp"
#include "sums.hpp"

#include <algorithm>
#include <harmonium/compute/ops.hpp>
#include <harmonium/toolkit/interruption.hpp>

namespace harmonium::bm {
namespace {

class BinaryForm final : public Form {
  public:
    explicit BinaryForm(const Setting& setting)
        : host_(setting.host), backend_(host_.backend()), options_(setting.options), energy_(setting.energy),
          hidden_(options_.integer("hidden")) {}

    std::string excess() const override {
        return units() <= most_units && hidden_ <= most_hidden
                   ? ""
                   : text("exact enumerates at most ", most_units, " units of bm, ", most_hidden,
                          " of them hidden, but these are ", units(), " and ", hidden_);
    }
    double exact_log_z() const override { return Sums(backend_, energy_).exact({}); }
    void log_density(ConstMatrix rows, std::span<double> out) const override { sum_each(rows, out, &Sums::exact); }
    void log_bound(ConstMatrix rows, std::span<double> out) const override { sum_each(rows, out, &Sums::bound); }

    bool has_exact_log_z() const override { return units() <= most_units; }

    Particles anneal(const std::vector<float>& means, int chains, int steps, Random& random) const override {
        Array<float> base(backend_);
        base.assign(means);
        Network network(host_, energy_, base);
        Array<float> states(backend_, units(), chains);
        network.follow();
        std::vector<double> log_weights = network.anneal(states, steps, random);
        return {rows_of(states), std::move(log_weights)};
    }

    Rows swept(const Rows& states, int sweeps, Random& random) const override {
        std::vector<float> values(static_cast<std::size_t>(states.count()) * units());
        states.read(0, view_of(values, states.count(), units()));
        Array<float> rows(backend_);
        rows.assign(view_of(values, states.count(), units()));
        Array<float> chains(backend_, units(), states.count());
        Network network(host_, energy_, energy_.offsets);
        network.follow();
        network.infer(rows, chains, 0);
        for (int sweep = 1; sweep <= sweeps; ++sweep) {
            network.sweep(chains, random);
            host_.progress("sampling", sweep, sweeps);
        }
        return rows_of(chains);
    }

    /// The hidden units' means or, without any, each visible unit's mean given the others.
    Rows transform(const Rows& rows) const override {
        const Sums sums(backend_, energy_);
        Rows result(hidden_ > 0 ? hidden_ : width());
        rows.for_each_block([&](int /*first*/, ConstMatrix block) {
            for (int row = 0; row < block.rows; ++row) {
                const std::vector<float> means = sums.means(std::span(block.row(row).data, block.cols));
                result.append(view_of(means).col_range(units() - result.width(), result.width()));
            }
        });
        return result;
    }

    void start_chains(Random& random) override {
        network_ = std::make_unique<Network>(host_, energy_, energy_.offsets);
        chains_.resize(units(), options_.integer("chains"));
        network_->sweep(chains_, random, 0);
    }

    void chains_state(State& state) override { state.field("chains", chains_); }

    void gradient(const Batch& data, Matrix bias, Matrix couplings, Random& random) override {
        network_->follow();
        data_.resize(units(), data.rows());
        network_->infer(data.visible, data_, options_.integer("mean_field_steps"));
        for (int sweep = options_.integer("sweeps"); sweep > 0; --sweep) {
            network_->sweep(chains_, random);
        }
        network_->gradient(data_, chains_, bias, couplings);
    }

  private:
    static constexpr int most_units = 24;
    static constexpr int most_hidden = 14;

    int units() const { return energy_.bias.cols; }
    int width() const { return units() - hidden_; }

    Rows rows_of(const Array<float>& chains) const {
        Array<float> turned(backend_, chains.cols(), units());
        transpose(backend_, turned, chains);
        std::vector<float> values = turned.to_host();
        std::ranges::for_each(values, [this](float& value) { value = energy_.low + (value > 0 ? energy_.span : 0); });
        return Rows(view_of(values, turned.rows(), units()));
    }

    void sum_each(ConstMatrix rows, std::span<double> out, double (Sums::*sum)(std::span<const float>) const) const {
        const Sums sums(backend_, energy_);
        for (int row = 0; row < rows.rows; ++row) {
            stop_if_interrupted(host_);
            out[row] = (sums.*sum)(std::span(rows.row(row).data, rows.cols));
        }
    }

    Host& host_;
    Backend& backend_;
    const Options& options_;
    Energy energy_;
    int hidden_;
    std::unique_ptr<Network> network_;
    Array<float> data_{backend_};
    Array<float> chains_{backend_};
};

} // namespace

std::unique_ptr<Form> binary_form(const Setting& setting) { return std::make_unique<BinaryForm>(setting); }

} // namespace harmonium::bm
