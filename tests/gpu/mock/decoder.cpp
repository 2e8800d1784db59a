#include "decoder.hpp"

#include <algorithm>
#include <harmonium/core/error.hpp>
#include <map>

namespace harmonium::mock {
namespace {

using Words = std::vector<std::string>;

std::size_t aligned(std::size_t bytes) { return (bytes + 15) / 16 * 16; }

/// The bits of a number, such as -3, 0x10U or 0f3F800000.
std::uint64_t bits_of(const std::string& number) {
    if (number.find_first_of("-0123456789") != 0) {
        throw RunError("the mock knows no ", number);
    }
    const bool is_real = number.starts_with("0f") || number.starts_with("0d");
    return is_real ? std::stoull(number.substr(2), nullptr, 16) : std::stoull(number, nullptr, 0);
}

class Decoder {
  public:
    explicit Decoder(const Function& function) {
        names_["%tid.x"] = add({4, Code::Start::thread});
        names_["%ctaid.x"] = add({4, Code::Start::block});
        names_["%ntid.x"] = add({4, Code::Start::block_size});
        const std::vector<std::size_t> offsets = parameter_offsets(function);
        for (std::size_t index = 0; index < function.parameters.size(); ++index) {
            names_[function.parameters[index].name] = add({8, Code::Start::parameter, offsets[index]});
        }
        code_.blocks.emplace_back();
        for (const Statement& statement : statements_of(function.body)) {
            read(statement);
        }
        link();
    }

    Code code() && { return std::move(code_); }

  private:
    int add(const Code::Register& made) {
        code_.registers.push_back(made);
        return static_cast<int>(code_.registers.size()) - 1;
    }

    int next_block() const { return static_cast<int>(code_.blocks.size()); }

    void start_block() {
        if (Code::Block& last = code_.blocks.back(); last.target == Code::none) {
            last.target = next_block();
        }
        code_.blocks.emplace_back();
    }

    void read(const Statement& statement) {
        const auto& [opcode, operands, guard] = statement;
        if (opcode.ends_with(':')) {
            labels_[opcode.substr(0, opcode.size() - 1)] = next_block();
            start_block();
        } else if (opcode == ".reg") {
            declare(operands);
        } else if (opcode == ".local") {
            const Variable variable = variable_of(operands.at(0));
            names_[variable.name] = add({8, Code::Start::local, code_.local_bytes});
            code_.local_bytes += aligned(variable.size);
        } else if (opcode == "ret" || opcode == "bra" || opcode == "bra.uni") {
            jump(opcode == "ret" ? "" : operands.at(0).at(0), guard);
        } else if (!guard.empty()) {
            throw RunError("the mock guards only jumps, and not ", opcode);
        } else if (opcode != ".pragma") {
            read_operation(opcode, operands);
        }
    }

    /// Such as ".b32 %r<9>", for %r0 to %r8.
    void declare(const std::vector<Words>& operands) {
        const int width = operands.at(0).at(0).ends_with("64") ? 8 : 4;
        for (const Words& words : operands) {
            const Words parts = split(words.back(), "<>");
            for (int index = 0; index < (parts.size() > 1 ? std::stoi(parts[1]) : 1); ++index) {
                names_[parts.size() > 1 ? text(parts[0], index) : parts[0]] = add({width});
            }
        }
    }

    /// Without a label, the threads end.
    void jump(const std::string& label, const std::string& guard) {
        Code::Block& block = code_.blocks.back();
        if (!guard.empty()) {
            block.is_guard_negated = guard.starts_with('!');
            block.guard = names_.at(guard.substr(block.is_guard_negated ? 1 : 0));
        }
        jumps_[next_block() - 1] = label;
        start_block();
    }

    void link() {
        const int end = next_block();
        code_.blocks.back().target = end;
        for (const auto& [block, label] : jumps_) {
            code_.blocks[block].target = label.empty() ? end : labels_.at(label);
        }
        // Threads that go straight to their end need not be carried along.
        for (int index = end - 1; index >= 0; --index) {
            int& target = code_.blocks[index].target;
            if (target < end && code_.blocks[target].steps.empty() && code_.blocks[target].guard == Code::none) {
                target = code_.blocks[target].target;
            }
        }
    }

    void read_operation(const std::string& opcode, const std::vector<Words>& operands) {
        const Words parts = split(opcode, ".");
        Words sources;
        for (std::size_t index = 1; index < operands.size(); ++index) {
            std::ranges::copy(operands[index], std::back_inserter(sources));
        }
        const Words& results = operands.at(0);
        if (parts[0] == "ld" || parts[0] == "st") {
            const bool is_load = parts[0] == "ld";
            read_access(parts, operands.at(is_load ? 1 : 0), operands.at(is_load ? 0 : 1));
        } else if (parts[0] == "cvta") {
            emit("mov.u64", results.at(0), sources);
        } else if (opcode == "mov.b64" && sources.size() == 2) {
            emit("pack", results.at(0), sources);
        } else if (opcode == "mov.b64" && results.size() == 2) {
            emit("cvt.u32.u64", results[0], sources);
            emit("high", results[1], sources);
        } else if (parts[0] == "shfl") {
            start_block();
            code_.blocks.back().needs_whole_warp = true;
            emit(opcode, results.at(0), sources);
            // Its predicate tells whether the other thread lies in the warp.
            emit("mov.pred", results.size() > 1 ? results[1] : "_", {"1"});
        } else if (results.size() == 1) {
            emit(opcode, results[0], sources);
        } else {
            throw RunError("the mock takes only one result of ", opcode);
        }
    }

    /// All spaces share one range of addresses. A vector's elements go one by one.
    void read_access(const Words& parts, const Words& address, const Words& values) {
        const std::string& type = parts.back();
        const int bytes = std::stoi(type.substr(1)) / 8;
        const int offset = address.size() > 1 ? std::stoi(address[1]) : 0;
        int base = source(address.at(0), 8);
        const Code::Register origin = code_.registers[base];
        if (values.size() > 1 && std::ranges::count(values, address[0]) > 0) {
            const int copy = add({8});
            push({&operation("mov.u64"), copy, {base}});
            base = copy;
        }
        for (int index = 0; index < std::ssize(values); ++index) {
            Code::Step step{&operation(text(parts[0], ".", type)),
                            Code::none,
                            {base},
                            offset + index * bytes,
                            index == 0 ? bytes * static_cast<int>(values.size()) : bytes};
            if (parts[0] == "st") {
                step.in.push_back(source(values[index], step.operation->in_widths[1]));
                push(step);
                continue;
            }
            if (origin.start == Code::Start::parameter) {
                step = {&operation("ld.param." + type), Code::none, {}, step.offset + static_cast<int>(origin.value)};
            }
            push_into(values[index], step, type.starts_with('s'));
        }
    }

    void emit(const std::string& opcode, const std::string& result, const Words& sources) {
        Code::Step step{&operation(opcode), Code::none, {}};
        if (sources.size() != step.operation->in_widths.size()) {
            throw RunError("the mock takes no ", opcode, " with ", sources.size(), " operands");
        }
        for (const std::string& word : sources) {
            step.in.push_back(source(word, step.operation->in_widths[step.in.size()]));
        }
        const Words parts = split(opcode, ".");
        push_into(result, step, parts[0] == "cvt" && parts[parts.size() - 2].starts_with('s'));
    }

    /// A store or a conversion may take the low half of a wider register.
    int source(const std::string& word, int width) {
        const auto named = names_.find(word);
        if (named == names_.end()) {
            const auto [known, is_new] = constants_.try_emplace({bits_of(word), width});
            return is_new ? known->second = add({width, Code::Start::constant, known->first.first}) : known->second;
        }
        if (code_.registers[named->second].width < width) {
            throw RunError("the register ", word, " is too narrow for its instruction");
        }
        if (code_.registers[named->second].width == width) {
            return named->second;
        }
        const int narrow = add({4});
        push({&operation("cvt.u32.u64"), narrow, {named->second}});
        return narrow;
    }

    /// A load or a conversion may fill a wider register.
    void push_into(const std::string& result, Code::Step step, bool is_signed) {
        if (result == "_") {
            return;
        }
        const int out = names_.at(result);
        if (code_.registers[out].width < step.operation->out_width) {
            throw RunError("the register ", result, " is too narrow for its instruction");
        }
        step.out = code_.registers[out].width == step.operation->out_width ? out : add({4});
        push(step);
        if (step.out != out) {
            push({&operation(is_signed ? "cvt.s64.s32" : "cvt.u64.u32"), out, {step.out}});
        }
    }

    void push(const Code::Step& step) { code_.blocks.back().steps.push_back(step); }

    Code code_;
    std::map<std::string, int> names_;
    std::map<std::pair<std::uint64_t, int>, int> constants_;
    std::map<std::string, int> labels_;
    /// The label at the end of each block that jumps.
    std::map<int, std::string> jumps_;
};

} // namespace

std::vector<std::size_t> parameter_offsets(const Function& function) {
    std::vector<std::size_t> offsets{0};
    for (const Variable& parameter : function.parameters) {
        offsets.push_back(offsets.back() + aligned(parameter.size));
    }
    return offsets;
}

Code decode(const Function& function) { return Decoder(function).code(); }

} // namespace harmonium::mock
