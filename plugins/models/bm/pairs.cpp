#include "pairs.hpp"

#include <harmonium/compute/kernel.hpp>
#include <harmonium/compute/ops.hpp>

namespace harmonium::bm {
namespace {

/// A kernel that reads a matrix along its columns takes so many at a time, whose lines then stay in the cache.
constexpr int strip = 64;

struct CopyUpper {
    Matrix out;
    ConstMatrix in;
    View<const int> variables;
    HM_FN void operator()(int i, int j) const { out(i, j) = math::select(variables[i] < variables[j], in(i, j), 0); }
};

/// Columns from `first` on, from the diagonal down.
struct MirrorStrip {
    Matrix out;
    ConstMatrix upper;
    View<const int> variables;
    int first;
    HM_FN void operator()(int row, int col) const {
        const int i = first + row;
        const int j = first + col;
        out(i, j) += math::select(variables[j] < variables[i], upper(j, i), 0);
    }
};

/// M + M' - μ g' - g μ' above the diagonal, in the columns from `first` on.
struct CenterStrip {
    Matrix out;
    ConstMatrix products;
    ConstMatrix bias;
    ConstMatrix offsets;
    View<const int> variables;
    int first;
    HM_FN void operator()(int i, int col) const {
        const int j = first + col;
        const float sum = products(i, j) + products(j, i) - offsets[i] * bias[j] - bias[i] * offsets[j];
        out(i, j) = math::select(variables[i] < variables[j], sum, 0);
    }
};

} // namespace

Pairs::Pairs(Backend& backend, const Energy& energy)
    : backend_(backend), energy_(energy), symmetric_(backend, units() + 1, units() + margin),
      fields_(backend, units() + margin), inputs_(backend), means_(backend), products_(backend) {
    fill(backend, symmetric_, 0);
    fill(backend, fields_, 0);
    follow();
}

void Pairs::follow() {
    for_each(backend_, {units(), units()}, CopyUpper{symmetric_, energy_.couplings, energy_.variables});
    for (int first = 0; first < units(); first += strip) {
        for_each(backend_, {units() - first, std::min(strip, units() - first)},
                 MirrorStrip{symmetric_, energy_.couplings, energy_.variables, first});
    }
    const Matrix own = fields_.view().col_range(0, units());
    copy(backend_, own, energy_.bias);
    multiply(backend_, own, {.left = energy_.offsets, .right = couplings(), .scale = -1}, true);
}

Matrix Pairs::conditional_means(const Layer& layer, ConstMatrix states) {
    inputs_.resize(states.rows, units());
    means_.resize(states.rows, units());
    multiply(backend_, inputs_, {.left = states, .right = couplings()});
    layer.cumulant(1, fields(), inputs_, means_);
    return means_;
}

void Pairs::weigh(const Batch& data, Matrix values) {
    if (data.weighted()) {
        scale_rows(backend_, values, values, data.weights);
    }
}

void Pairs::center(ConstMatrix bias, Matrix couplings) {
    for (int first = 0; first < units(); first += strip) {
        const int end = std::min(first + strip, units());
        for_each(backend_, {end, end - first},
                 CenterStrip{couplings, products_, bias, energy_.offsets, energy_.variables, first});
    }
}

// With e = x less its conditional mean, a coupling gets d_i e_j + e_i d_j.
void Pairs::pseudo_likelihood_gradient(const Layer& layer, const Batch& data, Matrix bias, Matrix couplings) {
    const float each = data.mass / static_cast<float>(data.rows());
    const Matrix errors = conditional_means(layer, data.visible);
    combine(backend_, errors, each, data.visible, -each, errors);
    weigh(data, errors);
    sum_columns(backend_, bias, errors, 1);
    products_.resize(units(), units());
    multiply(backend_, products_, {.left = data.visible, .right = errors, .transpose_left = true});
    center(bias, couplings);
}

void Pairs::likelihood_gradient(const Batch& data, ConstMatrix samples, Matrix bias, Matrix couplings) {
    const float of_data = data.mass / static_cast<float>(data.rows());
    const float of_samples = -data.mass / static_cast<float>(samples.rows);
    means_.resize(data.rows(), units());
    copy(backend_, means_, data.visible);
    weigh(data, means_);
    sum_columns(backend_, bias, means_, of_data);
    sum_columns(backend_, bias, samples, of_samples, true);
    products_.resize(units(), units());
    backend_.multiply(
        products_,
        std::array{Product{.left = data.visible, .right = means_, .transpose_left = true, .scale = of_data / 2},
                   Product{.left = samples, .right = samples, .transpose_left = true, .scale = of_samples / 2}},
        false);
    center(bias, couplings);
}

} // namespace harmonium::bm
