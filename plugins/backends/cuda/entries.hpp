#pragma once

#include "device.hpp"

#include <unordered_map>

namespace harmonium::cuda {

/// A mangled name of a type or function as C++ spells it. Any other text comes back as it is.
std::string demangled(const char* name);

/// Finds each kernel's entry point, and loads its source file's fatbin at first need.
/// nvcc and the host's compiler mangle an anonymous namespace differently, so names are compared demangled.
class Entries {
  public:
    explicit Entries(Device& device) : device_(device) {}

    /// Throws an InputError that names the library if its device code is missing or does not match.
    void* find(const Kernel& kernel);

  private:
    void* resolve(const Kernel& kernel);

    Device& device_;
    std::unordered_map<const unsigned char*, std::vector<EntryPoint>> fatbins_;
    std::unordered_map<const Kernel*, void*> found_;
};

} // namespace harmonium::cuda
