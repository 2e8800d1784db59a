#include "convolution.hpp"

#include <harmonium/abilities/tested_on.hpp>
#include <harmonium/machine/pairing.hpp>
#include <harmonium/toolkit/bipartite_model.hpp>
#include <harmonium/toolkit/inference.hpp>

namespace harmonium::conv {
namespace {

class ConvolutionalMachine final : public BipartiteModel, public TestedOn {
  public:
    static constexpr auto name = "conv";
    static constexpr auto summary = "An RBM whose hidden units are a few filters, at every place of a picture";
    static constexpr std::array options{
        Option::integer("filters", 16, "the number of filters").at_least(1).at_most(1 << 16),
        Option::integer("size", 5, "a filter's side, in pixels; in a picture of one line, its length")
            .at_least(1)
            .at_most(1 << 15),
        Option::plugin("visible", Kind::unit, "bernoulli", "the units that hold the pixels"),
        Option::plugin("hidden", Kind::unit, "bernoulli", "the hidden units"),
        Option::real("init.weights", 0.1, "the first weights' standard deviation").at_least(0).at_most(1e12),
        Option::real("init.tau", 0.1, "the first mixture weight of a hidden unit over Gaussian units").above(0),
        gap_sweeps_option,
    };

    explicit ConvolutionalMachine(const Context& context) : BipartiteModel(context), options_(context.options) {}

    Abilities plugin_abilities() const override { return {.weights = true, .masks = true, .passes = true}; }

    TestCase tested_on() const override { return {.shape = {1, options_.integer("size") + 1}}; }

    void build(const DataShape& shape) override {
        const ImageShape filter = filter_for(shape.image);
        const int filters = options_.integer("filters");
        if (options_.has("hidden.units")) {
            throw options_.error("hidden.units", "the filters and the picture's shape give the hidden units; set ",
                                 options_.path("filters"), " instead");
        }
        constexpr double most_entries = 1 << 28;
        if (1.0 * filters * shape.width * std::max(filter.height * filter.width, 4) > most_entries) {
            throw options_.error("filters", "the weights times the pixels may be at most ", most_entries,
                                 "; use fewer or smaller filters, or cut the pictures into patches");
        }
        wiring_ = std::make_shared<Convolution>(host().backend(), shape.image, filter, filters);
        std::vector<Group> visible = data_groups(shape, options_);
        std::vector<Group> hidden{{"hidden", options_.text("hidden"), host().create_part<Unit>(options_, "hidden"),
                                   filters * wiring_->shared()}};
        for (const Group& group : {visible.front(), hidden.front()}) {
            if (group.unit->support().one_hot) {
                throw options_.error(group.role, "a filter needs a single unit at each place, and ", group.type,
                                     " units come in blocks; choose another type, or use the model rbm");
            }
        }
        build_machine(std::move(visible), std::move(hidden), {options_.real("init.weights"), options_.real("init.tau")},
                      wiring_);
    }

    std::string shape_text() const override {
        return text(data_text(), " x ", wiring_->cols(), " filters of ", wiring_->rows(), " weights, at ",
                    wiring_->map().height, " x ", wiring_->map().width, " places");
    }

    void require_trainable() const override {
        if (const auto pair = unbounded_pair(machine())) {
            throw options_.error("hidden", *pair,
                                 " are both unbounded, so Z is infinite once the weights grow; use bounded units on "
                                 "one side");
        }
    }

    Rows transform(const Rows& rows) const override {
        const Split split{"the rows", rows};
        BatchLoader loader(machine().backend(), split);
        return hidden_means(machine(), loader);
    }

    std::vector<Gallery> galleries() const override {
        const auto [height, width] = wiring_->map();
        return {{"The filters, in the middle of the picture. Grey is 0, and each has its own scale.",
                 shared_weights(machine(), height / 2 * width + width / 2)}};
    }

  private:
    ImageShape filter_for(ImageShape picture) const {
        if (!picture) {
            throw options_.error("", "conv needs rows that are pictures; give their size with data.shape, such as "
                                     "\"28 28\", and use no preprocessor that drops columns");
        }
        const int size = options_.integer("size");
        const ImageShape filter{picture.height == 1 ? 1 : size, picture.width == 1 ? 1 : size};
        if (filter.height > picture.height || filter.width > picture.width) {
            throw options_.error("size", "a filter of ", size, " does not fit into pictures of ", picture.height, " x ",
                                 picture.width, "; make it smaller");
        }
        return filter;
    }

    Options options_;
    std::shared_ptr<const Convolution> wiring_;
};

} // namespace
} // namespace harmonium::conv

HARMONIUM_PLUGIN(harmonium::conv::ConvolutionalMachine)
