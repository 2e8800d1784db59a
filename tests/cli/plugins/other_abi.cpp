#include <cstdint>

/// Only the first field of a descriptor is the same in every version, so a host may read no further.
extern "C" __attribute__((visibility("default"))) const std::uint32_t* harmonium_plugin() {
    static const std::uint32_t abi = 9999;
    return &abi;
}
