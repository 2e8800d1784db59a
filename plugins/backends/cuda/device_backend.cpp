#include "device_backend.hpp"

#include <algorithm>
#include <bit>
#include <harmonium/compute/ops.hpp>

namespace harmonium::cuda {
namespace {

/// A lane gets a few terms at least, since to add up the lanes takes steps too.
int lanes_for(int terms) {
    constexpr int fewest_terms = 4;
    return static_cast<int>(std::bit_floor<unsigned>(std::clamp(terms / fewest_terms, 1, Grid::warp)));
}

int leading_dimension(ConstMatrix matrix) {
    if (matrix.rows > 1 && matrix.stride > std::numeric_limits<int>::max()) {
        throw RunError("cuBLAS cannot multiply rows that lie ", matrix.stride, " elements apart");
    }
    return matrix.rows > 1 ? static_cast<int>(matrix.stride) : matrix.cols;
}

} // namespace

DeviceBackend::DeviceBackend(std::shared_ptr<OpenDevice> open, bool uses_graphs)
    : open_(std::move(open)), uses_graphs_(uses_graphs), recorder_(*open_->device, open_->pool, open_->copier),
      fused_step_(*this), spare_left_(*this), spare_right_(*this) {}

// The pool may free an idle block to make room, and recorded work may still name that.
void* DeviceBackend::allocate(std::size_t bytes) {
    recorder_.submit();
    return open_->pool.allocate(bytes);
}

void DeviceBackend::upload(const Transfer& transfer) {
    recorder_.submit();
    open_->copier.upload(transfer);
}

void DeviceBackend::download(const Transfer& transfer) {
    queue_download(transfer, [] {});
    synchronize();
}

void DeviceBackend::queue_download(const Transfer& transfer, const std::function<void()>& arrived) {
    recorder_.submit();
    open_->copier.queue_download(transfer, arrived);
}

void DeviceBackend::synchronize() {
    recorder_.submit();
    open_->copier.wait();
}

void DeviceBackend::begin_pass(Pass pass) {
    if (pass.repeated && uses_graphs_) {
        recorder_.prepare();
    }
    passes_.push_back(pass);
}

void DeviceBackend::end_pass() {
    passes_.pop_back();
    if (!is_recording()) {
        recorder_.submit();
    }
}

NativeSteps* DeviceBackend::native_steps() {
    return std::ranges::any_of(passes_, [](const Pass& pass) { return pass.tolerance > 0; }) ? &fused_step_ : nullptr;
}

Gemm::Factor DeviceBackend::factor(ConstMatrix matrix, bool transposed, Array<float>& spare) {
    // BLAS cannot read rows that overlap, such as those of View::repeated.
    if (matrix.rows > 1 && matrix.stride < matrix.cols) {
        spare.resize(matrix.rows, matrix.cols);
        copy(*this, spare, matrix);
        matrix = spare;
    }
    return {matrix.data, leading_dimension(matrix), transposed};
}

void DeviceBackend::multiply(Matrix out, std::span<const Product> products, bool add) {
    if (out.empty()) {
        return;
    }
    for (const Product& product : products) {
        if (product.depth() == 0) {
            continue;
        }
        // Read as column-major, a row-major matrix is its transpose, and out' = right' left'.
        const Gemm gemm{.m = out.cols,
                        .n = out.rows,
                        .k = product.depth(),
                        .alpha = product.scale,
                        .a = factor(product.right, product.transpose_right, spare_right_),
                        .b = factor(product.left, product.transpose_left, spare_left_),
                        .beta = add ? 1.0F : 0.0F,
                        .c = out.data,
                        .c_leading = leading_dimension(out)};
        is_recording() ? recorder_.add(gemm) : open_->device->multiply(gemm);
        add = true;
    }
    if (!add) {
        fill(*this, out, 0);
    }
}

void DeviceBackend::launch(const Kernel& kernel, const void* body, const Grid& grid) {
    Grid shared = grid;
    shared.lanes = lanes_for(kernel.sums_rows ? grid.cols : kernel.sums_steps ? grid.depth : 1);
    const std::int64_t threads = std::int64_t{grid.rows} * (kernel.sums_rows ? 1 : grid.cols) * shared.lanes;
    const std::int64_t warps = (threads + Grid::warp - 1) / Grid::warp;
    if (warps == 0) {
        return;
    }
    // Small blocks spread the small grids of an update over more multiprocessors.
    const std::int64_t warps_in_block = std::min<std::int64_t>(warps, 4);
    const std::int64_t blocks = (warps + warps_in_block - 1) / warps_in_block;
    if (blocks > std::numeric_limits<int>::max()) {
        throw RunError("a kernel over ", grid.rows, " x ", grid.cols, " elements is too large for one launch");
    }
    const Launch launch{.entry = open_->entries.find(kernel),
                        .blocks = static_cast<unsigned>(blocks),
                        .threads_per_block = static_cast<unsigned>(warps_in_block * Grid::warp),
                        .body = body,
                        .body_size = kernel.body_size,
                        .grid = shared};
    is_recording() ? recorder_.add(launch) : open_->device->launch(launch);
}

} // namespace harmonium::cuda
