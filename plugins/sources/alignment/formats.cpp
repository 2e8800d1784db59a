#include "formats.hpp"

#include "phylip.hpp"

#include <algorithm>
#include <array>

namespace harmonium::alignment {
namespace {

using namespace std::string_view_literals;
using Head = std::span<const std::string_view>;

bool is_letter(char letter) { return is_upper(to_upper(letter)); }
bool is_site(char letter) { return is_letter(letter) || is_gap(letter) || letter == '*' || letter == '?'; }
bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

bool holds_sites(std::string_view line) {
    return std::ranges::all_of(line, [](char letter) { return is_site(letter) || letter == ' '; });
}

/// A table's first column may be named ">50", too.
bool begins_fasta(Head lines) {
    const auto is_name = [](std::string_view line) { return line.starts_with('>'); };
    const auto first = std::ranges::find_if_not(lines, is_name);
    if (first == lines.begin() || first == lines.end()) {
        return false;
    }
    return holds_sites(*first) ||
           (first->find_first_of(",;\t ") == std::string_view::npos && std::any_of(first, lines.end(), is_name));
}

/// Such as ">P1;name", above a title.
bool begins_pir(Head lines) {
    constexpr std::array kinds{">P1;"sv, ">F1;"sv, ">D1;"sv, ">DL;"sv, ">DC;"sv,
                               ">RL;"sv, ">RC;"sv, ">N3;"sv, ">XX;"sv};
    return std::ranges::count(kinds, lines[0].substr(0, 4)) > 0;
}

/// How many sites follow a name on this line, which may end with their count; or 0, if it holds anything else.
std::size_t named_sites(Head lines, std::size_t index) {
    std::string_view rest = index < lines.size() ? lines[index] : "";
    take_word(rest);
    const std::string_view letters = take_word(rest);
    return holds_sites(letters) && (holds_sites(rest) || std::ranges::all_of(rest, is_digit)) ? letters.size() : 0;
}

/// A table may begin with two whole numbers too, so a long run of sites must follow.
bool begins_phylip(Head lines) {
    const std::optional<PhylipSize> size = phylip_size(lines[0]);
    if (!size || lines.size() < 2) {
        return false;
    }
    const auto are_sites = [&](std::string_view piece) {
        std::string letters;
        append_letters(letters, piece);
        const bool is_run = letters.size() >= 10 && take_word(piece).size() >= 10;
        return letters.size() >= std::min<std::size_t>(size->sites, 10) &&
               std::ranges::all_of(letters, [&](char letter) {
                   return is_site(letter) || (is_run && is_digit(letter) && letters.find('.') == std::string::npos);
               });
    };
    std::string_view rest = lines[1];
    if (parse_number(take_word(rest)) && !std::ranges::any_of(rest, is_letter)) {
        return false;
    }
    return are_sites(rest) || are_sites(lines[1].substr(std::min<std::size_t>(lines[1].size(), 10))) ||
           (rest.empty() && lines.size() > 2 && are_sites(lines[2]));
}

/// One column of words is a table. Sequences are longer than words, or of one length and in capitals or bases.
bool is_plain(Head lines, bool is_named_so) {
    const auto all = [&](const auto& suits) { return std::ranges::all_of(lines, suits); };
    if (!all([](std::string_view line) { return std::ranges::all_of(line, is_site); }) ||
        !std::ranges::any_of(lines[0], is_letter)) {
        return false;
    }
    constexpr std::size_t longer_than_words = 16;
    constexpr std::size_t longer_than_codes = 5;
    const auto is_shaped = [&](std::string_view line) {
        const bool is_spelled_so =
            std::ranges::none_of(line, is_lower) || line.find_first_not_of("acgtun-") == std::string_view::npos;
        return is_spelled_so && line.size() == lines[0].size() && line.size() >= longer_than_codes;
    };
    const auto is_long = [&](std::string_view line) {
        return line.size() >= longer_than_words && line.find('_') == std::string_view::npos;
    };
    return is_named_so || all(is_shaped) || all(is_long);
}

} // namespace

std::string_view format_of_extension(std::string_view extension) {
    constexpr std::array formats{std::pair("fasta"sv, ".fasta .fa .fas .faa .fna .afa .mfa "sv),
                                 std::pair("a2m"sv, ".a2m "sv),
                                 std::pair("a3m"sv, ".a3m "sv),
                                 std::pair("stockholm"sv, ".sto .stk .sth .stockholm "sv),
                                 std::pair("clustal"sv, ".aln .clw .clustal .clustalw .clustal_num "sv),
                                 std::pair("phylip"sv, ".phy .phylip "sv)};
    const auto* const found = std::ranges::find_if(formats, [&](const auto& format) {
        return !extension.empty() && format.second.find(text(extension, " ")) != std::string_view::npos;
    });
    return found == formats.end() ? "" : found->first;
}

bool is_stockholm_banner(std::string_view line) {
    return line.starts_with('#') && trimmed(line.substr(1)).starts_with("STOCKHOLM");
}

// MUSCLE, ProbCons, Kalign and others write the format under their own names.
bool is_clustal_banner(std::string_view line) {
    return !line.starts_with('>') &&
           (line == "CLUSTAL" || line.starts_with("CLUSTAL ") || line.starts_with("CLUSTALW") ||
            line.find("ClustalW format") != std::string::npos || line.ends_with(" multiple sequence alignment"));
}

Match likeness(std::string_view extension, std::string_view head) {
    constexpr std::size_t surely_whole = 1000;
    std::vector<std::string_view> lines;
    for (std::string_view rest = head; !rest.empty();) {
        const std::string_view whole = rest.substr(0, rest.find_first_of("\r\n"));
        const bool may_be_cut = whole.size() == rest.size() && head.size() > surely_whole && lines.size() > 2;
        rest.remove_prefix(std::min(whole.size() + 1, rest.size()));
        const std::string_view line = cleaned(whole);
        if (lines.empty() && (is_stockholm_banner(line) || line.starts_with("#A3M#"))) {
            return Match::certain;
        }
        if (!line.empty() && !is_comment(line) && line != "\x1A" && !may_be_cut) {
            lines.push_back(line);
        }
    }
    if (lines.empty() || begins_pir(lines)) {
        return Match::no;
    }
    const std::string_view named = format_of_extension(extension);
    if (begins_fasta(lines) ||
        (is_clustal_banner(lines[0]) && (named_sites(lines, 1) > 0 || !named.empty() ||
                                         (lines[0].starts_with("CLUSTAL") && lines[0].ends_with("alignment"))))) {
        return Match::certain;
    }
    const std::size_t sites = named_sites(lines, 0);
    const bool are_named = sites > 0 && sites == named_sites(lines, 1);
    // Rows of numbers stay a table, whatever the file's name.
    const bool suits_name = lines[0].starts_with('>') || (named == "phylip" && phylip_size(lines[0])) ||
                            (are_named && named == "clustal") ||
                            (head.find("\n//") != std::string_view::npos && (are_named || named == "stockholm"));
    return begins_phylip(lines) || is_plain(lines, !named.empty()) || (suits_name && !named.empty()) ? Match::likely
                                                                                                     : Match::no;
}

} // namespace harmonium::alignment
