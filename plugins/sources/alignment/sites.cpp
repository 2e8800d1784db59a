#include "sites.hpp"

#include <algorithm>
#include <map>

namespace harmonium::alignment {
namespace {

constexpr bool is_insertion(char letter) { return is_lower(letter) || letter == '.'; }

/// Keeps the letters that `is_site` takes, by their places, and notes where they and the others stood.
template <class Test> void keep_letters(Records& records, Sequence& sequence, const Test& is_site) {
    const bool is_first = &sequence == &records.sequences.front();
    records.site_columns.resize(is_first ? 0 : records.site_columns.size());
    int kept = 0;
    for (int col = 0; col < std::ssize(sequence.letters); ++col) {
        const char letter = sequence.letters[col];
        if (is_site(col)) {
            sequence.letters[kept++] = letter;
            records.site_columns.insert(records.site_columns.end(), is_first ? 1 : 0, col + 1);
        } else if (!is_gap(letter)) {
            sequence.unshown.push_back(kept);
        }
    }
    sequence.letters.resize(kept);
}

/// One way to tell which letters are sites.
struct Reading {
    bool drops_insertions = false;
    /// Aligners that were given the stop count it as a column, in which other sequences have a gap.
    bool drops_stop = true;

    std::size_t length(const Sequence& sequence) const {
        const std::string& letters = sequence.letters;
        return letters.size() - (drops_insertions ? std::ranges::count_if(letters, is_insertion) : 0) -
               (drops_stop && letters.ends_with('*') ? 1 : 0);
    }

    /// The length of all sequences, or 0 if they differ.
    std::size_t width(const Records& records) const {
        const std::size_t first = length(records.sequences.front());
        const auto agrees = [&](const Sequence& sequence) { return length(sequence) == first; };
        return std::ranges::all_of(records.sequences, agrees) ? first : 0;
    }

    void apply(Records& records) const {
        for (Sequence& sequence : records.sequences) {
            if (drops_stop && sequence.letters.ends_with('*')) {
                sequence.letters.pop_back();
            }
            if (drops_insertions) {
                keep_letters(records, sequence, [&](int col) { return !is_insertion(sequence.letters[col]); });
            }
        }
    }
};

/// Blames the first sequence that lacks the commonest length.
InputError length_error(const Records& records, const Options& options, Reading reading) {
    std::map<std::size_t, int> counts;
    for (const Sequence& sequence : records.sequences) {
        ++counts[reading.length(sequence)];
    }
    const Sequence& usual = *std::ranges::max_element(
        records.sequences, {}, [&](const Sequence& sequence) { return counts[reading.length(sequence)]; });
    const auto odd = std::ranges::find_if(
        records.sequences, [&](const Sequence& sequence) { return reading.length(sequence) != reading.length(usual); });
    std::string cure = "align the sequences, or mend this one";
    if (records.format == "stockholm" || records.format == "clustal") {
        cure = "each name needs one line in each block";
    } else if (Reading{!reading.drops_insertions}.width(records) > 0 && records.format != "plain") {
        cure = text("set ", options.path("format"),
                    reading.drops_insertions ? " to fasta if lower case and dots are no insertions"
                                             : " to a3m if lower case and dots are insertions");
    }
    const std::string_view counted = reading.drops_insertions ? " sites beside its insertions" : " sites";
    if (odd == records.sequences.end()) {
        return records.error(usual, "has no", counted, ", nor has any other; ", cure);
    }
    return records.error(*odd, "has ", reading.length(*odd), counted, ", but ", in_quotes(usual.name), " has ",
                         reading.length(usual), "; ", cure);
}

Reading choose_reading(const Records& records, const Options& options, std::size_t width) {
    const bool drops = records.format == "a2m" || records.format == "a3m";
    std::vector<Reading> readings{{drops, true}, {drops, false}};
    const bool may_drop = drops || records.format == "fasta" || records.format == "plain";
    // A later file need not have the format that the training file has settled.
    if (may_drop && (width > 0 || (!drops && options.text("format") == "auto"))) {
        readings.insert(readings.end(), {{!drops, true}, {!drops, false}});
    }
    if (records.own_letters.find('*') != std::string::npos) {
        std::erase_if(readings, [](Reading one) { return one.drops_stop; });
    }
    auto found = std::ranges::find_if(readings, [&](Reading one) { return width > 0 && one.width(records) == width; });
    if (found == readings.end()) {
        found = std::ranges::find_if(readings, [&](Reading one) { return one.width(records) > 0; });
    }
    if (found == readings.end()) {
        throw length_error(records, options, readings.front());
    }
    return *found;
}

/// What a column holds in any of the sequences, which all have one length.
struct Contents {
    bool upper = false;
    bool lower = false;
    bool dash = false;
};

std::vector<Contents> contents_of_columns(const Records& records) {
    std::vector<Contents> columns(records.sequences.front().letters.size());
    for (const Sequence& sequence : records.sequences) {
        for (std::size_t col = 0; col < columns.size(); ++col) {
            const char letter = sequence.letters[col];
            columns[col].upper |= !is_lower(letter) && !is_gap(letter);
            columns[col].lower |= is_lower(letter);
            columns[col].dash |= letter == '-';
        }
    }
    return columns;
}

/// Pfam's seeds write every gap as a dot, so only a whole column can be an insertion.
std::vector<bool> stockholm_sites(const Records& records) {
    std::vector<bool> sites;
    if (!records.reference.empty()) {
        std::ranges::transform(records.reference, std::back_inserter(sites), [](char mark) { return !is_gap(mark); });
        return sites;
    }
    const std::vector<Contents> columns = contents_of_columns(records);
    const bool case_tells = std::ranges::any_of(columns, &Contents::upper);
    std::ranges::transform(columns, std::back_inserter(sites), [&](Contents column) {
        return !case_tells || column.upper || (column.dash && !column.lower);
    });
    return sites;
}

void keep_stockholm_sites(Records& records, const Options& options, std::size_t width) {
    choose_reading(records, options, records.reference.size()).apply(records);
    const std::size_t length = records.sequences.front().letters.size();
    const std::vector<bool> sites = stockholm_sites(records);
    if (sites.size() != length || std::ranges::count(sites, true) == 0) {
        throw InputError(records.path, ": \"#=GC RF\" has ", sites.size(), " marks for ", length, " columns, and ",
                         std::ranges::count(sites, true), " of them are sites; mend it, or remove it");
    }
    if (length == width) {
        return;
    }
    for (Sequence& sequence : records.sequences) {
        keep_letters(records, sequence, [&](int col) { return sites[col]; });
    }
}

bool looks_like_a2m(const Records& records) {
    const std::vector<Contents> columns = contents_of_columns(records);
    return std::ranges::any_of(columns, &Contents::upper) && std::ranges::any_of(columns, &Contents::lower) &&
           std::ranges::none_of(columns, [](Contents column) { return column.lower && (column.upper || column.dash); });
}

} // namespace

void keep_sites(Records& records, const Options& options, int width, Host& host) {
    if (records.format == "stockholm") {
        keep_stockholm_sites(records, options, width);
        return;
    }
    const Reading reading = choose_reading(records, options, width);
    reading.apply(records);
    const bool is_guess = options.text("format") == "auto" && (records.format == "fasta" || records.format == "plain");
    if (records.format == "fasta" && reading.drops_insertions) {
        records.format = "a3m";
    } else if (records.format.starts_with('a') && !reading.drops_insertions) {
        records.format = "fasta";
    }
    if (is_guess && reading.drops_insertions) {
        host.notice(text(records.path, ": read as A3M, since the lengths agree only without lower case and dots"));
    } else if (is_guess && width == 0 && records.format == "fasta" && looks_like_a2m(records)) {
        host.notice(text(records.path, ": some columns have only lower case; they are kept, but if they are ",
                         "insertions, set ", options.path("format"), " to a2m"));
    }
}

} // namespace harmonium::alignment
