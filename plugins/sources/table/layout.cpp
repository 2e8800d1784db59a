#include "layout.hpp"

#include "sample.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace harmonium::table {
namespace {

class Surveyor {
  public:
    Surveyor(TextFile& file, const Options& options, bool labels_only)
        : path_(file.path()), options_(options), labels_only_(labels_only) {
        const std::optional<Separator> separator = find_separator(file, options, labels_only);
        layout_.separator = separator ? separator->letter : '\t';
        layout_.decisions.push_back(text("separator: ", separator ? separator->name : "none"));
        sample_ = take_sample(file, layout_.separator, options);
        if (sample_.lines.empty()) {
            throw InputError(path_, ": there are no rows, only empty, skipped or comment lines; check the file, and ",
                             options.path("comments"));
        }
    }

    Layout survey() {
        measure_columns(sample_.lines);
        find_rows();
        measure_columns(rows_);
        if (layout_.names.empty()) {
            take_names_from_comment();
        }
        width_ = std::max(width_, std::min(extent(layout_.names), usual_size_));
        layout_.names.resize(layout_.names.empty() ? 0 : width_);
        if (width_ < usual_size_) {
            tell(text("skipped the empty fields after column ", width_, ", as trailing separators"));
        }
        assign_roles();
        for (const Line& row : rows_) {
            for (const std::string& field : row.fields) {
                layout_.row_bytes += static_cast<double>(field.size() + 1) / static_cast<double>(rows_.size());
            }
        }
        return std::move(layout_);
    }

  private:
    void tell(const std::string& decision) {
        layout_.decisions.push_back(decision);
        layout_.notices.push_back(decision);
    }

    /// Finds the usual number of fields, how many of them are in use, and which hold numbers.
    void measure_columns(std::span<const Line> lines) {
        std::map<int, int> votes;
        usual_size_ = lines.front().size();
        for (const Line& line : lines) {
            const int weight = std::ranges::any_of(line.fields, is_number) ? 1000 : 1;
            usual_size_ = (votes[line.size()] += weight) > votes[usual_size_] ? line.size() : usual_size_;
        }
        width_ = 0;
        numbers_.assign(usual_size_, 0);
        words_.assign(usual_size_, 0);
        for (const Line& line : lines) {
            if (line.size() != usual_size_) {
                continue;
            }
            width_ = std::max(width_, extent(line.fields));
            for (int col = 0; col < usual_size_; ++col) {
                if (!marks_missing(line.fields[col])) {
                    ++(is_number(line.fields[col]) ? numbers_ : words_)[col];
                }
            }
        }
    }

    /// A line that may be a damaged row counts as a row, so that it gets an error instead of being skipped.
    bool is_row(const Line& line) const {
        const auto is_set = [](const std::string& field) { return !field.empty(); };
        const auto first = std::ranges::find_if(line.fields, is_set);
        const auto first_col = first - line.fields.begin();
        const bool stray_word = is_word(*first) && first_col < width_ && numbers_[first_col] > words_[first_col];
        const auto numbers = std::ranges::count_if(line.fields, is_number);
        const auto words = std::ranges::count_if(line.fields, is_word);
        if (extent(line.fields) != width_ && words >= numbers && (stray_word || words > width_)) {
            return false;
        }
        return numbers > 0 || words == 0 || std::ranges::max(numbers_) == 0;
    }

    /// Whether the names are 0, 1, 2 and so on, as pandas gives them, after an index and before a label.
    bool has_counting_names(std::span<const Line> lines) {
        const std::vector<std::string>& fields = lines[0].fields;
        const int first = fields[0].empty() ? 1 : 0;
        int end = first;
        while (end < lines[0].size() && fields[end] == text(end - first)) {
            ++end;
        }
        const bool named_last = end + 1 == width_ && end < lines[0].size() && is_word(fields[end]);
        if (lines.size() < 2 || end == first || (end != width_ && !named_last)) {
            return false;
        }
        const auto whole = [](const Line& line) { return line.fields[0].find_first_of(".,") == std::string::npos; };
        constexpr int too_long_for_chance = 8;
        if ((first == 1 && (end > 3 || lines[1].fields[0] == "0")) ||
            (end >= too_long_for_chance && lines[1].fields[0] != text(end)) ||
            (end > 1 && ((named_last && numbers_[end] > 0) || std::ranges::none_of(lines.subspan(1), whole)))) {
            return true;
        }
        if (end > 2) {
            layout_.notices.push_back(text("line ", lines[0].number,
                                           " counts 0, 1, 2 and is read as a row; if it "
                                           "names the columns, set ",
                                           options_.path("header"), " to true"));
        }
        return false;
    }

    /// R leaves out the name of its row names.
    bool lacks_index_name(const Line& line) const {
        std::set<std::string_view> seen;
        const auto is_name = [&](const Line& row) {
            return row.fields[0].find_first_of(".,") == std::string::npos && seen.insert(row.fields[0]).second;
        };
        if (line.size() != width_ - 1 || extent(line.fields) != line.size() || !std::ranges::all_of(rows_, is_name)) {
            return false;
        }
        const bool label_first = options_.text("label") == "first" || options_.text("label") == "1";
        return words_[0] > numbers_[0] ? !label_first && width_ > 2 : counts_rows(0, 2);
    }

    bool fits_as_header(const Line& line) const {
        return extent(line.fields) <= usual_size_ && line.size() >= width_ && 2 * extent(line.fields) > width_;
    }

    void find_rows() {
        const std::span<const Line> lines = sample_.lines;
        const std::string& wanted = options_.text("header");
        auto first = std::ranges::find_if(lines, [&](const Line& line) { return is_row(line); });
        const auto before = std::span(lines.begin(), first);
        const auto fits = [&](const Line& line) { return fits_as_header(line); };
        rows_ = {first, lines.end()};
        const Line* header = nullptr;
        if (wanted == "false") {
            first = std::ranges::find_if(before, fits);
        } else if (const auto named = std::ranges::find_if(before.rbegin(), before.rend(), fits);
                   named != before.rend()) {
            header = &*named;
        } else if (!before.empty() && lacks_index_name(before.back())) {
            header = &before.back();
            layout_.names.emplace_back();
        } else if (!rows_.empty() && (wanted == "true" || has_counting_names(rows_))) {
            header = &*first++;
        }
        rows_ = {first, lines.end()};
        if (rows_.empty()) {
            throw InputError(path_, ": no rows of numbers follow line ", lines.back().number, "; check the file, and ",
                             options_.path("header"));
        }
        if (!labels_only_ && std::ranges::max(numbers_) == 0 && std::ranges::max(words_) > 0) {
            throw InputError(path_, ": the first lines hold no number, and row ", rows_.front().number,
                             ", column 1 is ", in_quotes(rows_.front().fields[0]),
                             "; check that this is a table with rows, and ", options_.path("separator"));
        }
        layout_.first_line = rows_.front().number;
        if (header == nullptr) {
            layout_.decisions.emplace_back("header: none");
        } else {
            layout_.names.insert(layout_.names.end(), header->fields.begin(), header->fields.end());
            const std::string decision = text("header: line ", header->number);
            std::ranges::any_of(header->fields, is_number) && wanted == "auto"
                ? tell(text(decision, ", whose numbers are taken as names (see ", options_.path("header"), ")"))
                : layout_.decisions.push_back(decision);
        }
        if (const auto titles = first - lines.begin() - (header != nullptr ? 1 : 0); titles > 0) {
            const Line& title = lines[header == lines.data() ? 1 : 0];
            tell(text("skipped ", titles, titles == 1 ? " title line" : " title lines", " above the rows, from line ",
                      title.number, ": ", in_quotes(title.fields[0])));
        }
    }

    /// numpy.savetxt writes its header as a comment.
    void take_names_from_comment() {
        for (const Line& comment : sample_.comments) {
            if (comment.number + 1 == layout_.first_line && extent(comment.fields) == width_ && width_ > 1 &&
                std::ranges::all_of(std::span(comment.fields).first(width_), is_word)) {
                layout_.names = comment.fields;
                layout_.decisions.push_back(text("column names: the comment on line ", comment.number));
            }
        }
    }

    bool counts_rows(int col, int fewest_rows) const {
        const auto counts_from = [&](int next) {
            return std::ranges::all_of(
                rows_, [&](const Line& row) { return col < row.size() && row.fields[col] == text(next++); });
        };
        return std::ssize(rows_) >= fewest_rows && (counts_from(0) || counts_from(1));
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
        throw options_.error(option, path_, " has ",
                             std::ranges::count(layout_.names, name) > 1 ? "more than one" : "no", " column ",
                             in_quotes(name), "; give first, last, or a number from 1 to ", width_, names);
    }

    void ignore_columns() {
        const std::string& list = options_.text("ignore");
        for (const std::string& part : pieces(list, ",")) {
            const std::string whole(trimmed(part));
            for (const std::string& item : named_column(whole) ? std::vector{whole} : pieces(whole, " ")) {
                const std::size_t dash = named_column(item) ? std::string::npos : item.find('-', 1);
                const int from = column("ignore", item.substr(0, dash));
                const int to = dash == std::string::npos ? from : column("ignore", item.substr(dash + 1));
                std::fill_n(&layout_.roles[std::min(from, to)], std::abs(to - from) + 1, Role::skipped);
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
        while (col + 1 < width_ && rows_.size() > 1 && unnamed(col) && std::ranges::all_of(rows_, [&](const Line& row) {
                   return col < row.size() && row.fields[col].empty();
               })) {
            layout_.roles[col++] = Role::empty;
            tell(text("skipped column ", col, ", which is empty"));
        }
        while (col + 1 < width_ && !layout_.names.empty() && options_.flag("index") &&
               (unnamed(col) || layout_.names[col].starts_with("Unnamed: 0"))) {
            layout_.roles[col++] = Role::skipped;
            tell(text("index column: ", col, ", skipped since it has no name (see ", options_.path("index"), ")"));
        }
        return col;
    }

    /// The one column of words, if they repeat as classes do.
    std::optional<int> column_of_words() const {
        std::vector<int> found;
        for (int col = 0; col < width_; ++col) {
            if (layout_.roles[col] == Role::number && numbers_[col] == 0 && words_[col] > 0) {
                found.push_back(col);
            }
        }
        std::set<std::string_view> seen;
        const auto repeats = [&](const Line& row) {
            return row.size() >= width_ && !seen.insert(row.fields[found[0]]).second;
        };
        return found.size() == 1 && std::ranges::any_of(rows_, repeats) ? std::optional(found[0]) : std::nullopt;
    }

    void assign_roles() {
        std::vector<Role>& roles = layout_.roles;
        roles.assign(width_, Role::number);
        const int first = skip_margin_and_index();
        ignore_columns();
        const std::string& label = options_.text("label");
        if (labels_only_ && std::ranges::count(roles, Role::number) == 1) {
            std::ranges::replace(roles, Role::number, Role::label);
        } else if (label != "auto" && label != "none") {
            const int col = column("label", label);
            roles[col] = Role::label;
            layout_.decisions.push_back(text("labels: column ", col + 1));
        } else if (const std::optional<int> col = column_of_words();
                   col && label == "auto" && !labels_only_ && !options_.has("labels")) {
            roles[*col] = Role::label;
            tell(text("labels: column ", *col + 1, ", since it holds words (see ", options_.path("label"), ")"));
        }
        if (roles[first] == Role::number && counts_rows(first, 10)) {
            layout_.notices.push_back(text("column ", first + 1, " seems to count the rows; to leave it out, set ",
                                           options_.path("ignore"), " to ", first + 1));
        }
    }

    std::string path_;
    const Options& options_;
    bool labels_only_;
    Sample sample_;
    std::span<const Line> rows_;
    int usual_size_ = 0;
    int width_ = 0;
    /// For each column, how many lines hold one there.
    std::vector<int> numbers_;
    std::vector<int> words_;
    Layout layout_;
};

} // namespace

Layout find_layout(TextFile& file, const Options& options, bool labels_only) {
    return Surveyor(file, options, labels_only).survey();
}

} // namespace harmonium::table
