#pragma once

#include <string>
#include <vector>

namespace harmonium::cli {

/// The whole `harmonium` program, from the words after its name to its exit status.
int run_program(const std::vector<std::string>& arguments);

} // namespace harmonium::cli
