#include "records.hpp"

#include "formats.hpp"
#include "phylip.hpp"

#include <algorithm>
#include <filesystem>
#include <harmonium/source.hpp>
#include <unordered_map>
#include <utility>

namespace harmonium::alignment {
namespace {

std::string format_of_name(std::string path) {
    std::ranges::transform(path, path.begin(), [](char letter) { return is_upper(letter) ? letter + 32 : letter; });
    const std::filesystem::path name = path;
    return std::string(format_of_extension((name.extension() == ".gz" ? name.stem() : name).extension().string()));
}

bool has_insertions(std::string_view format) { return format == "a2m" || format == "a3m"; }

class Parser {
  public:
    explicit Parser(const Options& options)
        : lines_(options), records_{.path = lines_.path()}, named_(format_of_name(lines_.path())),
          keeps_consensus_(has_former_rules(options)) {
        const std::string& wanted = options.text("format");
        std::string& format = records_.format;
        format = wanted == "auto" ? named_ : wanted;
        bool has_banner = false;
        while (lines_.advance() && is_comment(line()) && !has_banner) {
            has_banner = is_stockholm_banner(line());
            format = wanted == "auto" && line().starts_with("#A3M#") ? "a3m" : format;
        }
        // The family of formats shows in the text, so a file of any may follow one of another.
        if (has_banner) {
            format = "stockholm";
        } else if (line().starts_with('>')) {
            if (format != "fasta" && !has_insertions(format)) {
                format = has_insertions(named_) ? named_ : "fasta";
            }
        } else if (is_clustal_banner(line())) {
            format = "clustal";
            lines_.advance();
        } else if (phylip_size(line())) {
            format = "phylip";
        } else if (line().find_first_of(" \t") == std::string_view::npos) {
            format = "plain";
        } else if (named_ == "clustal" || named_ == "stockholm") {
            format = named_;
        }
    }

    Records read() && {
        const std::string& format = records_.format;
        if (const std::optional<PhylipSize> size = phylip_size(line()); size && format == "phylip") {
            records_.sequences = read_phylip(lines_, *size);
        } else if (format == "stockholm") {
            read_stockholm();
        } else if (format == "clustal") {
            read_clustal();
        } else if (format == "plain") {
            read_plain();
        } else {
            read_fasta();
            drop_consensus();
        }
        if (records_.sequences.empty()) {
            throw InputError(records_.path, ": the file holds no sequence; copy or save it again");
        }
        return std::move(records_);
    }

  private:
    std::string_view line() const { return lines_.line(); }

    /// In plain FASTA, only the names that HH-suite itself writes are no sequences.
    bool is_annotation(std::string_view name) const {
        if (records_.format == "fasta") {
            return name == "ss_pred" || name == "ss_conf" || name == "ss_dssp" || name == "sa_dssp";
        }
        return name.starts_with("ss_") || name.starts_with("sa_") || name.starts_with("aa_");
    }

    void read_fasta() {
        if (!line().empty() && !line().starts_with('>')) {
            throw lines_.error(R"(an alignment begins with a line such as ">name", "# STOCKHOLM 1.0", "CLUSTAL" or )",
                               "Phylip's two counts, and not with ", in_quotes(line()), "; save it as FASTA");
        }
        for (bool skipping = false; !line().empty(); lines_.advance()) {
            if (line().starts_with('>')) {
                std::string_view header =
                    trimmed(line().substr(std::min(line().find_first_not_of('>'), line().size())));
                const std::string_view name = take_word(header);
                skipping = is_annotation(name);
                if (skipping) {
                    ++records_.annotations;
                } else {
                    records_.sequences.push_back({std::string(name), lines_.number()});
                }
            } else if (!skipping && !is_comment(line())) {
                append_letters(records_.sequences.back().letters, line());
            }
        }
    }

    /// HH-suite puts one such row above all sequences. In plain FASTA, or beside its like, it is a sequence.
    void drop_consensus() {
        std::vector<Sequence>& all = records_.sequences;
        const auto is_consensus = [](const Sequence& sequence) { return sequence.name.ends_with("_consensus"); };
        const auto differs = [&](const Sequence& sequence) { return sequence.letters.size() != all[0].letters.size(); };
        const bool is_a3m = (has_insertions(records_.format) && named_ != "fasta") || records_.annotations > 0 ||
                            std::ranges::any_of(all, differs);
        if (!keeps_consensus_ && is_a3m && all.size() > 1 && is_consensus(all[0]) &&
            std::ranges::count_if(all, is_consensus) == 1) {
            all.erase(all.begin());
            ++records_.annotations;
        }
    }

    void read_stockholm() {
        std::unordered_map<std::string, std::size_t> places;
        for (; line() != "//"; lines_.advance()) {
            if (line().empty()) {
                throw lines_.error("the file ends without Stockholm's \"//\", so it may be cut short; copy it again, "
                                   "or add that line");
            }
            std::string_view rest = line();
            const std::string name(take_word(rest));
            if (name == "#=GC" && take_word(rest) == "RF") {
                append_letters(records_.reference, rest);
            } else if (!name.starts_with('#')) {
                extend(places, name, name, rest);
            }
        }
        while (lines_.advance()) {
            if (!line().starts_with('#') || is_stockholm_banner(line())) {
                throw lines_.error("a second alignment follows \"//\"; give each a file of its own");
            }
        }
    }

    void read_clustal() {
        std::unordered_map<std::string, std::size_t> places;
        // Clustal cuts long names short, so that one may come several times in a block.
        std::unordered_map<std::string, int> in_block;
        for (std::int64_t last = 0; !line().empty(); lines_.advance()) {
            if (is_clustal_banner(line())) {
                throw lines_.error("a second alignment begins here; give each a file of its own");
            }
            if (line().find_first_not_of("*:. \t") == std::string_view::npos || line().starts_with('#')) {
                continue;
            }
            if (std::exchange(last, lines_.number()) + 1 != lines_.number()) {
                in_block = {};
            }
            std::string_view rest = line();
            const std::string name(take_word(rest));
            // A count of the letters so far may end the line.
            if (const std::size_t blank = rest.find_last_not_of("0123456789");
                blank != std::string_view::npos && (rest[blank] == ' ' || rest[blank] == '\t')) {
                rest = rest.substr(0, blank);
            }
            extend(places, text(name, " ", in_block[name]++), name, rest);
        }
    }

    void extend(std::unordered_map<std::string, std::size_t>& places, const std::string& key, const std::string& name,
                std::string_view letters) {
        if (letters.empty()) {
            throw lines_.error("a name and its letters belong here, and not ", in_quotes(line()), "; mend the line");
        }
        const auto [place, is_new] = places.try_emplace(key, places.size());
        if (is_new) {
            records_.sequences.push_back({name, lines_.number()});
        }
        append_letters(records_.sequences[place->second].letters, letters);
    }

    void read_plain() {
        for (; !line().empty(); lines_.advance()) {
            if (!is_comment(line())) {
                records_.sequences.push_back({text(records_.sequences.size() + 1), lines_.number()});
                append_letters(records_.sequences.back().letters, line());
            }
        }
    }

    Lines lines_;
    Records records_;
    /// The format that the file's name stands for.
    std::string named_;
    bool keeps_consensus_;
};

} // namespace

Records read_records(const Options& options) { return Parser(options).read(); }

} // namespace harmonium::alignment
