#pragma once

#include "fused_step.hpp"
#include "open_device.hpp"
#include "recorder.hpp"

#include <algorithm>
#include <harmonium/compute/array.hpp>
#include <memory>

namespace harmonium::cuda {

/// The whole back end, on a device that is its own for as long as it lasts.
class DeviceBackend : public Backend {
  public:
    DeviceBackend(std::shared_ptr<OpenDevice> open, bool uses_graphs);

    std::string description() const override { return open_->device->description(); }
    bool shares_host_memory() const override { return false; }
    std::uint64_t free_bytes() const override { return open_->device->free_bytes() + open_->pool.idle_bytes(); }

    void* allocate(std::size_t bytes) override;
    void release(void* memory) noexcept final { open_->pool.release(memory); }
    void upload(const Transfer& transfer) override;
    void download(const Transfer& transfer) override;
    void queue_download(const Transfer& transfer, const std::function<void()>& arrived) override;
    void synchronize() override;

    void multiply(Matrix out, std::span<const Product> products, bool add) override;
    void launch(const Kernel& kernel, const void* body, const Grid& grid) override;
    void begin_pass(Pass pass) override;
    void end_pass() override;
    NativeSteps* native_steps() override;

  private:
    Gemm::Factor factor(ConstMatrix matrix, bool transposed, Array<float>& spare);
    bool is_recording() const { return uses_graphs_ && std::ranges::any_of(passes_, &Pass::repeated); }

    std::shared_ptr<OpenDevice> open_;
    bool uses_graphs_;
    Recorder recorder_;
    std::vector<Pass> passes_;
    FusedStep fused_step_;
    Array<float> spare_left_;
    Array<float> spare_right_;
};

} // namespace harmonium::cuda
