#include <algorithm>
#include <cmath>
#include <harmonium/abilities/averaging.hpp>
#include <harmonium/abilities/redrawing.hpp>
#include <harmonium/preprocessor.hpp>

using namespace harmonium;

class Binarize final : public Preprocessor, public Averaging, public Redrawing {
  public:
    static constexpr auto name = "binarize";
    static constexpr auto summary =
        "Makes each value 0 or 1, by a threshold or by a draw with the value as its probability";
    static constexpr float usual_threshold = 0.5F;
    static constexpr std::array options{
        Option::choice("mode", "threshold", "threshold sample fresh",
                       "by the threshold, by one draw, or with the training rows drawn anew for every epoch; on MNIST "
                       "the first two differ by about 15 nats"),
        Option::real("threshold", usual_threshold, "values above it become 1").at_least(-1e30).at_most(1e30),
    };

    explicit Binarize(const Context& context)
        : sampled_(context.options.text("mode") != "threshold"), fresh_(context.options.text("mode") == "fresh"),
          threshold_(static_cast<float>(context.options.real("threshold"))) {}

    Abilities plugin_abilities() const override { return {.weights = true, .masks = true}; }

    void apply(ConstMatrix in, Matrix out, int first_row, Random& random) const override {
        apply_mean(in, out, first_row);
        std::vector<float> uniforms(sampled_ ? in.cols : 0);
        for (int row = 0; sampled_ && row < in.rows; ++row) {
            random.fill_uniform(view_of(uniforms));
            map_columns(out.row(row), out.row(row),
                        [&](float value, int col) { return bit(uniforms[col] < value, value); });
        }
    }

    void apply_mean(ConstMatrix in, Matrix out, int first_row) const override {
        if (!sampled_) {
            map_columns(in, out, [this](float value, int /*col*/) { return bit(value > threshold_, value); });
            return;
        }
        const auto is_no_probability = [](float value) { return value < 0 || value > 1; };
        for (int row = 0; row < in.rows; ++row) {
            const std::span values(in.row(row).data, in.cols);
            if (std::ranges::count_if(values, is_no_probability) > 0) {
                const auto col = std::ranges::find_if(values, is_no_probability) - values.begin();
                throw InputError("row ", first_row + row + 1, ", column ", col + 1, " is ", values[col], ", but mode ",
                                 fresh_ ? "fresh" : "sample",
                                 " needs probabilities in [0, 1]; put rescale { clamp true } before it");
            }
            std::ranges::copy(values, out.row(row).data);
        }
    }

    /// 0 and 1 stay where they would binarize to themselves, and otherwise move to either side of the threshold.
    void invert(ConstMatrix in, Matrix out) const override {
        const bool stay = sampled_ || (threshold_ >= 0 && threshold_ < 1);
        const float reach = std::max(std::abs(threshold_), 1.0F);
        map_columns(in, out,
                    [&](float value, int /*col*/) { return stay ? value : threshold_ + reach * (2 * value - 1); });
    }

    std::string remark() const override {
        return sampled_ && threshold_ != usual_threshold ? "threshold applies only to mode threshold" : "";
    }

    bool elementwise() const override { return !sampled_; }
    bool redraws() const override { return fresh_; }
    std::map<std::string, std::string> options_for_one_draw() const override { return {{"mode", "sample"}}; }

  private:
    /// A gap stays one.
    static float bit(bool is_on, float value) { return std::isnan(value) ? value : static_cast<float>(is_on); }

    bool sampled_;
    bool fresh_;
    float threshold_;
};

HARMONIUM_PLUGIN(Binarize)
