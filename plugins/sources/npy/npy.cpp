#include "array.hpp"
#include "scipy.hpp"

namespace harmonium::npy {
namespace {

class Npy final : public Source {
  public:
    static constexpr auto name = "npy";
    static constexpr auto summary =
        "A NumPy array (.npy or .npz) of any plain number type, or SciPy's sparse .npz, with one row for each example";
    static constexpr std::array options{
        file_option,
        Option::text("variable", nullptr, "in an .npz, the array of the rows; if unset, the only matrix"),
        Option::text("label", nullptr, "in an .npz, the array of the labels"),
    };

    explicit Npy(const Context& context) : options_(context.options), host_(context.host) {}

    static Match recognise(std::string_view extension, std::string_view head) {
        if (head.starts_with(magic) ||
            (head.starts_with(ZipFile::magic) && head.find(".npy") != std::string_view::npos)) {
            return Match::certain;
        }
        return extension == ".npy" || extension == ".npz" ? Match::likely : Match::no;
    }

    Table read(ReadRequest& request) override {
        InputFile file(options_.text("file"));
        std::string start(2, 0);
        file.read(start.data(), start.size(), "the header");
        if (ZipFile::magic.starts_with(start)) {
            return read_archive(file, request);
        }
        for (const char* option : {"variable", "label"}) {
            if (options_.has(option)) {
                throw options_.error(option, file.path(),
                                     " is a single array, and no .npz; remove this option. "
                                     "Labels in a second file go in ",
                                     options_.path("labels"));
            }
        }
        file.rewind();
        return read_npy(file, request.labels_only);
    }

  private:
    Table read_archive(const InputFile& file, const ReadRequest& request) const {
        if (file.gzipped()) {
            throw InputError(file.path(), ": an .npz cannot be read inside gzip; run gunzip on it");
        }
        const ZipFile archive(file.path());
        std::vector<Variable> variables;
        for (const std::string& member : archive.names()) {
            if (member.ends_with(".npy")) {
                variables.push_back(describe(*archive.open(member), member.substr(0, member.rfind('.'))));
            }
        }
        const bool is_sparse = !options_.has("variable") && !request.labels_only && is_sparse_matrix(variables);
        const Options given = is_sparse ? options_ : with_training_variables(options_, variables, request, host_);
        const auto read_chosen = [&](std::string_view option, bool as_label) {
            const Variable& variable = choose_variable(variables, given, option, host_);
            Table data = read_npy(*archive.open(variable.name + ".npy"), as_label);
            data.decisions.push_back("variable: " + variable.name);
            data.columns.settled["variable"] = variable.name;
            return data;
        };
        Table data =
            is_sparse ? read_sparse_matrix(archive, file.path()) : read_chosen("variable", request.labels_only);
        if (given.has("label")) {
            attach_labels(data, read_chosen("label", true), given);
        }
        return data;
    }

    Options options_;
    Host& host_;
};

} // namespace
} // namespace harmonium::npy

HARMONIUM_PLUGIN(harmonium::npy::Npy)
