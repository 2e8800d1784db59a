#include "tools/choose/coding.hpp"

#include "engine/model/pipeline.hpp"
#include "host/defaults.hpp"

#include <algorithm>
#include <cmath>

namespace harmonium {
namespace {

/// The share of the values for which `holds` does.
template <class Test> double share_of(const Rows& rows, const Test& holds) {
    std::int64_t count = 0;
    rows.for_each_block([&](int /*first*/, ConstMatrix block) {
        count += std::count_if(block.data, block.data + block.size(), holds);
    });
    return static_cast<double>(count) / rows.count() / rows.width();
}

bool takes_only(const std::vector<Table>& datasets, float low, float high) {
    return std::ranges::all_of(datasets, [&](const Table& data) {
        return data.split == "test" || share_of(data.rows, [&](float value) {
                                           return value != low && value != high && !std::isnan(value);
                                       }) == 0;
    });
}

/// Strokes on a ground: most pixels are near one end of the range, and both ends are in use.
bool is_drawing(const Table& data, float low, float high) {
    constexpr int fewest_pixels = 64;
    const float margin = (high - low) / 4;
    const bool has_grey_range = (low == 0 || low == -1) && (high == 1 || high == 255);
    if (!data.image && (!has_grey_range || data.rows.width() < fewest_pixels)) {
        return false;
    }
    const double dark = share_of(data.rows, [&](float value) { return value <= low + margin; });
    const double light = share_of(data.rows, [&](float value) { return value >= high - margin; });
    return dark + light >= 0.75 && std::min(dark, light) >= 0.02;
}

} // namespace

bool wants_own_types(const ColumnCoding& coding, const std::vector<Table>& datasets, const Table& known) {
    using enum ColumnCoding::Finding;
    // A wider matrix is rather a signal than a table, and bins would make it many times as wide again.
    constexpr int widest = 128;
    const Table& data = datasets.front();
    const bool is_named = !data.columns.names.empty();
    return !data.columns.notations.empty() ||
           (choose_coding(datasets).unit == defaults::real_unit &&
            (coding.finds(discrete, data) ||
             (!data.image && (is_named || (data.rows.width() <= widest && coding.finds(ordinal, known))))));
}

bool leaves_unit_interval(Session& session, const std::vector<Choice>& steps, const Table& training) {
    Rows rows = training.rows;
    const auto apply = [&] { Pipeline(session, steps, rows.width()).apply(rows, training.origin, Random(0, "trial")); };
    return !is_allowed(apply) || share_of(rows, [](float value) { return value < 0 || value > 1; }) > 0;
}

Coding choose_coding(const std::vector<Table>& datasets) {
    const Table& training = datasets.front();
    const Moments moments(training.rows);
    const float low = std::ranges::min(moments.minimum);
    const float high = std::ranges::max(moments.maximum);
    if (takes_only(datasets, 0, 1)) {
        return {
            defaults::binary_unit, {}, text("every value is 0 or 1, so the visible units are ", defaults::binary_unit)};
    }
    if (takes_only(datasets, -1, 1)) {
        return {
            defaults::spin_unit, {}, text("every value is -1 or 1, so the visible units are ", defaults::spin_unit)};
    }
    if (low < high && takes_only(datasets, low, high)) {
        return {defaults::binary_unit,
                {defaults::rescaler},
                text("every value is ", low, " or ", high, ", so they go through ", defaults::rescaler, " into ",
                     defaults::binary_unit, " visible units")};
    }
    if (low < high && is_drawing(training, low, high)) {
        return {defaults::binary_unit,
                {defaults::rescaler, defaults::binarizer},
                text("the rows look like pictures with most pixels near ", low, " or ", high, ", so they go through ",
                     defaults::rescaler, " and ", defaults::binarizer, " into ", defaults::binary_unit,
                     " visible units, and the likelihood is that of the bits")};
    }
    return {defaults::real_unit,
            {defaults::standardizer},
            text("the values are not all 0 or 1, so they go through ", defaults::standardizer, " into ",
                 defaults::real_unit, " visible units")};
}

} // namespace harmonium
