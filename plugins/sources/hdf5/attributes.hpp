#pragma once

#include "library.hpp"

#include <string>
#include <vector>

namespace harmonium::hdf5 {

/// The numbers in an attribute of an open group or dataset; none if it is absent or holds none. `origin` names it.
std::vector<double> numbers_of_attribute(hid_t object, const char* name, const std::string& origin);

/// The same for one string.
std::string text_of_attribute(hid_t object, const char* name, const std::string& origin);

/// The kind of number in an attribute; H5T_NO_CLASS if it is absent.
H5T_class_t class_of_attribute(hid_t object, const char* name, const std::string& origin);

} // namespace harmonium::hdf5
