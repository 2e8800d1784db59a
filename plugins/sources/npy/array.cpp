#include "array.hpp"

#include <algorithm>
#include <charconv>
#include <harmonium/data/text_file.hpp>

namespace harmonium::npy {
namespace {

/// The Python dictionary at the head of the file, such as {'descr': '<f4', 'fortran_order': False, 'shape': (3, 2), }.
class Header {
  public:
    explicit Header(Input& file) : path_(file.path()) {
        std::string start(magic.size() + 2, 0);
        file.read(start.data(), start.size(), "the header");
        const int version = static_cast<unsigned char>(start[magic.size()]);
        if (!start.starts_with(magic) || version < 1 || version > 3) {
            throw InputError(path_,
                             ": this does not begin like a NumPy array of version 1 to 3; save it with numpy.save");
        }
        std::array<unsigned char, 4> digits{};
        file.read(digits.data(), version == 1 ? 2 : 4, "the header");
        const std::size_t length = digits[0] + 256 * (digits[1] + 256 * (digits[2] + std::size_t{256} * digits[3]));
        if (length > 1U << 20U) {
            throw corrupt("length");
        }
        text_.resize(length);
        file.read(text_.data(), length, "the header");
    }

    bool holds_numbers() const { return std::string_view("buif").find(kind()) != std::string_view::npos; }
    bool holds_words() const { return kind() == 'U' || kind() == 'S'; }

    /// For words, `bytes` counts their letters.
    ArrayLayout layout() const {
        const std::string_view order = after("fortran_order");
        if (!order.starts_with("True") && !order.starts_with("False")) {
            throw corrupt("fortran_order");
        }
        const std::string_view type = after("descr");
        ArrayLayout layout{.column_major = order.starts_with("True"), .shape = shape()};
        if (!(holds_numbers() || holds_words()) ||
            std::from_chars(&type[3], type.data() + type.size(), layout.bytes).ec != std::errc()) {
            throw InputError(
                path_, ": the element type ", in_quotes(type.substr(0, type.find(','))),
                " is no plain number; save the array with .astype(\"float32\"), or labels with .astype(str)");
        }
        layout.kind = type[2] == 'b' ? 'u' : type[2];
        layout.big_endian = type[1] == '>';
        return layout;
    }

    std::vector<std::uint64_t> shape() const {
        std::string_view rest = after("shape");
        if (!rest.starts_with('(') || rest.find(')') == std::string_view::npos) {
            throw corrupt("shape");
        }
        std::vector<std::uint64_t> sizes;
        for (rest.remove_prefix(1); rest.remove_prefix(rest.find_first_not_of(" ,L")), rest[0] != ')';) {
            const auto [end, status] = std::from_chars(rest.data(), rest.data() + rest.size(), sizes.emplace_back());
            if (status != std::errc() || sizes.size() > 64) {
                throw corrupt("shape");
            }
            rest.remove_prefix(end - rest.data());
        }
        return sizes;
    }

  private:
    InputError corrupt(std::string_view part) const {
        return InputError(path_, ": the header's ", part, " is corrupt; save the array again with numpy.save");
    }

    std::string_view after(std::string_view key) const {
        const std::size_t start = text_.find_first_not_of(" :", text_.find(':', text_.find(key)));
        if (start == std::string::npos) {
            throw corrupt(key);
        }
        return std::string_view(text_).substr(start);
    }

    char kind() const {
        const std::string_view type = after("descr");
        return type.size() < 5 || type[0] == '[' ? '?' : type[2];
    }

    std::string path_;
    std::string text_;
};

/// Strings of one length, padded with zeros, in bytes (S) or in UTF-32 (U).
std::vector<std::string> read_words(Input& file, const ArrayLayout& layout) {
    if (layout.shape.empty() || layout.bytes < 1 ||
        std::ranges::any_of(std::span(layout.shape).subspan(1), [](std::uint64_t size) { return size != 1; })) {
        throw InputError(file.path(), ": labels are one column of words, and this array is not; save it again");
    }
    const std::size_t letter_bytes = layout.kind == 'U' ? 4 : 1;
    const double bytes = static_cast<double>(layout.shape[0]) * layout.bytes * static_cast<double>(letter_bytes);
    file.require_bytes(bytes, text(layout.shape[0], " words"));
    require_memory(bytes + static_cast<double>(layout.shape[0]) * sizeof(std::string), file.path());
    std::vector<std::string> words(layout.shape[0]);
    std::string stored;
    for (std::string& word : words) {
        stored.resize(layout.bytes * letter_bytes);
        file.read(stored.data(), stored.size(), "the words");
        word = layout.kind == 'U' ? from_utf32(stored, layout.big_endian) : stored;
        word.resize(std::min(word.find('\0'), word.size()));
    }
    return words;
}

} // namespace

Variable describe(Input& file, std::string name) {
    const Header header(file);
    return {std::move(name), header.shape(), header.holds_numbers()};
}

Table read_npy(Input& file, bool as_label) {
    const Header header(file);
    Table data;
    if (header.holds_words()) {
        if (!as_label) {
            throw InputError(file.path(), ": the element type is text, and so no plain number; it can only be labels");
        }
        data.labels = read_words(file, header.layout());
    } else {
        data = read_array(file, header.layout());
        data.labels = as_label ? as_labels(data.rows, file.path()) : data.labels;
    }
    file.require_end();
    return data;
}

Numbers read_numbers(Input& file) {
    const ArrayLayout layout = Header(file).layout();
    double count = 1;
    for (const std::uint64_t size : layout.shape) {
        count *= static_cast<double>(size);
    }
    const double size = count * std::max(layout.bytes, 1);
    file.require_bytes(size, text(count, " values"));
    require_memory(size + (layout.column_major ? 2 * count * sizeof(double) : 0), file.path());
    std::vector<std::byte> bytes(static_cast<std::size_t>(size));
    file.read(bytes.data(), bytes.size(), "the values");
    file.require_end();
    Numbers numbers{layout.shape, numbers_in(bytes, layout, file.path())};
    if (layout.column_major) {
        const std::vector<double> stored = numbers.values;
        for (std::size_t index = 0; index < stored.size(); ++index) {
            std::size_t place = 0;
            std::size_t rest = index;
            for (const std::uint64_t side : layout.shape) {
                place = place * side + rest % side;
                rest /= side;
            }
            numbers.values[place] = stored[index];
        }
    }
    return numbers;
}

std::string read_word(Input& file) {
    ArrayLayout layout = Header(file).layout();
    layout.shape = {1};
    return read_words(file, layout).front();
}

} // namespace harmonium::npy
