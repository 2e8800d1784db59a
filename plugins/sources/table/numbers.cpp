#include "numbers.hpp"

#include <algorithm>
#include <cmath>

namespace harmonium::table {
namespace {

constexpr std::string_view digits = "0123456789";

std::optional<double> truth_value(std::string_view field) {
    if (field == "True" || field == "TRUE" || field == "true") {
        return 1;
    }
    return field == "False" || field == "FALSE" || field == "false" ? std::optional(0.0) : std::nullopt;
}

/// Takes the marks out of a leading 1,234,567, and tells whether there were any.
bool ungroup(std::string& number, char decimal_mark) {
    const std::size_t first = number.starts_with('-') || number.starts_with('+') ? 1 : 0;
    std::size_t at = number.find_first_not_of(digits, first);
    if (at == std::string::npos || at == first || at - first > 3 || number[first] == '0') {
        return false;
    }
    for (const std::string_view mark : {decimal_mark == ',' ? "." : ",", " ", "'", "\u00A0", "\u202F"}) {
        const std::size_t size = number.size();
        while (number.compare(at, mark.size(), mark) == 0 &&
               std::min(number.find_first_not_of(digits, at + mark.size()), number.size()) == at + mark.size() + 3) {
            number.erase(at, mark.size());
            at += 3;
        }
        if (number.size() < size) {
            return true;
        }
    }
    return false;
}

} // namespace

bool looks_numeric(std::string_view field) {
    return !field.ends_with(',') && (!std::isnan(Numbers('.').read(field)) || !std::isnan(Numbers(',').read(field)));
}

double Numbers::read_other(std::string_view field) {
    if (mark_ != ',') {
        if (const std::optional<double> value = parse_number(field)) {
            if (mark_ == 0 && field.find('.') != std::string_view::npos) {
                mark_ = '.';
            }
            return *value;
        }
    }
    if (const std::optional<double> value = truth_value(field)) {
        saw_truth_values_ = true;
        return *value;
    }
    respelled_ = field;
    if (given_) {
        ungroup(respelled_, mark_);
    }
    if (mark_ == '.') {
        return parse_number(respelled_).value_or(NAN);
    }
    const std::size_t comma = respelled_.find(',');
    if (respelled_.find('.') != std::string::npos) {
        return NAN;
    }
    if (comma != std::string::npos) {
        respelled_[comma] = '.';
    }
    const std::optional<double> value = parse_number(respelled_);
    if (value && comma != std::string::npos && !given_ && !settled_) {
        mark_ = ',';
        respelled_ = doubtful_ = field;
        settled_ = !ungroup(respelled_, '.');
    }
    return value.value_or(NAN);
}

} // namespace harmonium::table
