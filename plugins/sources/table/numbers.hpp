#pragma once

#include <array>
#include <harmonium/data/text_file.hpp>

namespace harmonium::table {

/// Whether a field is a number under either decimal mark, or a truth value.
bool looks_numeric(std::string_view field);

/// Whether a field is digits with a zero before them, such as 007.
inline bool is_padded(std::string_view field) {
    return field.size() > 1 && field[0] == '0' && field.find_first_not_of("0123456789") == std::string_view::npos;
}

/// Reads a file's numbers. Unless it is told the decimal mark, the first number that has one decides.
class Numbers {
  public:
    /// `mark` is '.', ',' or 0. Only with a given mark may digits be grouped in thousands.
    explicit Numbers(char mark) : mark_(mark), given_(mark != 0) {}

    /// NaN if the field is no number.
    double read(std::string_view field) {
        // Up to 15 digits and their power of ten are exact in float64, so the quotient is rounded rightly.
        static constexpr std::array powers{1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6, 1e7,
                                           1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14};
        if (field.empty() || field.size() > powers.size()) {
            return read_other(field);
        }
        const std::size_t first = field[0] == '-' ? 1 : 0;
        std::size_t at = first;
        std::int64_t digits = 0;
        const auto take_digits = [&] {
            for (; at < field.size() && field[at] >= '0' && field[at] <= '9'; ++at) {
                digits = digits * 10 + (field[at] - '0');
            }
        };
        take_digits();
        const std::size_t mark = at;
        if (mark == field.size() && first == 0) {
            return static_cast<double>(digits);
        }
        const bool plain_mark = mark_ == '.' || (mark_ == ',' && (given_ || settled_));
        if (mark < field.size() && field[mark] == mark_ && plain_mark) {
            ++at;
            take_digits();
        }
        if (mark == first || at < field.size()) {
            return read_other(field);
        }
        const double size = static_cast<double>(digits) / powers[at == mark ? 0 : at - mark - 1];
        return first == 0 ? size : -size;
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
