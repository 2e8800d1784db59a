#pragma once

#include "device.hpp"
#include "installation.hpp"

namespace harmonium::cuda {

/// Asks the driver, and opens no device.
Installation find_installation();

/// Throws an InputError if the device is too old or too full, or if cuBLAS is missing.
std::unique_ptr<Device> make_device(const Installation& installation, int index, const Options& options);

} // namespace harmonium::cuda
