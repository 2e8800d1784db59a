#include <harmonium/compute/array.hpp>
#include <harmonium/machine/scalar_unit.hpp>
#include <harmonium/machine/unit.hpp>

namespace harmonium {

std::string Support::description() const {
    if (one_hot) {
        return "a single 1 among 0s in each block";
    }
    if (whole) {
        return text("whole numbers of at least ", low);
    }
    if (values == 2) {
        return text(low, " or ", high);
    }
    if (values > 0) {
        return text(values, " evenly spaced values from ", low, " to ", high);
    }
    if (bounded()) {
        return text("values in [", low, ", ", high, "]");
    }
    if (all_reals()) {
        return "any real value";
    }
    return high == math::infinity ? text("values of at least ", low) : text("values of at most ", high);
}

void Unit::log_partition_derivative(int /*index*/, ConstMatrix /*parameters*/, ConstMatrix /*inputs*/,
                                    Matrix /*out*/) const {
    throw RunError(plugin_name(), " is not bias_only, so it must override log_partition_derivative");
}

void Unit::log_weight_derivative(int /*index*/, ConstMatrix /*parameters*/, ConstMatrix /*states*/,
                                 ConstMatrix /*inputs*/, Matrix /*out*/) const {
    throw RunError(plugin_name(), " is not bias_only, so it must override log_weight_derivative");
}

std::array<double, 2> Unit::log_weights_at_ends(Backend& backend) const {
    if (!at_ends_) {
        Array<float> numbers(backend);
        numbers.assign(std::vector{support().low, support().high, 0.0F});
        Array<double> sums(backend, 2);
        log_weight({numbers.view().col_range(2, 1)}, numbers.view().col_range(0, 2).as_column(), {sums});
        const std::vector<double> found = sums.to_host();
        at_ends_ = {found[0], found[1]};
    }
    return *at_ends_;
}

double detail::smoothed_mean(const Moments& moments, int column, const Support& support) {
    if (support.all_reals()) {
        return moments.mean[column];
    }
    const double inside = support.high == math::infinity ? support.low + 1.0 : support.high - 1.0;
    const double middle = support.bounded() ? (support.low + support.high) / 2 : inside;
    const auto count = static_cast<double>(moments.count);
    return (moments.mean[column] * count + 2 * middle) / (count + 2);
}

} // namespace harmonium
