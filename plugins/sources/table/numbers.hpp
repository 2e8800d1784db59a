#pragma once

#include <harmonium/text_file.hpp>

namespace harmonium::table {

/// Whether a field is a number under either decimal mark, or a truth value.
bool looks_numeric(std::string_view field);

/// Reads a file's numbers. Unless it is told the decimal mark, the first number that has one decides.
class Numbers {
  public:
    /// `mark` is '.', ',' or 0. Only with a given mark may digits be grouped in thousands.
    explicit Numbers(char mark) : mark_(mark), given_(mark != 0) {}

    /// NaN if the field is no number.
    double read(std::string_view field) {
        constexpr std::size_t most_digits = 9;
        unsigned whole = 0;
        std::size_t at = 0;
        for (; at < field.size() && at < most_digits && field[at] >= '0' && field[at] <= '9'; ++at) {
            whole = whole * 10 + (field[at] - '0');
        }
        return at == field.size() && at > 0 ? whole : read_other(field);
    }

    /// 0 while no number has had one.
    char mark() const { return mark_; }
    /// A number such as 1,234, if every comma so far could just as well group thousands; or else empty.
    std::string_view doubtful() const { return settled_ ? std::string_view() : doubtful_; }
    bool saw_truth_values() const { return saw_truth_values_; }

  private:
    double read_other(std::string_view field);

    char mark_;
    bool given_;
    bool settled_ = false;
    bool saw_truth_values_ = false;
    std::string doubtful_;
    std::string respelled_;
};

} // namespace harmonium::table
