#include "layout.hpp"

#include "header.hpp"
#include "roles.hpp"

#include <algorithm>
#include <map>

namespace harmonium::table {
namespace {

class Surveyor {
  public:
    Surveyor(TextFile& file, const Options& options, const ReadRequest& request)
        : file_(file), path_(file.path()), options_(options), request_(request),
          is_current_(!has_former_rules(options)) {
        const std::optional<Separator> separator = find_separator(file, options, request);
        layout_.separator = separator ? separator->letter : '\t';
        layout_.decisions.push_back(text("separator: ", separator ? separator->name : "none"));
        sample_ = take_sample(file, layout_.separator, options);
        if (sample_.lines.empty()) {
            throw InputError(path_, ": there are no rows, only empty, skipped or comment lines; check the file, and ",
                             options.path("comments"));
        }
    }

    Layout survey(bool thorough) {
        layout_.shape = sample_.shape;
        if (options_.text("header") != "false") {
            known_header_ = find_known_header(sample_.lines, request_.columns.names);
        }
        measure_columns(sample_.lines);
        find_rows();
        measure_columns(rows_);
        if (layout_.names.empty()) {
            take_names_from_comment();
        }
        width_ = std::max(width_, std::min(extent(layout_.names), usual_size_));
        if (options_.text("missing") == "keep" && layout_.names.empty()) {
            const bool has_all = is_current_ && usual_size_ == request_.width + std::ssize(request_.columns.others);
            width_ = has_all ? usual_size_ : std::max(width_, std::min(request_.width, usual_size_));
        }
        std::vector<Content> contents = count_contents(thorough);
        for (int col = width_; col < usual_size_; ++col) {
            width_ = contents[col].numbers + contents[col].words > 0 ? col + 1 : width_;
        }
        contents.resize(width_);
        layout_.names.resize(layout_.names.empty() ? 0 : width_);
        layout_.given_names = layout_.names;
        if (!header_mark_.empty()) {
            layout_.given_names.front().insert(0, header_mark_);
        }
        std::vector<std::string> known = request_.columns.names;
        std::ranges::transform(request_.columns.others, std::back_inserter(known), &Schema::Other::name);
        layout_.names = as_known(layout_.names, known);
        if (width_ < usual_size_) {
            layout_.tell(text("skipped the empty fields after column ", width_, ", as trailing separators"));
        }
        assign_roles(layout_, rows_, contents, options_, request_);
        for (const Line& row : rows_) {
            for (const std::string& field : row.fields) {
                layout_.row_bytes += static_cast<double>(field.size() + 1) / static_cast<double>(rows_.size());
            }
        }
        return std::move(layout_);
    }

  private:
    std::vector<Content> count_contents(bool thorough) {
        std::vector<Content> contents;
        std::vector<int> doubtful;
        for (int col = 0; col < usual_size_; ++col) {
            contents.push_back({.numbers = numbers_[col], .words = words_[col]});
            const auto has_code = [col](const Line& row) { return col < row.size() && is_padded(row.fields[col]); };
            if (is_current_ && (thorough || words_[col] > 0 || numbers_[col] == 0 ||
                                (request_.takes_words && std::ranges::any_of(rows_, has_code)))) {
                doubtful.push_back(col);
            }
        }
        take_census({file_, layout_.separator, options_.text("comments"), layout_.shape}, layout_.first_line, options_,
                    doubtful, contents);
        return contents;
    }

    /// Finds the usual number of fields, how many of them are in use, and which hold numbers.
    void measure_columns(std::span<const Line> lines) {
        std::map<int, int> votes;
        usual_size_ = lines.front().size();
        for (const Line& line : lines) {
            const int weight = std::ranges::any_of(line.fields, is_number) ? 1000 : 1;
            usual_size_ = (votes[line.size()] += weight) > votes[usual_size_] ? line.size() : usual_size_;
        }
        if (known_header_) {
            usual_size_ = std::max(usual_size_, extent(sample_.lines[*known_header_].fields));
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
        if (numbers == 0 && words > 0 && (request_.takes_words || (is_current_ && std::ranges::max(numbers_) > 0))) {
            return is_row_of_words(line);
        }
        return numbers > 0 || words == 0 || std::ranges::max(numbers_) == 0;
    }

    /// Whether training saw this word in any column.
    bool is_category(const std::string& field) const {
        return std::ranges::any_of(request_.columns.words, [&](const std::vector<std::string>& words) {
            return std::ranges::count(words, field) > 0;
        });
    }

    /// Categories come again in their columns, and names do not. Where no line has a number, only the first two can
    /// name.
    bool is_row_of_words(const Line& line) const {
        const auto is_full = [this](const Line& other) { return other.size() == usual_size_; };
        bool recurs = false;
        for (int col = 0; col < line.size() && is_full(line); ++col) {
            const std::string& field = line.fields[col];
            if (is_word(field) && numbers_[col] > words_[col]) {
                return false;
            }
            const auto has_it = [&](const Line& other) { return is_full(other) && other.fields[col] == field; };
            recurs =
                recurs || (is_word(field) && (std::ranges::count_if(sample_.lines, has_it) > 1 || is_category(field)));
        }
        const auto could_name = [&](const Line& other) { return is_full(other) && fits_as_header(other); };
        const auto above = std::count_if(sample_.lines.data(), &line, could_name);
        constexpr std::size_t many_lines = 20;
        const int header_lines = sample_.lines.size() >= many_lines && usual_size_ > 1 ? 2 : 1;
        if (std::ranges::max(numbers_) > 0 || !is_full(line)) {
            return recurs;
        }
        if (!is_current_) {
            return recurs || above >= header_lines;
        }
        // Words that occur once are no sign of a second header, and one that comes again is no sign against the first.
        const auto names_all = [&](const Line& other) {
            return could_name(other) &&
                   std::none_of(other.fields.begin() + 1, other.fields.begin() + width_, marks_missing);
        };
        const std::span<const Line> below(&line + 1, std::to_address(sample_.lines.end()));
        const bool is_named =
            above == 0 && header_lines > 1 && request_.width == 0 && mostly_heads_classes(line, below);
        return (recurs && !is_named) || above >= header_lines || std::any_of(sample_.lines.data(), &line, names_all);
    }

    /// Whether the line gives units for the columns of the rows below it, and so is a part of the header.
    bool is_line_of_units(std::span<const Line> lines, const Line& header) const {
        Line line = lines.front();
        for (int col = 0; col < line.size(); ++col) {
            const std::string& field = line.fields[col];
            const auto has_it = [&](const Line& row) { return col < row.size() && row.fields[col] == field; };
            if (is_number(field) ||
                (is_word(field) && (is_category(field) || std::ranges::any_of(lines.subspan(1), has_it)))) {
                return false;
            }
        }
        // A column that the model lacks may hold anything.
        const std::vector<std::string>& known = request_.columns.names;
        const std::vector<std::string> names = as_known(header.fields, known);
        for (int col = 0; known_header_ && line.size() == header.size() && col < line.size(); ++col) {
            line.fields[col] = std::ranges::count(known, names[col]) > 0 ? line.fields[col] : "";
        }
        return heads_numbers(line, lines.subspan(1));
    }

    /// Whether the names are 0, 1, 2 and so on, as pandas gives them, after an index and before a label.
    Evidence counting_names(std::span<const Line> lines) const {
        const std::vector<std::string>& fields = lines[0].fields;
        const int first = fields[0].empty() ? 1 : 0;
        int end = first;
        while (end < lines[0].size() && fields[end] == text(end - first)) {
            ++end;
        }
        const bool named_last = end + 1 == width_ && end < lines[0].size() && is_word(fields[end]);
        if (lines.size() < 2 || end == first || (end != width_ && !named_last)) {
            return Evidence::none;
        }
        const auto whole = [](const Line& line) { return line.fields[0].find_first_of(".,") == std::string::npos; };
        constexpr int too_long_for_chance = 8;
        if ((first == 1 && (end > 3 || lines[1].fields[0] == "0")) ||
            (end >= too_long_for_chance && lines[1].fields[0] != text(end)) ||
            (end > 1 && ((named_last && numbers_[end] > 0) || std::ranges::none_of(lines.subspan(1), whole)))) {
            return Evidence::clear;
        }
        return end > 2 ? Evidence::doubtful : Evidence::none;
    }

    /// Whether the first line that could be a row is the header.
    bool begins_with_names() {
        const auto is_unknown = [this](const std::string& field) { return is_word(field) && !is_category(field); };
        if (std::ranges::any_of(rows_[0].fields, is_word) && std::ranges::none_of(rows_[0].fields, is_unknown)) {
            return false;
        }
        const Evidence evidence = std::max(counting_names(rows_), names_columns(rows_, request_.columns.names));
        if (evidence == Evidence::doubtful) {
            layout_.warnings.push_back(text("line ", rows_[0].number,
                                            " looks like a header, but is read as a row; if it names the columns, set ",
                                            options_.path("header"), " to true"));
        }
        return evidence == Evidence::clear;
    }

    /// R leaves out the name of its row names.
    bool lacks_index_name(const Line& line) const {
        if (line.size() != width_ - 1 || extent(line.fields) != line.size() || rows_.empty() ||
            !have_row_names(rows_)) {
            return false;
        }
        const bool label_first = options_.text("label") == "first" || options_.text("label") == "1";
        if (words_[0] > numbers_[0]) {
            return !label_first && (width_ > 2 || line.is_quoted(0));
        }
        // Between spaces, the words of a title could pass for names.
        const bool marked =
            line.is_quoted(0) ? rows_[0].is_quoted(0) || width_ > 2 : width_ > 2 && layout_.separator != spaces;
        return counts_rows(rows_, 0, 2) || (marked && !label_first) || line.fields == request_.columns.names;
    }

    bool fits_as_header(const Line& line) const {
        return extent(line.fields) <= usual_size_ && line.size() >= width_ && 2 * extent(line.fields) > width_;
    }

    bool has_words_of_rows(const Line& line) const {
        return std::ranges::any_of(rows_, [&](const Line& row) {
            for (int col = 0; col < std::min(line.size(), row.size()); ++col) {
                if (words_[std::min(col, width_ - 1)] > numbers_[std::min(col, width_ - 1)] &&
                    is_word(row.fields[col]) && row.fields[col] == line.fields[col] && row.fields != line.fields) {
                    return true;
                }
            }
            return false;
        });
    }

    /// The place of the first row, where `found` is that of the first line which is surely one.
    std::ptrdiff_t first_row(std::ptrdiff_t found, const Line* header) const {
        const std::span<const Line> lines = sample_.lines;
        if (header != nullptr && (is_current_ || known_header_)) {
            const std::ptrdiff_t below = header - lines.data() + 1;
            return below < std::ssize(lines) && is_line_of_units(lines.subspan(below), *header) ? below + 1 : below;
        }
        // Each row is to be answered, so a line that has the table's shape is no title.
        while (header == nullptr && !request_.labels_wanted && found > 0 && lines[found - 1].size() == usual_size_ &&
               !heads_numbers(lines[found - 1], rows_)) {
            --found;
        }
        return found;
    }

    void find_rows() {
        const std::span<const Line> lines = sample_.lines;
        const std::string& wanted = options_.text("header");
        auto first = known_header_ ? lines.begin() + static_cast<std::ptrdiff_t>(*known_header_) + 1
                                   : std::ranges::find_if(lines, [&](const Line& line) { return is_row(line); });
        const auto before = std::span(lines.begin(), first);
        const auto fits = [&](const Line& line) { return fits_as_header(line); };
        rows_ = {first, lines.end()};
        // A line whose words all stand above words may be a row that lacks its numbers.
        const auto heads = [&](const Line& line) { return is_current_ && fits(line) && heads_numbers(line, rows_); };
        // One whose words come again below is rather a row with a word for a number, unless no other line can head.
        auto named = std::ranges::find_if(before.rbegin(), before.rend(),
                                          [&](const Line& line) { return heads(line) && !has_words_of_rows(line); });
        named = named != before.rend() ? named : std::ranges::find_if(before.rbegin(), before.rend(), heads);
        named = named != before.rend() ? named : std::ranges::find_if(before.rbegin(), before.rend(), fits);
        const Line* header = nullptr;
        if (wanted == "false") {
            first = std::ranges::find_if(before, fits);
        } else if (known_header_) {
            header = &before.back();
            layout_.names.resize(lacks_index_name(*header) ? 1 : 0);
        } else if (named != before.rend()) {
            const auto above = std::next(named);
            header = above != before.rend() && gives_units(*named, *above) ? &*above : &*named;
        } else if (!before.empty() && lacks_index_name(before.back())) {
            header = &before.back();
            layout_.names.emplace_back();
        } else if (!rows_.empty() && (wanted == "true" || begins_with_names())) {
            header = &*first++;
            if (rows_ = rows_.subspan(1); lacks_index_name(*header)) {
                layout_.names.emplace_back();
            }
        }
        first = lines.begin() + first_row(first - lines.begin(), header);
        rows_ = {first, lines.end()};
        if (rows_.empty()) {
            throw InputError(path_, ": no rows of numbers follow line ", lines.back().number, "; check the file, and ",
                             options_.path("header"));
        }
        if (!request_.labels_only && !request_.takes_words && !known_header_ && std::ranges::max(numbers_) == 0 &&
            std::ranges::max(words_) > 0) {
            throw InputError(path_, ": the first lines hold no number, and row ", rows_.front().number,
                             ", column 1 is ", in_quotes(rows_.front().fields[0]),
                             "; check that this is a table with rows, and ", options_.path("separator"),
                             ", or set model.visible to auto for columns of words");
        }
        layout_.first_line = rows_.front().number;
        if (header == nullptr) {
            layout_.decisions.emplace_back("header: none");
        } else {
            layout_.header_line = header->number;
            layout_.names.insert(layout_.names.end(), header->fields.begin(), header->fields.end());
            const std::string decision = text("header: line ", header->number);
            std::ranges::any_of(header->fields, is_number) && wanted == "auto"
                ? layout_.tell(text(decision, ", whose numbers are taken as names (see ", options_.path("header"), ")"))
                : layout_.decisions.push_back(decision);
        }
        report_titles(first - lines.begin(), header);
    }

    void report_titles(std::ptrdiff_t above_rows, const Line* header) {
        const std::span<const Line> lines = sample_.lines;
        if (const auto titles = above_rows - (header != nullptr ? 1 : 0); titles > 0) {
            const Line& title = lines[header == lines.data() ? 1 : 0];
            if (header == nullptr && titles == 1 && title.size() == width_ - 1 && have_row_names(rows_)) {
                layout_.notices.push_back(text("if line ", title.number,
                                               " names the columns and column 1 the rows, set ",
                                               options_.path("ignore"), " to 1"));
            }
            layout_.tell(text("skipped ", titles, titles == 1 ? " title line" : " title lines",
                              " above the rows, from line ", title.number, ": ", in_quotes(title.fields[0])));
        }
    }

    /// numpy.savetxt writes its header as a comment. One that has none of the training rows' names is mere prose.
    void take_names_from_comment() {
        const std::vector<std::string>& known = request_.columns.names;
        for (const Line& comment : sample_.comments) {
            if (comment.number + 1 == layout_.first_line && extent(comment.fields) == width_ && width_ > 1 &&
                std::ranges::all_of(std::span(comment.fields).first(width_), is_word) &&
                (known.empty() || std::ranges::find_first_of(comment.fields, known) != comment.fields.end())) {
                layout_.names = comment.fields;
                header_mark_ = comment.mark;
                layout_.decisions.push_back(text("column names: the comment on line ", comment.number));
            }
        }
    }

    TextFile& file_;
    std::string path_;
    const Options& options_;
    const ReadRequest& request_;
    bool is_current_;
    Sample sample_;
    /// The place among the sample's lines of the one with the training rows' names.
    std::optional<std::size_t> known_header_;
    std::string header_mark_;
    std::span<const Line> rows_;
    int usual_size_ = 0;
    int width_ = 0;
    /// For each column, how many lines hold one there.
    std::vector<int> numbers_;
    std::vector<int> words_;
    Layout layout_;
};

} // namespace

Layout find_layout(TextFile& file, const Options& options, const ReadRequest& request, bool thorough) {
    return Surveyor(file, options, request).survey(thorough);
}

} // namespace harmonium::table
