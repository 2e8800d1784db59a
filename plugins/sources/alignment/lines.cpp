#include "lines.hpp"

#include <algorithm>

namespace harmonium::alignment {

constexpr std::string_view no_break_space = "\u00A0";

std::string_view cleaned(std::string_view line) {
    line.remove_prefix(std::min(line.find_first_not_of('\0'), line.size()));
    return trimmed(line.substr(0, line.find_last_not_of('\0') + 1));
}

std::string with_plain_spaces(std::string_view letters) {
    std::string plain;
    for (std::size_t at = 0; (at = letters.find(no_break_space)) != std::string_view::npos;) {
        plain.append(letters.substr(0, at)) += ' ';
        letters.remove_prefix(at + no_break_space.size());
    }
    return plain.append(letters);
}

std::string_view take_word(std::string_view& line) {
    const std::string_view word = line.substr(0, line.find_first_of(" \t"));
    line = trimmed(line.substr(word.size()));
    return word;
}

void append_letters(std::string& letters, std::string_view piece) {
    const auto kept = std::ssize(letters);
    letters += piece;
    letters.erase(std::remove_if(letters.begin() + kept, letters.end(),
                                 [](char letter) { return letter == ' ' || letter == '\t'; }),
                  letters.end());
}

bool Lines::advance() {
    line_ = {};
    while (line_.empty()) {
        const std::optional<std::string_view> line = file_.next();
        if (!line) {
            return false;
        }
        line_ = cleaned(*line);
    }
    if (line_.find(no_break_space) != std::string_view::npos) {
        line_ = respaced_ = with_plain_spaces(line_);
    }
    if (held_ += line_.size() + sizeof(Sequence); held_ > checked_) {
        checked_ = held_ + held_ / 2;
        require_memory(2.0 * static_cast<double>(held_), text(path(), ": the sequences"));
    }
    return true;
}

} // namespace harmonium::alignment
