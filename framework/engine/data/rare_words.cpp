#include "engine/data/rare_words.hpp"

#include "engine/data/classes.hpp"
#include "engine/data/copies.hpp"
#include "engine/data/identifiers.hpp"

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>
#include <cmath>
#include <harmonium/data/text_file.hpp>
#include <utility>

namespace harmonium {
namespace {

/// How many rows have each word of each column. Whole weights count as copies.
std::vector<std::vector<double>> word_counts(const Table& data) {
    const std::vector<float> copies = copies_by_weight(data);
    std::vector<std::vector<double>> counts;
    counts.reserve(data.columns.words.size());
    for (const std::vector<std::string>& words : data.columns.words) {
        counts.emplace_back(words.size());
    }
    data.rows.for_each_block([&](int first, ConstMatrix block) {
        for (int col = 0; col < std::ssize(counts); ++col) {
            for (int row = 0; !counts[col].empty() && row < block.rows; ++row) {
                if (!std::isnan(block(row, col))) {
                    counts[col].at(std::lround(block(row, col))) += copies[first + row];
                }
            }
        }
    });
    return counts;
}

/// The same with 0 for an address, and 1 for a word that only copies of a row have.
std::vector<std::vector<double>> counts_that_vouch(const Table& data) {
    std::vector<std::vector<double>> counts = word_counts(data);
    std::vector<int> doubtful;
    for (int col = 0; col < std::ssize(counts); ++col) {
        if (std::ranges::any_of(counts[col], [](double count) { return count > 1 && count < many_copies; })) {
            doubtful.push_back(col);
        }
    }
    const std::vector<std::set<float>> copied = values_of_copied_rows(data.rows, copies_by_weight(data), doubtful);
    for (std::size_t col = 0; col < counts.size(); ++col) {
        for (const float index : copied[col]) {
            counts[col].at(std::lround(index)) = 1;
        }
        // A column of nothing else is here only because the user has asked for it.
        const std::vector<std::string>& words = data.columns.words[col];
        const bool is_wanted =
            std::ranges::all_of(words, [](const std::string& word) { return word == other_word || is_address(word); });
        for (std::size_t index = 0; !is_wanted && index < words.size(); ++index) {
            counts[col][index] = is_address(words[index]) ? 0 : counts[col][index];
        }
    }
    return counts;
}

/// The classes that more than one record has.
std::set<std::string> common_classes(const Table& data) {
    const std::vector<float> copies = copies_by_weight(data);
    std::map<std::string_view, double> counts;
    for (std::size_t row = 0; row < data.labels.size(); ++row) {
        counts[data.labels[row]] += copies[row];
    }
    const auto is_doubtful = [](const auto& entry) { return entry.second < many_copies; };
    const std::vector<int> originals =
        std::ranges::any_of(counts, is_doubtful) ? originals_of(data) : std::vector<int>();
    std::map<std::string_view, int> records;
    for (int row = 0; row < std::ssize(originals); ++row) {
        records[data.labels[row]] += originals[row] == row ? 1 : 0;
    }
    std::set<std::string> common;
    for (const auto& entry : counts) {
        if (!is_doubtful(entry) || records[entry.first] >= 2) {
            common.emplace(entry.first);
        }
    }
    return common;
}

void add_other_word(std::vector<std::string>& words) {
    if (!words.empty() && std::ranges::count(words, other_word) == 0) {
        words.emplace_back(other_word);
    }
}

} // namespace

WordLists with_other_word(WordLists lists) {
    std::ranges::for_each(lists, add_other_word);
    return lists;
}

void admit_other_words(std::vector<Table>& datasets) {
    WordLists& lists = datasets.front().columns.words;
    for (const Table& data : std::span(datasets).subspan(1)) {
        const std::vector<std::vector<double>> counts = word_counts(data);
        for (std::size_t col = 0; col < counts.size(); ++col) {
            if (counts[col].size() > lists[col].size() && counts[col].back() > 0) {
                add_other_word(lists[col]);
            }
        }
    }
}

void pool_rare_words(Host& host, std::vector<Table>& datasets, const std::vector<bool>& wanted) {
    if (std::ranges::count(wanted, true) == 0) {
        return;
    }
    const Table& training = datasets.front();
    const std::vector<std::vector<double>> counts = counts_that_vouch(training);
    WordLists lists = training.columns.words;
    std::vector<int> pooled;
    std::size_t total = 0;
    for (int col = 0; col < std::ssize(lists); ++col) {
        std::vector<std::string> kept;
        for (std::size_t index = 0; index < lists[col].size(); ++index) {
            if (!wanted[col] || counts[col][index] >= 2 || lists[col][index] == other_word) {
                kept.push_back(lists[col][index]);
            }
        }
        if (kept.size() < lists[col].size()) {
            total += lists[col].size() - kept.size();
            pooled.push_back(col);
            if (std::ranges::count(kept, other_word) == 0) {
                kept.emplace_back(other_word);
            }
            lists[col] = std::move(kept);
        }
    }
    if (total > 0) {
        host.notice(text(total, total == 1 ? " word occurs" : " words occur",
                         " less than twice in the training rows, copies and addresses aside, in ",
                         some_of(training.columns, pooled), "; such words are not stored, and share the state ",
                         other_word, " with all new ones"));
    }
    for (Table& data : datasets) {
        recode(data, lists);
    }
}

void pool_rare_classes(Host& host, std::vector<Table>& datasets, const Options& options) {
    constexpr std::size_t fewest_rows = 10;
    const Table& training = datasets.front();
    if (training.labels.size() < fewest_rows || has_former_rules(options) || options.text("identifiers") != "drop") {
        return;
    }
    const std::set<std::string> common = common_classes(training);
    std::set<std::string> rare;
    for (Table& data : datasets) {
        for (std::string& label : data.labels) {
            if (!common.contains(label) && !label.empty() && !parse_number(label) && !boost::iequals(label, "true") &&
                !boost::iequals(label, "false")) {
                rare.insert(std::exchange(label, std::string(other_word)));
            }
        }
    }
    if (rare.empty()) {
        return;
    }
    const std::string cure = text("; to keep them apart, set ", options.path("identifiers"), " to keep");
    if (class_names(training.labels) == std::vector{std::string(other_word)}) {
        throw InputError(training.origin, ": no class occurs twice, so the labels seem to name the rows", cure);
    }
    host.notice(text(rare.size(), rare.size() == 1 ? " class occurs" : " classes occur",
                     " less than twice in the training rows; such classes are not stored, and share the class ",
                     other_word, " with all new ones", cure));
}

std::vector<double> log_chances_of_unseen(const Table& data, int count, const Schema& training) {
    std::vector<double> sums(count);
    for (const auto& [cell, word] : data.unseen) {
        sums.at(cell.first) -= std::log1p(training.rows);
    }
    return sums;
}

} // namespace harmonium
