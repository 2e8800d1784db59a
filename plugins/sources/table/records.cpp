#include "records.hpp"

#include "numbers.hpp"

#include <algorithm>
#include <harmonium/core/error.hpp>

namespace harmonium::table {
namespace {

bool is_blank(char letter) { return letter == ' ' || letter == '\t'; }

/// A spreadsheet's error values begin like comments.
bool begins_with_error_value(std::string_view line) {
    return std::ranges::any_of(
        std::initializer_list<std::string_view>{"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"},
        [&](std::string_view value) { return line.starts_with(value); });
}

} // namespace

std::vector<std::string> pieces(std::string_view list, std::string_view separators) {
    std::vector<std::string> result;
    for (std::size_t start = 0; (start = list.find_first_not_of(separators, start)) != std::string_view::npos;) {
        start += result.emplace_back(list.substr(start, list.find_first_of(separators, start) - start)).size();
    }
    return result;
}

Records::Records(TextFile& file, char separator, std::string_view comment_marks, Shape shape)
    : file_(file), separator_(separator), comment_marks_(pieces(comment_marks, " ")), shape_(std::move(shape)) {
    file_.rewind();
}

bool Records::next() {
    const std::optional<std::string_view> line = file_.next();
    if (!line) {
        return false;
    }
    line_ = file_.line_number();
    const std::string_view start = line->substr(std::min(line->find_first_not_of(' '), line->size()));
    const auto mark = std::ranges::find_if(comment_marks_, [&](const auto& other) { return start.starts_with(other); });
    is_comment_ = mark != comment_marks_.end() && !begins_with_error_value(start);
    if (is_comment_) {
        attached_mark_ = start.substr(mark->size()).starts_with(' ') ? std::string_view() : *mark;
        split(*line);
        is_comment_ = !has_shape(*mark, start.substr(mark->size()));
    }
    split(is_comment_ ? start.substr(mark->size()) : *line);
    is_broken_ = is_broken_ && !is_comment_;
    return true;
}

void Records::split(std::string_view line) {
    count_ = 0;
    quoted_.clear();
    given_.clear();
    is_broken_ = false;
    line.find('"') == std::string_view::npos ? split_plain(line) : split_quoted(line);
}

/// Of a line that is split with its mark, as far as its own end. `rest` follows the mark.
bool Records::has_shape(std::string_view mark, std::string_view rest) const {
    const std::size_t size = shape_.numeric.size();
    const bool goes_on = is_broken_ && count_ > 1 && count_ < size;
    if (size == 0 || (count_ != size && !goes_on)) {
        return false;
    }
    const bool is_above = line_ < shape_.first_line;
    if (fields_[0] == mark && (separator_ == spaces || is_above)) {
        return separator_ != spaces && extent(fields()) > 1; // The name of a column of row numbers
    }
    const bool is_prose = is_blank(rest.empty() ? ' ' : rest[0]) && fields_[0] != mark;
    // Such as the order #1001, though in a table of numbers alone it is more likely a row that is commented out.
    const bool is_code = mark == "#" && fields_[0].find_first_not_of("0123456789", 1) == std::string_view::npos &&
                         fields_[0].size() > 1 && std::ranges::count(shape_.numeric, false) > 0;
    if (shape_.numeric[0] && !is_code) {
        return false;
    }
    if (!is_above && !is_prose) {
        return true;
    }
    bool has_number = false;
    for (std::size_t col = 1; col < count_; ++col) {
        if (shape_.numeric[col] && !marks_missing(fields_[col])) {
            if (!looks_numeric(fields_[col])) {
                return false;
            }
            has_number = true;
        }
    }
    return has_number || (size > 1 && !(is_above && is_prose));
}

void Records::pad(std::size_t size) {
    fields_.resize(std::max(fields_.size(), size));
    std::fill(fields_.begin() + std::ssize(fields()), fields_.end(), std::string_view());
    count_ = size;
    quoted_.resize(quoted_.empty() ? 0 : size);
    given_.resize(keeps_given_ ? size : 0);
}

template <class T> void Records::grow(std::vector<T>& list, std::size_t size) const {
    require_memory(static_cast<double>(size) * sizeof(T), text(file_.path(), ": the fields of line ", line_));
    list.reserve(size);
    list.resize(size);
}

inline void Records::add(const char* begin, const char* end) {
    if (count_ == fields_.size()) {
        grow(fields_, 2 * count_ + 16);
    }
    const auto plain = [](char letter) { return letter > ' ' && letter <= '~'; };
    const std::string_view field(begin, end - begin);
    if (keeps_given_ && quoted_.empty()) {
        given_.emplace_back(field);
    }
    fields_[count_++] = field.empty() || (plain(*begin) && plain(end[-1])) ? field : trimmed(field);
}

void Records::split_plain(std::string_view line) {
    const char* end = line.data() + line.size();
    if (separator_ == spaces) {
        for (const char* at = line.data(); (at = std::find_if_not(at, end, is_blank)) != end;) {
            const char* stop = std::find_if(at, end, is_blank);
            add(at, stop);
            at = stop;
        }
        return;
    }
    // Fields are short and of uneven length, so the separators are first listed without a branch.
    if (ends_.size() <= line.size()) {
        grow(ends_, line.size() + 1);
    }
    std::size_t* last = ends_.data();
    const char separator = separator_;
    for (std::size_t at = 0; at < line.size(); ++at) {
        *last = at;
        last += line[at] == separator ? 1 : 0;
    }
    *last = line.size();
    std::size_t start = 0;
    for (const std::size_t stop : std::span(ends_.data(), last + 1)) {
        add(line.data() + start, line.data() + stop);
        start = stop + 1;
    }
}

/// Takes the text from the opening quote to the closing one off `line`, which may move on to later lines.
void Records::read_quoted(std::string_view& line) {
    constexpr int most_lines = 1000;
    const auto append = [this](std::string_view part, std::string_view as_given) {
        unquoted_ += part;
        if (keeps_given_) {
            given_.back() += as_given;
        }
    };
    for (line.remove_prefix(1);;) {
        const std::size_t quote = line.find('"');
        append(line.substr(0, quote), line.substr(0, quote));
        if (quote == std::string_view::npos) {
            append(" ", file_.line_end());
            const auto more = is_comment_ || file_.line_number() - line_ == most_lines ? std::nullopt : file_.next();
            line = more.value_or("");
            if (!more) {
                is_broken_ = true;
                return;
            }
        } else if (line.remove_prefix(quote + 1); line.starts_with('"')) {
            append("\"", "\"");
            line.remove_prefix(1);
        } else {
            return;
        }
    }
}

void Records::split_quoted(std::string_view line) {
    const std::string separators = separator_ == spaces ? " \t" : std::string(1, separator_);
    unquoted_.clear();
    ends_.clear();
    for (bool more = true; more;) {
        const std::size_t blanks = std::min(line.find_first_not_of(separator_ == '\t' ? " " : " \t"), line.size());
        const bool is_quoted = line.substr(blanks).starts_with('"');
        line.remove_prefix(is_quoted || separator_ == spaces ? blanks : 0);
        if (separator_ == spaces && line.empty()) {
            break;
        }
        quoted_.push_back(is_quoted);
        given_.resize(keeps_given_ ? quoted_.size() : 0);
        if (is_quoted) {
            read_quoted(line);
        }
        const std::size_t stop = line.find_first_of(separators);
        const std::string_view bare = line.substr(0, stop);
        unquoted_ += bare;
        if (keeps_given_ && !(is_quoted && trimmed(bare).empty())) {
            given_.back() += bare;
        }
        ends_.push_back(unquoted_.size());
        more = stop != std::string_view::npos;
        line.remove_prefix(more ? stop + 1 : 0);
    }
    std::size_t start = 0;
    for (const std::size_t stop : ends_) {
        add(unquoted_.data() + start, unquoted_.data() + stop);
        start = stop;
    }
}

} // namespace harmonium::table
