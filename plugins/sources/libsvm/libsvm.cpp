#include <algorithm>
#include <charconv>
#include <cmath>
#include <harmonium/data/rounding.hpp>
#include <harmonium/data/text_file.hpp>
#include <harmonium/source.hpp>
#include <harmonium/toolkit/sparse_array.hpp>

using namespace harmonium;

namespace {

/// Takes the next word off a line; empty at its end, or where a comment begins.
std::string_view take_word(std::string_view& line) {
    const auto blank = [](char letter) { return letter == ' ' || letter == '\t'; };
    const auto* const start = std::ranges::find_if_not(line, blank);
    const auto* const stop =
        std::find_if(start, line.end(), [&](char letter) { return blank(letter) || letter == '#'; });
    line = {stop, line.end()};
    return {start, stop};
}

/// 0 for `auto` too, until the file has been seen.
int least_index(const Options& options) {
    const std::string& given = options.text("first_index");
    const double index = given == "auto" ? 0 : parse_number(given).value_or(-1);
    if (index != 0 && index != 1) {
        throw options.error("first_index", in_quotes(given), " is not a choice here; choose from auto, 0, 1");
    }
    return static_cast<int>(index);
}

class Reader {
  public:
    Reader(const Options& options, const ReadRequest& request)
        : options_(options), request_(request), file_(options), first_index_(least_index(options)) {}

    Table read(Host& host) {
        const int width = choose_width(request_.width);
        require_room(width);
        Table data{Rows::sparse(static_cast<int>(rows_), width)};
        data.labels.reserve(rows_);
        std::vector<int> columns;
        std::vector<float> values;
        Rounding rounding;
        std::int64_t skipped = 0;
        file_.rewind();
        while (const std::optional<std::string_view> line = file_.next()) {
            if (!parse(*line)) {
                ++skipped;
                continue;
            }
            if (marks_missing(label_) && !label_.empty() && request_.labels_wanted) {
                mark_for_dropping();
            }
            columns.clear();
            values.clear();
            for (const auto& [col, value] : entries_) {
                columns.push_back(col < width ? col : throw error(" has changed while it was read; try again"));
                values.push_back(rounding(col, value));
            }
            if (label_.empty() != data.labels.empty() && data.rows.count() > 0) {
                throw error(": only some rows begin with a label; give all of them one, or none");
            }
            if (!label_.empty()) {
                data.labels.push_back(label_text(label_));
            }
            data.rows.append(columns, values);
        }
        rounding.report(data);
        data.columns.settled["first_index"] = text(first_index_);
        data.decisions.push_back(text("indices: ", first_index_, " to ", width - 1 + first_index_));
        report(host, data, skipped);
        return data;
    }

  private:
    static constexpr int lines_between_checks = 1 << 16;

    void report(Host& host, Table& data, std::int64_t skipped) const {
        const auto tell = [&](const std::string& decision) {
            data.decisions.push_back(decision);
            host.notice(text(file_.path(), ": ", decision));
        };
        if (first_index_ == 0 && options_.text("first_index") == "auto") {
            tell(text("the indices count from 0, since that one occurs (see ", options_.path("first_index"), ")"));
        }
        if (skipped > 0) {
            tell(text("skipped ", skipped, skipped == 1 ? " empty or comment line" : " empty or comment lines"));
        }
        if (saw_queries_) {
            tell("skipped the qid of each row");
        }
    }

    /// The rows that are counted take at least a label each.
    void require_room(int width) const {
        require_workable_size(static_cast<double>(rows_), width, file_.path());
        require_memory(static_cast<double>(rows_) * sizeof(std::string), text(file_.path(), ": ", rows_, " rows"));
    }

    /// A first pass, since no line tells the width or the first index.
    int choose_width(int expected) {
        int needed = 0;
        bool saw_first = false;
        while (const std::optional<std::string_view> line = file_.next()) {
            rows_ += parse(*line) ? 1 : 0;
            needed = entries_.empty() ? needed : std::max(needed, entries_.back().first + 1);
            saw_first = saw_first || (!entries_.empty() && entries_.front().first == 0);
            if (file_.line_number() % lines_between_checks == 0) {
                require_room(needed);
            }
        }
        if (options_.text("first_index") == "auto" && !saw_first) {
            first_index_ = 1;
            needed = std::max(needed - 1, 0);
        }
        const int width = options_.has("width") ? options_.integer("width") : expected;
        if (width > 0 && needed > width) {
            throw InputError(file_.path(), ": the index ", needed - 1 + first_index_, " lies beyond the ", width,
                             options_.has("width") ? " columns that `width` gives" : " columns of the training rows",
                             "; train with data.width set to ", needed, " or more");
        }
        if (std::max(width, needed) == 0) {
            throw InputError(file_.path(), ": no line holds an index:value pair; check the file, or set ",
                             options_.path("width"));
        }
        return std::max(width, needed);
    }

    /// False for a line without a row. The entries come out in rising order.
    bool parse(std::string_view line) {
        entries_.clear();
        std::string_view word = take_word(line);
        if (word.empty()) {
            return false;
        }
        label_ = word.find(':') == std::string_view::npos ? word : "";
        for (word = label_.empty() ? word : take_word(line); !word.empty(); word = take_word(line)) {
            if (word.starts_with("qid:")) {
                saw_queries_ = true;
            } else {
                entries_.push_back(entry(word));
            }
        }
        if (!std::ranges::is_sorted(entries_, {}, &Entry::first)) {
            std::ranges::sort(entries_, {}, &Entry::first);
        }
        if (const auto twice = std::ranges::adjacent_find(entries_, {}, &Entry::first); twice != entries_.end()) {
            throw error(", index ", twice->first + first_index_, " is given twice; keep one value");
        }
        return true;
    }

    using Entry = std::pair<int, double>;

    Entry entry(std::string_view word) const {
        int index = 0;
        const char* end = word.data() + word.size();
        const auto [colon, status] = std::from_chars(word.data(), word.data() + word.size(), index);
        if (status != std::errc() || colon == end || *colon != ':' || index < 0 ||
            index == std::numeric_limits<int>::max()) {
            throw error(": ", in_quotes(word), " is no index:value pair, such as 3:0.5; mend it");
        }
        if (index < first_index_) {
            throw error(" has the index 0, but indices count from 1 here or in the training file; set data.first_index "
                        "to 0 for all files");
        }
        const int col = index - first_index_;
        const std::string_view field(colon + 1, end);
        const double value = parse_number(field).value_or(NAN);
        if (std::isfinite(static_cast<float>(value))) {
            return {col, value};
        }
        if (!marks_missing(field)) {
            throw error(", index ", index, ": ", in_quotes(field), " is not a number that float32 can hold; mend it");
        }
        if (options_.text("missing") == "error") {
            throw error(", index ", index, ": the value is missing (", in_quotes(field), "); fill it in, or set ",
                        options_.path("missing"), " to drop or mean");
        }
        return {col, NAN};
    }

    /// The host drops a row with a NaN.
    void mark_for_dropping() {
        if (options_.text("missing") != "drop") {
            throw error(": the label is missing; fill it in, or set ", options_.path("missing"), " to drop");
        }
        std::erase_if(entries_, [](const Entry& entry) { return entry.first == 0; });
        entries_.emplace_back(0, NAN);
    }

    template <class... Parts> InputError error(const Parts&... parts) const {
        return InputError(file_.path(), ": row ", file_.line_number(), parts...);
    }

    const Options& options_;
    const ReadRequest& request_;
    TextFile file_;
    int first_index_;
    std::int64_t rows_ = 0;
    bool saw_queries_ = false;
    std::string_view label_;
    std::vector<Entry> entries_;
};

class Libsvm final : public Source {
  public:
    static constexpr auto name = "libsvm";
    static constexpr auto summary = "Sparse text as LIBSVM and SVMlight write it: a label, then index:value pairs";
    static constexpr std::array options{
        file_option,
        Option::integer("width", automatic, "the number of columns; if unset, as many as the training file needs")
            .at_least(1),
        Option::text("first_index", "auto",
                     "the index of the first column, 0 or 1; auto is 0 if the training file holds that index"),
    };

    explicit Libsvm(const Context& context) : options_(context.options), host_(context.host) {}

    /// Some line must be nothing but pairs after its first word.
    static Match recognise(std::string_view extension, std::string_view head) {
        if (extension == ".libsvm" || extension == ".svmlight") {
            return Match::likely;
        }
        if (!TextFile::is_text(head)) {
            return Match::no;
        }
        const std::string letters = as_text(head);
        for (std::string_view rest = letters; !rest.empty();) {
            std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
            rest.remove_prefix(std::min(line.size() + 1, rest.size()));
            if (holds_pairs(line)) {
                return Match::likely;
            }
        }
        return Match::no;
    }

    Table read(ReadRequest& request) override { return Reader(options_, request).read(host_); }

  private:
    static bool holds_pairs(std::string_view line) {
        // A date before a time of day is no label.
        const std::string_view first = take_word(line);
        if (first.find_first_of("-/", 1) != std::string_view::npos && !parse_number(first)) {
            return false;
        }
        int pairs = 0;
        for (std::string_view word = take_word(line); !word.empty(); word = take_word(line)) {
            const std::size_t colon = word.find(':');
            if (colon != std::string_view::npos && word.find_first_not_of("0123456789qid") == colon &&
                parse_number(word.substr(colon + 1))) {
                ++pairs;
            } else if (!line.empty() || pairs < 2) { // the head may end inside a pair
                return false;
            }
        }
        return pairs > 0;
    }

    Options options_;
    Host& host_;
};

} // namespace

HARMONIUM_PLUGIN(Libsvm)
