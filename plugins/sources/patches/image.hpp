#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace harmonium::patches {

/// Grey values on the file's own scale, row by row from the top left.
struct Image {
    int height = 0;
    int width = 0;
    std::vector<float> pixels{};
};

/// The extension is in lower case, with its dot.
bool is_image_extension(std::string_view extension);
/// In lower case, with its dot, and less any ".gz".
std::string extension_of(const std::string& path);

Image read_image(const std::string& path);

/// The means of blocks of `side` x `side` pixels. What is left at the right and bottom edges is cut off.
Image averaged(const Image& image, int side);

} // namespace harmonium::patches
