#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <harmonium/core/error.hpp>
#include <harmonium/data/text_file.hpp>
#include <utility>

namespace harmonium {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t block_bytes = 1U << 16U;

bool is_ascii(std::string_view bytes) {
    unsigned char bits = 0;
    for (const unsigned char byte : bytes) {
        bits |= byte;
    }
    return bits < 0x80;
}

/// False at the end of the file.
bool append_block(Input& file, std::string& bytes) {
    const std::size_t kept = bytes.size();
    bytes.resize(kept + block_bytes);
    bytes.resize(kept + file.read_some(&bytes[kept], block_bytes));
    return bytes.size() > kept;
}

std::optional<double> plain_number(std::string_view field) {
    double value = 0;
    const auto [end, status] = std::from_chars(field.data(), field.data() + field.size(), value);
    if (status == std::errc::invalid_argument || end != field.data() + field.size()) {
        return std::nullopt;
    }
    if (status == std::errc::result_out_of_range) {
        const bool tiny = field.find("e-") != std::string_view::npos || field.find("E-") != std::string_view::npos;
        return std::copysign(tiny ? 0 : HUGE_VAL, field[0] == '-' ? -1 : 1);
    }
    return value;
}

} // namespace

TextFile::TextFile(const std::string& name, const std::string& stored, std::string encoding, std::string option)
    : file_(name, stored), encoding_(encoding.empty() ? "UTF-8" : std::move(encoding)), option_(std::move(option)) {
    std::string head(4, 0);
    head.resize(file_.read_some(head.data(), head.size()));
    if (const std::string_view marked = marked_encoding(head); !marked.empty()) {
        encoding_ = marked;
        is_marked_ = true;
    }
    rewind();
}

TextFile::TextFile(const std::string& path) : TextFile(path, path) {}

TextFile::TextFile(const std::string& name, const std::string& stored) : TextFile(name, stored, "", "data.encoding") {}

TextFile::TextFile(const Options& options)
    : TextFile(options.text("file"), options.text("file"), options.has("encoding") ? options.text("encoding") : "",
               options.path("encoding")) {}

bool TextFile::is_text(std::string_view head) {
    return std::ranges::none_of(as_text(head), [](unsigned char byte) { return byte < '\t'; });
}

void TextFile::rewind() {
    file_.rewind();
    try {
        decoder_ = Decoder(encoding_ == lossy_windows ? "UTF-8" : encoding_);
    } catch (const InputError& error) {
        throw InputError(option_, ": ", error.what());
    }
    undecoded_.clear();
    buffer_.clear();
    start_ = 0;
    line_number_ = 0;
    has_returns_ = false;
}

/// Moves whole letters to the buffer. False if it has stopped at bytes that are none.
bool TextFile::decode_block() {
    std::string_view rest = undecoded_;
    bool valid = true;
    if (encoding_ == "UTF-8" && is_ascii(rest)) { // many times as fast as iconv
        buffer_ += std::exchange(rest, {});
    } else if (encoding_ == lossy_windows) {
        buffer_ += to_utf8(std::exchange(rest, {}), "Windows-1252");
    } else {
        valid = decoder_.decode(rest, buffer_);
    }
    undecoded_.erase(0, undecoded_.size() - rest.size());
    return valid;
}

/// The place of the first \n or \r, or npos.
std::size_t TextFile::find_line_end(std::size_t from) const {
    if (!has_returns_) {
        return buffer_.find('\n', from);
    }
    const std::string_view rest = std::string_view(buffer_).substr(from);
    const std::size_t at =
        std::ranges::find_if(rest, [](char letter) { return letter == '\n' || letter == '\r'; }) - rest.begin();
    return at < rest.size() ? from + at : std::string::npos;
}

bool TextFile::refill() {
    buffer_.erase(0, start_);
    start_ = 0;
    const std::size_t kept = buffer_.size();
    if (kept + 3 * block_bytes > buffer_.capacity()) {
        require_memory(4.0 * static_cast<double>(kept), text(path(), ": line ", line_number_ + 1));
        buffer_.reserve(2 * kept + 4 * block_bytes);
    }
    const bool more = append_block(file_, undecoded_);
    const bool valid = decode_block();
    if (!more) {
        decoder_.finish(buffer_);
    }
    has_returns_ = has_returns_ || buffer_.find('\r', kept) != std::string::npos;
    if (!valid || (!more && !undecoded_.empty())) {
        throw InputError(
            path(), ": line ",
            line_number_ + std::max(std::ranges::count(buffer_, '\n'), std::ranges::count(buffer_, '\r')) + 1,
            valid ? " ends inside a letter of " : " holds bytes that are no ", encoding_,
            is_marked_
                ? ", which the file's byte-order mark names, whatever data.encoding says; copy or save the file again"
                : "; save the file as UTF-8, or set data.encoding to its encoding, such as windows-1252 for Excel in "
                  "western Europe");
    }
    return more || buffer_.size() > kept;
}

std::optional<std::string_view> TextFile::next() {
    std::size_t end = find_line_end(start_);
    while (end == std::string::npos) {
        const std::size_t searched = buffer_.size() - start_;
        if (refill()) {
            end = find_line_end(searched);
        } else if (buffer_.empty() || buffer_ == "\x1A") { // DOS ends a file with this letter
            return std::nullopt;
        } else {
            end = buffer_.size();
            buffer_ += '\n';
        }
    }
    if (buffer_[end] == '\r' && end + 1 == buffer_.size()) { // The next block may begin with its \n.
        end -= start_;
        refill();
    }
    std::string_view line = std::string_view(buffer_).substr(start_, end - start_);
    line_end_ = buffer_[end] == '\n' ? "\n"sv : buffer_[end + 1] == '\n' ? "\r\n"sv : "\r"sv;
    start_ = end + line_end_.size();
    ++line_number_;
    // Files that were joined end to end have byte-order marks on later lines too.
    while (line.starts_with("\uFEFF")) {
        line.remove_prefix(3);
    }
    return line;
}

std::string from_utf32(std::string_view bytes, bool big_endian) {
    return to_utf8(bytes.substr(0, bytes.size() / 4 * 4), big_endian ? "UTF-32BE" : "UTF-32LE", 4);
}

std::string_view trimmed(std::string_view field) {
    for (std::size_t before = 0; before != field.size();) {
        before = field.size();
        for (const std::string_view blank : {" "sv, "\t"sv, "\u00A0"sv, "\u200B"sv}) {
            field.remove_prefix(field.starts_with(blank) ? blank.size() : 0);
            field.remove_suffix(field.ends_with(blank) ? blank.size() : 0);
        }
    }
    return field;
}

std::optional<double> parse_number(std::string_view field) {
    if (const std::optional<double> value = plain_number(field)) {
        return value;
    }
    constexpr std::string_view minus = "\u2212";
    std::string plain(field.substr(field.starts_with('+') && !field.starts_with("+-") ? 1 : 0));
    if (plain.starts_with(minus)) {
        plain.replace(0, minus.size(), 1, '-');
    }
    // Fortran's exponent always has a sign, which tells it from a word such as 3d4.
    if (const std::size_t at = plain.find_first_of("Dd");
        at != std::string::npos && plain.find_first_of("+-", at) == at + 1) {
        plain[at] = 'e';
    }
    return plain_number(plain);
}

bool marks_missing(std::string_view field) {
    constexpr std::array marks{""sv, "?"sv, "na"sv, "n/a"sv, "#n/a"sv, "<na>"sv, "nan"sv, "-nan"sv, "null"sv};
    return std::ranges::any_of(marks, [&](std::string_view mark) {
        return std::ranges::equal(field, mark, {},
                                  [](char letter) { return letter >= 'A' && letter <= 'Z' ? letter + 32 : letter; });
    });
}

std::string label_text(std::string_view field) {
    // Longer whole numbers would round into one another.
    constexpr double exact_limit = 1e15;
    const std::optional<double> number = parse_number(field);
    return number && std::abs(*number) < exact_limit ? number_text(*number + 0.0) : std::string(field);
}

std::vector<std::string_view> pieces_of(std::string_view list, char separator) {
    std::vector<std::string_view> pieces;
    while (!list.empty()) {
        std::string_view piece = list.substr(0, list.find(separator));
        list.remove_prefix(std::min(piece.size() + 1, list.size()));
        piece.remove_prefix(std::min(piece.find_first_not_of(" \t"), piece.size()));
        if (!piece.empty()) {
            pieces.push_back(piece.substr(0, piece.find_last_not_of(" \t") + 1));
        }
    }
    return pieces;
}

} // namespace harmonium
