#include <algorithm>
#include <cmath>
#include <harmonium/data/rounding.hpp>
#include <map>

namespace harmonium {
namespace {

struct Loss {
    int distinct = 1;
    int merged = 0;
    std::pair<double, double> example{};
};

} // namespace

void Rounding::report(Table& data) {
    std::erase_if(seen_, [](const auto& entry) { return !std::isfinite(static_cast<float>(entry.second)); });
    if (std::ranges::all_of(seen_,
                            [](const auto& entry) { return static_cast<float>(entry.second) == entry.second; })) {
        return;
    }
    // 0.1 + 0.2 and 0.3 were never meant to differ.
    constexpr double float64_noise = 1e-14;
    std::ranges::sort(seen_);
    std::map<int, Loss> losses;
    for (std::size_t index = 1; index < seen_.size(); ++index) {
        const auto [col, high] = seen_[index];
        const double low = seen_[index - 1].second;
        if (col == seen_[index - 1].first && high - low > float64_noise * std::abs(high)) {
            Loss& loss = losses[col];
            ++loss.distinct;
            if (static_cast<float>(low) == static_cast<float>(high) && loss.merged++ == 0) {
                loss.example = {low, high};
            }
        }
    }
    // Among many values or many columns, a few meet by chance.
    const int fewest = data.rows.width() < 100 ? 1 : 2;
    std::erase_if(losses, [&](const auto& entry) {
        return entry.second.merged < fewest || 50 * entry.second.merged < entry.second.distinct;
    });
    if (losses.empty()) {
        return;
    }
    const auto& [col, loss] = *losses.begin();
    const std::vector<std::string>& names = data.columns.names;
    data.warnings.push_back(text("float32 keeps 7 digits, so distinct values of column ",
                                 names.empty() ? text(col + 1) : in_quotes(names[col]), " become one, such as ",
                                 loss.example.first, " and ", loss.example.second,
                                 losses.size() > 1 ? text(" (", losses.size(), " columns in all)") : "",
                                 "; subtract a typical value in the file, or leave the column out"));
}

} // namespace harmonium
