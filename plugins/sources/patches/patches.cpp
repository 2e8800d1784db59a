#include "image.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <harmonium/source.hpp>

namespace harmonium::patches {
namespace {

namespace fs = std::filesystem;

class Patches final : public Source {
  public:
    static constexpr auto name = "patches";
    static constexpr auto summary = "Square grey patches from random places in PNG, JPEG, PGM or van Hateren images";
    static constexpr std::array options{
        Option::path("images", "a folder of images; its subfolders count too"),
        Option::path("file", "a single image, in place of a folder"),
        Option::integer("size", 14, "the side of a patch, in pixels after averaging").at_least(1).at_most(4096),
        Option::integer("rows", 50000, "how many patches to draw").at_least(1),
        Option::integer("average", 1, "first shrink each image, by averaging blocks with this side").at_least(1),
        Option::real("from", 0, "to split by image: use the images, sorted by name, from this share of them on")
            .at_least(0)
            .below(1),
        Option::real("to", 1, "and up to this share").above(0).at_most(1),
    };

    explicit Patches(const Context& context)
        : options_(context.options), host_(context.host), size_(options_.integer("size")) {}

    static Match recognise(std::string_view extension, std::string_view /*head*/) {
        return is_image_extension(extension) ? Match::likely : Match::no;
    }

    /// Each patch draws its image, and then its place. Only one image is in memory at a time.
    Table read(ReadRequest& request) override {
        Table data{.rows = Rows(size_ * size_), .image = {size_, size_}};
        const std::vector<std::string> files = chosen_images(data.decisions);
        const int count = options_.integer("rows");
        require_memory(2.0 * count * (size_ * size_ + 2) * sizeof(float), text(count, " patches"));
        std::vector<std::vector<int>> rows_of(files.size());
        int row = 0;
        for (const int image : request.random.integers(count, static_cast<int>(files.size()))) {
            rows_of[image].push_back(row++);
        }
        std::vector<float> values(static_cast<std::size_t>(count) * size_ * size_);
        const Matrix all = view_of(values, count, size_ * size_);
        for (std::int64_t index = 0; index < std::ssize(files); ++index) {
            host_.progress("images", index, std::ssize(files));
            if (!rows_of[index].empty()) {
                cut(files[index], rows_of[index], request.random, all);
            }
        }
        host_.progress("images", std::ssize(files), std::ssize(files));
        data.rows.append(all);
        return data;
    }

  private:
    std::vector<std::string> all_images() const {
        if (options_.has("images") == options_.has("file")) {
            throw options_.error("images", "name either a folder of images here, or one image as the file");
        }
        const std::string& place = options_.text(options_.has("images") ? "images" : "file");
        std::error_code failure;
        if (!fs::is_directory(place, failure)) {
            return {place};
        }
        std::vector<std::string> images;
        std::vector<std::string> others;
        for (fs::recursive_directory_iterator entry(place, failure), end; !failure && entry != end;
             entry.increment(failure)) {
            if (std::error_code ignored; entry->path().filename().string().starts_with('.')) {
                entry.disable_recursion_pending();
            } else if (!entry->is_directory(ignored)) {
                (is_image_extension(extension_of(entry->path())) ? images : others).push_back(entry->path());
            }
        }
        if (failure) {
            throw options_.error("images", place, " cannot be listed (", failure.message(), "); check its permissions");
        }
        if (images.empty()) {
            throw options_.error("images", place,
                                 " holds no .png, .jpg, .pgm, .ppm, .iml or .imc file; name a folder that does");
        }
        if (!others.empty()) {
            host_.notice(text(place, ": skipped ", others.size(), " of its files, such as ",
                              in_quotes(fs::path(std::ranges::min(others)).filename().string()),
                              ", whose names are not those of images"));
        }
        std::ranges::sort(images);
        return images;
    }

    std::vector<std::string> chosen_images(std::vector<std::string>& decisions) const {
        const std::vector<std::string> images = all_images();
        const auto first = std::lround(options_.real("from") * static_cast<double>(images.size()));
        const auto end = std::lround(options_.real("to") * static_cast<double>(images.size()));
        if (first >= end) {
            throw options_.error("to", "none of the ", images.size(), " images lies between the shares ",
                                 options_.real("from"), " and ", options_.real("to"), "; move them further apart");
        }
        decisions.push_back(text("images: ", first + 1, " to ", end, " of ", images.size()));
        return {images.begin() + first, images.begin() + end};
    }

    void cut(const std::string& file, const std::vector<int>& rows, Random& random, Matrix out) const {
        const int side = options_.integer("average");
        const Image image = side == 1 ? read_image(file) : averaged(read_image(file), side);
        if (std::min(image.height, image.width) < size_) {
            throw InputError(file, ": the image is ", image.width, " x ", image.height,
                             side > 1 ? " after averaging" : "", ", too small for a patch of ", size_, " x ", size_,
                             "; move it away, or lower ", options_.path(side > 1 ? "average" : "size"));
        }
        const int count = static_cast<int>(rows.size());
        const std::vector<int> tops = random.integers(count, image.height - size_ + 1);
        const std::vector<int> lefts = random.integers(count, image.width - size_ + 1);
        const ConstMatrix pixels = view_of(image.pixels, image.height, image.width);
        for (int patch = 0; patch < count; ++patch) {
            for (int y = 0; y < size_; ++y) {
                std::copy_n(&pixels(tops[patch] + y, lefts[patch]), size_, &out(rows[patch], y * size_));
            }
        }
    }

    Options options_;
    Host& host_;
    int size_;
};

} // namespace
} // namespace harmonium::patches

HARMONIUM_PLUGIN(harmonium::patches::Patches)
