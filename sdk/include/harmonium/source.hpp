#pragma once

#include <harmonium/compute/random.hpp>
#include <harmonium/core/plugin.hpp>
#include <harmonium/machine/rows.hpp>
#include <string>
#include <vector>

namespace harmonium {

struct Group;

/// How a table spells the numbers of a column of dates, times or amounts.
struct Notation {
    /// The pattern of a date or a time, as strftime takes it; empty for an amount.
    std::string calendar{};
    /// A date's number counts this many seconds at a time, from `origin` seconds after 1970 on.
    int unit = 1;
    std::int64_t origin = 0;
    /// What stands around the digits, such as "$" or " %".
    std::string prefix{};
    std::string suffix{};
    /// What stands between thousands, and before the decimals.
    std::string group{};
    std::string mark = ".";
    /// How many decimals are always written.
    int decimals = 0;
    /// The start of a negative amount: "-" or "(" before the prefix, or empty for a minus behind it.
    std::string negative = "-";

    explicit operator bool() const { return !(calendar.empty() && prefix.empty() && suffix.empty() && group.empty()); }
};

/// How a text file of a table is written.
struct Dialect {
    char separator = ',';
    char decimal_mark = '.';
    std::string line_end = "\n";
};

/// What a file's columns were taken for. A model keeps this, so that later files are read as its training file was.
struct Columns {
    /// A column of a table that is no part of the rows.
    struct Other {
        /// From 1, after any index column.
        int number = 0;
        std::string name{};
        bool is_label = false;
    };

    /// One for each value of a row, or none.
    std::vector<std::string> names{};
    std::vector<Other> others{};
    /// Each value's column in the file, from 1 and as the option `ignore` counts; or none, if they are all there are.
    std::vector<int> numbers{};
    /// One list for each value of a row, or none. A column with a list holds indices into it, and any other numbers.
    std::vector<std::vector<std::string>> words{};
    /// For sequences, in the place of `words`: every column holds indices into these letters.
    std::string alphabet{};
    /// One for each value of a row, or none. The host finds them in a reader's words.
    std::vector<Notation> notations{};
};

/// How the letters of an aligned sequence are numbered in the whole molecule.
struct Numbering {
    int first = 1;
    /// For each of its letters that no site shows, such as an insertion: the site that it comes before, from 0.
    std::vector<int> unshown{};
};

struct Dataset {
    Rows rows;
    /// One for each row, or none. Numbers are written as `number_text` does, so that 6 and 6.0 are one class; what
    /// the file marks as text keeps its spelling.
    std::vector<std::string> labels{};
    ImageShape image{};
    /// What the reader decided, such as "separator: comma", for `harmonium data`.
    std::vector<std::string> decisions{};
    /// Generators that mix independent sources: the true width x width matrix, with x = mixing * s.
    std::vector<double> mixing{};
    /// The host puts named columns into the order of the training rows.
    Columns columns{};
    /// The options that a later file needs too, with the values that were used. A model keeps them, and the host
    /// gives them to this reader's options that say `auto`.
    Settings settled{};
    /// The file's rows that hold nothing and are left out, counted from 0 among all. Outputs keep their places.
    std::vector<int> empty_rows{};
    /// The host shows them after the file's name.
    std::vector<std::string> warnings{};
    /// How many times each row counts; or none, if each counts once.
    std::vector<float> weights{};
    /// If ReadRequest::fields_wanted, a table's header, which may be empty, and then all fields of each row, as the
    /// cells of a file in its `dialect`.
    std::vector<std::vector<std::string>> fields{};
    /// The same for those of the `empty_rows` that hold something after all, such as totals, by their places.
    std::map<int, std::vector<std::string>> other_fields{};
    /// Which of a row's fields is its label, from 1; or 0.
    int label_field = 0;
    Dialect dialect{};
    /// Of an alignment's sequences; or none.
    std::vector<std::string> row_names{};
    std::vector<Numbering> numberings{};
    /// Each site's column in an alignment's file, from 1; or none.
    std::vector<int> site_columns{};
    /// Rows with the same number stay in one split; or none. The host finds them.
    std::vector<int> groups{};
};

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
    Columns columns{};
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

    virtual Dataset read(ReadRequest& request) = 0;
};

/// The columns of a list such as "1 4-6, id". `find` gives the column of one number or
/// name, and `is_name` tells a name with spaces or dashes from a list or a range.
std::vector<int> listed_columns(std::string_view list, const std::function<bool(std::string_view)>& is_name,
                                const std::function<int(std::string_view)>& find);

/// Whether a source reads for a run that release 0.1 or 0.2 began, which must get the rows that it had then.
inline bool has_former_rules(const Options& source) { return source.has("rules") && source.text("rules") == "0.2"; }

/// The items of a source's `missing_values`. Commas separate them, or else spaces.
std::vector<std::string> missing_values(const Options& source);

/// Whether a cell announces a row of sums or means, as "Total" and "Grand total:" do.
bool names_summary(std::string_view cell);

/// The same rows with these columns, in this order.
Rows select_columns(const Rows& rows, std::span<const int> columns);

} // namespace harmonium
