#include "words.hpp"

#include <bit>
#include <harmonium/core/error.hpp>
#include <harmonium/data/encoding.hpp>
#include <span>

namespace harmonium::mat {
namespace {

static_assert(std::endian::native == std::endian::little, "matio gives letters in the machine's byte order");

/// matio keeps letters as bytes of UTF-8, or as units of one, two or four bytes.
bool holds_letters(const matvar_t* variable) {
    return variable != nullptr && variable->class_type == MAT_C_CHAR && variable->data != nullptr &&
           (variable->data_size == 1 || variable->data_size == 2 || variable->data_size == 4);
}

std::string_view bytes_of(const matvar_t& letters) { return {static_cast<const char*>(letters.data), letters.nbytes}; }

std::string decoded(std::string_view bytes, const matvar_t& letters) {
    if (letters.data_size == 1) {
        return to_utf8(bytes, letters.data_type == MAT_T_UTF8 ? "UTF-8" : "ISO-8859-1");
    }
    return to_utf8(bytes, letters.data_size == 2 ? "UTF-16LE" : "UTF-32LE", letters.data_size);
}

InputError no_word(const std::string& origin, std::size_t index) {
    return InputError(origin, ": label ", index + 1, " is empty or no string; mend it");
}

} // namespace

std::vector<std::string> words_of_cells(const matvar_t& cells, const std::string& origin) {
    std::vector<std::string> words;
    const std::size_t count = cells.data == nullptr ? 0 : cells.nbytes / sizeof(matvar_t*);
    for (const matvar_t* cell : std::span(static_cast<matvar_t* const*>(cells.data), count)) {
        if (!holds_letters(cell)) {
            throw no_word(origin, words.size());
        }
        words.push_back(decoded(bytes_of(*cell), *cell));
    }
    return words;
}

std::vector<std::string> words_of_matrix(const matvar_t& matrix, const std::string& origin, bool by_letter) {
    const std::size_t count = matrix.dims[by_letter && matrix.dims[0] == 1 ? 1 : 0];
    if (!holds_letters(&matrix) || count == 0 || count > matrix.nbytes) {
        throw no_word(origin, 0);
    }
    require_memory(static_cast<double>(count) * sizeof(std::string), origin);
    std::vector<std::string> words(count);
    // The letters lie column by column.
    const std::string_view bytes = bytes_of(matrix);
    std::size_t row = count - 1;
    for (std::size_t at = 0; at < bytes.size(); at += matrix.data_size) {
        const bool continues = matrix.data_type == MAT_T_UTF8 && static_cast<unsigned char>(bytes[at]) >> 6U == 2;
        row = continues ? row : (row + 1) % count;
        words[row] += bytes.substr(at, matrix.data_size);
    }
    for (row = 0; row < count; ++row) {
        std::string& word = words[row] = decoded(words[row], matrix);
        word.resize(word.find_last_not_of(std::string_view(" \0", 2)) + 1);
        // num2str pads on the left.
        if (word.erase(0, word.find_first_not_of(' ')).empty()) {
            throw no_word(origin, row);
        }
    }
    return words;
}

} // namespace harmonium::mat
