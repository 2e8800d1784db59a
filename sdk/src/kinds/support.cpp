// Checks of rows against the values that a model's visible units take.
#include <algorithm>
#include <cmath>
#include <harmonium/estimator.hpp>
#include <harmonium/machine/variable.hpp>
#include <numeric>

namespace harmonium {
namespace {

void require_one_hot(const Group& units, const std::string& origin, int row, int offset,
                     std::span<const float> values) {
    const int block = units.unit->block(units.size);
    for (int first = 0; first < units.size; first += block) {
        const float sum = std::accumulate(&values[first], &values[first] + block, 0.0F);
        const bool is_gap = std::all_of(&values[first], &values[first] + block, [](float x) { return std::isnan(x); });
        if (!is_gap && !(std::abs(sum - 1) <= 1e-3F)) {
            throw InputError(origin, ": in row ", row + 1, ", columns ", offset + first + 1, " to ",
                             offset + first + block, " sum to ", sum, ", but ", units.type, " units take ",
                             units.unit->support().description(), "; check the data and the size of a block");
        }
    }
}

/// A variable is missing as a whole. Only a likelihood needs the others to lie `on_support`.
void require_blocks(const Group& units, int offset, const Split& split, bool on_support) {
    const BlockVariable* variable = block_variable_of(*units.unit);
    if (variable == nullptr) {
        return;
    }
    const int size = units.unit->block(units.size);
    split.rows.for_each_block([&](int first, ConstMatrix block) {
        for (int row = 0; row < block.rows; ++row) {
            for (int col = offset; col < offset + units.size; col += size) {
                const std::span values(&block(row, col), size);
                const auto missing = std::ranges::count_if(values, [](float value) { return std::isnan(value); });
                if (missing < size && (missing > 0 || (on_support && !variable->holds(values)))) {
                    throw InputError(split.origin, ": in row ", first + row + 1, ", columns ", col + 1, " to ",
                                     col + size, " are one ", units.type, " variable, but ",
                                     missing > 0 ? "only some are missing; give all of them or none"
                                                 : "none of its values has these statistics; check the data, and "
                                                   "the order of the columns");
                }
            }
        }
    });
}

std::string cure_for(const Support& support) {
    if (!support.bounded()) {
        return "add preprocess { rescale { clamp true } }, or use units that take any real value";
    }
    const std::string ends =
        support.low == 0 && support.high == 1 ? "" : text("low ", support.low, "  high ", support.high, " ");
    return text("add preprocess { rescale { ", ends,
                "} }, with clamp true if these rows pass the training rows' range");
}

void require_indices(const Group& units, int offset, const Split& split) {
    const auto count = static_cast<float>(units.unit->block(units.size));
    split.rows.for_each_block([&](int first, ConstMatrix block) {
        for (int row = 0; row < block.rows; ++row) {
            for (int col = offset; col < offset + units.columns(); ++col) {
                if (const float value = block(row, col); value < 0 || value >= count || value > std::floor(value)) {
                    throw InputError(split.origin, ": row ", first + row + 1, ", column ", col + 1, " is ", value,
                                     ", but its categories are the whole numbers from 0 to ", count - 1, "; mend it");
                }
            }
        }
    });
}

void require_group_in_range(const Group& units, int offset, const Split& split) {
    const Support support = units.unit->support();
    const float low = std::max(support.low, -std::numeric_limits<float>::max());
    const float high = std::min(support.high, std::numeric_limits<float>::max());
    split.rows.for_each_block([&](int first, ConstMatrix block) {
        for (int row = 0; row < block.rows; ++row) {
            const std::span values(&block(row, offset), units.size);
            int outside = 0;
#pragma omp simd reduction(+ : outside)
            for (int col = 0; col < units.size; ++col) {
                outside += static_cast<int>(values[col] < low) | static_cast<int>(values[col] > high);
            }
            if (outside > 0) {
                const auto bad = std::ranges::find_if(values, [&](float value) { return value < low || value > high; });
                throw InputError(split.origin, ": row ", first + row + 1, ", column ",
                                 offset + (bad - values.begin()) + 1, " is ", *bad, ", but ", units.type,
                                 " units take ", Support::interval(support.low, support.high).description(), "; ",
                                 cure_for(support));
            }
            if (support.one_hot) {
                require_one_hot(units, split.origin, first + row, offset, values);
            }
        }
    });
    require_blocks(units, offset, split, false);
}

void require_group_on_support(const Group& units, int offset, const Split& split) {
    const Support support = units.unit->support();
    require_blocks(units, offset, split, true);
    if (!support.is_discrete()) {
        return;
    }
    const float per_step = support.whole ? 1 : static_cast<float>(support.values - 1) / (support.high - support.low);
    const auto off_support = [&](float value) {
        const float steps = (value - support.low) * per_step;
        return std::floor(steps) < steps;
    };
    split.rows.for_each_block([&](int first, ConstMatrix block) {
        for (int row = 0; row < block.rows; ++row) {
            const std::span values(&block(row, offset), units.size);
            if (std::ranges::count_if(values, off_support) > 0) {
                const auto col = std::ranges::find_if(values, off_support) - values.begin();
                throw InputError(split.origin, ": row ", first + row + 1, ", column ", offset + col + 1, " is ",
                                 values[col], ", but a likelihood of ", units.type, " units is defined only for ",
                                 support.description(),
                                 support.whole ? "; round them" : "; add preprocess { binarize { } }",
                                 ", or measure by reconstruction or free_energy");
            }
        }
    });
}

/// `offset` is a group's first column in a data row.
void require_each(const Rbm& rbm, const Split& split,
                  void (*require)(const Group& units, int offset, const Split& split)) {
    if (split.rows.width() != rbm.data_columns()) {
        throw InputError(split.origin, ": its rows have ", split.rows.width(), " values, but the model takes ",
                         rbm.data_columns());
    }
    int offset = 0;
    for (const Group& group : rbm.visible().groups()) {
        if (group.holds_data()) {
            (group.indexed ? require_indices : require)(group, offset, split);
            offset += group.columns();
        }
    }
}

} // namespace

void require_in_range(const Rbm& rbm, const Split& split) { require_each(rbm, split, require_group_in_range); }
void require_on_support(const Rbm& rbm, const Split& split) { require_each(rbm, split, require_group_on_support); }

} // namespace harmonium
