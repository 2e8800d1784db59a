#include "ptx.hpp"

#include <algorithm>
#include <harmonium/core/error.hpp>

namespace harmonium::mock {
namespace {

constexpr std::string_view blanks = " \t\n";

std::string without_comments(std::string_view code) {
    std::string plain;
    for (const std::string& line : split(code, "\n")) {
        plain += text(line.substr(0, line.find("//")), "\n");
    }
    return plain;
}

/// Takes the first word off the text. The braces of scopes count as blanks, since a declaration hides an earlier one.
std::string take_word(std::string_view& rest) {
    rest.remove_prefix(std::min(rest.find_first_not_of(" \t\n{}"), rest.size()));
    std::string word(rest.substr(0, rest.find_first_of(blanks)));
    rest.remove_prefix(word.size());
    return word;
}

std::vector<std::vector<std::string>> operands_of(std::string_view list) {
    std::vector<std::vector<std::string>> operands;
    bool is_in_braces = false;
    for (const std::string& part : split(list, ",")) {
        if (!is_in_braces) {
            operands.emplace_back();
        }
        std::ranges::move(split(part, " \t\n{}[]+|"), std::back_inserter(operands.back()));
        is_in_braces = (is_in_braces || part.find('{') != std::string::npos) && part.find('}') == std::string::npos;
    }
    return operands;
}

} // namespace

std::vector<std::string> split(std::string_view whole, std::string_view separators) {
    std::vector<std::string> parts;
    for (std::size_t first = whole.find_first_not_of(separators); first != std::string_view::npos;) {
        const std::size_t end = whole.find_first_of(separators, first);
        parts.emplace_back(whole.substr(first, end - first));
        first = whole.find_first_not_of(separators, end);
    }
    return parts;
}

Variable variable_of(const std::vector<std::string>& words) {
    const auto type = std::ranges::find_if(
        words, [](const std::string& word) { return word.starts_with('.') && word != ".align" && word != ".param"; });
    if (words.end() - type < 2) {
        throw RunError("a variable of the PTX lacks its type or its name");
    }
    const std::size_t count = words.end() - type > 2 ? std::stoul(type[2]) : 1;
    return {type[1], std::stoul(type->substr(2)) / 8 * count};
}

std::vector<Function> entry_points(std::string_view ptx) {
    constexpr std::string_view mark = ".entry ";
    const std::string code = without_comments(ptx);
    std::vector<Function> functions;
    for (std::size_t at = code.find(mark); at != std::string::npos; at = code.find(mark, at)) {
        const std::size_t open = code.find('(', at);
        const std::size_t close = code.find(')', open);
        Function& function = functions.emplace_back();
        function.name = code.substr(at + mark.size(), open - at - mark.size());
        for (const std::string& parameter : split(code.substr(open + 1, close - open - 1), ",")) {
            function.parameters.push_back(variable_of(split(parameter, " \t\n[]")));
        }
        const std::size_t first = code.find('{', close);
        at = first + 1;
        for (int depth = 1; depth > 0; ++at) {
            depth += static_cast<int>(code.at(at) == '{') - static_cast<int>(code.at(at) == '}');
        }
        function.body = code.substr(first, at - first);
    }
    return functions;
}

std::vector<Statement> statements_of(std::string_view body) {
    std::vector<Statement> statements;
    for (const std::string& piece : split(body, ";")) {
        std::string_view rest = piece;
        Statement statement{take_word(rest)};
        for (; statement.opcode.ends_with(':'); statement.opcode = take_word(rest)) {
            statements.push_back(statement);
        }
        if (statement.opcode.starts_with('@')) {
            statement.guard = statement.opcode.substr(1);
            statement.opcode = take_word(rest);
        }
        if (!statement.opcode.empty()) {
            statement.operands = operands_of(rest);
            statements.push_back(std::move(statement));
        }
    }
    return statements;
}

} // namespace harmonium::mock
