#include "image.hpp"

#include "orientation.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <filesystem>
#include <harmonium/compute/view.hpp>
#include <harmonium/core/error.hpp>
#include <harmonium/data/input_file.hpp>
#include <png.h>
// It needs the standard headers first.
#include <jpeglib.h>

namespace harmonium::patches {
namespace {

/// Thrown through libpng and libjpeg, whose error handlers must not return.
struct CodecError : std::runtime_error {
    using runtime_error::runtime_error;
};

InputError damaged(const std::string& path) {
    return InputError(path, ": the image is cut short or corrupt; copy or save it again");
}

/// ITU-R BT.601.
double luma(double red, double green, double blue) { return 0.299 * red + 0.587 * green + 0.114 * blue; }

/// `next` gives the channels of each pixel in turn. Colour becomes luma, and alpha is left out.
template <class Next> Image in_grey(const std::string& path, int height, int width, int channels, const Next& next) {
    require_memory(static_cast<double>(height) * width * sizeof(float), path);
    Image image{height, width, std::vector<float>(static_cast<std::size_t>(height) * width)};
    for (float& pixel : image.pixels) {
        double grey = next();
        if (channels >= 3) {
            const double green = next();
            grey = luma(grey, green, next());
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

/// PGM and PPM, binary or plain.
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

/// libpng's simplified interface would apply a gamma curve, and the pixels are measurements.
Image read_png(const std::string& path, std::string_view bytes) {
    struct Reader {
        png_structp png = nullptr;
        png_infop info = nullptr;
        ~Reader() { png_destroy_read_struct(&png, &info, nullptr); }
    } reader;
    png_structp png = reader.png = png_create_read_struct(
        PNG_LIBPNG_VER_STRING, nullptr, [](png_structp, const char* reason) { throw CodecError(reason); },
        [](png_structp, const char*) {});
    png_infop info = reader.info = png_create_info_struct(png);
    png_set_read_fn(png, &bytes, [](png_structp own, png_bytep to, std::size_t count) {
        auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(own));
        if (rest.copy(reinterpret_cast<char*>(to), count) < count) {
            throw CodecError("it ends early");
        }
        rest.remove_prefix(count);
    });
    png_read_info(png, info);
    png_set_expand(png);
    const int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    const auto height = static_cast<int>(png_get_image_height(png, info));
    const std::size_t row_bytes = png_get_rowbytes(png, info);
    // Deflate packs at most 1,032 bytes into one, and expanding a bit to a colour makes 32 of it.
    if (static_cast<double>(height) * static_cast<double>(row_bytes) >
        32 * 1032.0 * static_cast<double>(bytes.size())) {
        throw CodecError("it claims more pixels than it can hold");
    }
    require_memory(static_cast<double>(height) * static_cast<double>(row_bytes), path);
    std::string samples(height * row_bytes, 0);
    for (int line = 0; line < passes * height; ++line) {
        png_read_row(png, reinterpret_cast<png_bytep>(&samples[line % height * row_bytes]), nullptr);
    }
    png_read_end(png, info);
    png_bytep exif = nullptr;
    png_uint_32 exif_size = 0;
    png_get_eXIf_1(png, info, &exif_size, &exif);
    std::string_view rest = samples;
    const int size = png_get_bit_depth(png, info) / 8;
    return upright(in_grey(path, height, static_cast<int>(png_get_image_width(png, info)), png_get_channels(png, info),
                           [&] { return take_binary(rest, size); }),
                   {reinterpret_cast<const char*>(exif), exif_size});
}

std::string_view exif_of(const jpeg_decompress_struct& jpeg) {
    constexpr std::string_view mark("Exif\0\0", 6);
    for (jpeg_saved_marker_ptr marker = jpeg.marker_list; marker != nullptr; marker = marker->next) {
        if (const std::string_view bytes(reinterpret_cast<const char*>(marker->data), marker->data_length);
            bytes.starts_with(mark)) {
            return bytes.substr(mark.size());
        }
    }
    return {};
}

/// A file with Adobe's marker holds 255 less each ink.
float grey_of_inks(const unsigned char* cmyk, bool inverted) {
    const auto light = [&](int ink) { return inverted ? cmyk[ink] : 255 - cmyk[ink]; };
    return static_cast<float>(luma(light(0), light(1), light(2)) * light(3) / 255);
}

Image read_jpeg(const std::string& path, std::string_view bytes) {
    jpeg_error_mgr errors{};
    jpeg_decompress_struct jpeg{};
    jpeg.err = jpeg_std_error(&errors);
    errors.error_exit = [](j_common_ptr own) {
        std::array<char, JMSG_LENGTH_MAX> reason{};
        own->err->format_message(own, reason.data());
        throw CodecError(reason.data());
    };
    // After a warning, libjpeg would go on and make pixels up.
    errors.emit_message = [](j_common_ptr own, int level) { level < 0 ? own->err->error_exit(own) : void(); };
    const std::unique_ptr<jpeg_decompress_struct, void (*)(j_decompress_ptr)> owner(&jpeg, jpeg_destroy_decompress);
    jpeg_create_decompress(&jpeg);
    jpeg_mem_src(&jpeg, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
    jpeg_save_markers(&jpeg, JPEG_APP0 + 1, 0xFFFF);
    jpeg_read_header(&jpeg, TRUE);
    const bool inks = jpeg.out_color_space == JCS_CMYK;
    jpeg.out_color_space = inks ? JCS_CMYK : JCS_GRAYSCALE;
    require_memory((sizeof(float) + 2.0 * jpeg.num_components) * jpeg.image_height * jpeg.image_width, path);
    jpeg_start_decompress(&jpeg);
    Image image{static_cast<int>(jpeg.output_height), static_cast<int>(jpeg.output_width)};
    std::vector<unsigned char> line(static_cast<std::size_t>(image.width) * jpeg.output_components);
    for (unsigned char* start = line.data(); jpeg.output_scanline < jpeg.output_height;) {
        jpeg_read_scanlines(&jpeg, &start, 1);
        for (std::size_t at = 0; at < line.size(); at += jpeg.output_components) {
            image.pixels.push_back(inks ? grey_of_inks(&line[at], jpeg.saw_Adobe_marker != 0)
                                        : static_cast<float>(line[at]));
        }
    }
    return upright(std::move(image), exif_of(jpeg));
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
    if (bytes.size() > 2 && bytes[0] == 'P' && std::string_view("2356").find(bytes[1]) != std::string::npos) {
        return read_netpbm(path, bytes);
    }
    if (!bytes.starts_with("\x89PNG") && !bytes.starts_with("\xFF\xD8")) {
        throw InputError(path, ": cannot be read as PNG, JPEG or PGM; save it again, or move it away");
    }
    try {
        return bytes[1] == 'P' ? read_png(path, bytes) : read_jpeg(path, bytes);
    } catch (const CodecError& error) {
        throw InputError(path, ": the image is cut short or corrupt (", in_quotes(error.what()),
                         "); copy or save it again");
    }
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
