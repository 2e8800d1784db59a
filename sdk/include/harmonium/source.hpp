#pragma once

#include <harmonium/compute/random.hpp>
#include <harmonium/core/plugin.hpp>
#include <harmonium/data/table.hpp>
#include <string>
#include <vector>

namespace harmonium {

struct Group;

using Dataset = Table;

struct ReadRequest {
    /// "train", "validation", "test" or "noise".
    std::string split;
    /// This split's own stream.
    Random random;
    /// The same for every split, for what defines a generator's distribution.
    Random shared;
    /// The file holds another file's labels: give them as `labels`, or as rows of one number.
    bool labels_only = false;
    /// For the noise split: the model's visible units.
    const Group* units = nullptr;
    /// The width of the training rows once it is known, for formats that do not state their own; or 0.
    int width = 0;
    /// Those of the training rows, once they are known. This file may lack the `others`.
    Schema columns{};
    /// What this reader settled for the training file of a saved model.
    Settings settled{};
    /// If not, the labels will be thrown away, so a row need not have one.
    bool labels_wanted = true;
    /// Whether a table may have columns of words, and which to read so whatever they hold, as `ignore` lists them.
    bool takes_words = false;
    std::string word_columns{};
    bool fields_wanted = false;
    /// Whether a lone column of words is the label. It is not if the run can model it and learns no labels.
    bool seeks_label = true;
    /// Without `labels_wanted`: give the labels that there are, and an empty one for a row that has none.
    bool labels_welcome = false;
};

/// How sure a reader is that a file is its own. The surest one reads it.
enum class Match : std::uint8_t { no, last_resort, likely, certain };

/// Rows and labels from a file or a generator.
///
/// A reader declares `file_option`, and `static Match recognise(std::string_view extension,
/// std::string_view head)`. The extension is in lower case with its dot, less any ".gz"; the head is
/// the first 4 KiB, unzipped.
class Source : public Plugin {
  public:
    static constexpr Kind kind = Kind::source;
    static constexpr Option file_option = Option::path("file", "the file to read; it may be gzipped");
    /// The host applies these. Unless `missing` is "error", a reader gives NaN for a missing value.
    static constexpr std::array common_options{
        Option::path("labels", "a second file, with one label for each row"),
        Option::text("only", nullptr, "keep this range of rows, such as \"1-36265\" or \"36266-\""),
        Option::choice("missing", "error", "error drop mean keep",
                       "for a missing value: stop, drop its row, use the mean of its column in the training rows, or "
                       "sum it out"),
        Option::text("missing_values", nullptr,
                     "what else stands for a missing value, such as \"9 -999\"; unless it lists just numbers, NA and "
                     "its like are words in columns of words"),
        Option::choice("identifiers", "drop", "drop keep", "for a table's columns that name its rows, as IDs do"),
        Option::choice(
            "rules", "current", "current 0.2",
            "by which release's rules rows are read and split; a resumed run keeps those that it began with"),
        Option::text("pivot", nullptr,
                     "for a table with a line for each cell: the columns that give its row, its column and its value, "
                     "such as \"user, item, rating\""),
        Option::text(
            "split_by", nullptr,
            "what stays together when rows are set aside: the groups of a column, sequences that are linked by "
            "an `identity` of 0.8, or single `rows`; by default identity for an alignment"),
        Option::integer("lags", automatic, "each row is given so many rows before it, as in a time series")
            .at_least(0)
            .at_most(10'000),
        Option::text("weight", nullptr, "the column, by name or number, that says how many times each row counts"),
        Option::path("weights", "a second file, with one weight for each row"),
        Option::real("reweight.identity", automatic,
                     "a row counts 1 / the rows that equal it in this share of the columns; 0.8 if `reweight` is empty")
            .above(0)
            .at_most(1),
        Option::text("negative_class", nullptr, "set this class against all the others"),
        Option::text("shape", nullptr, "draw each row as a picture of this size, such as \"8 8\""),
        Option::text("encoding", nullptr,
                     "of a text file without a byte-order mark, by any name that iconv knows; if unset, UTF-8"),
    };

    virtual Table read(ReadRequest& request) = 0;
};

/// Whether a source reads for a run that release 0.1 or 0.2 began, which must get the rows that it had then.
inline bool has_former_rules(const Options& source) { return source.has("rules") && source.text("rules") == "0.2"; }

/// The items of a source's `missing_values`. Commas separate them, or else spaces.
std::vector<std::string> missing_values(const Options& source);

/// Whether a cell announces a row of sums or means, as "Total" and "Grand total:" do.
bool names_summary(std::string_view cell);

} // namespace harmonium
