#pragma once

#include "host/session.hpp"

#include <span>

namespace harmonium::fuzz {

/// One way for a file to enter the program. The only exception that `read` may throw is an InputError.
struct Target {
    const char* name;
    /// The file that holds each input, in the working directory.
    const char* file;
    void (*read)(Session& session, const std::string& file);
    /// What must happen to an input for its changes to get past a checksum; or null.
    std::string (*wrap)(std::string bytes) = nullptr;
};

std::span<const Target> targets();

} // namespace harmonium::fuzz
