#pragma once

#include "device.hpp"

#include <cublas_v2.h>
#include <memory>

namespace harmonium::cuda {

/// cuBLAS on one stream of the current device. The library is over 500 MB, so it is opened here and not
/// when the plugin loads.
class Blas {
  public:
    /// What cuBLAS recommends for the newest devices. With a workspace of its own, a product allocates nothing.
    static constexpr std::size_t workspace_bytes = 32 << 20;

    Blas(const Options& options, cudaStream_t stream, void* workspace);

    std::string description() const;
    void multiply(const Gemm& gemm);

  private:
    void check(cublasStatus_t status, const char* call) const;

    void* library_;
    bool tf32_;
    decltype(&cublasGetStatusString) status_text_;
    decltype(&cublasSgemm_v2) sgemm_;
    decltype(&cublasSetPointerMode_v2) set_pointer_mode_;
    cublasPointerMode_t pointer_mode_ = CUBLAS_POINTER_MODE_HOST;
    std::unique_ptr<cublasContext, decltype(&cublasDestroy_v2)> handle_;
};

} // namespace harmonium::cuda
