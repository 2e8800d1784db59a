// The functions of the CUDA runtime that the cuda back end calls, with the limits that NVIDIA documents for them.
#include "driver.hpp"
#include "fatbin.hpp"
#include "program.hpp"

#include <algorithm>
#include <cstring>
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <limits>
#include <map>
#include <memory>
#include <set>
#include <utility>

using namespace harmonium;
using namespace harmonium::mock;

struct CUevent_st {
    Stream* stream = nullptr;
    std::size_t end = 0;
};

struct CUkern_st {
    Function function;
    std::vector<std::size_t> offsets = parameter_offsets(function);
    /// From its first launch on.
    std::unique_ptr<Program> program{};
};

struct CUlib_st {
    std::vector<CUkern_st> kernels;
};

struct CUgraph_st {
    std::vector<Work> nodes;
};

struct CUgraphExec_st {
    std::shared_ptr<const std::vector<Work>> nodes;
};

namespace {

thread_local bool is_capturing = false;

std::set<Stream*>& streams() {
    static auto& all = *new std::set<Stream*>;
    return all;
}

/// By their ends.
std::map<const std::byte*, std::vector<std::byte>>& pinned_blocks() {
    static auto& all = *new std::map<const std::byte*, std::vector<std::byte>>;
    return all;
}

bool is_pinned(const void* address, std::size_t bytes) {
    const auto* first = static_cast<const std::byte*>(address);
    const auto block = pinned_blocks().upper_bound(first);
    return block != pinned_blocks().end() && first >= block->second.data() && first + bytes <= block->first;
}

template <class Body> cudaError_t also_in_capture(const char* function, const Body& body) {
    return succeeds(function, body) ? cudaSuccess : cudaErrorUnknown;
}

template <class Body> cudaError_t call(const char* function, const Body& body) {
    return also_in_capture(function, [&](Driver& own) {
        require(!is_capturing, "a capture may only launch and multiply");
        body(own);
    });
}

void wait_for(Driver& own, Stream& stream) {
    ++own.counts.waits;
    stream.run_until(stream.end());
}

struct Copy {
    void* to;
    std::size_t to_pitch;
    const void* from;
    std::size_t from_pitch;
    std::size_t width;
    std::size_t height;
};

void queue_copy(Driver& own, const Copy& copy, cudaMemcpyKind kind, Stream& stream) {
    const bool is_upload = kind == cudaMemcpyHostToDevice;
    const std::size_t to_span = (copy.height - 1) * copy.to_pitch + copy.width;
    const std::size_t from_span = (copy.height - 1) * copy.from_pitch + copy.width;
    auto* to = is_upload ? own.memory.reach(copy.to, to_span) : static_cast<std::byte*>(copy.to);
    const auto* from = is_upload ? static_cast<const std::byte*>(copy.from) : own.memory.reach(copy.from, from_span);
    stream.add([to, from, copy] {
        for (std::size_t row = 0; row < copy.height; ++row) {
            std::memcpy(to + row * copy.to_pitch, from + row * copy.from_pitch, copy.width);
        }
    });
    own.counts.uploads += is_upload ? 1 : 0;
    if (!(is_upload ? is_pinned(from, from_span) : is_pinned(to, to_span))) {
        wait_for(own, stream);
    }
}

CUresult kernel_name(const char** name, CUkernel kernel) {
    *name = kernel->function.name.c_str();
    return CUDA_SUCCESS;
}

CUresult kernel_parameter(CUkernel kernel, std::size_t index, std::size_t* offset, std::size_t* size) {
    if (index >= kernel->function.parameters.size()) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    *offset = kernel->offsets[index];
    *size = kernel->function.parameters[index].size;
    return CUDA_SUCCESS;
}

} // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): NVIDIA's names change between Toolkits.

const char* cudaGetErrorString(cudaError_t /*error*/) { return driver().complaint.c_str(); }
const char* cudaGetErrorName(cudaError_t /*error*/) { return "on the mock"; }

cudaError_t cudaDriverGetVersion(int* version) {
    *version = CUDART_VERSION;
    return cudaSuccess;
}

// The driver gives nothing that is newer than the version asked for.
cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned version,
                                             unsigned long long /*flags*/,
                                             cudaDriverEntryPointQueryResult* /*status*/) {
    *function = nullptr;
    if (std::string_view(name) == "cuKernelGetName" && version >= 12030) {
        *function = reinterpret_cast<void*>(kernel_name);
    } else if (std::string_view(name) == "cuKernelGetParamInfo" && version >= 12040) {
        *function = reinterpret_cast<void*>(kernel_parameter);
    }
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
    return call(__func__, [&](Driver& own) {
        require(own.hardware.devices > 0, "no CUDA-capable device is detected");
        *count = own.hardware.devices;
    });
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*device*/) {
    return call(__func__, [&](Driver& own) {
        *properties = {};
        std::ranges::copy(std::string_view("a mock that runs PTX"), std::begin(properties->name));
        properties->major = own.hardware.capability / 10;
        properties->minor = own.hardware.capability % 10;
    });
}

cudaError_t cudaSetDevice(int device) {
    return also_in_capture(__func__, [&](Driver& own) {
        require(device >= 0 && device < own.hardware.devices, "there is no such device");
        current_device() = device;
    });
}

cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
    return call(__func__, [&](Driver& own) { *total = *free = own.hardware.free_bytes; });
}

cudaError_t cudaMalloc(void** memory, std::size_t bytes) {
    bool fits = true;
    const cudaError_t status = call(__func__, [&](Driver& own) {
        fits = bytes <= std::min(own.hardware.free_bytes, Memory::largest_block);
        if (fits) {
            ++own.counts.allocations;
            own.hardware.free_bytes -= bytes;
            // NOLINTNEXTLINE(performance-no-int-to-ptr): the host never follows it.
            *memory = reinterpret_cast<void*>(own.memory.allocate(bytes));
        }
    });
    return fits ? status : cudaErrorMemoryAllocation;
}

cudaError_t cudaFree(void* memory) {
    return call(__func__, [&](Driver& own) {
        for (Stream* stream : streams()) {
            if (stream->done() < stream->end()) {
                wait_for(own, *stream);
            }
        }
        own.hardware.free_bytes += own.memory.release(reinterpret_cast<std::uint64_t>(memory));
    });
}

cudaError_t cudaMallocHost(void** memory, std::size_t bytes) {
    return call(__func__, [&](Driver& own) {
        ++own.counts.allocations;
        std::vector<std::byte> block(bytes);
        *memory = block.data();
        pinned_blocks()[static_cast<const std::byte*>(*memory) + bytes] = std::move(block);
    });
}

cudaError_t cudaFreeHost(void* memory) {
    return call(__func__, [&](Driver& /*own*/) {
        require(is_pinned(memory, 1), "this memory is not pinned");
        pinned_blocks().erase(pinned_blocks().upper_bound(static_cast<const std::byte*>(memory)));
    });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind, cudaStream_t stream) {
    return call(__func__, [&](Driver& own) { queue_copy(own, {to, bytes, from, bytes, bytes, 1}, kind, *stream); });
}

cudaError_t cudaMemcpy2DAsync(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch,
                              std::size_t width, std::size_t height, cudaMemcpyKind kind, cudaStream_t stream) {
    return call(__func__, [&](Driver& own) {
        require(std::min(to_pitch, from_pitch) >= width &&
                    std::max(to_pitch, from_pitch) <= std::numeric_limits<int>::max(),
                "a copy has an invalid pitch");
        queue_copy(own, {to, to_pitch, from, from_pitch, width, height}, kind, *stream);
    });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
    return call(__func__, [&](Driver& own) {
        streams().insert(*stream = new CUstream_st);
        own.opened_device = current_device();
        own.opened_at = steady_seconds();
    });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    return call(__func__, [&](Driver& /*own*/) {
        streams().erase(stream);
        delete stream;
    });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    return call(__func__, [&](Driver& own) { wait_for(own, *stream); });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
    return call(__func__, [&](Driver& /*own*/) { *event = new CUevent_st; });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    return call(__func__, [&](Driver& /*own*/) { delete event; });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    return call(__func__, [&](Driver& /*own*/) { *event = {stream, stream->end()}; });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    return call(__func__, [&](Driver& own) {
        if (event->stream != nullptr && event->stream->done() < event->end) {
            ++own.counts.event_waits;
            event->stream->run_until(event->end);
        }
    });
}

cudaError_t cudaLibraryLoadData(cudaLibrary_t* library, const void* fatbin, cudaJitOption* /*jit_options*/,
                                void** /*jit_values*/, unsigned /*jit_count*/, cudaLibraryOption* /*options*/,
                                void** /*values*/, unsigned /*count*/) {
    return call(__func__, [&](Driver& own) {
        ++own.counts.loads;
        auto loaded = std::make_unique<CUlib_st>();
        for (Function& function : entry_points(read_fatbin(fatbin).ptx)) {
            loaded->kernels.push_back({std::move(function)});
        }
        *library = loaded.release();
    });
}

cudaError_t cudaLibraryUnload(cudaLibrary_t library) {
    return call(__func__, [&](Driver& /*own*/) { delete library; });
}

cudaError_t cudaLibraryGetKernelCount(unsigned* count, cudaLibrary_t library) {
    return call(__func__, [&](Driver& /*own*/) { *count = library->kernels.size(); });
}

cudaError_t cudaLibraryEnumerateKernels(cudaKernel_t* kernels, unsigned count, cudaLibrary_t library) {
    return call(__func__, [&](Driver& /*own*/) {
        for (unsigned index = 0; index < count; ++index) {
            kernels[index] = &library->kernels.at(index);
        }
    });
}

// A launch copies its arguments at once, so a graph keeps those that it was captured with.
cudaError_t cudaLaunchKernel(const void* handle, dim3 blocks, dim3 threads, void** arguments,
                             std::size_t /*shared_bytes*/, cudaStream_t stream) {
    return also_in_capture(__func__, [&](Driver& own) {
        require(blocks.x > 0 && threads.x > 0 && threads.x <= 1024 && blocks.y * blocks.z * threads.y * threads.z == 1,
                "a launch has an invalid shape");
        auto* kernel = static_cast<CUkern_st*>(const_cast<void*>(handle));
        if (!kernel->program) {
            kernel->program = std::make_unique<Program>(kernel->function, own.memory);
        }
        std::vector<std::byte> parameters(kernel->offsets.back());
        for (std::size_t index = 0; index < kernel->function.parameters.size(); ++index) {
            std::memcpy(&parameters[kernel->offsets[index]], arguments[index], kernel->function.parameters[index].size);
        }
        ++own.counts.launches;
        own.counts.threads += long{blocks.x} * threads.x;
        stream->add([kernel, blocks, threads, parameters = std::move(parameters)] {
            try {
                kernel->program->run(blocks.x, threads.x, parameters);
            } catch (const RunError& fault) {
                throw RunError(fault.what(), ", in ", kernel->function.name);
            }
        });
    });
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
    return call(__func__, [&](Driver& own) {
        ++own.counts.captures;
        stream->captured.emplace();
        is_capturing = true;
    });
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
    is_capturing = false;
    return call(__func__, [&](Driver& /*own*/) {
        std::optional<std::vector<Work>> nodes = std::exchange(stream->captured, std::nullopt);
        if (!nodes) {
            throw RunError("the stream is not being captured");
        }
        *graph = new CUgraph_st{std::move(*nodes)};
    });
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
    return call(__func__, [&](Driver& /*own*/) { delete graph; });
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* made, cudaGraph_t graph, unsigned long long /*flags*/) {
    return call(__func__, [&](Driver& /*own*/) {
        *made = new CUgraphExec_st{std::make_shared<const std::vector<Work>>(graph->nodes)};
    });
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph) {
    return call(__func__, [&](Driver& /*own*/) { delete graph; });
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream) {
    return call(__func__, [&](Driver& own) {
        ++own.counts.replays;
        own.counts.replayed_nodes += std::ssize(*graph->nodes);
        stream->add([nodes = graph->nodes] { std::ranges::for_each(*nodes, [](const Work& node) { node(); }); });
    });
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
