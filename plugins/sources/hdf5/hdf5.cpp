#include "contents.hpp"

#include <algorithm>

namespace harmonium::hdf5 {
namespace {

constexpr std::string_view signature = "\x89HDF\r\n\x1a\n";

/// A grid has places with no value at any time, as land in a map of the sea. They are left out, and the others are
/// named by their place, from 1, so that a later file keeps the same.
void drop_empty_places(Table& data, const ReadRequest& request, const std::string& path, Host& host) {
    const int width = data.rows.width();
    const bool is_later = request.width > 0;
    if (!data.columns.names.empty() || (is_later ? request.columns.names.empty() : !data.rows.has_gaps())) {
        return;
    }
    const std::set<std::string> known(request.columns.names.begin(), request.columns.names.end());
    const Moments moments = is_later ? Moments() : Moments(data.rows);
    std::vector<int> kept;
    std::vector<std::string> names;
    for (int col = 0; col < width; ++col) {
        const int across = data.image.width;
        std::string name = data.image ? text("y", col / across + 1, "_x", col % across + 1) : text("place", col + 1);
        if (is_later ? known.contains(name) : moments.minimum[col] <= moments.maximum[col]) {
            kept.push_back(col);
            names.push_back(std::move(name));
        }
    }
    const auto grid = request.settled.find("places");
    const bool is_same_grid = kept.size() == known.size() &&
                              (grid == request.settled.end() ? request.settled.empty() : grid->second == text(width));
    if (kept.empty() || std::ssize(kept) == width || (is_later && !is_same_grid)) {
        return;
    }
    host.notice(text(path, ": left out ", width - std::ssize(kept), " of ", width,
                     " places, which have no value in any ", is_later ? "training row" : "row"));
    data.rows = select_columns(data.rows, kept);
    data.columns.names = std::move(names);
    data.image = {};
    data.columns.settled["places"] = text(width);
}

class Hdf5 final : public Source {
  public:
    static constexpr auto name = "hdf5";
    static constexpr auto summary =
        "An array in an HDF5 file, such as those of netCDF-4, AnnData, 10x Genomics and Loom";
    static constexpr std::array options{
        Option::path("file", "the file to read"),
        Option::text("variable", nullptr,
                     "the dataset of the rows, such as train/x; if unset, the format's own, or the only matrix"),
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

    Table read(ReadRequest& request) override {
        const std::string& path = options_.text("file");
        if (InputFile(path).gzipped()) {
            throw InputError(path, ": HDF5 cannot be read inside gzip; run gunzip on it");
        }
        const LibraryLock lock;
        const Handle file(H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT), path);
        // A model of release 0.2 has learned the numbers as they are stored.
        const bool unpacks =
            !has_former_rules(options_) && (request.settled.empty() || request.settled.contains("unpacked"));
        const Contents contents(file, path, has_former_rules(options_), unpacks);
        const std::vector<Variable>& variables = contents.variables();
        Options given = with_training_variables(options_, variables, request, host_);
        if (const std::string usual = given.has("variable") ? "" : contents.main_variable(); !usual.empty()) {
            given.set("variable", usual);
        }
        const Variable& variable = choose_variable(variables, given, "variable", host_);
        double transposed_width = 1;
        for (std::size_t axis = 0; axis + 1 < variable.shape.size(); ++axis) {
            transposed_width *= static_cast<double>(variable.shape[axis]);
        }
        const bool is_across = contents.has_cells_across(variable.name);
        const bool transpose = is_across || is_transposed(given, request, transposed_width, host_);
        Table data = request.labels_only ? contents.labels(variable.name) : contents.numbers(variable.name, transpose);
        data.decisions.push_back("variable: " + variable.name);
        data.columns.settled = {{"variable", variable.name}, {"transpose", transpose && !is_across ? "true" : "false"}};
        if (unpacks) {
            data.columns.settled["unpacked"] = "true";
        }
        if (!request.labels_only) {
            if (std::vector names = contents.column_names(variable.name);
                transpose == is_across && std::ssize(names) == data.rows.width()) {
                data.columns.names = std::move(names);
            }
            drop_empty_places(data, request, path, host_);
        }
        if (given.has("label")) {
            attach_labels(data, contents.labels(choose_variable(variables, given, "label", host_).name), given);
        }
        return data;
    }

  private:
    Options options_;
    Host& host_;
};

} // namespace
} // namespace harmonium::hdf5

HARMONIUM_PLUGIN(harmonium::hdf5::Hdf5)
