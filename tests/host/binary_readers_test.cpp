#include "host/reading.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <zlib.h>
// It needs the standard headers first.
#include <jpeglib.h>

using namespace harmonium;
using namespace harmonium::test;
using namespace std::string_literals;

namespace {

using Values = std::vector<float>;
using Words = std::vector<std::string>;

/// The values as they lie in memory.
template <class T> std::string raw(std::initializer_list<T> values) {
    std::string bytes(values.size() * sizeof(T), 0);
    std::memcpy(bytes.data(), values.begin(), bytes.size());
    return bytes;
}

std::string shorts(std::initializer_list<std::uint16_t> values) { return raw(values); }
template <class... Values> std::string words(Values... values) { return raw({static_cast<std::uint32_t>(values)...}); }

std::string big_endian(std::uint32_t value) {
    std::string bytes = words(value);
    std::ranges::reverse(bytes);
    return bytes;
}

std::uint32_t crc(const std::string& bytes) {
    return crc32(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

std::string zlib_stream(const std::string& bytes) {
    std::string packed(compressBound(bytes.size()), 0);
    uLongf size = packed.size();
    compress(reinterpret_cast<Bytef*>(packed.data()), &size, reinterpret_cast<const Bytef*>(bytes.data()),
             bytes.size());
    return packed.substr(0, size);
}

std::string npy(const std::string& type, const std::string& shape, const std::string& body) {
    const std::string header = text("{'descr': '", type, "', 'fortran_order': False, 'shape': (", shape, "), }\n");
    return "\x93NUMPY\1\0"s + shorts({static_cast<std::uint16_t>(header.size())}) + header + body;
}

/// With every size in its zip64 place, as in an archive past 4 GiB.
std::string npz(const std::vector<std::pair<std::string, std::string>>& members, bool deflated) {
    std::string body;
    std::string directory;
    for (const auto& [name, content] : members) {
        const std::string stream = zlib_stream(content);
        const std::string stored = deflated ? stream.substr(2, stream.size() - 6) : content;
        const std::string common = shorts({45, 0, static_cast<std::uint16_t>(deflated ? 8 : 0), 0, 0}) +
                                   words(crc(content), -1, -1) + shorts({static_cast<std::uint16_t>(name.size())});
        directory += text("PK\1\2", shorts({45}), common, shorts({28, 0, 0, 0}), words(0, -1), name, shorts({1, 24}),
                          raw<std::uint64_t>({content.size(), stored.size(), body.size()}));
        body += text("PK\3\4", common, shorts({0}), name, stored);
    }
    return text(body, directory, "PK\6\6", words(44, 0, 0, 0, 0),
                raw<std::uint64_t>({members.size(), members.size(), directory.size(), body.size()}), "PK\6\7",
                words(0, body.size() + directory.size(), 0, 1), "PK\5\6", words(0, -1, -1, -1), shorts({0}));
}

std::string element(int type, const std::string& body) {
    return words(type, body.size()) + body + std::string((8 - body.size() % 8) % 8, 0);
}

std::string mat_variable(const std::string& name, int kind, int rows, int cols, const std::string& body,
                         int entries = 0) {
    return element(14, element(6, words(kind, entries)) + element(5, words(rows, cols)) + element(1, name) + body);
}

std::string png(int width, int height, char depth, char colour, const std::string& lines,
                const std::string& exif = {}) {
    const auto chunk = [](const std::string& body) {
        return big_endian(body.size() - 4) + body + big_endian(crc(body));
    };
    return "\x89PNG\r\n\x1A\n" + chunk("IHDR" + big_endian(width) + big_endian(height) + depth + colour + "\0\0\0"s) +
           (exif.empty() ? "" : chunk("eXIf" + exif)) + chunk("IDAT" + zlib_stream(lines)) + chunk("IEND");
}

/// One flat 8 x 8 block. With unit quantisers, its only coefficient of 80 makes each pixel 128 + 80 / 8.
std::string flat_jpeg() {
    const auto segment = [](char marker, const std::string& body) {
        return "\xFF"s + marker + big_endian(body.size() + 2).substr(2) + body;
    };
    const auto one_code = [&](char table, char symbol) {
        return segment('\xC4', table + "\1"s + std::string(15, 0) + symbol);
    };
    return "\xFF\xD8" + segment('\xDB', '\0' + std::string(64, 1)) + segment('\xC0', "\10\0\10\0\10\1\1\x11\0"s) +
           one_code(0, 7) + one_code(0x10, 0) + segment('\xDA', "\1\1\0\0\x3F\0"s) + "\x50\x7F\xFF\xD9";
}

/// 16 x 16 pixels of four flat blocks, each with the samples of one pixel of `corners`.
std::string block_jpeg(const std::string& corners, J_COLOR_SPACE stored, bool adobe, const std::string& exif = {}) {
    jpeg_error_mgr errors{};
    jpeg_compress_struct jpeg{};
    jpeg.err = jpeg_std_error(&errors);
    jpeg_create_compress(&jpeg);
    unsigned char* bytes = nullptr;
    unsigned long size = 0;
    jpeg_mem_dest(&jpeg, &bytes, &size);
    const std::size_t channels = corners.size() / 4;
    jpeg.image_width = jpeg.image_height = 16;
    jpeg.input_components = static_cast<int>(channels);
    jpeg.in_color_space = channels == 4 ? JCS_CMYK : JCS_GRAYSCALE;
    jpeg_set_defaults(&jpeg);
    jpeg_set_colorspace(&jpeg, stored);
    jpeg_set_quality(&jpeg, 100, TRUE);
    jpeg.write_Adobe_marker = adobe ? TRUE : FALSE;
    jpeg_start_compress(&jpeg, TRUE);
    const std::string marker = "Exif\0\0"s + exif;
    jpeg_write_marker(&jpeg, JPEG_APP0 + 1, reinterpret_cast<const JOCTET*>(marker.data()), marker.size());
    for (int y = 0; y < 16; ++y) {
        std::string line;
        for (int x = 0; x < 16; ++x) {
            line += corners.substr((y / 8 * 2 + x / 8) * channels, channels);
        }
        auto* start = reinterpret_cast<JSAMPROW>(line.data());
        jpeg_write_scanlines(&jpeg, &start, 1);
    }
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    const std::unique_ptr<unsigned char, void (*)(void*)> owner(bytes, std::free);
    return {reinterpret_cast<const char*>(bytes), size};
}

void require_every_cut_refused(Reading& read, const std::string& good, const Settings& settings = {}) {
    for (std::size_t size = 0; size < good.size(); ++size) {
        CAPTURE(size);
        REQUIRE(read.refusal(good.substr(0, size), settings) != "(no error)");
    }
}

} // namespace

TEST_CASE("idx and npy read their arrays, and refuse damaged ones") {
    Reading idx("idx", "rows.idx");
    const std::string shorts_file =
        "\0\0\x0B\3"s + big_endian(2) + big_endian(1) + big_endian(2) + "\0\1\1\0\xFF\xFE\0\0"s;
    CHECK(dense(idx(shorts_file).rows) == Values{1, 256, -2, 0});
    require_every_cut_refused(idx, shorts_file);
    CHECK(idx.survive_damage(shorts_file) > 200);

    Reading read("npy", "rows.npy");
    const std::string good = npy("<f8", "2, 2", raw({1.5, -2.0, 3.0, 4.0}));
    CHECK(dense(read(good).rows) == Values{1.5, -2, 3, 4});
    require_every_cut_refused(read, good);
    CHECK(read.survive_damage(good) > 200);
}

TEST_CASE("an npz gives a variable and its labels, stored or deflated") {
    Reading read("npy", "rows.npz");
    const Settings labelled{{"label", "y"}};
    for (const bool deflated : {false, true}) {
        const std::string good = npz({{"y.npy", npy("<U2", "2,", raw<char32_t>({U'é', 0, U'n', U'o'}))},
                                      {"x.npy", npy("<f4", "2, 2", raw({1.5F, -2.0F, 3.0F, 4.0F}))}},
                                     deflated);
        CHECK(dense(read(good).rows) == Values{1.5, -2, 3, 4});
        CHECK(read(good, labelled).labels == Words{"é", "no"});
        CHECK_MENTIONS(read.refusal(good, {{"variable", "z"}}), "\"x\" (2 x 2)");
        require_every_cut_refused(read, good.substr(0, good.size() - 2), labelled);
        CHECK(read.survive_damage(good, labelled) > 200);
    }
    std::string flipped = npz({{"x.npy", npy("|u1", "2,", "AB")}}, false);
    flipped[flipped.find("AB")] = 'C';
    CHECK_MENTIONS(read.refusal(flipped), "corrupt");
}

#ifdef HARMONIUM_HAS_MAT
TEST_CASE("mat gives dense and sparse matrices either way round, with labels") {
    const std::string header = "MATLAB 5.0 MAT-file" + std::string(105, ' ') + "\0\1IM"s;
    const std::string full = mat_variable("x", 6, 2, 3, element(9, raw({1.5, 0.0, 0.0, 0.0, 3.0, -4.0})));
    const std::string sparse =
        mat_variable("x", 5, 2, 3,
                     element(5, words(0, 0, 1)) + element(5, words(0, 1, 1, 3)) + element(9, raw({1.5, 3.0, -4.0})), 3);
    const std::string numbers = mat_variable("y", 6, 1, 3, element(2, "\7\10\7"));
    const std::string cells = mat_variable("names", 1, 2, 1,
                                           mat_variable("", 4, 1, 2, element(4, shorts({'n', 0xE9}))) +
                                               mat_variable("", 4, 1, 1, element(16, "b")));
    const std::string packed = words(15, zlib_stream(full).size()) + zlib_stream(full);
    Reading read("mat", "rows.mat");
    for (const std::string& matrix : {full, sparse, packed}) {
        const std::string good = text(header, numbers, cells, matrix);
        CHECK(dense(read(good).rows) == Values{1.5, 0, 3, 0, 0, -4});
        CHECK(read(good, {{"label", "names"}}).labels == Words{"né", "b"});
        const Table turned = read(good, {{"transpose", "true"}, {"label", "y"}});
        CHECK(dense(turned.rows) == Values{1.5, 0, 0, 0, 3, -4});
        CHECK(turned.labels == Words{"7", "8", "7"});
        CHECK_MENTIONS(read.refusal(good, {{"label", "y"}}), "transpose");
        CHECK_MENTIONS(read.refusal(good, {{"variable", "names"}}), "no array of real numbers");
        require_every_cut_refused(read, header + matrix);
        CHECK(read.survive_damage(header + matrix, {}, 200) > 50);
    }
}

TEST_CASE("mat keeps pictures upright, looks into structs, and takes labels from a char matrix") {
    const std::string header = "MATLAB 5.0 MAT-file" + std::string(105, ' ') + "\0\1IM"s;
    Reading read("mat", "rows.mat");
    std::string counting(12, 0);
    std::iota(counting.begin(), counting.end(), 0);
    const std::string pictures =
        element(14, element(6, words(9, 0)) + element(5, words(2, 3, 2)) + element(1, "x") + element(2, counting));
    const Table turned = read(header + pictures, {{"transpose", "true"}});
    CHECK(dense(turned.rows) == Values{0, 2, 4, 1, 3, 5, 6, 8, 10, 7, 9, 11});
    CHECK((turned.image.height == 2 && turned.image.width == 3));

    const auto structure = [](const std::string& name, const std::string& fields, const std::string& body) {
        return mat_variable(name, 2, 1, 1, shorts({5, 4}) + words(2) + element(1, fields) + body);
    };
    const std::string matrix = mat_variable("", 9, 2, 2, element(2, "\1\2\3\4"));
    for (const std::string& letters : {element(4, shorts({'n', 'b', 0xE9, ' '})), element(16, "nbé ")}) {
        const std::string good =
            header + structure("s", "t\0y\0"s, structure("", "x\0"s, matrix) + mat_variable("", 4, 2, 2, letters));
        const Table data = read(good, {{"label", "s.y"}});
        CHECK(dense(data.rows) == Values{1, 3, 2, 4});
        CHECK(data.labels == Words{"né", "b"});
        CHECK_MENTIONS(read.refusal(good, {{"variable", "s"}}), "\"s.t.x\" (2 x 2)");
        CHECK(read(good + mat_variable("z", 4, 1, 2, element(16, "éb")), {{"label", "z"}}).labels == Words{"é", "b"});
        CHECK(read(good + pictures).rows.width() == 6);
        CHECK(read.survive_damage(good, {{"label", "s.y"}}, 200) > 50);
    }
}
#endif

TEST_CASE("images are turned as their EXIF says") {
    Reading read("patches", "image.jpg");
    const std::vector<Values> upright{{10, 20, 30, 40}, {20, 10, 40, 30}, {40, 30, 20, 10}, {30, 40, 10, 20},
                                      {10, 30, 20, 40}, {30, 10, 40, 20}, {40, 20, 30, 10}, {20, 40, 10, 30}};
    for (std::uint16_t code = 1; code <= 8; ++code) {
        CAPTURE(code);
        const std::string little = "II*\0"s + words(8) + shorts({2, 256, 3, 1, 0, 16, 0, 274, 3, 1, 0, code, 0, 0, 0});
        const std::string big = "MM\0*\0\0\0\10\0\1\1\22\0\3\0\0\0\1"s + big_endian(code << 16U) + words(0);
        const std::string jpeg = block_jpeg("\12\24\36\50", JCS_GRAYSCALE, false, little);
        CHECK(dense(read(jpeg, {{"size", "2"}, {"rows", "1"}, {"average", "8"}}).rows) == upright[code - 1]);
        CHECK(dense(read(png(2, 2, 8, 0, "\0\12\24\0\36\50"s, big), {{"size", "2"}, {"rows", "1"}}).rows) ==
              upright[code - 1]);
        read.survive_damage(jpeg, {{"size", "2"}, {"rows", "1"}}, 40);
    }
}

TEST_CASE("the inks of a JPEG become grey") {
    Reading read("patches", "image.jpg");
    const Settings blocks{{"size", "2"}, {"rows", "1"}, {"average", "8"}};
    // Paper, cyan, black, and yellow with a fifth of black.
    std::string inks = "\0\0\0\0\xFF\0\0\0\0\0\0\xFF\0\0\xFF\x33"s;
    const Values expected{255, 0.701F * 255, 0, 0.886F * 204};
    const Values plain = dense(read(block_jpeg(inks, JCS_CMYK, false), blocks).rows);
    std::ranges::transform(inks, inks.begin(), [](char ink) { return static_cast<char>(~ink); });
    const Values adobe = dense(read(block_jpeg(inks, JCS_CMYK, true), blocks).rows);
    for (std::size_t at = 0; at < expected.size(); ++at) {
        CHECK(plain[at] == doctest::Approx(expected[at]));
        CHECK(adobe[at] == doctest::Approx(expected[at]));
    }
    const std::string grey(16, '\x99');
    CHECK(dense(read(block_jpeg(grey, JCS_YCCK, true), blocks).rows)[0] == doctest::Approx(0.6 * 0.6 * 255));
}

TEST_CASE("images keep 16 bits, and colour becomes luma") {
    const std::vector<std::pair<std::string, Values>> images{
        {"P5 2 2\n# deep\n65535\n\1\2\0\3\xFF\xFF\0\0"s, {258, 3, 65535, 0}},
        {"P2\n2 2\n999\n1 2\n3 999\n", {1, 2, 3, 999}},
        {png(2, 2, 16, 0, "\0\1\2\0\3\0\xFF\xFF\0\0"s), {258, 3, 65535, 0}},
        {png(2, 2, 8, 2, "\0d\0\0\0d\0\0\0\0d\7\7\7"s), {29.9F, 58.7F, 11.4F, 7}},
        {png(2, 2, 1, 0, "\0\x80\0\x40"s), {255, 0, 0, 255}},
        {flat_jpeg(), {138, 138, 138, 138}},
    };
    Reading read("patches", "image.png");
    const Settings whole{{"size", "2"}, {"rows", "1"}};
    for (const auto& [file, pixels] : images) {
        CHECK(dense(read(file, whole).rows) == pixels);
        CHECK(read.survive_damage(file, whole, 200) > 50);
    }
    CHECK(dense(read(images[1].first, {{"size", "1"}, {"rows", "1"}, {"average", "2"}}).rows) == Values{251.25});
    CHECK_MENTIONS(read.refusal(images[1].first), "too small");
    CHECK_MENTIONS(Reading("patches", "cut.iml").refusal("\1\2"), "3145728 bytes");
}
