#include "stored_array.hpp"

#include <algorithm>
#include <exception>

namespace harmonium::hdf5 {
namespace {

constexpr std::string_view signature = "\x89HDF\r\n\x1a\n";

/// The datasets in all groups. Soft and external links are not followed.
std::vector<Variable> variables_in(hid_t file, const std::string& path) {
    std::vector<std::string> names;
    const auto collect = [](hid_t /*group*/, const char* name, const H5L_info_t* link, void* out) noexcept -> herr_t {
        try {
            if (link->type == H5L_TYPE_HARD) {
                static_cast<std::vector<std::string>*>(out)->emplace_back(name);
            }
            return 0;
        } catch (const std::exception&) {
            return -1;
        }
    };
    checked(H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, collect, &names), path);
    std::vector<Variable> variables;
    for (const std::string& name : names) {
        if (H5Iget_type(Handle(H5Oopen(file, name.c_str(), H5P_DEFAULT), path)) == H5I_DATASET) {
            const StoredArray array(file, path, name);
            variables.push_back({name, array.shape(), array.holds_numbers()});
        }
    }
    return variables;
}

class Hdf5 final : public Source {
  public:
    static constexpr auto name = "hdf5";
    static constexpr auto summary = "An array of any plain number type in an HDF5 file";
    static constexpr std::array options{
        Option::path("file", "the file to read"),
        Option::text("variable", nullptr, "the dataset of the rows, such as train/x; if unset, the only matrix"),
        Option::flag("transpose", false, "each column is an example; with more axes, the last one counts the examples"),
        Option::text("label", nullptr, "the dataset of the labels: numbers or strings"),
    };

    explicit Hdf5(const Context& context) : options_(context.options), host_(context.host) {
        for (const std::string option : {"variable", "label"}) {
            if (options_.has(option) && options_.text(option).starts_with('/')) {
                options_.set(option, options_.text(option).substr(1));
            }
        }
    }

    /// A block of the user's own may come first, as it does in MATLAB's -v7.3 files, which are not ours.
    static Match recognise(std::string_view extension, std::string_view head) {
        const auto begins_at = [&](std::size_t at) {
            return at < head.size() && head.substr(at).starts_with(signature);
        };
        if (begins_at(0)) {
            return Match::certain;
        }
        if (head.starts_with("MATLAB ") || extension == ".mat") {
            return Match::no;
        }
        if (begins_at(512) || begins_at(1024) || begins_at(2048)) {
            return Match::certain;
        }
        const bool is_named = extension == ".h5" || extension == ".hdf5" || extension == ".he5";
        return is_named && head.find('\0') != std::string_view::npos ? Match::likely : Match::no;
    }

    Dataset read(ReadRequest& request) override {
        const std::string& path = options_.text("file");
        if (InputFile(path).gzipped()) {
            throw InputError(path, ": HDF5 cannot be read inside gzip; run gunzip on it");
        }
        const std::unique_lock lock = lock_library();
        const Handle file(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT), path);
        const std::vector<Variable> variables = variables_in(file, path);
        const Options given = with_training_variables(options_, variables, request, host_);
        const std::string& variable = choose_variable(variables, given, "variable", host_).name;
        const StoredArray array(file, path, variable);
        double transposed_width = 1;
        for (std::size_t axis = 0; axis + 1 < array.shape().size(); ++axis) {
            transposed_width *= static_cast<double>(array.shape()[axis]);
        }
        const bool transpose = is_transposed(given, request, transposed_width, host_);
        Dataset data = request.labels_only ? read_labels(array) : array.numbers(transpose);
        data.decisions.push_back("variable: " + variable);
        data.settled = {{"variable", variable}, {"transpose", transpose ? "true" : "false"}};
        if (given.has("label")) {
            attach_labels(data, read_labels({file, path, choose_variable(variables, given, "label", host_).name}),
                          given);
        }
        return data;
    }

  private:
    static Dataset read_labels(const StoredArray& array) {
        if (array.holds_words()) {
            return {.rows = {}, .labels = array.words()};
        }
        Dataset data = array.numbers(false);
        data.labels = as_labels(data.rows, array.origin());
        return data;
    }

    Options options_;
    Host& host_;
};

} // namespace
} // namespace harmonium::hdf5

HARMONIUM_PLUGIN(harmonium::hdf5::Hdf5)
