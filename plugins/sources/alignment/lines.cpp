#include "lines.hpp"

#include <algorithm>

namespace harmonium::alignment {

std::string_view cleaned(std::string_view line) {
    line.remove_prefix(std::min(line.find_first_not_of('\0'), line.size()));
    return trimmed(line.substr(0, line.find_last_not_of('\0') + 1));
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
    if (held_ += line_.size() + sizeof(Sequence); held_ > checked_) {
        checked_ = held_ + held_ / 2;
        require_memory(2.0 * static_cast<double>(held_), text(path(), ": the sequences"));
    }
    return true;
}

} // namespace harmonium::alignment
