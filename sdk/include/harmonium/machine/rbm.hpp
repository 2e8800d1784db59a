#pragma once

#include <harmonium/compute/array.hpp>
#include <harmonium/compute/random.hpp>
#include <harmonium/machine/batch.hpp>
#include <harmonium/machine/layer.hpp>
#include <harmonium/machine/wiring.hpp>
#include <memory>

namespace harmonium {

/// Everything that is learned; also a gradient, or a step. See Layer for the two layers' matrices.
struct Parameters {
    Array<float> weights; ///< visible x hidden, or as the machine's Wiring stores them
    Array<float> visible;
    Array<float> hidden;

    /// Empty, until there is a model.
    explicit Parameters(Backend& backend);
    /// Zeros in the shapes of a model's.
    explicit Parameters(const Rbm& rbm);

    void clear();
    void assign(const Parameters& other);
    /// this = a x + b y, either of which may be this.
    void combine(float a, const Parameters& x, float b, const Parameters& y);
    void state(State& state);
};

/// The parameters of independent units: the model at β = 0.
struct Base {
    Array<float> visible;
    Array<float> hidden;

    /// The model's own units with zero biases, so that β acts as the textbook θ / T.
    void make_uniform(const Parameters& model);
};

struct SavedRungs;

/// A rectangle of the weights that is saved, frozen and stepped under one name.
struct WeightBlock {
    /// "weights" for the first group of data, and otherwise such as "label.weights".
    std::string name;
    int first_row, rows, first_col, cols;

    template <class T> View<T> part(View<T> whole) const {
        return whole.row_range(first_row, rows).col_range(first_col, cols);
    }
};

/// A restricted Boltzmann machine in a back end's memory: -E(x, h) = Σ f(x) + Σ f(h) + t(x)' W t(h).
/// No function here waits for the device, and none allocates once it has seen its largest batch.
class Rbm {
  public:
    /// Zero weights, and each unit's initial parameters, in the model and in its base. With a wiring, each layer is one
    /// group.
    Rbm(Backend& backend, Layer visible, Layer hidden, std::shared_ptr<const Wiring> wiring = nullptr);

    Rbm clone() const;
    /// The same distribution with a weight for each pair of units, and without its `rungs`.
    Rbm dense() const;
    /// The same distribution with the layers' roles exchanged.
    Rbm transposed() const;

    Backend& backend() const { return parameters.weights.backend(); }
    const Layer& visible() const { return visible_; }
    const Layer& hidden() const { return hidden_; }
    /// Null if the weights are a dense matrix.
    const Wiring* wiring() const { return wiring_.get(); }
    /// The visible group whose role is "label", or null.
    const Group* labels() const;
    /// The first group that holds the data's columns; in a simple model, the only one.
    const Group& data_units() const;
    /// The width of a data row.
    int data_columns() const;
    /// Whether it has one group of data with a unit for each column, then perhaps labels, and one hidden group.
    bool is_simple() const;
    /// Whether it is a deep machine, with its even layers on the visible side and its odd ones on the other.
    bool is_deep() const { return visible_.groups().back().depth > 0 || hidden_.groups().back().depth > 0; }
    /// Whether its units allow a pass to be deferred.
    bool takes_passes() const { return visible_.takes_passes() && hidden_.takes_passes(); }
    /// Whether both layers are discrete and the weights dense, so that a sweep only adds rows of those.
    bool is_discrete() const { return !wiring_ && !visible_.discrete().empty() && !hidden_.discrete().empty(); }
    /// A pass of work that changes none of its weights.
    Pass fixed_pass(float tolerance) const {
        return {.deferred = takes_passes(), .tolerance = tolerance, .fixed = parameters.weights};
    }
    /// The weights that may differ from 0.
    std::vector<WeightBlock> weight_blocks() const;
    UnitSetting visible_at(InverseTemperature beta = {}) const {
        return {parameters.visible, base_of(beta).visible, beta};
    }
    UnitSetting hidden_at(InverseTemperature beta = {}) const {
        return {parameters.hidden, base_of(beta).hidden, beta};
    }

    void use_uniform_base() { base.make_uniform(parameters); }

    /// The three functions of a Wiring, for any machine. `weights` and `out` of the third are shaped as its own.
    void to_hidden(ConstMatrix weights, ConstMatrix visible, Matrix out) const;
    void to_visible(ConstMatrix weights, ConstMatrix hidden, Matrix out) const;
    void add_weight_gradient(ConstMatrix visible, ConstMatrix hidden, float scale, Matrix out) const;
    /// Row r of `out` becomes the weights of visible unit units[r].
    void weight_rows(View<const int> units, Matrix out) const;
    /// Gives hidden units that share their parameters the mean of their columns.
    void tie(Matrix hidden_values) const;

    /// Derives `inputs` from `visible`, under the present parameters.
    void update_inputs(Batch& batch) const;
    /// Derives `means` from `inputs`.
    void update_means(Batch& batch) const;

    /// Draws `hidden` given `inputs`.
    void draw_hidden(Batch& batch, Random& random, InverseTemperature beta = {}) const;
    /// Draws the units of `visible` that are not clamped, given `hidden`, and updates `inputs`.
    void draw_visible(Batch& batch, Random& random, InverseTemperature beta = {}) const;
    /// Draws h given x, then x given h, for two matrix products. It starts from the batch's `inputs`, which
    /// an update makes stale: what must outlast one is a `Chains` (chains.hpp).
    void sweep(Batch& batch, Random& random, InverseTemperature beta = {}) const;
    /// Makes `count` sweeps. Many are quicker so than one by one, outside an update.
    void sweeps(int count, Batch& batch, Random& random, InverseTemperature beta = {}) const;
    /// Has the back end make a move whole, if it can.
    bool moves_natively(NativeMove move, Batch& batch, Random* random, const InverseTemperature& beta = {}) const;
    /// Draws the units of `visible` that are not clamped from the base, and updates `inputs`.
    void draw_base(Batch& batch, Random& random) const;

    /// F_β(x) of each row, from `visible` and `inputs`. Label units count like any others.
    void free_energy(const Batch& batch, const RowSums& sums, InverseTemperature beta = {}) const;

    /// The visible units' inputs W t(h), from t(h) or its means. Valid until the next call on this model.
    ConstMatrix visible_inputs(ConstMatrix hidden_statistic) const;
    /// The means of x itself, given t(h) or its means.
    void visible_means(ConstMatrix hidden_statistic, Matrix out) const;

    /// log Z at β = 0. It waits for the device.
    double base_log_z() const { return queue_base_log_z().get().front(); }
    Download<double> queue_base_log_z() const;

    Parameters parameters;
    Base base;
    /// Earlier models of its training, which lead from independent units to this one; or null.
    std::shared_ptr<SavedRungs> rungs;

  private:
    void draw_free(const UnitSetting& units, ConstMatrix inputs, Batch& batch, Random& random) const;
    const Base& base_of(const InverseTemperature& beta) const { return beta.base != nullptr ? *beta.base : base; }

    Layer visible_;
    Layer hidden_;
    std::shared_ptr<const Wiring> wiring_;
    mutable Array<float> visible_scratch_;
    mutable Array<float> hidden_scratch_;
    mutable Array<float> draws_;
};

/// The machine itself if it is dense; and the same unless the plugin lacks the ability `wiring`. Otherwise a dense
/// copy.
std::shared_ptr<const Rbm> as_dense(const Rbm& rbm);
std::shared_ptr<const Rbm> as_seen_by(const Plugin& plugin, const Rbm& rbm);

} // namespace harmonium
