#include "engine/data/former_encoding.hpp"

#include <filesystem>
#include <harmonium/core/error.hpp>
#include <harmonium/data/text_file.hpp>

namespace harmonium {

std::string former_encoding(const std::string& path) {
    if (!std::filesystem::is_regular_file(path)) {
        return {};
    }
    std::string head(4, 0);
    head.resize(InputFile(path).read_some(head.data(), head.size()));
    if (!marked_encoding(head).empty()) {
        return {};
    }
    const auto is_zero = [&](std::size_t at) { return head[at] == 0; };
    if (head.size() == 4 && is_zero(0) != is_zero(1) && is_zero(0) == is_zero(2) && is_zero(1) == is_zero(3)) {
        return is_zero(0) ? "UTF-16BE" : "UTF-16LE";
    }
    try {
        for (TextFile file(path); file.next();) {
        }
        return {};
    } catch (const InputError&) {
        return std::string(TextFile::lossy_windows);
    }
}

} // namespace harmonium
