#include "tools/report/mosaic.hpp"

#include <algorithm>
#include <cmath>
#include <png.h>

namespace harmonium {
namespace {

constexpr int wanted_side = 530;

ImageShape tile_shape(ImageShape given, int width) {
    const int side = static_cast<int>(std::lround(std::sqrt(width)));
    if (given) {
        return given;
    }
    return side * side == width && side >= 4 ? ImageShape{side, side} : ImageShape{1, width};
}

std::string encoded(View<const std::uint8_t> pixels) {
    png_image image{};
    image.version = PNG_IMAGE_VERSION;
    image.width = pixels.cols;
    image.height = pixels.rows;
    image.format = PNG_FORMAT_GRAY;
    std::string png(PNG_IMAGE_PNG_SIZE_MAX(image), 0);
    png_alloc_size_t size = png.size();
    if (png_image_write_to_memory(&image, png.data(), &size, 0, pixels.data, 0, nullptr) == 0) {
        throw InputError("a picture of ", pixels.cols, " x ", pixels.rows, " pixels cannot be written (", image.message,
                         "); draw fewer rows, or write them to a .npy file");
    }
    png.resize(size);
    return png;
}

} // namespace

std::string mosaic_png(const Rows& rows, ImageShape shape, Shading shading, int together) {
    shape = tile_shape(shape, rows.width());
    const int runs = std::max(1, static_cast<int>(std::lround(std::sqrt(rows.count()) / together)));
    const int across = shape.height == 1 ? 1 : runs * together;
    const int down = (rows.count() + across - 1) / across;
    const int gutter = shape.height == 1 ? 0 : 2;
    const int between_runs = together > 1 ? 2 * gutter : 0;
    const int all_between = between_runs * (runs - 1);
    const int zoom_x = std::clamp((wanted_side - gutter * (across - 1) - all_between) / across / shape.width, 1, 40);
    const int zoom_y = shape.height == 1 ? std::clamp(wanted_side / down, 1, 12) : zoom_x;
    const int step_x = shape.width * zoom_x + gutter;
    const int step_y = shape.height * zoom_y + gutter;
    const int width = across * step_x - gutter + all_between;
    const int height = down * step_y - gutter;
    require_memory(3.0 * width * height, "this picture");
    // Filters are mostly grey, and rows mostly black or white.
    const std::uint8_t gutter_shade = shading == Shading::signed_each ? 255 : 128;
    std::vector<std::uint8_t> pixels(static_cast<std::size_t>(width) * height, gutter_shade);

    const Moments moments(rows);
    float low = std::ranges::min(moments.minimum);
    float high = std::ranges::max(moments.maximum);
    std::vector<float> values(rows.width());
    for (int index = 0; index < rows.count(); ++index) {
        rows.read(index, view_of(values));
        if (shading == Shading::signed_each) {
            high = std::max(-std::ranges::min(values), std::ranges::max(values));
            low = -high;
        }
        const int place = index % across;
        const View<std::uint8_t> tile =
            view_of(pixels, height, width)
                .row_range(index / across * step_y, step_y - gutter)
                .col_range(place * step_x + place / together * between_runs, step_x - gutter);
        for (int y = 0; y < tile.rows; ++y) {
            for (int x = 0; x < tile.cols; ++x) {
                const float share = (values[y / zoom_y * shape.width + x / zoom_x] - low) / (high - low);
                tile(y, x) = static_cast<std::uint8_t>(std::lround(255 * (std::isfinite(share) ? share : 0.5F)));
            }
        }
    }
    return encoded(view_of(pixels, height, width));
}

} // namespace harmonium
