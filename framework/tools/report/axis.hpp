#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <fmt/format.h>
#include <string>
#include <utility>
#include <vector>

namespace harmonium {

/// Maps the values from `low` to `high` onto the pixels from `from` to `to`.
struct Axis {
    double low = HUGE_VAL;
    double high = -HUGE_VAL;
    double from = 0;
    double to = 0;
    bool whole = true;
    /// `low` and `high` are then logarithms.
    bool logarithmic = false;

    void include(double value) {
        value = logarithmic ? std::log(value) : value;
        low = std::min(low, value);
        high = std::max(high, value);
        whole = whole && value == std::floor(value);
    }

    void pad(double share) {
        if (low > high) {
            low = high = 0;
        }
        const double margin =
            high - low > 1e-9 * std::abs(high) ? share * (high - low) : std::max(0.05 * std::abs(high), 0.5);
        low -= margin;
        high += margin;
    }

    void stretch_to(double units_per_pixel) {
        const double extra = (units_per_pixel * std::abs(to - from) - (high - low)) / 2;
        low -= extra;
        high += extra;
    }

    double units_per_pixel() const { return (high - low) / std::abs(to - from); }
    double pixel(double value) const {
        return from + ((logarithmic ? std::log(value) : value) - low) / (high - low) * (to - from);
    }

    /// About five round values, with their labels.
    std::vector<std::pair<double, std::string>> ticks() const {
        const double rough = std::max((high - low) / 7, whole ? 1 : 0.0);
        const double power = std::pow(10, std::floor(std::log10(rough)));
        double step = power;
        for (const double factor : {2, 5, 10}) {
            step = step < rough ? factor * power : step;
        }
        const int decimals = std::max(0, -static_cast<int>(std::floor(std::log10(step) + 1e-9)));
        const bool is_plain = decimals <= 5 && std::max(std::abs(low), std::abs(high)) < 1e7;
        std::vector<std::pair<double, std::string>> result;
        for (auto index = static_cast<std::int64_t>(std::ceil(low / step)); static_cast<double>(index) * step <= high;
             ++index) {
            const double value = static_cast<double>(index) * step;
            result.emplace_back(pixel(value),
                                is_plain ? fmt::format("{:.{}f}", value, decimals) : fmt::format("{:.4g}", value));
        }
        return result;
    }
};

} // namespace harmonium
