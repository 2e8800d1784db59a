#include "installation.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>

namespace harmonium::cuda {

std::string version_text(int version) { return text(version / 1000, ".", version % 1000 / 10); }

int choose_device(const Installation& installation, const Options& options) {
    if (installation.driver_version == 0) {
        throw options.error("", "cuda found no NVIDIA driver on this machine; install one, or use --backend cpu");
    }
    // A driver runs any Toolkit of its own major version.
    if (const int needed = std::max(oldest_driver, installation.runtime_version / 1000 * 1000);
        installation.driver_version < needed) {
        throw options.error("", "the NVIDIA driver is too old: it runs CUDA ",
                            version_text(installation.driver_version), ", and this build needs CUDA ",
                            version_text(needed), "; update the driver, or use --backend cpu");
    }
    if (installation.devices == 0) {
        throw options.error("", "cuda found the NVIDIA driver, but no device",
                            installation.complaint.empty() ? "" : text(" (", installation.complaint, ")"),
                            "; check nvidia-smi and CUDA_VISIBLE_DEVICES, or use --backend cpu");
    }
    if (!options.has("device")) {
        const char* worker = std::getenv("HARMONIUM_WORKER");
        return worker != nullptr
                   ? static_cast<int>(std::max(std::strtol(worker, nullptr, 10), 0L) % installation.devices)
                   : 0;
    }
    if (options.integer("device") >= installation.devices) {
        throw options.error("device", "there is no device ", options.integer("device"), "; this machine has ",
                            installation.devices, ", counted from 0");
    }
    return options.integer("device");
}

void* open_cublas(const std::string& file, const std::string& folder, const Options& options) {
    if (void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL)) {
        return library;
    }
    const std::string reason = dlerror();
    if (void* library = dlopen(text(folder, "/", file).c_str(), RTLD_NOW | RTLD_LOCAL)) {
        return library;
    }
    throw options.error(
        "", "cuda found no cuBLAS (", reason,
        "); pip install 'harmonium[cuda]' brings that of CUDA 12; or add its folder to LD_LIBRARY_PATH, or use "
        "--backend cpu");
}

} // namespace harmonium::cuda
