#include "roles.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace harmonium::table {
namespace {

class Assigner {
  public:
    Assigner(Layout& layout, std::span<const Line> rows, const std::vector<Content>& contents, const Options& options,
             const ReadRequest& request)
        : layout_(layout), rows_(rows), contents_(contents), options_(options), request_(request),
          width_(static_cast<int>(contents.size())), is_current_(!has_former_rules(options)) {}

    void assign() {
        std::vector<Role>& roles = layout_.roles;
        roles.assign(width_, Role::number);
        layout_.is_verbatim.resize(width_);
        const int first = skip_margin_and_index();
        ignore_columns();
        const std::string& label = options_.text("label");
        if (request_.labels_only && std::ranges::count(roles, Role::number) == 1) {
            std::ranges::replace(roles, Role::number, Role::label);
        } else if (label != "auto" && label != "none") {
            const int col = column("label", label);
            roles[col] = Role::label;
            layout_.decisions.push_back(text("labels: column ", col + 1));
        }
        follow_training(first);
        request_.width > 0 ? follow_words() : take_listed_words();
        is_current_ ? offer_names() : skip_names_formerly();
        if (const std::optional<int> col = column_of_words();
            col && seeks_label() && (request_.seeks_label || !is_current_) && !has_listed_words()) {
            roles[*col] = Role::label;
            layout_.tell(
                text("labels: column ", *col + 1, ", since it holds words (see ", options_.path("label"), ")"));
        }
        if (request_.width > 0) {
            take_unknown_words();
        } else if (request_.takes_words) {
            find_words();
        }
        if (request_.width == 0 && request_.takes_words && is_current_) {
            keep_spellings();
        }
        layout_.spells_na.resize(width_);
        if (is_current_ && !lists_words(options_)) {
            follow_na();
            judge_na();
        }
        describe_columns(first);
        if (!request_.labels_wanted && !request_.labels_welcome) {
            std::ranges::replace(roles, Role::label, Role::skipped);
        }
    }

  private:
    bool seeks_label() const {
        return options_.text("label") == "auto" && !request_.labels_only && !options_.has("labels") &&
               std::ranges::count(layout_.roles, Role::label) == 0;
    }

    /// Leaves out what the training file left out: by name, or without names by place if the columns are as many.
    void follow_training(int first) {
        const Schema& known = request_.columns;
        const bool by_name = !layout_.names.empty() && !known.names.empty();
        if (!by_name && width_ - first != request_.width + std::ssize(known.others)) {
            return;
        }
        for (const Schema::Other& other : known.others) {
            const int col = by_name ? named_column(other.name).value_or(-1) : first + other.number - 1;
            const bool is_needed = by_name ? std::ranges::count(known.names, other.name) > 0
                                           : std::ranges::count(layout_.roles, Role::number) <= request_.width;
            if (col < first || col >= width_ || layout_.roles[col] != Role::number || is_needed) {
                continue;
            }
            layout_.roles[col] = other.is_label && seeks_label() ? Role::label : Role::skipped;
            const std::string decision =
                text(layout_.roles[col] == Role::label ? "labels: column " : "left out: column ", col + 1,
                     ", as in training");
            by_name ? layout_.decisions.push_back(decision) : layout_.tell(decision);
        }
    }

    /// The columns that held words in training, by name or by place.
    void follow_words() {
        const Schema& known = request_.columns;
        const bool by_name = !layout_.names.empty() && !known.names.empty();
        if ((known.words.empty() && known.notations.empty()) ||
            (!by_name && std::ranges::count(layout_.roles, Role::number) != request_.width)) {
            return;
        }
        std::map<std::string_view, std::size_t> places;
        for (const std::string& name : known.names) {
            places.emplace(name, places.size());
        }
        std::size_t next = 0;
        for (int col = 0; col < width_; ++col) {
            if (layout_.roles[col] != Role::number || (by_name && !places.contains(layout_.names[col]))) {
                continue;
            }
            const std::size_t place = by_name ? places[layout_.names[col]] : next++;
            layout_.is_verbatim[col] = !known.notations.empty() && known.notations[place];
            if (layout_.is_verbatim[col] || (!known.words.empty() && !known.words[place].empty())) {
                layout_.roles[col] = Role::word;
            }
        }
    }

    /// Words that fit no column of the training rows, so that the host can match them or say what is wrong.
    void take_unknown_words() {
        const Schema& known = request_.columns;
        const bool by_name = !layout_.names.empty() && !known.names.empty();
        const bool lacks_one = !known.words.empty() && std::ranges::count(layout_.roles, Role::word) == 0 &&
                               std::ranges::count(layout_.roles, Role::number) + 1 == request_.width;
        for (int col = 0; col < width_; ++col) {
            if (layout_.roles[col] == Role::number && contents_[col].words > 0 &&
                (by_name ? std::ranges::count(known.names, layout_.names[col]) == 0
                         : lacks_one && contents_[col].numbers == 0)) {
                layout_.roles[col] = Role::word;
            }
        }
    }

    void take_listed_words() {
        try {
            for (const int col : listed(request_.word_columns)) {
                layout_.roles[col] = layout_.roles[col] == Role::number ? Role::word : layout_.roles[col];
            }
        } catch (const InputError&) { // NOLINT(bugprone-empty-catch): the host names the option that is at fault
        }
    }

    /// Words can spell numbers too.
    void find_words() {
        constexpr int fewest_names = 20;
        for (int col = 0; col < width_; ++col) {
            const Content& content = contents_[col];
            if (layout_.roles[col] != Role::number ||
                (content.numbers > content.words && !content.mixes_on_purpose())) {
                continue;
            }
            const bool names_rows = !is_current_ && content.words >= fewest_names && !has_repeats(col);
            layout_.roles[col] = names_rows ? Role::skipped : Role::word;
            if (names_rows) {
                layout_.tell(text("left out: column ", col + 1,
                                  ", whose words seem to be an ID; to keep it, list it under model.columns"));
            }
        }
        // Beside other words, true and false keep their spelling too.
        const bool has_words = has_listed_words();
        for (int col = 0; has_words && col < width_; ++col) {
            const auto spells_truth = [col](const Line& row) {
                return col < row.size() && row.fields[col].find_first_of("0123456789") == std::string::npos;
            };
            if (layout_.roles[col] == Role::number && std::ranges::all_of(rows_, spells_truth)) {
                layout_.roles[col] = Role::word;
            }
        }
    }

    /// Grouped digits and codes such as 007 would lose their spelling as numbers.
    void keep_spellings() {
        for (int col = 0; col < width_; ++col) {
            if (layout_.roles[col] == Role::number) {
                layout_.is_verbatim[col] = contents_[col].has_groups() && options_.text("decimal") == "auto";
                layout_.roles[col] = layout_.is_verbatim[col] || contents_[col].has_codes() ? Role::word : Role::number;
            }
        }
    }

    /// NA is a word where training had it as one, unless the file has its words in quotes.
    void follow_na() {
        const Schema& known = request_.columns;
        const bool by_name = !layout_.names.empty() && !known.names.empty();
        std::size_t next = 0;
        for (int col = 0; col < width_; ++col) {
            if (layout_.roles[col] == Role::word && 2 * contents_[col].quoted <= contents_[col].words) {
                const std::size_t place =
                    by_name ? std::ranges::find(known.names, layout_.names[col]) - known.names.begin() : next;
                layout_.spells_na[col] = place < known.words.size() && std::ranges::count(known.words[place], "NA") > 0;
            }
            next += layout_.roles[col] == Role::word || layout_.roles[col] == Role::number ? 1 : 0;
        }
    }

    /// In the training rows and among labels it is one beside other abbreviations, unless the table has it for gaps.
    void judge_na() {
        bool marks_gaps = false;
        for (int col = 0; col < width_; ++col) {
            const auto has_na = [col](const Line& row) { return col < row.size() && row.fields[col] == "NA"; };
            marks_gaps = marks_gaps || (!contents_[col].has_doubtful_na() &&
                                        (contents_[col].bare_na > 0 || std::ranges::any_of(rows_, has_na)));
        }
        const std::string doubt =
            marks_gaps ? text("missing, as in other columns; if it is a word like the others there, set ",
                              options_.path("missing_values"), " to \"?\"")
                       : text("a word, like the others there; if it is missing, set ", options_.path("missing_values"),
                              " to NA");
        for (int col = 0; col < width_; ++col) {
            const Role role = layout_.roles[col];
            if ((role == Role::label || (role == Role::word && request_.width == 0)) &&
                contents_[col].has_doubtful_na()) {
                layout_.spells_na[col] = !marks_gaps;
                layout_.warnings.push_back(text("the NA in ", contents_[col].bare_na, " cells of column ",
                                                layout_.names.empty() ? text(col + 1) : in_quotes(layout_.names[col]),
                                                " is read as ", doubt));
            }
        }
    }

    void describe_columns(int first) {
        for (int col = 0; col < width_; ++col) {
            const std::string name = layout_.names.empty() ? "" : layout_.names[col];
            if (layout_.roles[col] == Role::number || layout_.roles[col] == Role::word) {
                layout_.columns.numbers.push_back(col + 1);
                if (!layout_.names.empty()) {
                    layout_.columns.names.push_back(name);
                }
            } else if (col >= first) {
                layout_.columns.others.push_back({col - first + 1, name, layout_.roles[col] == Role::label});
            }
        }
    }

    std::optional<int> named_column(std::string_view name) const {
        const auto named = std::ranges::find(layout_.names, name);
        return std::ranges::count(layout_.names, name) == 1 ? std::optional<int>(named - layout_.names.begin())
                                                            : std::nullopt;
    }

    int column(std::string_view option, std::string_view name) const {
        const double number = parse_number(name).value_or(0);
        if (number >= 1 && number <= width_ && number == static_cast<int>(number)) {
            return static_cast<int>(number) - 1;
        }
        if (const std::optional<int> col = named_column(name)) {
            return *col;
        }
        const auto in_use = [](Role role) { return role == Role::number; };
        if ((name == "first" || name == "last") && std::ranges::any_of(layout_.roles, in_use)) {
            const std::vector<Role>& roles = layout_.roles;
            return name == "first" ? std::ranges::find_if(roles, in_use) - roles.begin()
                                   : roles.rend() - std::find_if(roles.rbegin(), roles.rend(), in_use) - 1;
        }
        std::string names;
        for (int col = 0; col < std::min<int>(12, layout_.names.size()); ++col) {
            names += text(col == 0 ? ", or one of its names, such as " : ", ", in_quotes(layout_.names[col]));
        }
        throw options_.error(option, options_.text("file"), " has ",
                             std::ranges::count(layout_.names, name) > 1 ? "more than one" : "no", " column ",
                             in_quotes(name), "; give first, last, or a number from 1 to ", width_, names);
    }

    std::vector<int> listed(std::string_view list) const {
        return listed_columns(
            list, [this](std::string_view name) { return named_column(name).has_value(); },
            [this](std::string_view name) { return column("ignore", name); });
    }

    void ignore_columns() {
        const std::string& list = options_.text("ignore");
        // `first` and `last` are among the columns that the items before them have left.
        for (const std::string& part : pieces(list, ",")) {
            for (const std::string& item : named_column(trimmed(part)) ? std::vector{part} : pieces(part, " ")) {
                for (const int col : listed(item)) {
                    layout_.roles[col] = Role::skipped;
                }
            }
        }
        if (!list.empty()) {
            layout_.decisions.push_back("ignored columns: " + list);
        }
    }

    /// Gives the first column that is left.
    int skip_margin_and_index() {
        const auto unnamed = [&](int col) { return layout_.names.empty() || layout_.names[col].empty(); };
        int col = 0;
        while (col + std::max(request_.width, 1) < width_ && rows_.size() > 1 && unnamed(col) &&
               contents_[col].numbers + contents_[col].words == 0 && std::ranges::all_of(rows_, [&](const Line& row) {
                   return col < row.size() && row.fields[col].empty();
               })) {
            layout_.roles[col++] = Role::empty;
            layout_.tell(text("skipped column ", col, ", which is empty"));
        }
        while (col + 1 < width_ && !layout_.names.empty() && options_.flag("index") &&
               (unnamed(col) || layout_.names[col].starts_with("Unnamed: 0"))) {
            layout_.roles[col++] = Role::skipped;
            layout_.tell(
                text("index column: ", col, ", skipped since it has no name (see ", options_.path("index"), ")"));
        }
        return col;
    }

    /// Such a column is no label, and does not stop a model that takes no words.
    void offer_names() {
        for (int col = 0; request_.width == 0 && !request_.labels_only && col < width_; ++col) {
            const Content& content = contents_[col];
            if (layout_.roles[col] == Role::number && content.names_rows() &&
                (content.numbers == 0 || content.mixes_on_purpose())) {
                layout_.roles[col] = Role::word;
            }
        }
    }

    /// Beside another column of words, one whose first words never repeat names the rows.
    void skip_names_formerly() {
        constexpr int fewest_rows = 10;
        std::vector<int> columns = wordy_columns();
        if (columns.size() != 2 || std::ssize(rows_) < fewest_rows || !seeks_label()) {
            return;
        }
        std::erase_if(columns, [this](int col) { return has_repeats(col); });
        if (columns.size() == 1) {
            layout_.roles[columns[0]] = Role::skipped;
            layout_.tell(text("left out: column ", columns[0] + 1, ", whose words seem to name the rows"));
        }
    }

    std::vector<int> wordy_columns() const {
        std::vector<int> found;
        for (int col = 0; col < width_; ++col) {
            if (layout_.roles[col] == Role::number && contents_[col].numbers == 0 && contents_[col].words > 0) {
                found.push_back(col);
            }
        }
        return found;
    }

    /// Beside those, another column of words is not alone.
    bool has_listed_words() const {
        for (int col = 0; request_.width == 0 && col < width_; ++col) {
            if (layout_.roles[col] == Role::word && contents_[col].words > 0 &&
                !(is_current_ && contents_[col].names_rows())) {
                return true;
            }
        }
        return false;
    }

    bool has_repeats(int col) const {
        if (is_current_) {
            return std::ssize(contents_[col].distinct_words) < contents_[col].words;
        }
        std::set<std::string_view> seen;
        return std::ranges::any_of(
            rows_, [&](const Line& row) { return row.size() >= width_ && !seen.insert(row.fields[col]).second; });
    }

    /// The one column of words, if they repeat as classes do.
    std::optional<int> column_of_words() const {
        const std::vector<int> found = wordy_columns();
        return found.size() == 1 && has_repeats(found[0]) ? std::optional(found[0]) : std::nullopt;
    }

    Layout& layout_;
    std::span<const Line> rows_;
    const std::vector<Content>& contents_;
    const Options& options_;
    const ReadRequest& request_;
    int width_;
    bool is_current_;
};

} // namespace

bool lists_words(const Options& options) {
    const std::vector<std::string> listed = missing_values(options);
    return options.has("missing_values") && (listed.empty() || !std::ranges::all_of(listed, is_number));
}

void assign_roles(Layout& layout, std::span<const Line> rows, const std::vector<Content>& contents,
                  const Options& options, const ReadRequest& request) {
    Assigner(layout, rows, contents, options, request).assign();
}

} // namespace harmonium::table
