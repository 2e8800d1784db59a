#pragma once

#include "records.hpp"

namespace harmonium::alignment {

/// Without blanks at its ends, or the zero byte that MMseqs2 and HH-suite leave after each entry of their databases.
std::string_view cleaned(std::string_view line);

/// Text that was copied from a web page has no-break spaces.
std::string with_plain_spaces(std::string_view letters);

/// Takes the first word off a line, with the blanks after it.
std::string_view take_word(std::string_view& line);

/// Appends a piece of a sequence, less its blanks.
void append_letters(std::string& letters, std::string_view piece);

inline bool is_comment(std::string_view line) { return line.starts_with('#') || line.starts_with(';'); }

/// Those lines of a file that have anything on them.
class Lines {
  public:
    explicit Lines(const Options& options) : file_(options) {}

    /// Moves to the next. At the end of the file it gives false, and the line is empty.
    bool advance();
    std::string_view line() const { return line_; }
    std::int64_t number() const { return file_.line_number(); }
    const std::string& path() const { return file_.path(); }

    template <class... Parts> InputError error(const Parts&... parts) const {
        return InputError(path(), ": line ", number(), ": ", parts...);
    }

  private:
    TextFile file_;
    std::string_view line_;
    std::string respaced_;
    /// A bound on the bytes held, and where to ask next whether more will fit.
    std::size_t held_ = 0;
    std::size_t checked_ = 1U << 24U;
};

} // namespace harmonium::alignment
