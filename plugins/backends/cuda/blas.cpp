#include "blas.hpp"

#include "installation.hpp"

#include <dlfcn.h>

/// A function of the opened library, with the type that its header declares.
#define HARMONIUM_CUBLAS(function) reinterpret_cast<decltype(&(function))>(find_symbol(library_, #function))

namespace harmonium::cuda {
namespace {

void* find_symbol(void* library, const char* name) {
    void* symbol = dlsym(library, name);
    if (symbol == nullptr) {
        throw InputError("this machine's cuBLAS lacks ", name, "; install that of CUDA ", CUBLAS_VER_MAJOR);
    }
    return symbol;
}

cublasOperation_t operation(const Gemm::Factor& factor) { return factor.transposed ? CUBLAS_OP_T : CUBLAS_OP_N; }

} // namespace

Blas::Blas(const Options& options, cudaStream_t stream, void* workspace)
    : library_(open_cublas(text("libcublas.so.", CUBLAS_VER_MAJOR), HARMONIUM_TOOLKIT_LIBRARIES, options)),
      tf32_(options.flag("tf32")), status_text_(HARMONIUM_CUBLAS(cublasGetStatusString)),
      sgemm_(HARMONIUM_CUBLAS(cublasSgemm_v2)), set_pointer_mode_(HARMONIUM_CUBLAS(cublasSetPointerMode_v2)),
      handle_(nullptr, HARMONIUM_CUBLAS(cublasDestroy_v2)) {
    cublasHandle_t handle = nullptr;
    check(HARMONIUM_CUBLAS(cublasCreate_v2)(&handle), "cublasCreate");
    handle_.reset(handle);
    // Setting the stream resets the workspace, so it comes first.
    check(HARMONIUM_CUBLAS(cublasSetStream_v2)(handle, stream), "cublasSetStream");
    check(HARMONIUM_CUBLAS(cublasSetWorkspace_v2)(handle, workspace, workspace_bytes), "cublasSetWorkspace");
    check(HARMONIUM_CUBLAS(cublasSetMathMode)(handle, tf32_ ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH),
          "cublasSetMathMode");
}

std::string Blas::description() const {
    int version = 0;
    check(HARMONIUM_CUBLAS(cublasGetVersion_v2)(handle_.get(), &version), "cublasGetVersion");
    return text("cuBLAS ", version / 10000, ".", version / 100 % 100, ".", version % 100, tf32_ ? " with TF32" : "");
}

void Blas::multiply(const Gemm& gemm) {
    const bool is_stored = gemm.stored_scales != nullptr;
    if (const auto mode = is_stored ? CUBLAS_POINTER_MODE_DEVICE : CUBLAS_POINTER_MODE_HOST; mode != pointer_mode_) {
        check(set_pointer_mode_(handle_.get(), mode), "cublasSetPointerMode");
        pointer_mode_ = mode;
    }
    const float* alpha = is_stored ? gemm.stored_scales : &gemm.alpha;
    const float* beta = is_stored ? gemm.stored_scales + 1 : &gemm.beta;
    check(sgemm_(handle_.get(), operation(gemm.a), operation(gemm.b), gemm.m, gemm.n, gemm.k, alpha, gemm.a.data,
                 gemm.a.leading, gemm.b.data, gemm.b.leading, beta, gemm.c, gemm.c_leading),
          "cublasSgemm");
}

void Blas::check(cublasStatus_t status, const char* call) const {
    if (status != CUBLAS_STATUS_SUCCESS) {
        throw RunError("cuda: ", call, " failed: ", status_text_(status));
    }
}

} // namespace harmonium::cuda
