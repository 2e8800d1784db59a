#include "forgetting.hpp"
#include "scores.hpp"

#include <cmath>
#include <harmonium/abilities/quantities.hpp>
#include <harmonium/inference.hpp>
#include <harmonium/model.hpp>

using namespace harmonium;
using namespace harmonium::quality;

namespace {

constexpr int fewest_rows = 4;

void require_enough(int rows) {
    if (rows < fewest_rows) {
        throw InputError("quality scores one half of the rows against the other, so it needs at least ", fewest_rows,
                         ", and there are ", rows);
    }
}

Dense dense_of(const Rows& rows) {
    std::vector<float> values(static_cast<std::size_t>(rows.count()) * rows.width());
    const Matrix all = view_of(values, rows.count(), rows.width());
    rows.read(0, all);
    return Dense(all);
}

/// The units that hold a row's columns, which come first; a categorical column is one-hot there.
Dense data_units_of(const Rbm& rbm, const Batch& batch) {
    int width = 0;
    for (const Group& group : rbm.visible().groups()) {
        width += group.holds_data() ? group.size : 0;
    }
    const std::vector<float> values = download(rbm.backend(), batch.visible.view().col_range(0, width));
    return Dense(view_of(values, batch.rows(), width));
}

std::vector<int> sites_of(const Rbm& rbm) {
    std::vector<int> sites;
    for (const Group& group : rbm.visible().groups()) {
        if (group.holds_data()) {
            const int block = group.unit->block(group.size);
            sites.insert(sites.end(), group.size / block, block);
        }
    }
    return sites;
}

} // namespace

class Quality final : public Estimator, public Measure, public ModelMeasure, public Quantities, public UsesInference {
  public:
    static constexpr auto name = "quality";
    static constexpr auto summary =
        "How samples differ from rows, in moments, spectrum, nearest neighbours and entropy, each beside its floor";
    static constexpr std::array options{
        Option::integer("chains", 500, "the samples, one from each chain").at_least(2),
        Option::integer("steps", 2000, "the steps of each chain before the samples are taken").at_least(2),
        Option::plugin("sampler", Kind::sampler, nullptr,
                       "a sampler with its options; by default Gibbs chains start at the inference's particles"),
    };

    explicit Quality(const Context& context)
        : host_(context.host), options_(context.options), chains_(options_.integer("chains")),
          steps_(options_.integer("steps")) {}

    Better better() const override { return Better::lower; }
    std::string quantity(std::string_view figure) const override {
        return figure == "value" ? "covariance error (data's unit⁴)" : "";
    }
    Abilities plugin_abilities() const override { return {.groups = true, .depth = true}; }

    void require_applicable(const Rbm& rbm, const Split& split) const override {
        require_finite_partition(rbm);
        require_enough(split.rows.count());
        require_memory(3.0 * chains_ * (rbm.visible().size() + rbm.hidden().size()) * sizeof(double),
                       text(chains_, " chains"));
        if (!needs_inference()) {
            make_sampler();
        }
    }

    bool needs_inference() const override { return !options_.has("sampler"); }

    void prepare(const Rbm& rbm, Random& random) override {
        samples_ = {};
        if (needs_inference()) {
            return;
        }
        const auto sampler = make_sampler();
        sampler->start(rbm, chains_, random);
        const double kept = follow(rbm, [&]() -> const Batch& { return sampler->advance(rbm, nullptr, random).batch; });
        if (!of_chains_.numbers.contains("sweeps_to_forget")) {
            of_chains_.warnings.push_back(text("the chains of ", sampler->plugin_name(), " keep a correlation of ",
                                               std::round(100 * kept) / 100, " over their last ", steps_ - steps_ / 2,
                                               " steps, so the samples show their start as well as the model; raise "
                                               "steps, or try another sampler"));
        }
    }

    void use(const Rbm& rbm, const Particles& particles, Random& random) override {
        Batch chains = batch_of(rbm, particles.states.select(resample(particles.log_weights, chains_, random)));
        follow(rbm, [&]() -> const Batch& {
            rbm.sweep(chains, random);
            return chains;
        });
        if (!particles.log_z.settled()) {
            of_chains_.warnings.push_back(particles.log_z.doubt +
                                          ", so the modes' shares may be off; raise inference.max_work");
        }
    }

    Result measure(const Rbm& rbm, BatchLoader& rows, Random& random) override {
        if (samples_.rows() == 0) {
            use(rbm, infer_by_default(host_, rbm, rows.split(), {.samples = chains_}, random), random);
        }
        return score(rows, sites_of(rbm), random, [&](const Split& half) {
            Batch batch(rbm, half.rows.count());
            BatchLoader(rbm.backend(), half).load(rbm, 0, half.rows.count(), batch);
            return data_units_of(rbm, batch);
        });
    }

    void require_model(const Model& model) const override {
        if (options_.has("sampler")) {
            throw InputError(model.plugin_name(), " draws its own samples; leave out the option sampler");
        }
    }

    void prepare_model(const Model& model, Random& random) override {
        samples_ = dense_of(model.draw({.count = chains_, .steps = steps_}, random));
        of_chains_ = {};
    }

    Result measure_model(const Model& /*model*/, BatchLoader& rows, Random& random) override {
        return score(rows, std::vector(samples_.cols(), 1), random,
                     [](const Split& half) { return dense_of(half.rows); });
    }

  private:
    std::unique_ptr<Sampler> make_sampler() const {
        auto sampler = host_.create_part<Sampler>(options_, "sampler");
        if (sampler->weighs_samples()) {
            throw InputError(sampler->plugin_name(),
                             " weighs its samples, which the scores cannot; leave the sampler out");
        }
        return sampler;
    }

    /// Takes the samples. The first half of the steps is for leaving the start, and the second shows how fast the
    /// chains forget. It gives the correlation that they keep over that half.
    double follow(const Rbm& rbm, const std::function<const Batch&()>& step) {
        int done = 0;
        const auto advance = [&]() -> const Batch& {
            host_.progress(name, ++done, steps_);
            return step();
        };
        const int half = steps_ / 2;
        while (done + 1 < half) {
            advance();
        }
        Forgetting forgetting(data_units_of(rbm, advance()));
        while (done < steps_) {
            const Batch& chains = advance();
            if (done == steps_ || forgetting.wants(done - half)) {
                samples_ = data_units_of(rbm, chains);
                forgetting.see(samples_, done - half);
            }
        }

        of_chains_ = {.numbers = {{"sweeps", steps_}}};
        if (const std::optional<double> sweeps = forgetting.sweeps()) {
            of_chains_.numbers["sweeps_to_forget"] = *sweeps;
        }
        return forgetting.correlation();
    }

    /// Samples, and for the floor one random half of the rows, are scored against the other half.
    Result score(const BatchLoader& rows, const std::vector<int>& sites, Random& random,
                 const std::function<Dense(const Split&)>& values_of) const {
        require_enough(rows.count());
        if (!algebra::all_finite(samples_.values())) {
            throw RunError("the samples are not finite, so this model is no distribution");
        }
        const int count = std::min(samples_.rows(), rows.count() / 2);
        std::vector<int> shuffled = random.permutation(rows.count());
        for (int& position : shuffled) {
            position = rows.order()[position];
        }
        const auto half = [&](int first) {
            return RowSet(values_of(rows.split().select(std::span(shuffled).subspan(first, count))));
        };
        const RowSet data = half(0);

        Result result = of_chains_;
        result.numbers["rows"] = count;
        result.numbers.merge(compare(data, RowSet(samples_.scaled_rows(std::vector(count, 1.0))), sites));
        for (const auto& [score, value] : compare(data, half(count), sites)) {
            result.numbers[score + "_floor"] = value;
        }
        result.numbers["value"] = result.numbers.at("covariance_error");
        return result;
    }

    Host& host_;
    Options options_;
    int chains_;
    int steps_;
    Dense samples_;
    Result of_chains_;
};

HARMONIUM_PLUGIN(Quality)
