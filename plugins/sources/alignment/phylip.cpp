#include "phylip.hpp"

#include <algorithm>
#include <array>
#include <charconv>

namespace harmonium::alignment {
namespace {

struct Line {
    std::string content;
    std::int64_t number;
};

struct Layout {
    bool is_strict;
    bool is_interleaved;

    Sequence begin(const Line& line) const {
        constexpr std::size_t name_columns = 10;
        std::string_view rest = line.content;
        const std::string_view name = is_strict ? rest.substr(0, name_columns) : take_word(rest);
        Sequence sequence{std::string(trimmed(name)), line.number};
        append_letters(sequence.letters, rest.substr(is_strict ? name.size() : 0));
        return sequence;
    }

    std::vector<Sequence> read(const std::vector<Line>& lines, PhylipSize size) const {
        std::vector<Sequence> sequences;
        for (std::size_t index = 0; index < lines.size(); ++index) {
            if (is_interleaved ? index < size.sequences : index == 0 || sequences.back().letters.size() >= size.sites) {
                sequences.push_back(begin(lines[index]));
                continue;
            }
            Sequence& sequence = is_interleaved ? sequences[index % size.sequences] : sequences.back();
            // Some programs repeat the names in each block.
            std::string_view rest = lines[index].content;
            const bool is_named = is_interleaved && take_word(rest) == sequence.name && !rest.empty();
            append_letters(sequence.letters, is_named ? rest : lines[index].content);
        }
        return sequences;
    }
};

std::optional<std::size_t> count_in(std::string_view word) {
    std::size_t count = 0;
    const auto [end, status] = std::from_chars(word.data(), word.data() + word.size(), count);
    return status == std::errc() && end == word.data() + word.size() && count > 0 ? std::optional(count) : std::nullopt;
}

/// In Phylip and PAML, a dot is the first sequence's letter.
void spell_out_dots(std::vector<Sequence>& sequences) {
    const std::string& first = sequences.front().letters;
    if (first.find('.') != std::string::npos) {
        return;
    }
    for (Sequence& sequence : sequences) {
        std::ranges::transform(sequence.letters, first, sequence.letters.begin(),
                               [](char letter, char above) { return letter == '.' ? above : letter; });
    }
}

} // namespace

std::optional<PhylipSize> phylip_size(std::string_view line) {
    const std::optional<std::size_t> sequences = count_in(take_word(line));
    const std::optional<std::size_t> sites = count_in(take_word(line));
    if (!sequences || !sites || line.find_first_not_of("ISis \t") != std::string_view::npos) {
        return std::nullopt;
    }
    return PhylipSize{*sequences, *sites};
}

std::vector<Sequence> read_phylip(Lines& lines, PhylipSize size) {
    std::vector<Line> body;
    while (lines.advance()) {
        if (const auto again = phylip_size(lines.line()); again && again->sites == size.sites) {
            throw lines.error("a second alignment begins here; give each a file of its own");
        }
        if (!is_comment(lines.line())) {
            body.push_back({std::string(lines.line()), lines.number()});
        }
    }
    const auto is_whole = [&](const Sequence& sequence) { return sequence.letters.size() == size.sites; };
    std::vector<Sequence> found;
    std::vector<Sequence> nearest;
    for (const Layout layout : std::array<Layout, 4>{{{false, true}, {true, true}, {false, false}, {true, false}}}) {
        std::vector<Sequence> sequences = layout.read(body, size);
        const auto whole = std::ranges::count_if(sequences, is_whole);
        if (sequences.size() != size.sequences || whole != std::ssize(sequences)) {
            if (nearest.empty() || whole > std::ranges::count_if(nearest, is_whole)) {
                nearest = std::move(sequences);
            }
        } else if (found.empty()) {
            found = std::move(sequences);
        } else if (!std::ranges::equal(found, sequences, {}, &Sequence::letters, &Sequence::letters)) {
            throw InputError(lines.path(), ": this Phylip file may be interleaved or sequential; save it as FASTA, or "
                                           "with each sequence on one line");
        }
    }
    if (found.empty()) {
        const auto odd = std::ranges::find_if_not(nearest, is_whole);
        throw InputError(lines.path(), ": Phylip's first line promises ", size.sequences, " sequences of ", size.sites,
                         " sites, but ",
                         odd == nearest.end()
                             ? text("there are ", nearest.size())
                             : text(in_quotes(odd->name), " of line ", odd->line, " has ", odd->letters.size()),
                         "; mend that, or copy the file again if it is cut short");
    }
    spell_out_dots(found);
    return found;
}

} // namespace harmonium::alignment
