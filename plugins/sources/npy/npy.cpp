#include <charconv>
#include <harmonium/binary_array.hpp>
#include <harmonium/source.hpp>

using namespace harmonium;

namespace {

constexpr std::string_view magic = "\x93NUMPY";

/// The Python dictionary at the head of the file, such as {'descr': '<f4', 'fortran_order': False, 'shape': (3, 2), }.
class Header {
  public:
    explicit Header(InputFile& file) : path_(file.path()) {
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

    ArrayLayout layout() const {
        const std::string_view order = after("fortran_order");
        if (!order.starts_with("True") && !order.starts_with("False")) {
            throw corrupt("fortran_order");
        }
        const std::string_view type = after("descr");
        ArrayLayout layout{.column_major = order.starts_with("True"), .shape = shape()};
        if (type.size() < 5 || std::string_view("buif").find(type[2]) == std::string_view::npos || type[0] == '[' ||
            std::from_chars(&type[3], type.data() + type.size(), layout.bytes).ec != std::errc()) {
            throw InputError(path_, ": the element type ", in_quotes(type.substr(0, type.find(','))),
                             " is no plain number; save the array with .astype(\"float32\")");
        }
        layout.kind = type[2] == 'b' ? 'u' : type[2];
        layout.big_endian = type[1] == '>';
        return layout;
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

    std::string path_;
    std::string text_;
};

class Npy final : public Source {
  public:
    static constexpr auto name = "npy";
    static constexpr auto summary = "A NumPy array of any plain number type, with one row for each example";
    static constexpr std::array options{file_option};

    explicit Npy(const Context& context) : path_(context.options.text("file")) {}

    static Match recognise(std::string_view extension, std::string_view head) {
        if (head.starts_with(magic)) {
            return Match::certain;
        }
        return extension == ".npy" ? Match::likely : Match::no;
    }

    Dataset read(ReadRequest& /*request*/) override {
        InputFile file(path_);
        Dataset data = read_array(file, Header(file).layout());
        file.require_end();
        return data;
    }

  private:
    std::string path_;
};

} // namespace

HARMONIUM_PLUGIN(Npy)
