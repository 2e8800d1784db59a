#pragma once

#include <harmonium/core/options.hpp>
#include <harmonium/data/encoding.hpp>
#include <harmonium/data/input_file.hpp>
#include <optional>
#include <vector>

namespace harmonium {

/// A text file, line by line and in UTF-8, whatever its line ends. It holds only a block of the file at a time.
///
/// Its encoding is what its byte-order mark says, or else the option `encoding`, or else UTF-8.
class TextFile {
  public:
    /// An encoding for stored runs: Windows-1252, with U+FFFD for the five bytes that it leaves unused.
    static constexpr std::string_view lossy_windows = "Windows-1252//REPLACE";

    explicit TextFile(const std::string& path);
    /// As for InputFile.
    TextFile(const std::string& name, const std::string& stored);
    /// The `file` of a source, in its `encoding`.
    explicit TextFile(const Options& options);

    /// Whether a file that begins like this may be text.
    static bool is_text(std::string_view head);

    const std::string& path() const { return file_.path(); }
    /// The next line without its end. It stays valid until the next call.
    std::optional<std::string_view> next();
    /// That of the last line given, from 1.
    std::int64_t line_number() const { return line_number_; }
    /// What ended that line: "\n", "\r\n" or "\r".
    std::string_view line_end() const { return line_end_; }
    std::string_view encoding() const { return encoding_; }
    bool has_byte_order_mark() const { return is_marked_; }
    void rewind();

  private:
    bool refill();
    bool decode_block();
    std::size_t find_line_end(std::size_t from) const;

    TextFile(const std::string& name, const std::string& stored, std::string encoding, std::string option);

    InputFile file_;
    std::string encoding_;
    std::string option_;
    bool is_marked_ = false;
    Decoder decoder_{"UTF-8"};
    bool has_returns_ = false;
    std::string_view line_end_;
    std::string undecoded_;
    std::string buffer_;
    std::size_t start_ = 0;
    std::int64_t line_number_ = 0;
};

/// The same letters in UTF-8.
std::string from_utf32(std::string_view bytes, bool big_endian);

/// Without the blanks at either end.
std::string_view trimmed(std::string_view field);

/// A list's items, without the blanks at their ends, and without the empty ones.
std::vector<std::string_view> pieces_of(std::string_view list, char separator);

/// The number that the whole field spells, such as -1.5e3, +2, 1D-3 or inf. What overflows is infinite.
std::optional<double> parse_number(std::string_view field);

/// Whether a field is empty, or a mark such as ?, NA or NaN.
bool marks_missing(std::string_view field);

/// A label as a Table wants it: a word as it is, and a number in its shortest form.
std::string label_text(std::string_view field);

} // namespace harmonium
