#pragma once

#include <harmonium/data/text_file.hpp>
#include <span>
#include <vector>

namespace harmonium::table {

/// The separator that stands for any run of spaces and tabs.
inline constexpr char spaces = ' ';

/// What a table's rows look like, which tells one that begins with a comment mark from a comment.
struct Shape {
    /// For each field, whether it holds numbers; empty if every such line is a comment.
    std::vector<bool> numeric{};
    /// The first line that has no mark.
    std::int64_t first_line = 0;
};

/// A text file as records of fields. A record is a line, or several where a quoted field holds line ends.
class Records {
  public:
    /// `comment_marks` are separated by spaces.
    Records(TextFile& file, char separator, std::string_view comment_marks, Shape shape = {});

    /// Moves to the next record; false at the end of the file.
    bool next();
    /// The line on which the record begins, from 1.
    std::int64_t line() const { return line_; }
    /// If so, the fields are those after the comment mark.
    bool is_comment() const { return is_comment_; }
    /// That mark, unless a blank follows it.
    std::string_view attached_mark() const { return attached_mark_; }
    /// A quote was opened and never closed.
    bool is_broken() const { return is_broken_; }
    /// Without their quotes and outer blanks. They stay valid until the next call of `next`.
    std::span<const std::string_view> fields() const { return {fields_.data(), count_}; }
    /// For each field, whether it stood in quotes; empty if none can have.
    const std::vector<bool>& quoted() const { return quoted_; }
    /// From the next record on, `given` has the fields with their blanks and line breaks.
    void keep_given() { keeps_given_ = true; }
    const std::vector<std::string>& given() const { return given_; }
    /// Adds empty fields until there are this many.
    void pad(std::size_t size);

  private:
    void split(std::string_view line);
    bool has_shape(std::string_view mark, std::string_view rest) const;
    void split_plain(std::string_view line);
    void split_quoted(std::string_view line);
    void read_quoted(std::string_view& line);
    template <class T> void grow(std::vector<T>& list, std::size_t size) const;
    void add(const char* begin, const char* end);

    TextFile& file_;
    char separator_;
    std::vector<std::string> comment_marks_;
    Shape shape_;
    std::int64_t line_ = 0;
    bool is_comment_ = false;
    std::string_view attached_mark_;
    bool is_broken_ = false;
    std::vector<std::string_view> fields_;
    std::size_t count_ = 0;
    std::vector<bool> quoted_;
    std::string unquoted_;
    std::vector<std::size_t> ends_;
    bool keeps_given_ = false;
    std::vector<std::string> given_;
};

/// The number of fields up to the last one that is not empty.
template <class Fields> int extent(const Fields& fields) {
    std::size_t count = fields.size();
    while (count > 0 && fields[count - 1].empty()) {
        --count;
    }
    return static_cast<int>(count);
}

/// The pieces of `list` between any of the letters in `separators`, without empty ones.
std::vector<std::string> pieces(std::string_view list, std::string_view separators);

} // namespace harmonium::table
