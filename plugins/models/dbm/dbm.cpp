#include <algorithm>
#include <cmath>
#include <harmonium/data/text_file.hpp>
#include <harmonium/toolkit/bipartite_model.hpp>
#include <harmonium/toolkit/deep.hpp>
#include <sstream>

using namespace harmonium;

/// With the data and the even layers on one side and the odd layers on the other, a deep machine is bipartite. So
/// the negative phase, the centering and log Z are an RBM's, and only the positive phase is its own.
class DeepMachine final : public BipartiteModel {
  public:
    static constexpr auto name = "dbm";
    static constexpr auto summary = "A deep Boltzmann machine, trained jointly (Salakhutdinov, Hinton 2009)";
    static constexpr std::array options{
        Option::text("hidden", nullptr,
                     "the sizes of two or more layers of bits, from the data up, such as \"500 1000\"; by default the "
                     "data's width, kept between 8 and 500, and half of that"),
        Option::plugin("visible", Kind::unit, "bernoulli", "the units that hold the data"),
        Option::integer("mean_field_steps", 10, "the steps of the positive phase").at_least(1),
        Option::real("init.weights", 0.1, "the first weights' standard deviation").at_least(0).at_most(1e12),
        gap_sweeps_option,
    };

    explicit DeepMachine(const Context& context)
        : BipartiteModel(context), options_(context.options),
          sizes_(options_.has("hidden") ? read_sizes() : std::vector<int>()),
          steps_(options_.integer("mean_field_steps")) {}

    Abilities plugin_abilities() const override {
        return {.weights = true, .masks = true, .groups = true, .passes = true};
    }

    void build(const DataShape& shape) override {
        if (const int usual = std::clamp(shape.width, 8, 500); sizes_.empty()) {
            sizes_ = {usual, usual / 2};
        }
        std::array<std::vector<Group>, 2> sides{data_groups(shape, options_)};
        for (int depth = 1; depth <= std::ssize(sizes_); ++depth) {
            sides[depth % 2].push_back({.role = text("hidden", depth),
                                        .type = "bernoulli",
                                        .unit = host().create<Unit>("bernoulli"),
                                        .size = sizes_[depth - 1],
                                        .depth = depth});
        }
        build_machine(sides[0], sides[1], {.weights = options_.real("init.weights")});
        mean_field_ = std::make_unique<MeanField>(machine());
    }

    Settings settled_options() const override {
        return options_.has("hidden") ? Settings() : Settings{{"hidden", text(sizes_[0], " ", sizes_[1])}};
    }

    std::string shape_text() const override {
        std::string layers = text("dbm of ", data_text());
        for (const int size : sizes_) {
            layers += text(" x ", size);
        }
        return layers;
    }

    /// The top layer's means.
    Rows transform(const Rows& rows) const override {
        const Rbm& rbm = machine();
        const bool is_odd = sizes_.size() % 2 == 1;
        const Split split{"the rows", rows};
        Rows result(sizes_.back());
        result.reserve(rows.count());
        BatchLoader(rbm.backend(), split).for_each_batch(rbm, [&](int /*first*/, Batch& batch) {
            // Gaps stay at their means under the base.
            mean_field_->infer(rbm, batch, settled_mean_field_steps);
            rbm.update_means(batch);
            const Group& top = (is_odd ? rbm.hidden() : rbm.visible()).groups().back();
            const std::vector<float> means =
                download(rbm.backend(), top.part((is_odd ? batch.means : batch.visible).view()));
            result.append(view_of(means, batch.rows(), top.size));
        });
        return result;
    }

  private:
    void positive_phase(Batch& data) override { mean_field_->infer(machine(), data, steps_); }

    std::vector<int> read_sizes() const {
        constexpr double most_units = 1 << 24;
        std::string list = options_.text("hidden");
        std::ranges::replace(list, ',', ' ');
        std::istringstream words(list);
        std::vector<int> sizes;
        for (std::string word; words >> word;) {
            const double size = parse_number(word).value_or(0);
            if (size < 1 || size > most_units || size != std::floor(size)) {
                throw options_.error("hidden", in_quotes(word), " is no size of a layer; give whole numbers from 1 to ",
                                     most_units);
            }
            sizes.push_back(static_cast<int>(size));
        }
        if (sizes.size() < 2) {
            throw options_.error(
                "hidden",
                "give the sizes of two or more layers in quotes, such as \"500 1000\"; one layer is the model rbm");
        }
        return sizes;
    }

    Options options_;
    std::vector<int> sizes_;
    int steps_;
    std::unique_ptr<MeanField> mean_field_;
};

HARMONIUM_PLUGIN(DeepMachine)
