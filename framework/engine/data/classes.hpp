#pragma once

#include <harmonium/source.hpp>

#include <optional>
#include <string>
#include <vector>

namespace harmonium {

/// The distinct labels: by value if all are numbers, and otherwise by their bytes.
std::vector<std::string> class_names(const std::vector<std::string>& labels);

/// A label's place in `classes`: that of its spelling, or else of the only class that is the same number.
std::optional<int> find_class(const std::vector<std::string>& classes, const std::string& label);

/// Each label's place in `classes`. One that is not among them is an InputError that names its row.
std::vector<int> class_indices(const Table& data, const std::vector<std::string>& classes);

/// The same with -1 for a label that is missing or, with a warning, not among them.
std::vector<int> known_class_indices(Host& host, const Table& data, const std::vector<std::string>& classes);

/// The labels with each number in its shortest form, unless that would join two classes. What is made of these does
/// not depend on whether a file quotes its labels.
std::vector<std::string> plain_labels(std::vector<std::string> labels);

/// A warning if two classes differ only in case or spaces, and otherwise empty.
std::string doubt_about_classes(const std::vector<std::string>& labels);

} // namespace harmonium
