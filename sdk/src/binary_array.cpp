#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <harmonium/binary_array.hpp>
#include <limits>

namespace harmonium {
namespace {

struct Half {
    std::uint16_t bits;

    explicit operator float() const {
        const int exponent = bits >> 10U & 31;
        const auto fraction = static_cast<float>(bits & 1023U);
        float magnitude = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 1024, exponent - 25);
        if (exponent == 31) {
            magnitude =
                fraction == 0 ? std::numeric_limits<float>::infinity() : std::numeric_limits<float>::quiet_NaN();
        }
        return bits >> 15U != 0 ? -magnitude : magnitude;
    }
};

using Convert = void (*)(const char* bytes, std::size_t count, bool swap, float* out);

template <class T> void convert(const char* bytes, std::size_t count, bool swap, float* out) {
    for (std::size_t index = 0; index < count; ++index) {
        std::array<char, sizeof(T)> item{};
        std::memcpy(item.data(), bytes + index * sizeof(T), sizeof(T));
        if (swap) {
            std::ranges::reverse(item);
        }
        out[index] = static_cast<float>(std::bit_cast<T>(item));
    }
}

Convert converter_for(const InputFile& file, const ArrayLayout& layout) {
    struct Type {
        char kind;
        int bytes;
        Convert convert;
    };
    for (const Type& type : std::initializer_list<Type>{{'u', 1, convert<std::uint8_t>},
                                                        {'u', 2, convert<std::uint16_t>},
                                                        {'u', 4, convert<std::uint32_t>},
                                                        {'u', 8, convert<std::uint64_t>},
                                                        {'i', 1, convert<std::int8_t>},
                                                        {'i', 2, convert<std::int16_t>},
                                                        {'i', 4, convert<std::int32_t>},
                                                        {'i', 8, convert<std::int64_t>},
                                                        {'f', 2, convert<Half>},
                                                        {'f', 4, convert<float>},
                                                        {'f', 8, convert<double>},
                                                        {'f', sizeof(long double), convert<long double>}}) {
        if (type.kind == layout.kind && type.bytes == layout.bytes) {
            return type.convert;
        }
    }
    throw InputError(file.path(), ": the element type ", in_quotes(text(layout.kind, layout.bytes)),
                     " is no plain number; save the array as float32 or as integers");
}

/// For each stored column of a column-major array, its place in a row whose last axis is fastest.
std::vector<int> column_places(const std::vector<std::uint64_t>& shape, int width) {
    std::vector<int> places(width);
    for (int stored = 0; stored < width; ++stored) {
        std::uint64_t rest = stored;
        for (std::size_t axis = 1; axis < shape.size(); ++axis) {
            places[stored] = static_cast<int>(places[stored] * shape[axis] + rest % shape[axis]);
            rest /= shape[axis];
        }
    }
    return places;
}

class ArrayReader {
  public:
    ArrayReader(InputFile& file, const ArrayLayout& layout, int count, int width)
        : file_(file), layout_(layout), convert_(converter_for(file, layout)), count_(count), width_(width) {}

    Rows read() {
        if (layout_.column_major) {
            return read_columns();
        }
        if (layout_.kind == 'u' && layout_.bytes == 1) {
            require_memory(static_cast<double>(count_) * width_, file_.path());
            std::vector<std::uint8_t> bytes(static_cast<std::size_t>(count_) * width_);
            file_.read(bytes.data(), bytes.size(), "the rows");
            return Rows::from_bytes(std::move(bytes), count_, width_);
        }
        Rows rows(width_);
        rows.reserve(count_);
        while (rows.count() < count_) {
            const int block = std::clamp((1 << 16) / width_, 1, count_ - rows.count());
            rows.append(view_of(next(static_cast<std::size_t>(block) * width_), block, width_));
        }
        return rows;
    }

  private:
    const std::vector<float>& next(std::size_t count) {
        require_memory(static_cast<double>(count * (layout_.bytes + sizeof(float))), file_.path());
        bytes_.resize(count * layout_.bytes);
        values_.resize(count);
        file_.read(bytes_.data(), bytes_.size(), "the rows");
        convert_(bytes_.data(), count, layout_.big_endian != (std::endian::native == std::endian::big), values_.data());
        return values_;
    }

    Rows read_columns() {
        require_memory(2.0 * count_ * width_ * sizeof(float), file_.path());
        std::vector<float> table(static_cast<std::size_t>(count_) * width_);
        const Matrix all = view_of(table, count_, width_);
        for (const int place : column_places(layout_.shape, width_)) {
            const std::vector<float>& column = next(count_);
            for (int row = 0; row < count_; ++row) {
                all(row, place) = column[row];
            }
        }
        Rows rows(width_);
        rows.append(all);
        return rows;
    }

    InputFile& file_;
    const ArrayLayout& layout_;
    Convert convert_;
    int count_;
    int width_;
    std::vector<char> bytes_;
    std::vector<float> values_;
};

} // namespace

Dataset read_array(InputFile& file, const ArrayLayout& layout) {
    const std::vector<std::uint64_t>& shape = layout.shape;
    std::string sizes;
    double width = 1;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        sizes += text(axis == 0 ? "" : " x ", shape[axis]);
        width *= axis == 0 ? 1 : static_cast<double>(shape[axis]);
    }
    if (shape.empty() || std::ranges::count(shape, 0) > 0) {
        throw InputError(file.path(), ": the array ", shape.empty() ? "is a single number" : "is empty: ", sizes,
                         "; save one row for each example");
    }
    const auto count = static_cast<double>(shape[0]);
    file.require_bytes(count * width * layout.bytes, text(sizes, " values"));
    if (std::max(count, width) > std::numeric_limits<int>::max()) {
        throw InputError(file.path(), ": the array is ", sizes, ", but the limit for rows and for columns is ",
                         std::numeric_limits<int>::max());
    }
    Dataset data{ArrayReader(file, layout, static_cast<int>(count), static_cast<int>(width)).read()};
    std::vector<std::uint64_t> sides(shape.begin() + 1, shape.end());
    if (std::erase(sides, 1); sides.size() == 2) {
        data.image = {static_cast<int>(sides[0]), static_cast<int>(sides[1])};
    }
    data.decisions.push_back(text("array: ", sizes, " of ", layout.kind, layout.bytes));
    return data;
}

} // namespace harmonium
