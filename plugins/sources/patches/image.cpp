#include "image.hpp"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <harmonium/error.hpp>
#include <harmonium/input_file.hpp>
#include <harmonium/view.hpp>
#include <limits>
#include <stb_image.h>
#include <zlib.h>

namespace harmonium::patches {
namespace {

InputError damaged(const std::string& path) {
    return InputError(path, ": the image is cut short or corrupt; copy or save it again");
}

/// `next` gives the channels of each pixel in turn. Colour becomes luma (ITU-R BT.601), and alpha is left out.
template <class Next> Image in_grey(const std::string& path, int height, int width, int channels, const Next& next) {
    require_memory(static_cast<double>(height) * width * sizeof(float), path);
    Image image{height, width, std::vector<float>(static_cast<std::size_t>(height) * width)};
    for (float& pixel : image.pixels) {
        double grey = next();
        if (channels >= 3) {
            const double green = next();
            grey = 0.299 * grey + 0.587 * green + 0.114 * next();
        }
        if (channels % 2 == 0) {
            next();
        }
        pixel = static_cast<float>(grey);
    }
    return image;
}

/// Takes a big-endian number off the bytes, which must hold it.
unsigned take_binary(std::string_view& bytes, int size) {
    unsigned value = 0;
    for (const unsigned char byte : bytes.substr(0, size)) {
        value = value << 8U | byte;
    }
    bytes.remove_prefix(size);
    return value;
}

Image read_van_hateren(const std::string& path, std::string_view bytes) {
    constexpr int height = 1024;
    constexpr int width = 1536;
    if (bytes.size() != std::size_t{2} * height * width) {
        throw InputError(path, ": a van Hateren image has ", 2 * height * width, " bytes, but this has ", bytes.size(),
                         "; copy or download it again");
    }
    return in_grey(path, height, width, 1, [&] { return take_binary(bytes, 2); });
}

/// PGM and PPM, binary or plain. stb reads no plain ones, and some versions swap the bytes of 16-bit ones.
Image read_netpbm(const std::string& path, std::string_view bytes) {
    const auto take_decimal = [&] {
        const auto skip_to = [&](std::size_t at) { bytes.remove_prefix(std::min(at, bytes.size())); };
        while (skip_to(bytes.find_first_not_of(" \t\r\n")), bytes.starts_with('#')) {
            skip_to(bytes.find_first_of("\r\n"));
        }
        int value = 0;
        const auto [end, status] = std::from_chars(bytes.data(), bytes.data() + bytes.size(), value);
        if (status != std::errc() || value < 0) {
            throw damaged(path);
        }
        skip_to(end - bytes.data());
        return value;
    };
    const bool plain = bytes[1] < '4';
    const int channels = bytes[1] == '3' || bytes[1] == '6' ? 3 : 1;
    bytes.remove_prefix(2);
    const int width = take_decimal();
    const int height = take_decimal();
    const int white = take_decimal();
    const int size = white > 255 && !plain ? 2 : 1;
    if (white == 0 || white > 65535 ||
        static_cast<double>(height) * width * channels * size >= static_cast<double>(bytes.size())) {
        throw damaged(path);
    }
    bytes.remove_prefix(1);
    return in_grey(path, height, width, channels, [&] { return plain ? take_decimal() : take_binary(bytes, size); });
}

/// stb reads no checksum, and would give wrong pixels for a damaged file.
void verify_png_chunks(const std::string& path, std::string_view bytes) {
    constexpr std::size_t field = 4;
    while (bytes.size() >= 3 * field) {
        const std::size_t length = take_binary(bytes, field);
        if (length > bytes.size() - 2 * field) {
            break;
        }
        const std::string_view chunk = bytes.substr(0, field + length);
        bytes.remove_prefix(chunk.size());
        if (take_binary(bytes, field) != crc32_z(0, reinterpret_cast<const Bytef*>(chunk.data()), chunk.size())) {
            break;
        }
        if (chunk.starts_with("IEND")) {
            return;
        }
    }
    throw damaged(path);
}

Image read_with_stb(const std::string& path, std::string_view bytes) {
    if (constexpr std::string_view png = "\x89PNG\r\n\x1A\n"; bytes.starts_with(png)) {
        verify_png_chunks(path, bytes.substr(png.size()));
    }
    const auto* data = reinterpret_cast<const stbi_uc*>(bytes.data());
    const int size = static_cast<int>(std::min<std::size_t>(bytes.size(), std::numeric_limits<int>::max()));
    int height = 0;
    int width = 0;
    int channels = 0;
    const auto convert = [&]<class T>(T* pixels) {
        const std::unique_ptr<T, void (*)(void*)> owner(pixels, stbi_image_free);
        if (pixels == nullptr) {
            const char* reason = stbi_failure_reason();
            throw InputError(path, ": cannot be read as PNG, JPEG or PGM (", in_quotes(reason != nullptr ? reason : ""),
                             "); save it again, or move it away");
        }
        return in_grey(path, height, width, channels, [&] { return *pixels++; });
    };
    if (stbi_info_from_memory(data, size, &width, &height, &channels) != 0) {
        require_memory(4.0 * height * width * channels, path);
    }
    return stbi_is_16_bit_from_memory(data, size) != 0
               ? convert(stbi_load_16_from_memory(data, size, &width, &height, &channels, 0))
               : convert(stbi_load_from_memory(data, size, &width, &height, &channels, 0));
}

} // namespace

bool is_image_extension(std::string_view extension) {
    return std::ranges::count(
               std::initializer_list<std::string_view>{".png", ".jpg", ".jpeg", ".pgm", ".ppm", ".iml", ".imc"},
               extension) > 0;
}

std::string extension_of(const std::string& path) {
    std::string lower = path;
    std::ranges::transform(lower, lower.begin(), [](unsigned char letter) { return std::tolower(letter); });
    const std::filesystem::path name = lower;
    return (name.extension() == ".gz" ? name.stem() : name).extension().string();
}

Image read_image(const std::string& path) {
    const std::string bytes = InputFile(path).read_rest();
    if (const std::string extension = extension_of(path); extension == ".iml" || extension == ".imc") {
        return read_van_hateren(path, bytes);
    }
    const bool netpbm =
        bytes.size() > 2 && bytes[0] == 'P' && std::string_view("2356").find(bytes[1]) != std::string::npos;
    return netpbm ? read_netpbm(path, bytes) : read_with_stb(path, bytes);
}

Image averaged(const Image& image, int side) {
    Image result{image.height / side, image.width / side};
    result.pixels.resize(static_cast<std::size_t>(result.height) * result.width);
    const ConstMatrix from = view_of(image.pixels, image.height, image.width);
    const Matrix to = view_of(result.pixels, result.height, result.width);
    for (int y = 0; y < to.rows; ++y) {
        for (int x = 0; x < to.cols; ++x) {
            double sum = 0;
            for (int down = 0; down < side; ++down) {
                for (int across = 0; across < side; ++across) {
                    sum += from(y * side + down, x * side + across);
                }
            }
            to(y, x) = static_cast<float>(sum / side / side);
        }
    }
    return result;
}

} // namespace harmonium::patches
