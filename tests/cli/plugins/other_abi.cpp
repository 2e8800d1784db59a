#include <cstdint>

namespace harmonium {
struct Descriptor;
} // namespace harmonium

/// Only the first field of a descriptor is the same in every version, so a host may read no further.
extern "C" __attribute__((visibility("default"))) const harmonium::Descriptor* harmonium_plugin() {
    static const std::uint32_t abi = 9999;
    return reinterpret_cast<const harmonium::Descriptor*>(&abi);
}
