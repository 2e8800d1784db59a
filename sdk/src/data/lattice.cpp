#include <harmonium/data/lattice.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numeric>
#include <vector>

namespace harmonium {

double as_written(float value) {
    std::array<char, 32> digits{};
    double number = value;
    const char* end = std::to_chars(digits.begin(), digits.end(), value, std::chars_format::scientific).ptr;
    std::from_chars(digits.data(), end, number);
    return number;
}

double decade_of(double size) { return std::pow(10.0, std::floor(std::log10(size) + 1e-9)); }

Lattice Lattice::of(std::span<const float> values) {
    // Fewer values may well be evenly spaced by chance.
    constexpr std::size_t fewest_for_origin = 10;
    std::vector<double> numbers(values.size());
    std::ranges::transform(values, numbers.begin(), as_written);
    double smallest = HUGE_VAL;
    double largest = 0;
    for (const double number : numbers) {
        smallest = number != 0 ? std::min(smallest, std::abs(number)) : smallest;
        largest = std::max(largest, std::abs(number));
    }
    if (largest == 0) {
        return {};
    }
    const double digit = std::max(decade_of(smallest) * 1e-6, decade_of(largest) * 1e-12);
    // Values that are too small for the lattice must not become 0, unless some are.
    if (numbers.front() > 0 && smallest < digit / 2) {
        return {digit, digit / 10};
    }
    const std::int64_t first = numbers.size() >= fewest_for_origin ? std::llround(numbers.front() / digit) : 0;
    std::int64_t digits = 0;
    for (const double number : numbers) {
        digits = std::gcd(digits, std::llround(number / digit) - first);
    }
    digits = std::max<std::int64_t>(digits, 1);
    return {static_cast<double>(digits) * digit, static_cast<double>(first % digits) * digit};
}

std::int64_t Lattice::index(double value) const {
    constexpr double farthest = 1e18;
    return std::llround(std::clamp((value - origin) / step, -farthest, farthest));
}

} // namespace harmonium
