#include "program.hpp"

#include <algorithm>
#include <harmonium/core/error.hpp>
#include <map>
#include <numeric>
#include <utility>

namespace harmonium::mock {
namespace {

/// nvcc takes a new register for nearly every result. Those that live within one block can share a few slots, which
/// stay in the processor's cache.
struct Life {
    const Code::Block* block = nullptr;
    const Code::Step* last_step = nullptr;
    bool is_short = true;
};

std::vector<Life> lives_in(const Code& code) {
    std::vector<Life> lives(code.registers.size());
    for (const Code::Block& block : code.blocks) {
        const auto note = [&](int number, const Code::Step& step, bool is_written) {
            Life& life = lives[number];
            life = {&block, &step, life.is_short && (life.block == &block || (life.block == nullptr && is_written))};
        };
        for (const Code::Step& step : block.steps) {
            std::ranges::for_each(step.in, [&](int number) { note(number, step, false); });
            if (step.out != Code::none) {
                note(step.out, step, true);
            }
        }
        if (block.guard != Code::none) {
            Life& life = lives[block.guard];
            life = {&block, nullptr, life.is_short && life.block == &block};
        }
    }
    return lives;
}

/// Gives each register a slot at its first use, and takes that of a short-lived one back after its last.
template <class Make> class Slots {
  public:
    Slots(const Code& code, Make make) : code_(code), make_(make), lives_(lives_in(code)), given_(lives_.size()) {}

    void* of(int number) {
        if (void*& slot = given_[number]; slot == nullptr) {
            std::vector<void*>& spare = spare_[code_.registers[number].width];
            const bool reuses = lives_[number].is_short && !spare.empty();
            slot = reuses ? spare.back() : make_(code_.registers[number]);
            spare.resize(spare.size() - (reuses ? 1 : 0));
        }
        return given_[number];
    }

    Instruction instruction_for(const Code::Step& step) {
        Instruction made{step.operation->run, nullptr, {}, step.offset, static_cast<std::uint16_t>(step.alignment), 0};
        std::ranges::transform(step.in, made.in.begin(), [this](int number) { return of(number); });
        if (step.out != Code::none) {
            made.out = of(step.out);
            made.kept_width = lives_[step.out].is_short ? 0 : code_.registers[step.out].width;
            end_life(step.out, step);
        }
        std::ranges::for_each(step.in, [&](int number) { end_life(number, step); });
        return made;
    }

  private:
    void end_life(int number, const Code::Step& step) {
        if (lives_[number].is_short && lives_[number].last_step == &step && given_[number] != nullptr) {
            spare_[code_.registers[number].width].push_back(std::exchange(given_[number], nullptr));
        }
    }

    const Code& code_;
    Make make_;
    std::vector<Life> lives_;
    std::vector<void*> given_;
    std::map<int, std::vector<void*>> spare_;
};

template <class T> void run_on_active(const Instruction& instruction, const Warp& warp) {
    auto& out = *static_cast<Lanes<T>*>(instruction.out);
    const Lanes<T> before = out;
    instruction.run(instruction, warp);
    const T active = warp.active;
#pragma omp simd
    for (T lane = 0; lane < warp_size; ++lane) {
        const T taken = 0 - (active >> lane & 1U);
        out[lane] = (out[lane] & taken) | (before[lane] & ~taken);
    }
}

void run_block(const std::vector<Instruction>& instructions, const Warp& warp, bool has_parted) {
    for (const Instruction& instruction : instructions) {
        if (!has_parted || instruction.kept_width == 0) {
            instruction.run(instruction, warp);
        } else if (instruction.kept_width == 4) {
            run_on_active<std::uint32_t>(instruction, warp);
        } else {
            run_on_active<std::uint64_t>(instruction, warp);
        }
    }
}

Mask mask_of(const Lanes<std::uint32_t>& predicate) {
    Mask mask = 0;
#pragma omp simd reduction(| : mask)
    for (std::uint32_t lane = 0; lane < warp_size; ++lane) {
        mask |= predicate[lane] << lane;
    }
    return mask;
}

} // namespace

Program::Program(const Function& function, Memory& memory)
    : memory_(memory), parameters_(memory.allocate(parameter_offsets(function).back())) {
    const Code code = decode(function);
    locals_ = memory.allocate(warp_size * code.local_bytes);
    Slots slots(code, [&](const Code::Register& own) { return start_slot(own, code.local_bytes); });
    for (const Code::Block& block : code.blocks) {
        Block made{{}, block.needs_whole_warp, block.target, nullptr, block.is_guard_negated ? ~Mask{0} : 0};
        for (const Code::Step& step : block.steps) {
            made.instructions.push_back(slots.instruction_for(step));
        }
        if (block.guard != Code::none) {
            made.guard = static_cast<const Lanes<std::uint32_t>*>(slots.of(block.guard));
        }
        blocks_.push_back(std::move(made));
    }
}

void* Program::start_slot(const Code::Register& own, std::size_t local_bytes) {
    using Start = Code::Start;
    if (own.start == Start::thread || own.start == Start::block || own.start == Start::block_size) {
        return own.start == Start::thread ? &thread_ : own.start == Start::block ? &block_ : &block_size_;
    }
    if (own.width == 4) {
        narrow_.emplace_back().lanes.fill(static_cast<std::uint32_t>(own.value));
        return &narrow_.back();
    }
    Lanes<std::uint64_t>& lanes = wide_.emplace_back().lanes;
    for (int lane = 0; lane < warp_size; ++lane) {
        lanes[lane] = own.value + (own.start == Start::parameter ? parameters_ : 0) +
                      (own.start == Start::local ? locals_ + lane * local_bytes : 0);
    }
    return &lanes;
}

void Program::run(unsigned blocks, unsigned threads_per_block, std::span<const std::byte> parameters) {
    // It is a prime, so its multiples visit every warp once.
    constexpr std::uint64_t stride = 2'147'483'647;
    std::ranges::copy(parameters, memory_.block_at(parameters_).begin());
    block_size_.lanes.fill(threads_per_block);
    waiting_.assign(blocks_.size(), 0);
    const std::uint64_t warps_in_block = (threads_per_block + warp_size - 1) / warp_size;
    const std::uint64_t warps = blocks * warps_in_block;
    ++launches_;
    for (std::uint64_t turn = 0; turn < warps; ++turn) {
        const std::uint64_t warp = (launches_ + turn * stride) % warps;
        const auto first = static_cast<std::uint32_t>(warp % warps_in_block * warp_size);
        block_.lanes.fill(static_cast<std::uint32_t>(warp / warps_in_block));
        std::iota(thread_.lanes.begin(), thread_.lanes.end(), first);
        run_warp(~Mask{0} >> (warp_size - std::min<std::uint32_t>(threads_per_block - first, warp_size)),
                 parameters.data());
    }
}

void Program::run_warp(Mask alive, const std::byte* parameters) {
    const int end = static_cast<int>(blocks_.size());
    // Gives the threads that have ended.
    const auto send = [&](Mask threads, int to) {
        if (to >= end) {
            return threads;
        }
        waiting_[to] |= threads;
        return Mask{0};
    };
    alive &= ~send(alive, 0);
    for (int at = 0; alive != 0;) {
        while (at < end && (waiting_[at] == 0 || (blocks_[at].needs_whole_warp && waiting_[at] != ~Mask{0}))) {
            ++at;
        }
        if (at == end) {
            throw RunError("some threads of a warp never come to a shuffle at which the others wait");
        }
        const Block& block = blocks_[at];
        const Warp warp{memory_, std::exchange(waiting_[at], 0), parameters};
        run_block(block.instructions, warp, warp.active != alive);
        const Mask jumping =
            warp.active & (block.guard != nullptr ? mask_of(*block.guard) ^ block.guard_flip : ~Mask{0});
        alive &= ~send(jumping, block.target);
        alive &= ~send(warp.active & ~jumping, at + 1);
        at = jumping != 0 && (jumping == alive || block.target <= at) ? block.target : at + 1;
    }
}

} // namespace harmonium::mock
