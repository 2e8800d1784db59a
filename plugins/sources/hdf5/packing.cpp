#include "packing.hpp"

#include "attributes.hpp"

#include <algorithm>
#include <limits>
#include <optional>

namespace harmonium::hdf5 {
namespace {

/// What netCDF puts where nothing was written. Bytes have no such value, by its own advice to readers.
std::optional<double> default_fill(hid_t type) {
    const int bits = 8 * static_cast<int>(H5Tget_size(type));
    if (H5Tget_class(type) == H5T_FLOAT) {
        return 9.9692099683868690e+36;
    }
    if (H5Tget_class(type) != H5T_INTEGER || bits == 8) {
        return std::nullopt;
    }
    return H5Tget_sign(type) == H5T_SGN_NONE ? std::ldexp(1, bits) - 1 : 1 - std::ldexp(1, bits - 1);
}

bool is_netcdf(hid_t dataset, const std::string& origin) {
    return H5Aexists(dataset, "_Netcdf4Coordinates") > 0 || H5Aexists(dataset, "_Netcdf4Dimid") > 0 ||
           checked(H5Aexists_by_name(dataset, "/", "_NCProperties", H5P_DEFAULT), origin) > 0;
}

} // namespace

Packing::Packing(hid_t dataset, const std::string& origin) {
    const Handle type(H5Dget_type(dataset), origin);
    const bool is_whole = H5Tget_class(type) == H5T_INTEGER;
    const auto numbers = [&](const char* name) { return numbers_of_attribute(dataset, name, origin); };
    const auto number = [&](const char* name, double usual) {
        const std::vector<double> found = numbers(name);
        return found.empty() ? usual : found.front();
    };
    scale_ = number("scale_factor", 1);
    offset_ = number("add_offset", 0);
    if (!std::isfinite(scale_) || !std::isfinite(offset_)) {
        throw InputError(origin, ": its scale_factor or add_offset is not finite; save the file again");
    }
    marks_ = numbers("_FillValue");
    if (const std::optional<double> fill = default_fill(type); marks_.empty() && fill && is_netcdf(dataset, origin)) {
        marks_.push_back(*fill);
    }
    std::ranges::copy(numbers("missing_value"), std::back_inserter(marks_));
    const std::vector<double> range = numbers("valid_range");
    low_ = range.size() == 2 ? range[0] : number("valid_min", low_);
    high_ = range.size() == 2 ? range[1] : number("valid_max", high_);
    // CF wants the range as it is stored. One of another type than packed whole numbers is in the values' own units.
    is_range_unpacked_ =
        is_whole && std::ranges::any_of(std::array{"valid_range", "valid_min", "valid_max"}, [&](auto name) {
            return class_of_attribute(dataset, name, origin) == H5T_FLOAT;
        });
    if (is_whole && text_of_attribute(dataset, "_Unsigned", origin) == "true") {
        wrap_ = std::ldexp(1, 8 * static_cast<int>(H5Tget_size(type)));
    }
    // An attribute may have more digits than the dataset keeps.
    const auto as_stored = [&](double& value) {
        if (!is_whole && H5Tget_size(type) == sizeof(float) && std::abs(value) <= std::numeric_limits<float>::max()) {
            value = static_cast<float>(value);
        }
        value += value < 0 ? wrap_ : 0;
    };
    std::erase_if(marks_, [](double mark) { return std::isnan(mark); });
    std::ranges::for_each(marks_, as_stored);
    if (!is_range_unpacked_) {
        as_stored(low_);
        as_stored(high_);
    }
}

void Packing::unpack(std::span<double> numbers) const {
    if (!marks_gaps() && wrap_ == 0 && scale_ == 1 && offset_ == 0) {
        return;
    }
    for (double& number : numbers) {
        const double stored = number < 0 ? number + wrap_ : number;
        const double value = stored * scale_ + offset_;
        const double judged = is_range_unpacked_ ? value : stored;
        const double slack = is_range_unpacked_ ? std::abs(scale_) / 2 : 0;
        const bool is_gap = judged < low_ - slack || judged > high_ + slack || std::ranges::count(marks_, stored) > 0;
        number = is_gap ? NAN : value;
    }
}

std::string Packing::description() const {
    std::string parts;
    for (const double mark : marks_) {
        parts += text("; ", number_text(mark), " is missing");
    }
    if (std::isfinite(low_) || std::isfinite(high_)) {
        parts += text("; valid from ", low_, " to ", high_);
    }
    if (scale_ != 1 || offset_ != 0) {
        parts += text("; times ", scale_, ", plus ", offset_);
    }
    return parts.empty() ? parts : text("stored values: ", parts.substr(2));
}

} // namespace harmonium::hdf5
