#pragma once

#include <string>
#include <vector>

namespace harmonium::mock {

/// What a driver would find in the bytes that nvcc wrote.
struct Fatbin {
    /// Such as "sm_80" for machine code and "compute_75" for PTX.
    std::vector<std::string> targets;
    std::string ptx;
};

/// A fatbin tells its own length. Throws a RunError if there is none at this address.
Fatbin read_fatbin(const void* start);

} // namespace harmonium::mock
