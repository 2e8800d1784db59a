#include "engine/data/rare_words.hpp"

#include <algorithm>
#include <cmath>

namespace harmonium {
namespace {

/// How many rows have each word of each column. Whole weights count as copies.
std::vector<std::vector<double>> word_counts(const Dataset& data) {
    const bool are_copies = !data.weights.empty() && std::ranges::all_of(data.weights, [](float weight) {
        return weight == std::floor(weight);
    });
    std::vector<std::vector<double>> counts;
    counts.reserve(data.columns.words.size());
    for (const std::vector<std::string>& words : data.columns.words) {
        counts.emplace_back(words.size());
    }
    data.rows.for_each_block([&](int first, ConstMatrix block) {
        for (int col = 0; col < std::ssize(counts); ++col) {
            for (int row = 0; !counts[col].empty() && row < block.rows; ++row) {
                if (!std::isnan(block(row, col))) {
                    counts[col].at(std::lround(block(row, col))) += are_copies ? data.weights[first + row] : 1;
                }
            }
        }
    });
    return counts;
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

void admit_other_words(std::vector<NamedDataset>& datasets) {
    WordLists& lists = datasets.front().data.columns.words;
    for (const NamedDataset& named : std::span(datasets).subspan(1)) {
        const std::vector<std::vector<double>> counts = word_counts(named.data);
        for (std::size_t col = 0; col < counts.size(); ++col) {
            if (counts[col].size() > lists[col].size() && counts[col].back() > 0) {
                add_other_word(lists[col]);
            }
        }
    }
}

void pool_rare_words(Host& host, std::vector<NamedDataset>& datasets, const std::vector<bool>& wanted) {
    if (std::ranges::count(wanted, true) == 0) {
        return;
    }
    const NamedDataset& training = datasets.front();
    const std::vector<std::vector<double>> counts = word_counts(training.data);
    WordLists lists = training.data.columns.words;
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
                         " less than twice in the training rows, in ", some_of(training.data.columns, pooled),
                         "; such words are not stored, and share the state ", other_word, " with all new ones"));
    }
    for (NamedDataset& named : datasets) {
        recode(named, lists);
    }
}

std::vector<double> log_chances_of_unseen(const NamedDataset& named, int count, const Intake& training) {
    std::vector<double> sums(count);
    for (const auto& [cell, word] : named.unseen) {
        sums.at(cell.first) -= std::log1p(training.rows);
    }
    return sums;
}

} // namespace harmonium
