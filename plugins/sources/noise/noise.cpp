#include <algorithm>
#include <cmath>
#include <harmonium/machine/layer.hpp>
#include <harmonium/machine/variable.hpp>
#include <harmonium/source.hpp>

using namespace harmonium;

class NoiseRows final : public Source {
  public:
    static constexpr auto name = "noise";
    static constexpr auto summary = "The split data.noise: fair coin flips, or standard normals for real-valued units";
    static constexpr std::array options{Option::integer("rows", 1000, "how many rows").at_least(1)};

    explicit NoiseRows(const Context& context) : options_(context.options) {}

    Table read(ReadRequest& request) override {
        if (request.units == nullptr) {
            throw options_.error("", "noise lives in a model's own space, so it serves only as data { noise { } }");
        }
        const int width = request.units->size;
        const Support support = request.units->unit->support();
        const int block = request.units->unit->block(width);
        const float high = support.bounded() ? support.high : support.low + 1;
        Table data{Rows(width)};
        data.rows.reserve(options_.integer("rows"));
        std::vector<float> row(width);
        for (int left = options_.integer("rows"); left > 0; --left) {
            if (const BlockVariable* variable = block_variable_of(*request.units->unit)) {
                draw_blocks(*variable, block, row, request.random);
            } else if (support.all_reals()) {
                request.random.fill_normal(view_of(row));
            } else {
                // A one-hot block takes a fair die instead of a coin.
                const std::vector<int> casts = request.random.integers(width / block, support.one_hot ? block : 2);
                for (int col = 0; col < width; ++col) {
                    row[col] = casts[col / block] == col % block ? high : support.low;
                }
            }
            data.rows.append(view_of(row));
        }
        return data;
    }

  private:
    /// Values are uniform in a bounded range, and otherwise normal, folded into it.
    static void draw_blocks(const BlockVariable& variable, int block, std::span<float> row, Random& random) {
        const Support range = variable.range();
        std::vector<float> values(row.size() / block);
        range.bounded() ? random.fill_uniform(view_of(values)) : random.fill_normal(view_of(values));
        for (float value : values) {
            if (range.values > 0) {
                const auto count = static_cast<float>(range.values);
                value = std::min(std::floor(value * count), count - 1) / (count - 1);
            }
            if (range.bounded()) {
                value = std::lerp(range.low, range.high, value);
            } else if (!range.all_reals()) {
                value = std::isinf(range.high) ? range.low + std::abs(value) : range.high - std::abs(value);
            }
            variable.write_statistics(range.whole ? std::floor(value) : value, row.first(block));
            row = row.subspan(block);
        }
    }

    Options options_;
};

HARMONIUM_PLUGIN(NoiseRows)
