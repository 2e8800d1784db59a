#include "fatbin.hpp"

#include <cstdint>
#include <cstring>
#include <harmonium/core/error.hpp>
#include <string_view>

namespace harmonium::mock {
namespace {

struct FileHeader {
    std::uint32_t magic;
    std::uint16_t version;
    std::uint16_t size;
    std::uint64_t content_size;
};

/// The start of each image's header.
struct ImageHeader {
    std::uint16_t kind;
    std::uint16_t version;
    std::uint32_t size;
    std::uint64_t padded_size;
    std::uint32_t compressed_size;
    std::uint32_t options_offset;
    std::uint32_t code_version;
    std::uint32_t architecture;
    std::uint64_t name;
    std::uint64_t flags;
};

std::string_view take(std::string_view& bytes, std::size_t count) {
    if (count > bytes.size()) {
        throw RunError("the fatbin is cut short");
    }
    const std::string_view taken = bytes.substr(0, count);
    bytes.remove_prefix(count);
    return taken;
}

template <class T> T take(std::string_view& bytes) {
    T value{};
    take(bytes, sizeof(T)).copy(reinterpret_cast<char*>(&value), sizeof(T));
    return value;
}

/// A block of LZ4 is pairs of literal bytes and a copy of earlier output, with both lengths in one token.
std::string expand_lz4(std::string_view block) {
    const auto length_from = [&](std::size_t nibble) {
        for (bool goes_on = nibble == 15; goes_on;) {
            const auto more = take<std::uint8_t>(block);
            nibble += more;
            goes_on = more == 255;
        }
        return nibble;
    };
    std::string out;
    for (;;) {
        const auto token = take<std::uint8_t>(block);
        out += take(block, length_from(token >> 4U));
        if (block.empty()) {
            return out;
        }
        const auto distance = take<std::uint16_t>(block);
        for (std::size_t left = length_from(token & 15U) + 4; left > 0; --left) {
            out += out.at(out.size() - distance);
        }
    }
}

} // namespace

Fatbin read_fatbin(const void* start) {
    constexpr std::uint32_t magic = 0xBA55ED50;
    constexpr int ptx = 1;
    constexpr std::uint64_t lz4 = 0x2000;
    FileHeader file{};
    std::memcpy(&file, start, sizeof(file));
    if (file.magic != magic || reinterpret_cast<std::uintptr_t>(start) % 8 != 0) {
        throw RunError("these bytes are no aligned fatbin");
    }
    Fatbin fatbin;
    for (std::string_view rest(static_cast<const char*>(start) + file.size, file.content_size); !rest.empty();) {
        const auto image = take<ImageHeader>(rest);
        take(rest, image.size - sizeof(image));
        std::string_view code = take(rest, image.padded_size);
        fatbin.targets.push_back(text(image.kind == ptx ? "compute_" : "sm_", image.architecture));
        if (image.kind != ptx) {
            continue;
        }
        if (image.compressed_size > 0 && (image.flags & lz4) == 0) {
            throw RunError("the mock reads only PTX that --compress-mode=speed has compressed");
        }
        fatbin.ptx = image.compressed_size > 0 ? expand_lz4(take(code, image.compressed_size)) : std::string(code);
    }
    return fatbin;
}

} // namespace harmonium::mock
