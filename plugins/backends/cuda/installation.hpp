#pragma once

#include <harmonium/core/options.hpp>
#include <string>

namespace harmonium::cuda {

/// The first that can list a library's kernels and tell their parameters. The driver hands out no function that is
/// newer than the version asked for.
inline constexpr int oldest_driver = 12040;

/// What a machine has of CUDA. A version is 1000 * major + 10 * minor.
struct Installation {
    int runtime_version = 0;
    /// 0 without a driver.
    int driver_version = 0;
    int devices = 0;
    /// The driver's reason, if it could not count the devices.
    std::string complaint{};
};

/// Such as "13.0".
std::string version_text(int version);

/// The number of the device to use. Throws an InputError that says what is missing if it is not there.
int choose_device(const Installation& installation, const Options& options);

/// Opens a library by the loader's own search, which takes in the plugin's RUNPATH, or else in `folder`, and never
/// closes it.
void* open_cublas(const std::string& file, const std::string& folder, const Options& options);

} // namespace harmonium::cuda
