#pragma once

#include <harmonium/data/text_file.hpp>
#include <harmonium/source.hpp>
#include <string>
#include <vector>

namespace harmonium::alignment {

struct Sequence {
    std::string name;
    /// Where it begins.
    std::int64_t line = 0;
    std::string letters{};
    /// As in Numbering.
    std::vector<int> unshown{};
};

/// A file's sequences as they stand in it, less blanks and markup.
struct Records {
    std::string path;
    /// One of the choices of the option `format`, as far as that, the file's name and its first lines show.
    std::string format{};
    std::vector<Sequence> sequences{};
    /// Stockholm's `#=GC RF`, or empty.
    std::string reference{};
    /// HH-suite's rows of structure and consensus, which are left out.
    int annotations = 0;
    /// The letters of an alphabet of the user's own, among which * is no stop; or empty.
    std::string own_letters{};
    /// As in Table, and by the first sequence where insertions are not padded.
    std::vector<int> site_columns{};

    template <class... Parts> InputError error(const Sequence& sequence, const Parts&... parts) const {
        return InputError(path, ": line ", sequence.line, ": the sequence ", in_quotes(sequence.name), " ", parts...);
    }
};

constexpr bool is_lower(char letter) { return letter >= 'a' && letter <= 'z'; }
constexpr bool is_upper(char letter) { return letter >= 'A' && letter <= 'Z'; }
constexpr char to_upper(char letter) { return is_lower(letter) ? static_cast<char>(letter - 'a' + 'A') : letter; }
constexpr bool is_gap(char letter) { return letter == '-' || letter == '.' || letter == '_' || letter == '~'; }

Records read_records(const Options& options);

} // namespace harmonium::alignment
