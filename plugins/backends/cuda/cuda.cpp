#include "cuda_device.hpp"
#include "device_backend.hpp"

namespace harmonium::cuda {
namespace {

class Cuda final : public DeviceBackend {
  public:
    static constexpr auto name = "cuda";
    static constexpr auto summary = "An NVIDIA GPU: the plugins' own kernels, and cuBLAS for products";
    static constexpr std::array options{
        Option::integer("device", automatic,
                        "which GPU, from 0; by default the first, or in a comparison one for each job")
            .at_least(0),
        Option::flag("tf32", false, "let products round their factors to 10 bits of mantissa, to use tensor cores"),
        Option::flag("graphs", true,
                     "replay an update, or a run of annealing steps, as one CUDA graph; no result depends on it"),
    };

    explicit Cuda(const Context& context)
        : DeviceBackend(borrow_device(context.options), context.options.flag("graphs")) {}

    static int count_devices(const Options& given) { return given.has("device") ? 1 : find_installation().devices; }
};

} // namespace
} // namespace harmonium::cuda

HARMONIUM_PLUGIN(harmonium::cuda::Cuda)
