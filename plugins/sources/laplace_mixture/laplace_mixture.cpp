#include <algorithm>
#include <cmath>
#include <harmonium/source.hpp>
#include <numbers>
#include <numeric>

using namespace harmonium;

class LaplaceMixture final : public Source {
  public:
    static constexpr auto name = "laplace_mixture";
    static constexpr auto summary = "Independent Laplace sources of variance 1, mixed by a random matrix";
    static constexpr std::array options{
        Option::integer("rows", 10000, "how many rows to draw").at_least(1),
        Option::integer("sources", 2, "the number of sources, and so of columns").at_least(1).at_most(1024),
    };

    explicit LaplaceMixture(const Context& context)
        : count_(context.options.integer("rows")), width_(context.options.integer("sources")) {}

    Table read(ReadRequest& request) override {
        require_memory(static_cast<double>(count_) * width_ * sizeof(float), "the rows of laplace_mixture");
        Table data{.rows = Rows(width_), .mixing = draw_mixing(request.shared)};
        data.rows.reserve(count_);
        const View<const double> mixing = view_of(data.mixing, width_, width_);
        constexpr int block = 256;
        std::vector<float> sources(static_cast<std::size_t>(block) * width_);
        std::vector<float> mixed(sources.size());
        for (int left = count_; left > 0; left -= block) {
            const Matrix s = view_of(sources, std::min(block, left), width_);
            const Matrix x = view_of(mixed, s.rows, width_);
            request.random.fill_uniform(s);
            std::transform(s.data, s.data + s.size(), s.data, laplace_quantile);
            for (int row = 0; row < s.rows; ++row) {
                for (int col = 0; col < width_; ++col) {
                    x(row, col) = static_cast<float>(
                        std::inner_product(&mixing(col, 0), &mixing(col, 0) + width_, &s(row, 0), 0.0));
                }
            }
            data.rows.append(x);
        }
        return data;
    }

  private:
    /// Of the density exp(-√2 |s|) / √2.
    static float laplace_quantile(float share) {
        return std::copysign(std::log(2 * std::min(share, 1 - share)), share - 0.5F) / std::numbers::sqrt2_v<float>;
    }

    /// The identity plus normal entries with the variance 1 / (4 sources). The sum is seldom near singular,
    /// where whitening would have to drop a direction.
    std::vector<double> draw_mixing(Random shared) const {
        std::vector<float> normals(static_cast<std::size_t>(width_) * width_);
        shared.fill_normal(view_of(normals, width_, width_));
        std::vector<double> mixing(normals.size());
        for (std::size_t index = 0; index < mixing.size(); ++index) {
            mixing[index] = normals[index] / (2 * std::sqrt(width_)) + (index % (width_ + 1) == 0 ? 1 : 0);
        }
        return mixing;
    }

    int count_;
    int width_;
};

HARMONIUM_PLUGIN(LaplaceMixture)
