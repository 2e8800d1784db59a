#include "attributes.hpp"

namespace harmonium::hdf5 {

H5T_class_t class_of_attribute(hid_t object, const char* name, const std::string& origin) {
    if (checked(H5Aexists(object, name), origin) == 0) {
        return H5T_NO_CLASS;
    }
    return H5Tget_class(Handle(H5Aget_type(Handle(H5Aopen(object, name, H5P_DEFAULT), origin)), origin));
}

std::vector<double> numbers_of_attribute(hid_t object, const char* name, const std::string& origin) {
    if (const H5T_class_t kind = class_of_attribute(object, name, origin); kind != H5T_INTEGER && kind != H5T_FLOAT) {
        return {};
    }
    const Handle attribute(H5Aopen(object, name, H5P_DEFAULT), origin);
    const hssize_t count = checked(H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute), origin)), origin);
    require_memory(static_cast<double>(count) * sizeof(double), origin);
    std::vector<double> numbers(count);
    if (count > 0) {
        checked(H5Aread(attribute, H5T_NATIVE_DOUBLE, numbers.data()), origin);
    }
    return numbers;
}

std::string text_of_attribute(hid_t object, const char* name, const std::string& origin) {
    if (class_of_attribute(object, name, origin) != H5T_STRING) {
        return {};
    }
    const Handle attribute(H5Aopen(object, name, H5P_DEFAULT), origin);
    if (H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute), origin)) != 1) {
        return {};
    }
    return read_strings(Handle(H5Aget_type(attribute), origin), 1, origin,
                        [&](hid_t type, void* out) { checked(H5Aread(attribute, type, out), origin); })
        .front();
}

} // namespace harmonium::hdf5
