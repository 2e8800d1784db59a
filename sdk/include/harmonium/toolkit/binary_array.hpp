#pragma once

#include <cstdint>
#include <harmonium/data/input_file.hpp>
#include <harmonium/source.hpp>
#include <vector>

namespace harmonium {

/// How a file stores an array of numbers, as its header says.
struct ArrayLayout {
    /// 'u'nsigned, 'i'nteger, 'f'loating point or 'b'float16.
    char kind = 'u';
    int bytes = 1;
    bool big_endian = false;
    bool column_major = false;
    /// The first axis counts rows, and the others are flattened, last fastest.
    std::vector<std::uint64_t> shape{};
};

/// Reads the array that follows a header. The header's claims are checked against the file and the memory first.
Table read_array(Input& file, const ArrayLayout& layout);

/// The numbers that lie in these bytes, whatever the layout's shape. `origin` names them in messages.
std::vector<double> numbers_in(std::span<const std::byte> bytes, const ArrayLayout& layout, const std::string& origin);

/// One row or one column of numbers, as labels. `origin` names it in messages.
std::vector<std::string> as_labels(const Rows& rows, const std::string& origin);

/// A named array in a file that holds several.
struct Variable {
    std::string name;
    std::vector<std::uint64_t> shape{};
    bool numeric = true;
};

/// The variable that an option names. If it is unset: the only numeric one, or else the only matrix, of which
/// the user is told. Every other case is an InputError that lists the variables.
const Variable& choose_variable(std::span<const Variable> variables, const Options& options, std::string_view option,
                                Host& host);

/// The options of a reader of such files. If they name no `variable`, they gain the `variable` and the `label` of a
/// saved model's training file, as far as this file has them.
Options with_training_variables(Options options, std::span<const Variable> variables, const ReadRequest& request,
                                Host& host);

/// Whether the flag `transpose` is set, or was so for a saved model's training file and gives that file's width here.
bool is_transposed(const Options& options, const ReadRequest& request, double transposed_width, Host& host);

/// Gives rows the labels that were read from the variable in the option `label`, and settles that option.
void attach_labels(Table& data, Table labels, const Options& options);

} // namespace harmonium
