#include <cmath>
#include <filesystem>
#include <harmonium/data/text_file.hpp>
#include <harmonium/source.hpp>
#include <iterator>
#include <sstream>

using namespace harmonium;

class Plink final : public Source {
  public:
    static constexpr auto name = "plink";
    static constexpr auto summary =
        "PLINK's .bed, with its .bim and .fam: each sample's count of each variant's allele 1";
    static constexpr std::array options{file_option};

    explicit Plink(const Context& context) : path_(context.options.text("file")) {}

    static Match recognise(std::string_view /*extension*/, std::string_view head) {
        return head.starts_with(magic) ? Match::certain : Match::no;
    }

    Table read(ReadRequest& /*request*/) override {
        std::vector<std::string> names;
        for (const std::vector<std::string>& variant : lines_beside(".bim")) {
            names.push_back(text(variant[1] != "." ? variant[1] : text(variant[0], ":", variant[3]), "_", variant[4]));
        }
        const std::vector<std::vector<std::string>> people = lines_beside(".fam");
        const std::size_t samples = people.size();
        // Each variant begins a byte, and has four samples in each, from the low bits up.
        const std::size_t stride = (samples + 3) / 4;
        const std::string bytes = InputFile(path_).read_rest();
        if (!bytes.starts_with(magic) || bytes.size() != magic.size() + stride * names.size() || names.empty()) {
            throw InputError(path_, ": it has ", bytes.size(), " bytes, but a .bed file of the ", samples,
                             " samples and ", names.size(), " variants beside it has ",
                             magic.size() + stride * names.size(),
                             "; write the three files again with `plink --make-bed`");
        }
        constexpr std::array dosages{2.0F, NAN, 1.0F, 0.0F};
        std::vector<float> row(names.size());
        Table data{.rows = Rows(static_cast<int>(row.size())), .columns = {.names = std::move(names)}};
        data.rows.reserve(static_cast<int>(samples));
        for (std::size_t sample = 0; sample < samples; ++sample) {
            for (std::size_t variant = 0; variant < row.size(); ++variant) {
                const unsigned byte = static_cast<unsigned char>(bytes[magic.size() + variant * stride + sample / 4]);
                row[variant] = dosages[(byte >> (sample % 4 * 2)) & 3U];
            }
            data.rows.append(view_of(row));
            data.row_names.push_back(people[sample][1]);
        }
        return data;
    }

  private:
    static constexpr std::string_view magic = "\x6C\x1B\1";

    /// The six fields of each line of the file with this extension.
    std::vector<std::vector<std::string>> lines_beside(const char* extension) const {
        std::filesystem::path path = path_;
        path = (path.extension() == ".gz" ? path.replace_extension() : path).replace_extension(extension);
        if (std::error_code failure; !std::filesystem::exists(path, failure)) {
            throw InputError(path_, ": PLINK's genotypes need their ", extension, " file; put it there as ",
                             path.string());
        }
        std::vector<std::vector<std::string>> lines;
        TextFile file(path.string());
        while (const std::optional<std::string_view> line = file.next()) {
            std::istringstream stream{std::string(*line)};
            std::vector<std::string> fields(std::istream_iterator<std::string>(stream), {});
            if (!fields.empty() && fields.size() != 6) {
                throw InputError(file.path(), ": line ", file.line_number(), " has ", fields.size(),
                                 " fields and not 6; write the three files again with `plink --make-bed`");
            }
            if (!fields.empty()) {
                lines.push_back(std::move(fields));
            }
        }
        return lines;
    }

    std::string path_;
};

HARMONIUM_PLUGIN(Plink)
