#include "formats.hpp"
#include "lines.hpp"
#include "sites.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <harmonium/source.hpp>
#include <limits>
#include <numeric>

namespace harmonium::alignment {
namespace {

struct Alphabet {
    std::string_view name;
    std::string_view letters;
    /// What stands for several letters or for a rare one, and a stop inside a sequence.
    std::string_view ambiguous;
};

constexpr Alphabet protein{"protein", "-ACDEFGHIKLMNPQRSTVWY", "BJOUXZ*"};
constexpr Alphabet rna{"rna", "-ACGU", "BDHIKMNRSVWXY*"};
constexpr Alphabet dna{"dna", "-ACGT", rna.ambiguous};
constexpr std::array alphabets{protein, rna, dna};

constexpr std::uint8_t missing = 254;
constexpr std::uint8_t foreign = 255;

/// How often each letter stands at a site, whatever its case.
class Tally {
  public:
    explicit Tally(const Records& records) {
        for (const Sequence& sequence : records.sequences) {
            for (const char letter : sequence.letters) {
                ++counts_[static_cast<unsigned char>(to_upper(letter))];
            }
        }
    }

    std::int64_t of(std::string_view letters) const {
        return std::accumulate(letters.begin(), letters.end(), std::int64_t{0},
                               [&](std::int64_t sum, unsigned char letter) { return sum + counts_[letter]; });
    }

    /// N and X stand for any letter, and so tell nothing.
    Alphabet likeliest() const {
        const std::int64_t bases = of("ACGTU");
        const std::int64_t residues = of("EFIJLOPQZ");
        const std::int64_t others = residues + of("BDHKMRSVWY");
        if (bases < 9 * others && (residues > 0 || bases <= others)) {
            return protein;
        }
        return of("U") > of("T") ? rna : dna;
    }

  private:
    std::array<std::int64_t, 256> counts_{};
};

constexpr std::string_view own_name = "own";

/// One of the three by its letters, or else the user's own.
Alphabet alphabet_of(std::string_view letters) {
    const auto* const same = std::ranges::find(alphabets, letters, &Alphabet::letters);
    return same != alphabets.end() ? *same : Alphabet{own_name, letters, ""};
}

/// A letter of the alphabet is itself. Any other may stand for one: in the other case, as a gap, or as T for U.
std::uint8_t code_of(char letter, const Alphabet& alphabet) {
    const char upper = to_upper(letter);
    const bool is_base = alphabet.name == rna.name || alphabet.name == dna.name;
    const char synonym = is_base && (upper == 'T' || upper == 'U') ? alphabet.letters.back()
                         : is_gap(letter) || alphabet.ambiguous.find(upper) != std::string_view::npos ? '-'
                                                                                                      : letter;
    for (const char spelling : {letter, upper, is_upper(letter) ? static_cast<char>(letter + 32) : letter, synonym}) {
        if (const std::size_t index = alphabet.letters.find(spelling); index != std::string_view::npos) {
            return static_cast<std::uint8_t>(index);
        }
    }
    return letter == '?' ? missing : foreign;
}

std::array<std::uint8_t, 256> code_table(const Alphabet& alphabet) {
    std::array<std::uint8_t, 256> codes{};
    for (std::size_t byte = 0; byte < codes.size(); ++byte) {
        codes[byte] = code_of(static_cast<char>(byte), alphabet);
    }
    return codes;
}

/// A name such as "DLG4_RAT/313-391" tells the first number. A letter that is read as a gap still has one.
Numbering numbering_of(const Sequence& sequence, const Alphabet& alphabet) {
    Numbering numbering{.unshown = sequence.unshown};
    const std::string_view word = std::string_view(sequence.name).substr(0, sequence.name.find_first_of(" \t"));
    if (const std::size_t slash = word.rfind('/'); slash != std::string_view::npos) {
        int first = 0;
        const auto [end, status] = std::from_chars(word.data() + slash + 1, word.data() + word.size(), first);
        constexpr int longest = 1'000'000'000;
        if (status == std::errc() && end != word.data() + word.size() && *end == '-' && std::abs(first) < longest) {
            int last = 0;
            const auto residues =
                std::ranges::count_if(sequence.letters, std::not_fn(is_gap)) + std::ssize(sequence.unshown);
            numbering.is_whole = std::from_chars(end + 1, word.data() + word.size(), last).ec != std::errc() ||
                                 std::int64_t{last} - first + 1 == residues;
            // Where letters were cut out is unknown, so any of the range's numbers might be wrong.
            numbering.first = numbering.is_whole ? first : 1;
        }
    }
    for (int site = 0; site < std::ssize(sequence.letters); ++site) {
        if (alphabet.ambiguous.find(to_upper(sequence.letters[site])) != std::string_view::npos) {
            numbering.unshown.push_back(site + 1);
        }
    }
    std::ranges::sort(numbering.unshown);
    return numbering;
}

class Alignment final : public Source {
  public:
    static constexpr auto name = "alignment";
    static constexpr auto summary =
        "Aligned sequences in FASTA, A2M, A3M, Stockholm, Clustal or Phylip, or one on each line";
    static constexpr std::array options{
        file_option,
        Option::choice("format", "auto", "auto fasta a2m a3m stockholm clustal phylip plain",
                       "in a2m and a3m, lower case and dots are insertions, and are dropped"),
        Option::text("alphabet", "auto", "protein, rna, dna, or the letters themselves, such as \"-HP\""),
    };

    explicit Alignment(const Context& context) : options_(context.options), host_(context.host) {}

    static Match recognise(std::string_view extension, std::string_view head) {
        return likeness(extension, with_plain_spaces(as_text(head)));
    }

    Table read(ReadRequest& request) override {
        Records records = read_records(options_);
        if (request.labels_only && records.format == "plain") { // such as POSITIVE and NEGATIVE
            Table words;
            std::ranges::transform(records.sequences, std::back_inserter(words.labels), &Sequence::letters);
            return words;
        }
        const std::optional<Alphabet> given = given_alphabet(request.columns.alphabet);
        records.own_letters = given && given->name == own_name ? given->letters : "";
        keep_sites(records, options_, request.width, host_);
        const Tally tally(records);
        const Alphabet alphabet = given ? *given : tally.likeliest();
        if (!request.columns.alphabet.empty()) {
            doubt_proteins(records, tally, alphabet);
        }
        Table data{.rows = encode(records, alphabet),
                   .decisions = {text("format: ", records.format),
                                 text("alphabet: ", alphabet.name, ", numbered from 0: ", alphabet.letters)},
                   .columns = {.alphabet = std::string(alphabet.letters),
                               .settled = {{"format", records.format},
                                           {"alphabet", std::string(alphabet.name == own_name ? alphabet.letters
                                                                                              : alphabet.name)}}}};
        tell_of_losses(records, tally, alphabet);
        if (request.fields_wanted) {
            data.fields = fields_of(records);
        }
        for (const Sequence& sequence : records.sequences) {
            data.row_names.push_back(sequence.name);
            data.numberings.push_back(numbering_of(sequence, alphabet));
        }
        data.site_columns = records.site_columns;
        return data;
    }

  private:
    /// That of the training rows, or else of the option unless it says auto.
    std::optional<Alphabet> given_alphabet(const std::string& known) const {
        const std::string& given = options_.text("alphabet");
        if (!known.empty() || given == "auto") {
            return known.empty() ? std::nullopt : std::optional(alphabet_of(known));
        }
        for (const Alphabet& usual : alphabets) {
            if (std::ranges::equal(given, usual.name, {}, to_upper, to_upper)) {
                return usual;
            }
        }
        const auto is_unfit = [&](char letter) {
            return letter <= ' ' || letter > '~' || letter == '>' || std::ranges::count(given, letter) > 1;
        };
        if (given.size() < 2 || std::ranges::any_of(given, is_unfit)) {
            throw options_.error("alphabet", in_quotes(given), " is no alphabet; give protein, rna, dna, or at least ",
                                 "two different ASCII letters with nothing between them, such as \"-HP\"");
        }
        return alphabet_of(given);
    }

    void doubt_proteins(const Records& records, const Tally& tally, const Alphabet& alphabet) const {
        // The other way round, the letters themselves are refused.
        constexpr int enough_to_tell = 30;
        if (alphabet.name == protein.name && tally.likeliest().name != protein.name &&
            tally.of("ACGTU") >= enough_to_tell) {
            host_.warn(text(records.path, ": its letters look like nucleotides, but are read as amino acids, as the "
                                          "training rows were"));
        }
    }

    Rows encode(const Records& records, const Alphabet& alphabet) const {
        constexpr std::size_t most = std::numeric_limits<int>::max();
        std::vector<float> values(records.sequences.front().letters.size());
        if (values.size() > most || records.sequences.size() > most) {
            throw InputError(records.path, ": it has more than ", most, " sequences or sites, which is the limit");
        }
        const std::array<std::uint8_t, 256> codes = code_table(alphabet);
        const bool takes_missing = options_.text("missing") != "error";
        Rows rows(static_cast<int>(values.size()));
        rows.reserve(static_cast<int>(records.sequences.size()));
        for (const Sequence& sequence : records.sequences) {
            for (std::size_t site = 0; site < values.size(); ++site) {
                const std::uint8_t code = codes[static_cast<unsigned char>(sequence.letters[site])];
                if (code == foreign || (code == missing && !takes_missing)) {
                    throw letter_error(records, sequence, site, alphabet);
                }
                values[site] = code == missing ? NAN : static_cast<float>(code);
            }
            rows.append(view_of(values));
        }
        return rows;
    }

    InputError letter_error(const Records& records, const Sequence& sequence, std::size_t site,
                            const Alphabet& alphabet) const {
        const char letter = sequence.letters[site];
        if (letter == '?') {
            return records.error(sequence, "has \"?\", a missing letter, at site ", site + 1, "; fill it in, or set ",
                                 options_.path("missing"), " to keep or drop");
        }
        const bool is_printable = letter > ' ' && letter <= '~';
        return records.error(sequence, "has ", in_quotes({&letter, 1}), " at site ", site + 1, ", which is ",
                             alphabet.name == own_name ? text("none of ", in_quotes(alphabet.letters))
                                                       : text("no ", alphabet.name, " letter"),
                             "; mend it, or ",
                             is_printable ? text("give all the letters in ", options_.path("alphabet"))
                                          : text("check ", options_.path("encoding")));
    }

    void tell_of_losses(const Records& records, const Tally& tally, const Alphabet& alphabet) const {
        std::string list;
        for (const char letter : alphabet.ambiguous) {
            if (const std::int64_t count = tally.of({&letter, 1}); count > 0) {
                list += text(list.empty() ? "" : ", ", count, " ", letter);
            }
        }
        if (!list.empty()) {
            host_.notice(text(records.path, ": ambiguous or rare letters are read as gaps: ", list));
        }
        if (records.annotations > 0) {
            host_.notice(text(records.path, ": skipped ", records.annotations,
                              records.annotations == 1 ? " row" : " rows",
                              " of HH-suite's annotation, such as ss_pred or a consensus"));
        }
    }

    static std::vector<std::vector<std::string>> fields_of(const Records& records) {
        require_memory(static_cast<double>(records.sequences.size() * records.sequences.front().letters.size()) *
                           sizeof(std::string),
                       text(records.path, ": its letters as cells"));
        std::vector<std::vector<std::string>> fields(1);
        for (const Sequence& sequence : records.sequences) {
            std::vector<std::string>& cells = fields.emplace_back(sequence.letters.size());
            std::ranges::transform(sequence.letters, cells.begin(), [](char letter) { return std::string(1, letter); });
        }
        return fields;
    }

    Options options_;
    Host& host_;
};

} // namespace
} // namespace harmonium::alignment

HARMONIUM_PLUGIN(harmonium::alignment::Alignment)
