#include "engine/data/words.hpp"

#include "engine/data/classes.hpp"
#include "engine/data/notation.hpp"
#include "host/config/node.hpp"
#include <harmonium/data/lattice.hpp>

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>
#include <cmath>
#include <harmonium/data/text_file.hpp>
#include <harmonium/preprocessor.hpp>
#include <set>

namespace harmonium {
namespace {

/// A whole number has no exponent.
std::string number_cell(float value) {
    const bool is_whole = value == std::floor(value) && std::abs(value) < 1e15F;
    return is_whole ? text(std::llround(as_written(value))) : text(value);
}

/// What each value of one column becomes.
class Recoder {
  public:
    Recoder(Table& data, int col, const std::vector<std::string>& list) : data_(data), col_(col), list_(list) {}

    float operator()(int row, float value) {
        if (std::isnan(value) || (list_.empty() && !holds_words(data_.columns, col_))) {
            return value;
        }
        auto known = known_.find(value);
        if (known == known_.end()) {
            known = known_.emplace(value, look_up(row, value)).first;
        }
        if (known->second) {
            return *known->second;
        }
        const std::string word = cell_text(data_.columns, col_, value);
        if (new_cells_++ == 0) {
            constexpr std::ptrdiff_t most_shown = 30;
            const std::string hint = std::ssize(list_) <= most_shown ? suggestion(word, list_) : "";
            first_new_ = text(data_.place(row, col_), ": the model has no state of its own for ", in_quotes(word),
                              hint.ends_with('?') ? text(" (", hint, ")") : "");
        }
        if (const auto other = places_.find(other_word); other != places_.end()) {
            return static_cast<float>(other->second);
        }
        data_.unseen[{row, col_}] = word;
        return NAN;
    }

    /// Empty if every word was on the list.
    std::string warning() const {
        return new_cells_ == 0
                   ? ""
                   : text(first_new_, new_cells_ > 1 ? text(", nor for ", new_cells_ - 1, " more cells there") : "",
                          places_.contains(other_word)
                              ? text("; such a word counts as ", other_word)
                              : "; such a word says nothing of the other cells, and lowers log p by a fixed amount "
                                "unless it is a covariate");
    }

  private:
    std::optional<float> look_up(int row, float value) {
        const Schema& columns = data_.columns;
        const std::string word = cell_text(columns, col_, value);
        if (list_.empty()) {
            const auto number = static_cast<float>(parse_number(word).value_or(NAN));
            if (!std::isfinite(number)) {
                throw InputError(data_.place(row, col_), ": ", in_quotes(word),
                                 " is no number, as the other values of this column are; mend it");
            }
            return number;
        }
        // A file of bare numbers, such as our own .npy, has only indices for words.
        if (columns.words.empty() && !are_numbers(list_)) {
            if (value >= 0 && value == std::floor(value) && value < static_cast<float>(list_.size())) {
                return value;
            }
            if (std::ranges::none_of(list_, [](const std::string& own) { return parse_number(own).has_value(); })) {
                throw InputError(data_.place(row, col_), " is ", word,
                                 ", but this column holds words, or their indices from 0 to ", list_.size() - 1,
                                 "; check the file");
            }
        }
        for (std::size_t index = places_.size(); index < list_.size(); ++index) {
            places_.emplace(list_[index], index);
        }
        // Our own CSV files put an apostrophe before a word that looks like a formula.
        for (const std::string& spelling : {word, word.starts_with('\'') ? word.substr(1) : word}) {
            if (const auto place = places_.find(spelling); place != places_.end()) {
                return static_cast<float>(place->second);
            }
        }
        if (const std::optional<int> place = find_class(list_, word)) {
            return static_cast<float>(*place);
        }
        if (list_.size() == 2 && boost::iequals(list_[0], "false") && boost::iequals(list_[1], "true")) {
            if (const bool is_true = word == "1" || boost::iequals(word, "true");
                is_true || word == "0" || boost::iequals(word, "false")) {
                return static_cast<float>(is_true);
            }
        }
        return std::nullopt;
    }

    Table& data_;
    int col_;
    const std::vector<std::string>& list_;
    std::map<std::string_view, std::size_t> places_;
    std::map<float, std::optional<float>> known_;
    int new_cells_ = 0;
    std::string first_new_;
};

} // namespace

bool are_numbers(const std::vector<std::string>& words) {
    const auto is_number = [](const std::string& word) { return parse_number(word).has_value(); };
    return std::ranges::all_of(words, [&](const std::string& word) { return word == other_word || is_number(word); }) &&
           std::ranges::any_of(words, is_number);
}

bool is_padded_code(std::string_view word) {
    return word.size() > 1 && word[0] == '0' && word.find_first_not_of("0123456789") == std::string_view::npos;
}

std::string cell_text(const Schema& columns, int col, float value, char decimal_mark) {
    if (std::isnan(value)) {
        return {};
    }
    if (const Notation* notation = notation_of(columns, col); notation != nullptr && !holds_words(columns, col)) {
        return write_notated(*notation, value);
    }
    std::string cell = holds_words(columns, col) ? columns.words[col].at(std::lround(value)) : number_cell(value);
    if (decimal_mark != '.' && parse_number(cell)) {
        std::ranges::replace(cell, '.', decimal_mark);
    }
    return cell;
}

void spell_alphabet(Schema& columns, int width) {
    std::vector<std::string> letters;
    for (const char letter : columns.alphabet) {
        letters.emplace_back(1, letter);
    }
    if (!letters.empty()) {
        require_memory(static_cast<double>(sizeof(std::string) * letters.size()) * width, "the sites' letters");
        columns.words.assign(width, letters);
    }
}

WordLists occurring_words(const Table& data, const std::vector<bool>& wanted) {
    std::vector<std::set<float>> values(wanted.size());
    data.rows.for_each_block([&](int /*first*/, ConstMatrix block) {
        for (int col = 0; col < block.cols; ++col) {
            for (int row = 0; wanted[col] && row < block.rows; ++row) {
                if (!std::isnan(block(row, col))) {
                    values[col].insert(block(row, col));
                }
            }
        }
    });
    WordLists lists(wanted.size());
    for (int col = 0; col < std::ssize(lists); ++col) {
        for (const float value : values[col]) {
            lists[col].push_back(cell_text(data.columns, col, value));
        }
        lists[col] = class_names(lists[col]);
    }
    return lists;
}

std::vector<std::string> recode(Table& data, const WordLists& lists) {
    const int width = data.rows.width();
    if (data.columns.words == lists || (!lists.empty() && std::ssize(lists) != width)) {
        return {};
    }
    const std::vector<std::string> none;
    std::vector<Recoder> recoders;
    recoders.reserve(width);
    for (int col = 0; col < width; ++col) {
        recoders.emplace_back(data, col, lists.empty() ? none : lists[col]);
    }
    int first = 0;
    data.rows = data.rows.mapped(width, [&](ConstMatrix in, Matrix out) {
        for (int row = 0; row < in.rows; ++row) {
            map_columns(in.row(row), out.row(row),
                        [&](float value, int col) { return recoders[col](first + row, value); });
        }
        first += in.rows;
    });
    data.columns.words = lists;
    std::vector<std::string> warnings;
    std::ranges::transform(recoders, std::back_inserter(warnings), &Recoder::warning);
    std::erase(warnings, "");
    return warnings;
}

void blank_out(Table& data, const std::vector<std::string>& marks) {
    if (marks.empty()) {
        return;
    }
    std::set<std::string> spellings;
    std::set<float> numbers;
    for (const std::string& mark : marks) {
        spellings.insert(label_text(mark));
        if (const double number = parse_number(mark).value_or(NAN); !std::isnan(number)) {
            numbers.insert(static_cast<float>(number));
        }
    }
    data.rows = data.rows.mapped(data.rows.width(), [&](ConstMatrix in, Matrix out) {
        map_columns(in, out, [&](float value, int col) {
            const bool is_mark =
                !std::isnan(value) &&
                (holds_words(data.columns, col) ? spellings.contains(label_text(cell_text(data.columns, col, value)))
                                                : numbers.contains(value));
            return is_mark ? NAN : value;
        });
    });
}

void tidy_words(Host& host, Table& data, std::string_view listed, bool keeps_codes) {
    if (data.columns.words.empty() || !data.columns.alphabet.empty()) {
        return;
    }
    std::vector<bool> wanted(data.rows.width());
    for (int col = 0; col < data.rows.width(); ++col) {
        wanted[col] = holds_words(data.columns, col);
    }
    WordLists lists = occurring_words(data, wanted);
    const std::vector<bool> stays = columns_in(data, listed);
    for (int col = 0; col < data.rows.width(); ++col) {
        const bool are_codes = keeps_codes && std::ranges::any_of(lists[col], is_padded_code);
        if (are_numbers(lists[col]) && !stays[col] && !are_codes && std::ranges::count(lists[col], other_word) == 0) {
            lists[col].clear();
        } else if (const std::string doubt = doubt_about_classes(lists[col]); !doubt.empty()) {
            host.warn(text(data.origin, ": in ", column_text(data.columns, col), ", ", doubt));
        }
    }
    recode(data, lists);
    if (!holds_words(data.columns)) {
        data.columns.words.clear();
    }
}

Rows as_numbers(const Rows& rows, const Schema& columns) {
    std::vector<std::vector<double>> numbers(rows.width());
    for (int col = 0; col < std::ssize(columns.words); ++col) {
        for (const std::string& word :
             are_numbers(columns.words[col]) ? columns.words[col] : std::vector<std::string>()) {
            numbers[col].push_back(parse_number(word).value_or(NAN));
        }
    }
    return rows.mapped(rows.width(), [&](ConstMatrix in, Matrix out) {
        map_columns(in, out, [&](double value, int col) {
            return numbers[col].empty() || std::isnan(value) ? value : numbers[col].at(std::lround(value));
        });
    });
}

} // namespace harmonium
