#include "recorder.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace harmonium::cuda {
namespace {

constexpr std::size_t most_argument_bytes = 128 << 10;
/// A replay is an upload and a launch, so it gains nothing on fewer steps.
constexpr std::size_t fewest_steps = 4;

struct Scales {
    float alpha;
    float beta;
};

} // namespace

Recorder::Recorder(Device& device, MemoryPool& pool, Copier& copier) : device_(device), pool_(pool), copier_(copier) {}

void Recorder::prepare() {
    if (stored_ == nullptr) {
        arguments_.reserve(most_argument_bytes);
        stored_ = static_cast<std::byte*>(pool_.allocate(most_argument_bytes));
    }
}

std::size_t Recorder::make_room(std::size_t bytes) {
    constexpr std::size_t alignment = StoredLaunch::alignment;
    const std::size_t size = (bytes + alignment - 1) / alignment * alignment;
    if (arguments_.size() + size > most_argument_bytes) {
        submit();
    }
    arguments_.resize(arguments_.size() + size);
    return arguments_.size() - size;
}

void Recorder::add(const Launch& launch) {
    const std::size_t offset = make_room(StoredLaunch::body_offset + launch.body_size);
    std::memcpy(&arguments_[offset], &launch.grid, sizeof(Grid));
    std::memcpy(&arguments_[offset + StoredLaunch::body_offset], launch.body, launch.body_size);
    steps_.push_back({launch.entry, launch.body_size, launch.blocks, launch.threads_per_block, offset});
}

void Recorder::add(const Gemm& gemm) {
    Step step{.offset = make_room(sizeof(Scales)), .gemm = gemm};
    const Scales scales{std::exchange(step.gemm.alpha, 0), std::exchange(step.gemm.beta, 0)};
    std::memcpy(&arguments_[step.offset], &scales, sizeof(scales));
    steps_.push_back(step);
}

void Recorder::submit() {
    const auto clear = [](Recorder* own) {
        own->steps_.clear();
        own->arguments_.clear();
    };
    const std::unique_ptr<Recorder, decltype(clear)> cleared(this, clear);
    steps_.size() < fewest_steps ? issue(nullptr) : send();
}

void Recorder::send() {
    const auto known = std::ranges::find(sequences_, steps_, &Sequence::steps);
    Sequence& sequence =
        known != sequences_.end() ? *known : *std::ranges::min_element(sequences_, {}, &Sequence::last_use);
    sequence.last_use = ++uses_;
    if (known == sequences_.end()) {
        sequence.graph.reset();
        sequence.steps = steps_;
        issue(nullptr);
        return;
    }
    if (!sequence.graph) {
        sequence.graph = device_.capture([this] { issue(stored_); });
    }
    // The one stream orders this after the last replay.
    copier_.upload({stored_, arguments_.size(), arguments_.data(), arguments_.size(), arguments_.size(), 1});
    sequence.graph->replay();
}

void Recorder::issue(const std::byte* stored) {
    for (const Step& step : steps_) {
        const std::byte* own = stored != nullptr ? stored + step.offset : nullptr;
        if (step.entry == nullptr) {
            Scales scales{};
            std::memcpy(&scales, &arguments_[step.offset], sizeof(scales));
            Gemm gemm = step.gemm;
            gemm.alpha = scales.alpha;
            gemm.beta = scales.beta;
            gemm.stored_scales = reinterpret_cast<const float*>(own);
            device_.multiply(gemm);
            continue;
        }
        Grid grid;
        std::memcpy(&grid, &arguments_[step.offset], sizeof(grid));
        grid.stored = own;
        device_.launch({step.entry, step.blocks, step.threads_per_block,
                        &arguments_[step.offset + StoredLaunch::body_offset], step.body_size, grid});
    }
}

} // namespace harmonium::cuda
