#include "contents.hpp"

#include "attributes.hpp"

#include <algorithm>
#include <exception>
#include <map>

namespace harmonium::hdf5 {
namespace {

/// In all groups. Soft and external links are not followed.
std::vector<std::string> names_in(hid_t file, const std::string& path) {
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
    return names;
}

/// As AnnData's var_names_make_unique does, so that a model of either file reads the other.
void make_unique(std::vector<std::string>& names) {
    std::set<std::string> taken(names.begin(), names.end());
    std::map<std::string, int> copies;
    for (std::string& name : names) {
        if (const auto [known, is_first] = copies.try_emplace(name, 0); !is_first) {
            while (!taken.insert(name = text(known->first, "-", ++known->second)).second) {
            }
        }
    }
}

} // namespace

Contents::Contents(hid_t file, std::string path, bool is_plain, bool unpacks)
    : file_(file), path_(std::move(path)), is_plain_(is_plain), unpacks_(unpacks) {
    std::set<std::string> bounds;
    for (const std::string& name : names_in(file, path_)) {
        const Handle object(H5Oopen(file, name.c_str(), H5P_DEFAULT), path_);
        if (H5Iget_type(object) == H5I_DATASET) {
            const StoredArray array = open(name);
            variables_.push_back({name, array.shape(), array.holds_numbers()});
            datasets_.insert(name);
            bounds.insert(is_plain ? "" : text_of_attribute(object, "bounds", path_));
        } else if (H5Iget_type(object) == H5I_GROUP && !is_plain) {
            groups_.insert(name);
        }
    }
    // The edges of a netCDF grid's cells are no rival to the values on it.
    for (Variable& variable : variables_) {
        variable.numeric = variable.numeric && !bounds.contains(variable.name);
    }
    for (const std::string& group : groups_) {
        if (const std::optional<SparseLayout> layout = sparse_layout(group)) {
            join_members(group, {group, {layout->rows, layout->columns}});
        } else if (is_column(group)) {
            join_members(group, {group, open(group + (has(group, "codes") ? "/codes" : "/values")).shape(), false});
        }
    }
}

/// Puts a group's array in the place of the datasets that it consists of.
void Contents::join_members(const std::string& group, Variable whole) {
    constexpr std::array members{"data", "indices", "indptr", "shape", "codes", "categories", "values", "mask"};
    const auto first = std::ranges::find_if(variables_, [&](auto& each) { return each.name.starts_with(group + "/"); });
    variables_.insert(first, std::move(whole));
    std::erase_if(variables_, [&](const Variable& each) {
        return std::ranges::any_of(members, [&](const char* member) { return each.name == text(group, "/", member); });
    });
}

bool Contents::has(const std::string& group, const char* member) const {
    return datasets_.contains(text(group, "/", member));
}

std::string Contents::attribute(const std::string& object, const char* name) const {
    return text_of_attribute(Handle(H5Oopen(file_, object.c_str(), H5P_DEFAULT), path_), name, path_);
}

bool Contents::is_column(const std::string& group) const {
    return (has(group, "codes") && attribute(group, "encoding-type") == "categorical") ||
           (has(group, "values") && has(group, "mask") && attribute(group, "encoding-type").starts_with("nullable-"));
}

std::optional<SparseLayout> Contents::sparse_layout(const std::string& group) const {
    if (!groups_.contains(group) || !has(group, "data") || !has(group, "indices") || !has(group, "indptr")) {
        return std::nullopt;
    }
    const Handle object(H5Oopen(file_, group.c_str(), H5P_DEFAULT), path_);
    const std::string format = attribute(group, "encoding-type") + attribute(group, "h5sparse_format");
    std::vector<double> shape = numbers_of_attribute(object, "shape", path_);
    if (shape.empty()) {
        shape =
            has(group, "shape") ? open(group + "/shape").list() : numbers_of_attribute(object, "h5sparse_shape", path_);
    }
    if (shape.size() != 2 || !std::ranges::all_of(shape, [](double size) { return size >= 0 && size < 1e18; })) {
        throw InputError(path_, ": the sparse matrix ", in_quotes(group), " does not state its shape; save it again");
    }
    SparseLayout layout{static_cast<std::uint64_t>(shape[0]), static_cast<std::uint64_t>(shape[1]),
                        format.starts_with("csc")};
    // 10x names no format, and stores genes x cells by column.
    if (format.empty() && open(group + "/indptr").shape() == std::vector{layout.columns + 1}) {
        std::swap(layout.rows, layout.columns);
    }
    return layout;
}

std::string Contents::main_variable() const {
    const auto holds = [&](const char* name) { return groups_.contains(name) || datasets_.contains(name); };
    if (!is_plain_ && holds("obs") && holds("var") && !holds("mod") &&
        (holds("X") || attribute("/", "encoding-type") == "anndata")) {
        return "X";
    }
    // Its matrix holds only the columns of one type.
    if (std::ranges::any_of(groups_,
                            [&](const std::string& group) { return !attribute(group, "pandas_type").empty(); })) {
        throw InputError(
            path_, ": this is a frame of pandas; Harmonium does not read it, so convert it first:\n    ",
            "python3 -c 'import sys, pandas; pandas.read_hdf(sys.argv[1]).to_csv(sys.argv[2], index=False)' ",
            for_shell(path_), " ", for_shell(path_ + ".csv"));
    }
    if (has_cells_across("matrix")) {
        return "matrix";
    }
    const auto is_10x = [&](const std::string& group) { return has(group, "barcodes") && has(group, "indptr"); };
    return std::ranges::count_if(groups_, is_10x) == 1 ? *std::ranges::find_if(groups_, is_10x) : "";
}

// As in a Loom file.
bool Contents::has_cells_across(const std::string& name) const {
    return groups_.contains("row_attrs") && groups_.contains("col_attrs") && datasets_.contains(name) &&
           (name == "matrix" || name.starts_with("layers/"));
}

Table Contents::numbers(const std::string& name, bool transpose) const {
    std::optional<SparseLayout> layout = sparse_layout(name);
    if (!layout && groups_.contains(name)) {
        throw InputError(path_, ": ", in_quotes(name), " is a column that can only be labels; name another variable");
    }
    if (!layout) {
        return open(name).numbers(transpose);
    }
    if (transpose) {
        layout = {layout->columns, layout->rows, !layout->is_by_column};
    }
    return read_sparse(open(name + "/data"), open(name + "/indices"), open(name + "/indptr"), *layout,
                       text(path_, ": ", in_quotes(name)));
}

Table Contents::labels(const std::string& name) const {
    if (groups_.contains(name) && is_column(name)) {
        const bool is_coded = has(name, "codes");
        std::vector<std::string> words = labels(name + (is_coded ? "/categories" : "/values")).labels;
        const std::vector<double> codes = open(name + (is_coded ? "/codes" : "/mask")).list();
        std::vector<std::string> cells(codes.size());
        for (std::size_t row = 0; row < codes.size(); ++row) {
            const double index = is_coded ? codes[row] : codes[row] != 0 ? -1 : static_cast<double>(row);
            if (!(index < static_cast<double>(words.size()))) {
                throw InputError(path_, ": row ", row + 1, " of ", in_quotes(name),
                                 " has no value; save the file again");
            }
            cells[row] = index < 0 ? "" : words[static_cast<std::size_t>(index)];
        }
        return {.rows = {}, .labels = std::move(cells)};
    }
    if (!groups_.contains(name) && open(name).holds_words()) {
        return {.rows = {}, .labels = open(name).words()};
    }
    Table data = numbers(name, false);
    data.labels = as_labels(data.rows, text(path_, ": ", in_quotes(name)));
    return data;
}

std::vector<std::string> Contents::column_names(const std::string& name) const {
    std::vector<std::string> lists;
    // AnnData has var beside X and layers, also within raw and in each modality of MuData.
    const std::size_t own =
        name.ends_with("X") && name.find("layers/") == std::string::npos ? name.size() - 1 : name.find("layers/");
    if (const std::string var = name.substr(0, own) + "var"; own != std::string::npos && groups_.contains(var)) {
        lists = {text(var, "/", attribute(var, "_index"))};
    } else if (has_cells_across(name)) {
        lists = {"row_attrs/Gene", "row_attrs/var_names"};
    } else if (groups_.contains(name)) {
        lists = {name + "/features/name", name + "/gene_names"};
    }
    const auto list = std::ranges::find_if(lists, [&](const std::string& each) {
        return datasets_.contains(each) || (groups_.contains(each) && is_column(each));
    });
    std::vector<std::string> names = list == lists.end() ? std::vector<std::string>() : labels(*list).labels;
    // Without names, AnnData counts its columns.
    int place = 0;
    if (std::ranges::all_of(names, [&](const std::string& each) { return each == text(place++); })) {
        return {};
    }
    make_unique(names);
    return names;
}

} // namespace harmonium::hdf5
