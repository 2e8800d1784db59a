#include "blas_product.hpp"
#include "pattern.hpp"

#include "tiling.hpp"

#include <cblas.h>
#include <harmonium/compute/serial_blas.hpp>

namespace harmonium::cpu {
namespace {

int leading_dimension(ConstMatrix matrix) { return std::max({static_cast<int>(matrix.stride), matrix.cols, 1}); }

/// Every tile packs its parts of both factors again, so tiles stay large and near square, and halve
/// until there are enough for 16 threads or they would get too small.
Tiling tiling_for(Matrix out, int depth) {
    constexpr double least_work = 1.5e6;
    constexpr int enough = 64;
    Tiling tiling{.rows = out.rows, .cols = out.cols, .strips = 1, .bands = 1, .step = 16};
    const double work = static_cast<double>(out.size()) * std::max(depth, 16) * (out.rows < 16 ? 16.0 / out.rows : 1);
    while (tiling.count() < enough && work / tiling.count() >= 2 * least_work) {
        const int height = out.rows / tiling.bands;
        const int width = out.cols / tiling.strips;
        if (std::max(height, width) < (tiling.count() < 2 ? 32 : 160)) {
            break;
        }
        (width >= height ? tiling.strips : tiling.bands) *= 2;
    }
    return tiling;
}

} // namespace

std::string blas_description() {
    // OpenBLAS builds this text in a buffer that all threads share.
    static const std::string config = openblas_get_config();
    return text(config.substr(0, config.find(' ', config.find(' ') + 1)), ", core ", openblas_get_corename());
}

bool suits_blas(const Product& product) {
    const auto has_own_rows = [](ConstMatrix matrix) { return matrix.rows == 1 || matrix.stride >= matrix.cols; };
    return has_own_rows(product.left) && has_own_rows(product.right) && looks_dense(product.left);
}

void multiply_by_blas(ThreadPool& pool, Matrix out, const Product& product, bool add) {
    const SerialBlas serial;
    const Tiling tiling = tiling_for(out, product.depth());
    pool.run(tiling.count(), true, [&](int index, int /*thread*/) {
        const Tile tile = tiling[index];
        const float* left =
            product.transpose_left ? &product.left(0, tile.first_row) : &product.left(tile.first_row, 0);
        const float* right =
            product.transpose_right ? &product.right(tile.first_col, 0) : &product.right(0, tile.first_col);
        cblas_sgemm(CblasRowMajor, product.transpose_left ? CblasTrans : CblasNoTrans,
                    product.transpose_right ? CblasTrans : CblasNoTrans, tile.end_row - tile.first_row,
                    tile.end_col - tile.first_col, product.depth(), product.scale, left,
                    leading_dimension(product.left), right, leading_dimension(product.right), add ? 1.0F : 0.0F,
                    &out(tile.first_row, tile.first_col), leading_dimension(out));
    });
}

} // namespace harmonium::cpu
