#include "conversion.hpp"
#include "labels.hpp"
#include "numbers.hpp"
#include "roles.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <harmonium/data/rounding.hpp>
#include <harmonium/source.hpp>
#include <unordered_map>

namespace harmonium::table {
namespace {

char given_mark(const Options& options) {
    const std::string& decimal = options.text("decimal");
    if (decimal == "auto") {
        return 0;
    }
    return decimal == "comma" ? ',' : '.';
}

/// Lines of one kind that hold no row.
struct Skipped {
    std::int64_t count = 0;
    std::int64_t first = 0;

    void add(std::int64_t line) { first = count++ == 0 ? line : first; }
};

/// A field as a cell of a file with this separator. It keeps its quotes where they may tell text from a number or a
/// gap.
std::string csv_cell(std::string_view field, bool is_quoted_text, char separator) {
    const bool is_ambiguous = is_quoted_text && !field.empty() && (marks_missing(field) || looks_numeric(field));
    const bool would_vanish = field.empty() && separator == spaces;
    if (!is_ambiguous && !would_vanish && field.find_first_of(text(separator, "\"\r\n")) == std::string_view::npos) {
        return std::string(field);
    }
    std::string cell = "\"";
    for (const char letter : field) {
        cell.append(letter == '"' ? 2 : 1, letter);
    }
    return cell + '"';
}

/// A word in a column that was taken for numbers.
class StrayWord : public InputError {
  public:
    explicit StrayWord(const InputError& error) : InputError(error) {}
};

/// The distinct words of a column, each with its index.
struct Words {
    Labels spellings{true};
    std::unordered_map<std::string, int> indices;
};

class Reader {
  public:
    Reader(const TableText& source, const Options& options, const ReadRequest& request, bool thorough)
        : options_(options), known_(request.columns), file_(source.open()),
          layout_(find_layout(file_, options, request, thorough)),
          records_(file_, layout_.separator, options.text("comments"), layout_.shape), numbers_(given_mark(options)),
          labels_(options.text("missing") == "drop" || options.text("missing") == "keep"),
          width_(static_cast<int>(layout_.columns.numbers.size())), data_{Rows(width_)}, gaps_(missing_values(options)),
          lists_words_(lists_words(options)), answers_rows_(!request.labels_wanted),
          keeps_empty_rows_(options.text("missing") == "keep" && answers_rows_) {
        if (request.fields_wanted) {
            records_.keep_given();
            std::ranges::transform(
                layout_.given_names, std::back_inserter(data_.fields.emplace_back()),
                [this](const std::string& name) { return csv_cell(name, false, layout_.separator); });
        }
        const auto label = std::ranges::find(layout_.roles, Role::label);
        data_.label_field = label == layout_.roles.end() ? 0 : static_cast<int>(label - layout_.roles.begin()) + 1;
        words_.resize(std::ranges::count(layout_.roles, Role::word) > 0 ? width_ : 0);
    }

    Table read(Host& host) {
        expect_rows();
        const int block_rows = std::max(1, (1 << 14) / std::max(width_, 1));
        std::vector<float> values(static_cast<std::size_t>(block_rows) * width_);
        const Matrix block = view_of(values, block_rows, width_);
        int filled = 0;
        while (records_.next()) {
            if (records_.is_comment()) {
                comments_.add(records_.line());
            } else if (extent(records_.fields()) == 0 && !records_.is_broken()) {
                skip_empty(data_.rows.count() + filled);
            } else if (records_.line() >= layout_.first_line && is_summary()) {
                skip_summary(data_.rows.count() + filled);
            } else if (records_.line() >= layout_.first_line) {
                read_row(block.row(filled++).data);
                sure_empty_rows_ = data_.empty_rows.size();
            }
            if (filled == block_rows) {
                // The list of labels doubles when it grows.
                require_memory(2.0 * sizeof(std::string) * static_cast<double>(data_.labels.size()), file_.path());
                data_.rows.append(block);
                filled = 0;
            }
        }
        data_.rows.append(block.row_range(0, filled));
        data_.empty_rows.resize(sure_empty_rows_);
        require_clear_decimals();
        report(host);
        return std::move(data_);
    }

  private:
    /// A guess that is a little high spares the rows from being copied as they grow. A low one does no harm.
    void expect_rows() {
        std::error_code failure;
        const double bytes = static_cast<double>(std::filesystem::file_size(file_.path(), failure));
        if (const double rows = 1.2 * bytes / layout_.row_bytes;
            !failure && rows < 1e9 && 8 * rows * width_ < static_cast<double>(available_memory())) {
            data_.rows.reserve(static_cast<int>(rows));
        }
    }

    bool is_row_of_gaps() const {
        return keeps_empty_rows_ && extent(records_.fields()) == 0 && layout_.roles.size() > 1 &&
               records_.fields().size() >= layout_.roles.size() &&
               records_.line() > (layout_.header_line > 0 ? layout_.header_line : options_.integer("skip"));
    }

    /// A line of empty fields is a row without values. So is a blank line between the rows of a single column.
    void skip_empty(int rows_before) {
        empty_.add(records_.line());
        const bool has_fields = records_.fields().size() > 1 || !records_.quoted().empty();
        if (records_.line() < layout_.first_line && !is_row_of_gaps() &&
            (layout_.header_line == 0 || records_.line() < layout_.header_line)) {
            return;
        }
        if (std::vector<int>& places = data_.empty_rows; has_fields || (layout_.roles.size() == 1 && rows_before > 0)) {
            if (places.size() == places.capacity()) {
                require_memory(4.0 * sizeof(int) * static_cast<double>(places.size()), file_.path());
            }
            places.push_back(rows_before + static_cast<int>(places.size()));
            sure_empty_rows_ = has_fields ? places.size() : sure_empty_rows_;
        }
    }

    /// Such a row among words has to be told by its sums, which the host does.
    bool is_summary() {
        const std::span<const std::string_view> fields = records_.fields();
        const auto first = std::ranges::find_if(fields, [](std::string_view field) { return !field.empty(); });
        return first != fields.end() && first->front() >= 'A' && fields.size() == layout_.roles.size() &&
               layout_.roles[first - fields.begin()] == Role::number && summary_words_.admit(*first);
    }

    void skip_summary(int rows_before) {
        const int place = rows_before + static_cast<int>(data_.empty_rows.size());
        data_.empty_rows.push_back(place);
        sure_empty_rows_ = data_.empty_rows.size();
        if (!data_.fields.empty()) {
            data_.other_fields[place] = given_cells();
        }
        summaries_.add(records_.line());
    }

    /// A row that is to be answered may lack its last cells, but a lone unknown word is rather a note. Between spaces
    /// there is no telling which it lacks.
    void pad_short_row() {
        const std::span<const std::string_view> fields = records_.fields();
        const auto knows_first = [&](const auto& words) { return std::ranges::count(words, fields[0]) > 0; };
        if (keeps_empty_rows_ && fields.size() < layout_.roles.size() &&
            (fields.size() > 1 || std::ranges::any_of(known_.words, knows_first)) && layout_.header_line > 0 &&
            layout_.separator != spaces && !records_.is_broken()) {
            short_.add(records_.line());
            records_.pad(layout_.roles.size());
        }
    }

    bool is_listed_gap(std::string_view field) const { return std::ranges::count(gaps_, field) > 0; }

    /// A label or a word; nothing if it is missing.
    std::optional<std::string> read_text(int col, Labels& spellings) const {
        const std::string_view field = records_.fields()[col];
        if (is_listed_gap(field)) {
            return std::nullopt;
        }
        const bool is_word =
            lists_words_ ? !field.empty() && marks_missing(field) : layout_.spells_na[col] && field == "NA";
        return is_word ? std::string(field) : spellings.read(records_, col);
    }

    void read_row(float* out) {
        pad_short_row();
        const std::span<const std::string_view> fields = records_.fields();
        const int columns = static_cast<int>(layout_.roles.size());
        if (records_.is_broken()) {
            throw error(static_cast<int>(fields.size()) - 1, " opens a quote that is never closed; close or remove it");
        }
        if (const int size = static_cast<int>(fields.size()); size < columns || extent(fields) > columns) {
            throw error(std::min(size, columns), size < columns ? " is absent" : " is one too many", ": this row has ",
                        size < columns ? size : extent(fields), " fields, but the others have ", columns,
                        "; mend the row, or check ", options_.path("separator"));
        }
        float* next = out;
        bool unlabelled = false;
        for (int col = 0; col < columns; ++col) {
            if (const Role role = layout_.roles[col]; role == Role::number) {
                const auto value = rounding_(static_cast<int>(next - out), numbers_.read(fields[col]));
                *next++ = std::isfinite(value) ? value : irregular(col, value);
            } else if (role == Role::word) {
                *next = read_word(col, words_[next - out]);
                ++next;
            } else if (role == Role::label) {
                unlabelled = !read_label(col);
            } else if (role == Role::empty && !fields[col].empty()) {
                throw error(col, " holds a value, but is empty in the first rows; give the column a name in a header");
            }
        }
        if (unlabelled) {
            *out = NAN;
        }
        if (!data_.fields.empty()) {
            data_.fields.push_back(given_cells());
        }
    }

    float read_word(int col, Words& words) {
        // A code such as 01234 keeps its zeros.
        const std::string_view field = records_.fields()[col];
        const bool is_code = field.starts_with('0') && field.find_first_not_of("0123456789") == std::string_view::npos;
        const bool is_verbatim = is_code || (layout_.is_verbatim[col] && looks_numeric(field) && !is_listed_gap(field));
        const std::optional<std::string> word = is_verbatim ? std::string(field) : read_text(col, words.spellings);
        if (!word) {
            return irregular(col, NAN);
        }
        return static_cast<float>(words.indices.try_emplace(*word, words.indices.size()).first->second);
    }

    std::vector<std::string> given_cells() {
        std::vector<std::string> cells;
        for (std::size_t col = 0; col < layout_.roles.size(); ++col) {
            const bool is_quoted = col < records_.quoted().size() && records_.quoted()[col];
            cells.push_back(
                csv_cell(records_.given()[col], is_quoted && layout_.roles[col] != Role::number, layout_.separator));
        }
        if (file_.line_end() == "\r\n") {
            data_.dialect.line_end = file_.line_end();
        }
        return cells;
    }

    /// False if there is none, and the row is to be dropped.
    bool read_label(int col) {
        const std::string_view field = records_.fields()[col];
        const std::optional<std::string> label = read_text(col, labels_);
        const std::string missing = answers_rows_ ? "keep" : options_.text("missing");
        if (!label && ((missing != "drop" && missing != "keep") || width_ == 0)) {
            throw error(col, ": the label is missing (", in_quotes(field), "); fill it in",
                        width_ == 0 ? "" : text(", or set ", options_.path("missing"), " to drop"));
        }
        data_.labels.push_back(label.value_or(""));
        return label.has_value() || missing == "keep";
    }

    /// NaN for a missing value that is allowed; everything else is an error.
    float irregular(int col, float value) const {
        const std::string_view field = records_.fields()[col];
        if (marks_missing(field) || is_listed_gap(field)) {
            if (options_.text("missing") != "error") {
                return NAN;
            }
            throw error(col, ": the value is missing (", field.empty() ? "empty" : in_quotes(field),
                        "); fill it in, or set ", options_.path("missing"), " to drop or mean, or to keep");
        }
        if (std::isinf(value)) {
            throw error(col, ": ", in_quotes(field), " is infinite, or too large for float32; mend or rescale it");
        }
        if (looks_numeric(field)) {
            throw StrayWord(error(col, ": ", in_quotes(field),
                                  " has another decimal mark than the other numbers, or groups thousands; set ",
                                  options_.path("decimal"), " to point or comma, or mend it"));
        }
        throw StrayWord(
            error(col, ": ", in_quotes(field), " is not a number; mend it, list it in ",
                  options_.path("missing_values"), ", or name the column in ", options_.path("label"), " or ",
                  options_.path("ignore"), ", or as categorical under model.columns",
                  records_.line() > layout_.first_line
                      ? ""
                      : text("; if the line is no row, set ", options_.path("header"), " or ", options_.path("skip"))));
    }

    /// Semicolons are the custom where commas mark decimals, and so leave no doubt.
    void require_clear_decimals() const {
        if (!numbers_.doubtful().empty() && layout_.separator != ';') {
            throw InputError(file_.path(), ": the comma in ", in_quotes(numbers_.doubtful()),
                             " may mark decimals or thousands; set ", options_.path("decimal"), " to comma or point");
        }
    }

    void report(Host& host) {
        if (file_.encoding() != "UTF-8") {
            layout_.decisions.push_back(text("encoding: ", file_.encoding()));
        }
        if (numbers_.mark() == ',') {
            layout_.decisions.emplace_back("decimal mark: comma");
        }
        for (const auto& [skipped, kind] : {std::pair(comments_, " comment"), std::pair(empty_, " empty")}) {
            if (skipped.count > 0) {
                layout_.tell(text("skipped ", skipped.count, kind,
                                  skipped.count == 1 ? " line: line " : " lines, from line ", skipped.first));
            }
        }
        if (summaries_.count > 0) {
            layout_.tell(text("left out: line ", summaries_.first, ", which holds totals or means",
                              summaries_.count > 1 ? text(" (", summaries_.count, " lines in all)") : ""));
        }
        if (short_.count > 0) {
            layout_.warnings.push_back(text(short_.count, short_.count == 1 ? " row has" : " rows have",
                                            " fewer fields than the header, from line ", short_.first,
                                            "; the last cells are taken as missing, so check that no other is"));
        }
        if (numbers_.saw_truth_values()) {
            layout_.tell("true and false are read as 1 and 0");
        }
        for (const std::string& notice : layout_.notices) {
            host.notice(text(file_.path(), ": ", notice));
        }
        data_.dialect.separator = layout_.separator;
        data_.dialect.has_byte_order_mark = file_.has_byte_order_mark();
        data_.dialect.decimal_mark = numbers_.mark() == ',' ? ',' : '.';
        data_.decisions = layout_.decisions;
        data_.columns = layout_.columns;
        data_.warnings = layout_.warnings;
        std::ranges::copy(labels_.warnings(), std::back_inserter(data_.warnings));
        for (const Words& words : words_) {
            std::vector<std::string>& list = data_.columns.words.emplace_back(words.indices.size());
            for (const auto& [word, index] : words.indices) {
                list[index] = word;
            }
            std::ranges::copy(words.spellings.warnings(), std::back_inserter(data_.warnings));
        }
        rounding_.report(data_);
    }

    template <class... Parts> InputError error(int col, const Parts&... parts) const {
        const bool named = col < std::ssize(layout_.names) && !layout_.names[col].empty();
        return InputError(file_.path(), ": row ", records_.line(), ", column ", col + 1,
                          named ? text(" (", in_quotes(layout_.names[col]), ")") : "", parts...);
    }

    const Options& options_;
    const Schema& known_;
    TextFile file_;
    Layout layout_;
    Records records_;
    Numbers numbers_;
    Labels labels_;
    Rounding rounding_;
    int width_;
    Table data_;
    std::vector<std::string> gaps_;
    bool lists_words_;
    bool answers_rows_;
    bool keeps_empty_rows_;
    /// One for each value of a row, or none.
    std::vector<Words> words_;
    Skipped comments_;
    Skipped empty_;
    Skipped short_;
    Skipped summaries_;
    SummaryWords summary_words_;
    /// Blank lines at the end are no rows.
    std::size_t sure_empty_rows_ = 0;
};

class TableReader final : public Source {
  public:
    static constexpr auto name = "table";
    static constexpr auto summary = "Text with a row on each line, such as CSV";
    static constexpr std::array options{
        file_option,
        Option::text("label", "auto",
                     "the column of labels: first, last, a number from 1, a name in the header, or none; auto "
                     "takes the only column of words, if the run learns labels or its model takes no words"),
        Option::text("ignore", "", "columns to leave out, as numbers, ranges or names, such as \"1 4-6 id\""),
        Option::choice("separator", "auto", "auto comma semicolon tab bar spaces none", "what stands between fields"),
        Option::choice("decimal", "auto", "auto point comma",
                       "the decimal mark; once it is given, digits may be grouped in thousands"),
        Option::choice("header", "auto", "auto true false", "whether a line of names comes before the rows"),
        Option::flag("index", true, "leave out a first column that has no name in the header, as pandas and R write"),
        Option::text("sheet", nullptr, "of a workbook, by name or number from 1; needed if several hold anything"),
        Option::integer("skip", 0, "how many lines to pass over at the top").at_least(0),
        Option::text("comments", "# % //", "the marks that begin a comment line, unless it has the shape of a row"),
    };

    explicit TableReader(const Context& context) : options_(context.options), host_(context.host) {}

    static Match recognise(std::string_view extension, std::string_view head) {
        return is_convertible(extension, head) ? Match::certain
               : TextFile::is_text(head)       ? Match::last_resort
                                               : Match::no;
    }

    Table read(ReadRequest& request) override {
        const TableText source(options_);
        try {
            return Reader(source, options_, request, false).read(host_);
        } catch (const StrayWord&) {
            return Reader(source, options_, request, true).read(host_);
        }
    }

  private:
    Options options_;
    Host& host_;
};

} // namespace
} // namespace harmonium::table

HARMONIUM_PLUGIN(harmonium::table::TableReader)
