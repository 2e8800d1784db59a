// The functions of cuBLAS that the cuda back end calls.
#include "driver.hpp"

#include <algorithm>
#include <cublas_v2.h>

using namespace harmonium::mock;

struct cublasContext {
    Stream* stream = nullptr;
    bool has_workspace = false;
    cublasPointerMode_t pointer_mode = CUBLAS_POINTER_MODE_HOST;
};

namespace {

template <class Body> cublasStatus_t call(const char* function, const Body& body) {
    return succeeds(function, body) ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

/// A column-major matrix in the device's memory, or the transpose of one.
struct Operand {
    const float* address;
    long leading;
    int rows;
    int cols;
    bool is_transposed = false;

    int stored_rows() const { return is_transposed ? cols : rows; }
    long row_step() const { return is_transposed ? leading : 1; }
    long col_step() const { return is_transposed ? 1 : leading; }
    float* reach(Memory& memory) const {
        const long count = (rows - 1) * row_step() + (cols - 1) * col_step() + 1;
        return reinterpret_cast<float*>(memory.reach(address, count * sizeof(float)));
    }
};

/// In the host's memory it is read at the call, and in the device's when the product runs.
class Scale {
  public:
    Scale(const float* given, cublasPointerMode_t mode)
        : address_(mode == CUBLAS_POINTER_MODE_DEVICE ? given : nullptr), value_(address_ != nullptr ? 0 : *given) {}

    float read(Memory& memory) const {
        return address_ != nullptr ? *Operand{address_, 1, 1, 1}.reach(memory) : value_;
    }

  private:
    const float* address_;
    float value_;
};

/// As in BLAS, C is not read when beta is 0.
void multiply(Memory& memory, float alpha, const Operand& a, const Operand& b, float beta, const Operand& c) {
    thread_local std::vector<float> scratch;
    scratch.resize(static_cast<std::size_t>(a.rows) * (a.cols + 1));
    float* sums = scratch.data();
    float* left = sums + a.rows;
    const float* given = a.reach(memory);
    for (long k = 0; k < a.cols; ++k) {
        for (int row = 0; row < a.rows; ++row) {
            left[k * a.rows + row] = given[row * a.row_step() + k * a.col_step()];
        }
    }
    const float* right = b.reach(memory);
    float* out = c.reach(memory);
    for (long col = 0; col < c.cols; ++col, out += c.leading) {
        std::fill_n(sums, c.rows, 0);
        for (long k = 0; k < a.cols; ++k) {
            const float factor = right[k * b.row_step() + col * b.col_step()];
#pragma omp simd
            for (int row = 0; row < c.rows; ++row) {
                sums[row] += left[k * a.rows + row] * factor;
            }
        }
        for (int row = 0; row < c.rows; ++row) {
            out[row] = alpha * sums[row] + (beta == 0 ? 0 : beta * out[row]);
        }
    }
}

} // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): NVIDIA's names change between Toolkits.

const char* cublasGetStatusString(cublasStatus_t /*status*/) { return driver().complaint.c_str(); }

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
    return call(__func__, [&](Driver& own) {
        ++own.counts.cublas_handles;
        *handle = new cublasContext;
    });
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
    return call(__func__, [&](Driver& /*own*/) { delete handle; });
}

cublasStatus_t cublasGetVersion(cublasHandle_t /*handle*/, int* version) {
    *version = CUBLAS_VERSION;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
    handle->stream = stream;
    handle->has_workspace = false;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, std::size_t /*bytes*/) {
    handle->has_workspace = workspace != nullptr;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t /*handle*/, cublasMath_t /*mode*/) { return CUBLAS_STATUS_SUCCESS; }

cublasStatus_t cublasSetPointerMode(cublasHandle_t handle, cublasPointerMode_t mode) {
    handle->pointer_mode = mode;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t turn_a, cublasOperation_t turn_b, int m, int n,
                           int k, const float* alpha, const float* a, int a_leading, const float* b, int b_leading,
                           const float* beta, float* c, int c_leading) {
    return call(__func__, [&](Driver& own) {
        const Operand left{a, a_leading, m, k, turn_a != CUBLAS_OP_N};
        const Operand right{b, b_leading, k, n, turn_b != CUBLAS_OP_N};
        const Operand out{c, c_leading, m, n};
        require(handle->stream != nullptr && handle->has_workspace, "a product would allocate, or leave the stream");
        require(m > 0 && n > 0 && k > 0, "a product is empty");
        for (const Operand& operand : {left, right, out}) {
            require(operand.leading >= operand.stored_rows(), "a product has too small a leading dimension");
        }
        ++own.counts.products;
        handle->stream->add([=, &memory = own.memory, first = Scale(alpha, handle->pointer_mode),
                             second = Scale(beta, handle->pointer_mode)] {
            multiply(memory, first.read(memory), left, right, second.read(memory), out);
        });
    });
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
