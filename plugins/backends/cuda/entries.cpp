#include "entries.hpp"

#include <cstdlib>
#include <cxxabi.h>
#include <dlfcn.h>
#include <memory>

namespace harmonium::cuda {
namespace {

std::string library_of(const Kernel& kernel) {
    Dl_info info{};
    const bool known = dladdr(reinterpret_cast<const void*>(kernel.run_tile.front()), &info) != 0;
    return known && info.dli_fname != nullptr ? info.dli_fname : "a plugin";
}

/// Whether a function is `harmonium_entry<shape>`. Demanglers differ on the space between two closing brackets.
bool is_entry_of(const std::string& function, const std::string& shape) {
    const std::string start = text("void harmonium_entry<", shape);
    return function.starts_with(text(start, ">(")) || function.starts_with(text(start, " >("));
}

} // namespace

std::string demangled(const char* name) {
    const std::unique_ptr<char, void (*)(void*)> plain(abi::__cxa_demangle(name, nullptr, nullptr, nullptr), std::free);
    return plain ? plain.get() : name;
}

void* Entries::find(const Kernel& kernel) {
    const auto known = found_.find(&kernel);
    return known != found_.end() ? known->second : found_.emplace(&kernel, resolve(kernel)).first->second;
}

void* Entries::resolve(const Kernel& kernel) {
    const std::string shape = demangled(kernel.type_name);
    if (kernel.device_code.empty()) {
        throw InputError(library_of(kernel), " was built without nvcc, so it has no device code for ", shape,
                         "; build it where nvcc is found, with that source before HOST, or use --backend cpu");
    }
    if (!fatbins_.contains(kernel.device_code.data())) {
        fatbins_.emplace(kernel.device_code.data(), device_.load(kernel.device_code));
    }
    for (const EntryPoint& entry : fatbins_.at(kernel.device_code.data())) {
        if (!is_entry_of(demangled(entry.name.c_str()), shape)) {
            continue;
        }
        // A launch reads as many bytes as the device code expects, whatever the host has.
        const std::size_t body_size = device_.parameter_size(entry.handle, 0);
        const std::size_t grid_size = device_.parameter_size(entry.handle, 1);
        if (body_size != kernel.body_size || grid_size != sizeof(Grid)) {
            throw InputError(library_of(kernel), ": ", shape, " takes ", body_size, " + ", grid_size,
                             " bytes on the device but ", kernel.body_size, " + ", sizeof(Grid),
                             " on the host; give it the same members under nvcc, and build it again with this SDK");
        }
        return entry.handle;
    }
    throw InputError(library_of(kernel), ": its device code has no entry point for ", shape,
                     "; launch that kernel from code that nvcc also reads, or use --backend cpu");
}

} // namespace harmonium::cuda
