#include "engine/io/markup.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <harmonium/core/error.hpp>
#include <map>

namespace harmonium {
namespace {

char printable(char letter) { return static_cast<unsigned char>(letter) < ' ' ? ' ' : letter; }

std::string markdown_cell(const std::string& cell) {
    std::string out;
    for (const char letter : cell) {
        out += text(std::string_view("\\`*_[]<>|&~$").find(letter) != std::string_view::npos ? "\\" : "",
                    printable(letter));
    }
    return out;
}

std::string latex_cell(const std::string& cell) {
    // Brackets and a star would be read as arguments of the \\ before them.
    static const std::map<char, const char*> spelled{{'\\', "\\textbackslash{}"},
                                                     {'^', "\\textasciicircum{}"},
                                                     {'~', "\\textasciitilde{}"},
                                                     {'<', "\\textless{}"},
                                                     {'>', "\\textgreater{}"},
                                                     {'|', "\\textbar{}"},
                                                     {'[', "{[}"},
                                                     {'*', "{*}"}};
    std::string out;
    for (const char letter : cell) {
        const bool is_reserved = std::string_view("&%$#_{}").find(letter) != std::string_view::npos;
        out += spelled.contains(letter) ? spelled.at(letter) : text(is_reserved ? "\\" : "", printable(letter));
    }
    boost::replace_all(out, "±", "$\\pm$");
    return out.size() > 1 && out[0] == '-' && std::isdigit(static_cast<unsigned char>(out[1])) != 0
               ? "$-$" + out.substr(1)
               : out;
}

} // namespace

std::string markdown_table(const TextTable& table) {
    std::string out;
    for (const auto& row : table) {
        std::string rule;
        for (const std::string& cell : row) {
            out += text("| ", markdown_cell(cell), " ");
            rule += rule.empty() ? "|---" : "|--:";
        }
        out += &row == table.data() ? text("|\n", rule, "|\n") : "|\n";
    }
    return out;
}

std::string latex_table(const TextTable& table) {
    std::string out = text("\\begin{tabular}{l", std::string(table.front().size() - 1, 'r'), "}\n\\hline\n");
    for (const auto& row : table) {
        for (const std::string& cell : row) {
            out += text(&cell == row.data() ? "" : " & ", latex_cell(cell));
        }
        out += &row == table.data() ? " \\\\\n\\hline\n" : " \\\\\n";
    }
    return out + "\\hline\n\\end{tabular}\n";
}

} // namespace harmonium
