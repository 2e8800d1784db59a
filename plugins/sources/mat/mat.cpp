#include "mat_file.hpp"
#include "words.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <harmonium/data/text_file.hpp>
#include <harmonium/toolkit/sparse_array.hpp>

namespace harmonium::mat {
namespace {

class Memory final : public Input {
  public:
    Memory(const std::string& origin, const void* data, std::size_t size)
        : Input(origin), data_(static_cast<const char*>(data)) {
        stored_size_ = data == nullptr ? 0 : size;
    }

  private:
    std::size_t fetch(void* buffer, std::size_t size) override {
        size = std::min<std::uint64_t>(size, stored_size_ - position_);
        std::copy_n(data_ + position_, size, static_cast<char*>(buffer));
        return size;
    }

    const char* data_;
};

ArrayLayout element_of(const matvar_t& variable, const std::string& origin) {
    struct Type {
        matio_types code;
        char kind;
        int bytes;
    };
    for (const Type& type : std::initializer_list<Type>{{MAT_T_DOUBLE, 'f', 8},
                                                        {MAT_T_SINGLE, 'f', 4},
                                                        {MAT_T_INT8, 'i', 1},
                                                        {MAT_T_UINT8, 'u', 1},
                                                        {MAT_T_INT16, 'i', 2},
                                                        {MAT_T_UINT16, 'u', 2},
                                                        {MAT_T_INT32, 'i', 4},
                                                        {MAT_T_UINT32, 'u', 4},
                                                        {MAT_T_INT64, 'i', 8},
                                                        {MAT_T_UINT64, 'u', 8}}) {
        if (type.code == variable.data_type && variable.class_type != MAT_C_CHAR && variable.isComplex == 0) {
            return {.kind = type.kind, .bytes = type.bytes, .big_endian = std::endian::native == std::endian::big};
        }
    }
    throw InputError(origin, " is no array of real numbers; name another variable, or convert it with double()");
}

/// MATLAB's columns lie in one piece, so the transpose is the same memory read by rows.
Table read_dense(const matvar_t& variable, const std::string& origin, bool transpose) {
    ArrayLayout layout = element_of(variable, origin);
    layout.shape.assign(variable.dims, variable.dims + variable.rank);
    layout.column_major = !transpose;
    if (transpose) {
        std::ranges::reverse(layout.shape);
    }
    Memory memory(origin, variable.data, variable.nbytes);
    Table data = read_array(memory, layout);
    if (transpose && data.image) {
        // So far each picture lies column by column.
        data.image = {data.image.width, data.image.height};
        std::vector<int> stored(data.rows.width());
        for (int pixel = 0; pixel < data.rows.width(); ++pixel) {
            stored[pixel] = pixel % data.image.width * data.image.height + pixel / data.image.width;
        }
        data.rows = select_columns(data.rows, stored);
    }
    return data;
}

Table read_sparse(const matvar_t& variable, const std::string& origin, bool transpose) {
    const ArrayLayout layout = element_of(variable, origin);
    const auto* sparse = static_cast<const mat_sparse_t*>(variable.data);
    const std::size_t height = variable.dims[0];
    const std::size_t width = variable.dims[1];
    if (sparse == nullptr || sparse->jc == nullptr || sparse->njc != width + 1 || height == 0 || width == 0 ||
        std::max(height, width) > std::numeric_limits<int>::max() ||
        !std::is_sorted(sparse->jc, sparse->jc + width + 1) ||
        sparse->jc[width] > std::min(sparse->nir, sparse->ndata) ||
        (sparse->jc[width] > 0 && sparse->data == nullptr)) {
        throw corrupt(origin, "the sparse matrix is empty, or its columns are out of order");
    }
    const std::vector<double> entries = numbers_in(
        {static_cast<const std::byte*>(sparse->data), std::size_t{sparse->jc[width]} * layout.bytes}, layout, origin);
    SparseArray array(static_cast<double>(transpose ? width : height), static_cast<double>(transpose ? height : width),
                      origin);
    for (std::size_t col = 0; col < width; ++col) {
        for (std::size_t entry = sparse->jc[col]; entry < sparse->jc[col + 1]; ++entry) {
            const std::size_t row = sparse->ir[entry];
            if (row >= height) {
                throw corrupt(origin, "an entry lies outside the sparse matrix");
            }
            array.add(static_cast<int>(transpose ? col : row), static_cast<int>(transpose ? row : col), entries[entry]);
        }
    }
    Table data = std::move(array).finish();
    data.decisions = {text("sparse array: ", data.rows.count(), " x ", data.rows.width())};
    return data;
}

double transposed_width(const Variable& variable) {
    double width = 1;
    for (std::size_t axis = 0; axis + 1 < variable.shape.size(); ++axis) {
        width *= static_cast<double>(variable.shape[axis]);
    }
    return width;
}

/// A matrix outside any struct is the likelier one to be meant.
std::vector<Variable> candidates(std::vector<Variable> variables) {
    const auto is_field = [](const Variable& variable) { return variable.name.find('.') != std::string::npos; };
    const auto is_plain_matrix = [&](const Variable& variable) {
        return variable.numeric && !is_field(variable) &&
               std::ranges::count_if(variable.shape, [](std::uint64_t size) { return size > 1; }) >= 2;
    };
    if (std::ranges::any_of(variables, is_plain_matrix)) {
        std::erase_if(variables, is_field);
    }
    return variables;
}

class Mat final : public Source {
  public:
    static constexpr auto name = "mat";
    static constexpr auto summary = "A dense or sparse matrix in a MATLAB file";
    static constexpr std::array options{
        Option::path("file", "the file to read"),
        Option::text("variable", nullptr,
                     "the variable of the rows, or a struct's field as in s.x; if unset, the only matrix"),
        Option::flag("transpose", false, "each column is an example; with more axes, the last one counts the examples"),
        Option::text("label", nullptr,
                     "the variable of the labels: numbers, a char matrix, or a cell array of strings"),
    };

    explicit Mat(const Context& context) : options_(context.options), host_(context.host) {}

    static Match recognise(std::string_view extension, std::string_view head) {
        if (TextFile::is_text(head)) {
            return Match::no; // save -ascii writes a table
        }
        if (head.starts_with("MATLAB ")) {
            return Match::certain;
        }
        return extension == ".mat" ? Match::likely : Match::no;
    }

    Table read(ReadRequest& request) override {
        const MatFile file(options_.text("file"));
        const Options given = with_training_variables(options_, file.variables(), request, host_);
        const Variable variable = choose_variable(
            given.has("variable") ? file.variables() : candidates(file.variables()), given, "variable", host_);
        const bool transpose = is_transposed(given, request, transposed_width(variable), host_);
        Table data = read_variable(file, variable, transpose, request.labels_only);
        data.columns.settled = {{"variable", variable.name}, {"transpose", transpose ? "true" : "false"}};
        if (given.has("label")) {
            attach_labels(data,
                          read_variable(file, choose_variable(file.variables(), given, "label", host_), transpose, true,
                                        data.rows.count()),
                          given);
        }
        return data;
    }

  private:
    /// `rows` is the number of labels that are wanted, if it is known.
    Table read_variable(const MatFile& file, const Variable& variable, bool transpose, bool as_label,
                        int rows = 0) const {
        const std::string origin = text(options_.text("file"), ": ", in_quotes(variable.name));
        const MatFile::Loaded loaded = file.load(variable);
        if (as_label && loaded->class_type == MAT_C_CELL) {
            return {.rows = {}, .labels = words_of_cells(*loaded, origin)};
        }
        if (as_label && loaded->class_type == MAT_C_CHAR) {
            return {.rows = {}, .labels = words_of_matrix(*loaded, origin, rows != 1)};
        }
        Table data = (loaded->class_type == MAT_C_SPARSE ? read_sparse : read_dense)(*loaded, origin, transpose);
        data.decisions.push_back("variable: " + variable.name);
        data.labels = as_label ? as_labels(data.rows, origin) : data.labels;
        return data;
    }

    Options options_;
    Host& host_;
};

} // namespace
} // namespace harmonium::mat

HARMONIUM_PLUGIN(harmonium::mat::Mat)
