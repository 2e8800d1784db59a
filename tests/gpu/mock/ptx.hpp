#pragma once

#include <string>
#include <string_view>
#include <vector>

/// The syntax of PTX, as far as nvcc writes it for kernels whose calls are all inlined.
namespace harmonium::mock {

/// An instruction, a declaration or a label.
struct Statement {
    /// Such as "add.s32" or ".reg"; or a label's name and a colon.
    std::string opcode;
    /// The words of each: one, or those in braces or brackets, or on the sides of a bar.
    std::vector<std::vector<std::string>> operands{};
    /// The predicate that it runs under, perhaps after a "!"; or empty.
    std::string guard{};
};

/// A parameter, or an array in local memory.
struct Variable {
    std::string name;
    std::size_t size;
};

struct Function {
    std::string name;
    std::vector<Variable> parameters;
    std::string body;
};

std::vector<Function> entry_points(std::string_view ptx);
std::vector<Statement> statements_of(std::string_view body);
/// From the words that follow ".param" or ".local", such as ".align 8 .b8 name[24]".
Variable variable_of(const std::vector<std::string>& words);

/// The parts between any of these characters, without the empty ones.
std::vector<std::string> split(std::string_view whole, std::string_view separators);

} // namespace harmonium::mock
