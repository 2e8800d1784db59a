#include "cuda_device.hpp"

#include "blas.hpp"

#include <algorithm>
#include <cuda.h>
#include <cuda_runtime_api.h>

namespace harmonium::cuda {
namespace {

void check(cudaError_t status, const char* call) {
    if (status != cudaSuccess) {
        throw RunError("cuda: ", call, " failed: ", cudaGetErrorString(status), " (", cudaGetErrorName(status), ")");
    }
}

void check(CUresult status, const char* call) {
    if (status != CUDA_SUCCESS) {
        throw RunError("cuda: ", call, " failed with the driver's status ", static_cast<int>(status));
    }
}

/// A destructor cannot throw, and these fail only after an error that the next checked call reports.
struct Destroy {
    void operator()(cudaStream_t stream) const { cudaStreamDestroy(stream); }
    void operator()(cudaEvent_t event) const { cudaEventDestroy(event); }
    void operator()(cudaLibrary_t library) const { cudaLibraryUnload(library); }
    void operator()(cudaGraph_t graph) const { cudaGraphDestroy(graph); }
    void operator()(cudaGraphExec_t graph) const { cudaGraphExecDestroy(graph); }
    void operator()(std::byte* pinned) const { cudaFreeHost(pinned); }
    void operator()(void* memory) const { cudaFree(memory); }
};

template <class Handle> using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy>;

/// A function of the driver, which the plugin does not link.
template <class Function> Function* driver_function(const char* name) {
    void* function = nullptr;
    check(cudaGetDriverEntryPointByVersion(name, &function, oldest_driver, cudaEnableDefault), name);
    if (function == nullptr) {
        throw InputError("the NVIDIA driver lacks ", name, "; update it, or use --backend cpu");
    }
    return reinterpret_cast<Function*>(function);
}

/// Destroying one does not end a replay that is under way.
class CudaGraph final : public Graph {
  public:
    CudaGraph(int device, cudaStream_t stream, cudaGraph_t captured) : device_(device), stream_(stream) {
        cudaGraphExec_t graph = nullptr;
        check(cudaGraphInstantiate(&graph, captured, 0), "cudaGraphInstantiate");
        graph_.reset(graph);
    }

    void replay() override {
        check(cudaSetDevice(device_), "cudaSetDevice");
        check(cudaGraphLaunch(graph_.get(), stream_), "cudaGraphLaunch");
    }

  private:
    int device_;
    cudaStream_t stream_;
    Owned<cudaGraphExec_t> graph_;
};

class CudaDevice final : public Device {
  public:
    CudaDevice(const Installation& installation, int index, const Options& options) : index_(index) {
        cudaDeviceProp properties{};
        check(cudaGetDeviceProperties(&properties, index_), "cudaGetDeviceProperties");
        name_ = text(properties.name, ", compute capability ", properties.major, ".", properties.minor);
        if (10 * properties.major + properties.minor < HARMONIUM_OLDEST_GPU) {
            throw options.error("device", name_, ", is too old for this build, which needs ", HARMONIUM_OLDEST_GPU / 10,
                                ".", HARMONIUM_OLDEST_GPU % 10, "; choose another, or use --backend cpu");
        }
        name_ += text("; driver for CUDA ", version_text(installation.driver_version));

        select();
        kernel_name_ = driver_function<decltype(cuKernelGetName)>("cuKernelGetName");
        kernel_parameter_ = driver_function<decltype(cuKernelGetParamInfo)>("cuKernelGetParamInfo");
        cudaStream_t stream = nullptr;
        check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
        stream_.reset(stream);
        for (Owned<cudaEvent_t>& mark : marks_) {
            cudaEvent_t event = nullptr;
            check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "cudaEventCreateWithFlags");
            mark.reset(event);
        }
        workspace_.reset(allocate(Blas::workspace_bytes));
        if (!workspace_) {
            throw options.error("device", "device ", index_, " has no room for the ", bytes_text(Blas::workspace_bytes),
                                " that cuBLAS works in; choose another, or use --backend cpu");
        }
        blas_ = std::make_unique<Blas>(options, stream, workspace_.get());
    }

    ~CudaDevice() override { wait_quietly(); }

    std::string description() const override { return text("cuda (", name_, "; ", blas_->description(), ")"); }

    std::uint64_t free_bytes() const override {
        select();
        std::size_t free = 0;
        std::size_t total = 0;
        check(cudaMemGetInfo(&free, &total), "cudaMemGetInfo");
        return free;
    }

    void* allocate(std::size_t bytes) override {
        select();
        void* memory = nullptr;
        const cudaError_t status = cudaMalloc(&memory, bytes);
        if (status == cudaErrorMemoryAllocation) {
            return nullptr;
        }
        check(status, "cudaMalloc");
        return memory;
    }

    void release(std::span<void* const> blocks) noexcept override {
        wait_quietly();
        std::ranges::for_each(blocks, Destroy());
    }

    std::byte* allocate_pinned(std::size_t bytes) override {
        select();
        void* memory = nullptr;
        check(cudaMallocHost(&memory, bytes), "cudaMallocHost");
        return pinned_.emplace_back(static_cast<std::byte*>(memory)).get();
    }

    void copy_to_device(const Transfer& transfer) override { copy(transfer, cudaMemcpyHostToDevice); }
    void copy_to_host(const Transfer& transfer) override { copy(transfer, cudaMemcpyDeviceToHost); }

    void set_mark(int mark) override {
        select();
        check(cudaEventRecord(marks_.at(mark).get(), stream_.get()), "cudaEventRecord");
    }

    void wait_for_mark(int mark) override {
        select();
        check(cudaEventSynchronize(marks_.at(mark).get()), "cudaEventSynchronize");
    }

    void synchronize() override {
        select();
        check(cudaStreamSynchronize(stream_.get()), "cudaStreamSynchronize");
    }

    std::vector<EntryPoint> load(std::span<const unsigned char> fatbin) override {
        select();
        cudaLibrary_t library = nullptr;
        check(cudaLibraryLoadData(&library, fatbin.data(), nullptr, nullptr, 0, nullptr, nullptr, 0),
              "cudaLibraryLoadData");
        libraries_.emplace_back(library);
        unsigned count = 0;
        check(cudaLibraryGetKernelCount(&count, library), "cudaLibraryGetKernelCount");
        std::vector<cudaKernel_t> kernels(count);
        if (count > 0) {
            check(cudaLibraryEnumerateKernels(kernels.data(), count, library), "cudaLibraryEnumerateKernels");
        }
        std::vector<EntryPoint> entries;
        for (cudaKernel_t kernel : kernels) {
            const char* name = nullptr;
            check(kernel_name_(&name, kernel), "cuKernelGetName");
            entries.push_back({name, kernel});
        }
        return entries;
    }

    std::size_t parameter_size(void* entry, int index) override {
        select();
        std::size_t offset = 0;
        std::size_t size = 0;
        check(kernel_parameter_(static_cast<CUkernel>(entry), index, &offset, &size), "cuKernelGetParamInfo");
        return size;
    }

    void launch(const Launch& launch) override {
        select();
        std::array<void*, 2> arguments{const_cast<void*>(launch.body), const_cast<Grid*>(&launch.grid)};
        check(cudaLaunchKernel(launch.entry, dim3(launch.blocks), dim3(launch.threads_per_block), arguments.data(), 0,
                               stream_.get()),
              "cudaLaunchKernel");
    }

    void multiply(const Gemm& gemm) override {
        select();
        blas_->multiply(gemm);
    }

    // In the thread-local mode, another thread's back end may go on allocating meanwhile.
    std::unique_ptr<Graph> capture(const std::function<void()>& work) override {
        select();
        check(cudaStreamBeginCapture(stream_.get(), cudaStreamCaptureModeThreadLocal), "cudaStreamBeginCapture");
        std::exception_ptr failure;
        try {
            work();
        } catch (...) {
            failure = std::current_exception();
        }
        cudaGraph_t graph = nullptr;
        const cudaError_t status = cudaStreamEndCapture(stream_.get(), &graph);
        const Owned<cudaGraph_t> captured(graph);
        if (failure) {
            std::rethrow_exception(failure);
        }
        check(status, "cudaStreamEndCapture");
        return std::make_unique<CudaGraph>(index_, stream_.get(), graph);
    }

  private:
    /// The current device belongs to the calling thread, and a back end may pass from one thread to another.
    void select() const { check(cudaSetDevice(index_), "cudaSetDevice"); }

    void wait_quietly() const noexcept {
        cudaSetDevice(index_);
        cudaStreamSynchronize(stream_.get());
    }

    void copy(const Transfer& transfer, cudaMemcpyKind direction) {
        select();
        const auto& [to, to_stride, from, from_stride, bytes, rows] = transfer;
        if (rows == 1 || (to_stride == bytes && from_stride == bytes)) {
            check(cudaMemcpyAsync(to, from, rows * bytes, direction, stream_.get()), "cudaMemcpyAsync");
        } else {
            check(cudaMemcpy2DAsync(to, to_stride, from, from_stride, bytes, rows, direction, stream_.get()),
                  "cudaMemcpy2DAsync");
        }
    }

    int index_;
    std::string name_;
    decltype(&cuKernelGetName) kernel_name_ = nullptr;
    decltype(&cuKernelGetParamInfo) kernel_parameter_ = nullptr;
    Owned<cudaStream_t> stream_;
    std::array<Owned<cudaEvent_t>, marks> marks_;
    std::vector<Owned<std::byte*>> pinned_;
    std::vector<Owned<cudaLibrary_t>> libraries_;
    Owned<void*> workspace_;
    std::unique_ptr<Blas> blas_;
};

} // namespace

Installation find_installation() {
    Installation found{.runtime_version = CUDART_VERSION};
    const cudaError_t counted = cudaGetDeviceCount(&found.devices);
    if (counted != cudaSuccess) {
        found.devices = 0;
        found.complaint = cudaGetErrorString(counted);
    }
    // The Toolkit's stub of the driver only serves the linker.
    if (counted != cudaErrorStubLibrary) {
        check(cudaDriverGetVersion(&found.driver_version), "cudaDriverGetVersion");
    }
    return found;
}

std::unique_ptr<Device> make_device(const Installation& installation, int index, const Options& options) {
    return std::make_unique<CudaDevice>(installation, index, options);
}

} // namespace harmonium::cuda
