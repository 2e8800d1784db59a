#include <harmonium/compute/kernel.hpp>
#include <harmonium/toolkit/bipartite_model.hpp>
#include <harmonium/toolkit/inference.hpp>

using namespace harmonium;

// With n visible units, hidden unit f n + p is filter f, turned by p places: W(i, f n + p) = stored((i - p) mod n, f).

struct ToHidden {
    Matrix out;
    ConstMatrix stored;
    ConstMatrix visible;
    HM_FN void operator()(int row, int unit) const {
        const int n = stored.rows;
        float sum = 0;
        for (int tap = 0; tap < n; ++tap) {
            sum += stored(tap, unit / n) * visible(row, (tap + unit) % n);
        }
        out(row, unit) = sum;
    }
};

struct ToVisible {
    Matrix out;
    ConstMatrix stored;
    ConstMatrix hidden;
    HM_FN void operator()(int row, int i) const {
        const int n = stored.rows;
        float sum = 0;
        for (int unit = 0; unit < hidden.cols; ++unit) {
            sum += stored((i + n - unit % n) % n, unit / n) * hidden(row, unit);
        }
        out(row, i) = sum;
    }
};

struct AddGradient {
    Matrix out;
    ConstMatrix visible;
    ConstMatrix hidden;
    float scale;
    HM_FN void operator()(int tap, int filter) const {
        const int n = out.rows;
        float sum = 0;
        for (int row = 0; row < visible.rows; ++row) {
            for (int place = 0; place < n; ++place) {
                sum += visible(row, (tap + place) % n) * hidden(row, filter * n + place);
            }
        }
        out(tap, filter) += scale * sum;
    }
};

class Circulant final : public Wiring {
  public:
    Circulant(Backend& backend, int width, int filters) : Wiring(width, filters, width), backend_(backend) {}

    void to_hidden(ConstMatrix stored, ConstMatrix visible, Matrix out) const override {
        for_each(backend_, extent_of(out), ToHidden{out, stored, visible});
    }
    void to_visible(ConstMatrix stored, ConstMatrix hidden, Matrix out) const override {
        for_each(backend_, extent_of(out), ToVisible{out, stored, hidden});
    }
    void add_gradient(ConstMatrix visible, ConstMatrix hidden, float scale, Matrix out) const override {
        for_each(backend_, extent_of(out), AddGradient{out, visible, hidden, scale});
    }

  private:
    Backend& backend_;
};

class Ring final : public BipartiteModel {
  public:
    static constexpr auto name = "frozen_model";
    static constexpr auto summary = "An RBM over columns that lie on a ring, with each filter at every turn";
    static constexpr std::array options{
        Option::integer("filters", 2, "the number of filters").at_least(1).at_most(1000),
        Option::plugin("visible", Kind::unit, "bernoulli", "the units that hold the data"),
        Option::plugin("hidden", Kind::unit, "bernoulli", "the hidden units"),
    };

    explicit Ring(const Context& context) : BipartiteModel(context), options_(context.options) {}

    void build(const DataShape& shape) override {
        const int filters = options_.integer("filters");
        const Group hidden{.role = "hidden",
                           .type = options_.text("hidden"),
                           .unit = host().create_part<Unit>(options_, "hidden"),
                           .size = filters * shape.width};
        build_machine(data_groups(shape, options_), {hidden}, {.weights = 0.3},
                      std::make_shared<Circulant>(host().backend(), shape.width, filters));
    }

    Rows transform(const Rows& rows) const override {
        const Split split{"the rows", rows};
        BatchLoader loader(host().backend(), split);
        return hidden_means(machine(), loader);
    }

  private:
    Options options_;
};

HARMONIUM_PLUGIN(Ring)
