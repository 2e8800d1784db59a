#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <harmonium/data/rounding.hpp>
#include <harmonium/data/text_file.hpp>
#include <harmonium/toolkit/binary_array.hpp>
#include <limits>

namespace harmonium {
namespace {

struct Half {
    std::uint16_t bits;

    explicit operator double() const {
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

struct BrainFloat {
    std::uint16_t bits;

    explicit operator double() const { return std::bit_cast<float>(std::uint32_t{bits} << 16U); }
};

bool needs_swap(const ArrayLayout& layout) { return layout.big_endian != (std::endian::native == std::endian::big); }

using Convert = void (*)(const char* bytes, std::size_t count, bool swap, double* out);

template <class T> void convert(const char* bytes, std::size_t count, bool swap, double* out) {
    for (std::size_t index = 0; index < count; ++index) {
        std::array<char, sizeof(T)> item{};
        std::memcpy(item.data(), bytes + index * sizeof(T), sizeof(T));
        if (swap) {
            std::ranges::reverse(item);
        }
        out[index] = static_cast<double>(std::bit_cast<T>(item));
    }
}

Convert converter_for(const std::string& origin, const ArrayLayout& layout) {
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
                                                        {'b', 2, convert<BrainFloat>},
                                                        {'f', 2, convert<Half>},
                                                        {'f', 4, convert<float>},
                                                        {'f', 8, convert<double>},
                                                        {'f', sizeof(long double), convert<long double>}}) {
        if (type.kind == layout.kind && type.bytes == layout.bytes) {
            return type.convert;
        }
    }
    throw InputError(origin, ": the element type ", in_quotes(text(layout.kind, layout.bytes)),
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

std::string shape_text(const std::vector<std::uint64_t>& shape) {
    std::string sizes;
    for (const std::uint64_t size : shape) {
        sizes += text(sizes.empty() ? "" : " x ", size);
    }
    return sizes;
}

class ArrayReader {
  public:
    ArrayReader(Input& file, const ArrayLayout& layout, int count, int width)
        : file_(file), layout_(layout), convert_(converter_for(file.path(), layout)), count_(count), width_(width) {}

    Table read() {
        Table data{read_rows()};
        rounding_.report(data);
        return data;
    }

  private:
    Rows read_rows() {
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
            const View<const double> exact = next(block, width_);
            values_.resize(exact.size());
            const Matrix rounded = view_of(values_, block, width_);
            for (int row = 0; row < block; ++row) {
                for (int col = 0; col < width_; ++col) {
                    rounded(row, col) = rounding_(col, exact(row, col));
                }
            }
            rows.append(rounded);
        }
        return rows;
    }

    View<const double> next(int rows, int cols) {
        const std::size_t count = static_cast<std::size_t>(rows) * cols;
        require_memory(static_cast<double>(count * (layout_.bytes + sizeof(double) + sizeof(float))), file_.path());
        bytes_.resize(count * layout_.bytes);
        exact_.resize(count);
        file_.read(bytes_.data(), bytes_.size(), "the rows");
        convert_(bytes_.data(), count, needs_swap(layout_), exact_.data());
        return view_of(exact_, rows, cols);
    }

    Rows read_columns() {
        require_memory(2.0 * count_ * width_ * sizeof(float), file_.path());
        std::vector<float> table(static_cast<std::size_t>(count_) * width_);
        const Matrix all = view_of(table, count_, width_);
        for (const int place : column_places(layout_.shape, width_)) {
            const View<const double> column = next(1, count_);
            // Each column gets its share of what `Rounding` looks at.
            const int judged = std::max((1 << 16) / width_, 2);
            for (int row = 0; row < count_; ++row) {
                all(row, place) = row < judged ? rounding_(place, column[row]) : static_cast<float>(column[row]);
            }
        }
        Rows rows(width_);
        rows.append(all);
        return rows;
    }

    Input& file_;
    const ArrayLayout& layout_;
    Convert convert_;
    int count_;
    int width_;
    std::vector<char> bytes_;
    std::vector<double> exact_;
    std::vector<float> values_;
    Rounding rounding_;
};

} // namespace

Table read_array(Input& file, const ArrayLayout& layout) {
    const std::vector<std::uint64_t>& shape = layout.shape;
    const std::string sizes = shape_text(shape);
    double width = 1;
    for (std::size_t axis = 1; axis < shape.size(); ++axis) {
        width *= static_cast<double>(shape[axis]);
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
    Table data = ArrayReader(file, layout, static_cast<int>(count), static_cast<int>(width)).read();
    std::vector<std::uint64_t> sides(shape.begin() + 1, shape.end());
    if (std::erase(sides, 1); sides.size() == 2) {
        data.image = {static_cast<int>(sides[0]), static_cast<int>(sides[1])};
    }
    data.decisions.push_back(text("array: ", sizes, " of ", layout.kind, layout.bytes));
    return data;
}

std::vector<double> numbers_in(std::span<const std::byte> bytes, const ArrayLayout& layout, const std::string& origin) {
    const Convert converter = converter_for(origin, layout);
    const std::size_t count = bytes.size() / layout.bytes;
    require_memory(static_cast<double>(count) * sizeof(double), origin);
    std::vector<double> numbers(count);
    converter(reinterpret_cast<const char*>(bytes.data()), count, needs_swap(layout), numbers.data());
    return numbers;
}

std::vector<std::string> as_labels(const Rows& rows, const std::string& origin) {
    if (rows.width() != 1 && rows.count() != 1) {
        throw InputError(origin, ": labels are one column, but this has ", rows.width(),
                         "; check that it holds the labels, with one class for each row");
    }
    const std::size_t count = static_cast<std::size_t>(rows.count()) * rows.width();
    require_memory(static_cast<double>(count) * sizeof(std::string), text(origin, ": ", count, " labels"));
    std::vector<std::string> labels;
    labels.reserve(count);
    rows.for_each_block([&](int /*first*/, ConstMatrix block) {
        for (const float value : std::span(block.data, block.size())) {
            if (!std::isfinite(value)) {
                throw InputError(origin, ": label ", labels.size() + 1, " is not a finite number; mend it");
            }
            labels.push_back(label_text(number_text(value)));
        }
    });
    return labels;
}

const Variable& choose_variable(std::span<const Variable> variables, const Options& options, std::string_view option,
                                Host& host) {
    constexpr std::ptrdiff_t most_listed = 20;
    const std::string& file = options.text("file");
    std::string list;
    for (const Variable& variable : variables.first(std::min(std::ssize(variables), most_listed))) {
        list += text(list.empty() ? "" : ", ", in_quotes(variable.name), " (", shape_text(variable.shape),
                     variable.numeric ? ")" : ", no numbers)");
    }
    if (variables.empty()) {
        throw InputError(file, ": it holds no array; copy or save it again");
    }
    if (options.has(option)) {
        const auto named = std::ranges::find(variables, options.text(option), &Variable::name);
        if (named == variables.end()) {
            throw options.error(option, file, " has no variable ", in_quotes(options.text(option)), "; name one of ",
                                list);
        }
        return *named;
    }
    if (variables.size() == 1) {
        return variables.front();
    }
    for (const int long_axes : {0, 2}) {
        const auto suits = [&](const Variable& variable) {
            return variable.numeric &&
                   std::ranges::count_if(variable.shape, [](std::uint64_t size) { return size > 1; }) >= long_axes;
        };
        if (std::ranges::count_if(variables, suits) == 1) {
            const Variable& only = *std::ranges::find_if(variables, suits);
            host.notice(text(file, ": the rows are ", in_quotes(only.name), ", the only matrix among ", list));
            return only;
        }
    }
    throw options.error(option, file, " holds several arrays; name one of ", list);
}

Options with_training_variables(Options options, std::span<const Variable> variables, const ReadRequest& request,
                                Host& host) {
    const auto take = [&](const std::string& option) {
        const auto settled = request.settled.find(option);
        if (options.has(option) || settled == request.settled.end() ||
            std::ranges::count(variables, settled->second, &Variable::name) == 0) {
            return false;
        }
        options.set(option, settled->second);
        host.notice(text(options.text("file"), ": ", options.path(option), " is ", in_quotes(settled->second),
                         ", as in training"));
        return true;
    };
    if (variables.size() > 1 && take("variable") && request.labels_wanted && !options.has("labels")) {
        take("label");
    }
    return options;
}

bool is_transposed(const Options& options, const ReadRequest& request, double transposed_width, Host& host) {
    const auto settled = request.settled.find("transpose");
    if (options.flag("transpose") || settled == request.settled.end() || settled->second != "true" ||
        transposed_width != request.width) {
        return options.flag("transpose");
    }
    host.notice(text(options.text("file"), ": ", options.path("transpose"), " is true, as in training"));
    return true;
}

void attach_labels(Table& data, Table labels, const Options& options) {
    if (const auto count = std::ssize(labels.labels); count != data.rows.count()) {
        throw options.error("label", "this variable of ", options.text("file"), " holds ", count,
                            " labels, but there are ", data.rows.count(), " rows; ",
                            count == data.rows.width() && options.has("transpose")
                                ? "change " + options.path("transpose")
                                : "name the one that belongs to them");
    }
    data.labels = std::move(labels.labels);
    data.columns.settled["label"] = options.text("label");
    for (const std::string& warning : labels.warnings) {
        data.warnings.push_back(text("the labels ", in_quotes(options.text("label")), ": ", warning));
    }
}

} // namespace harmonium
