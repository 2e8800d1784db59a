#include <harmonium/source.hpp>

using namespace harmonium;

class BarsAndStripes final : public Source {
  public:
    static constexpr auto name = "bars_and_stripes";
    static constexpr auto summary = "Square pictures whose rows, or whose columns, are each on or off (MacKay 2003)";
    static constexpr std::array options{
        Option::integer("size", 4, "the side of a picture").at_least(1).at_most(1024),
        Option::integer(
            "rows", automatic,
            "how many to draw at random; by default all 2 x 2^size, in which the two plain pictures stand twice")
            .at_least(1),
    };

    explicit BarsAndStripes(const Context& context)
        : size_(context.options.integer("size")),
          drawn_(context.options.has("rows") ? context.options.integer("rows") : 0) {
        if (drawn_ == 0 && size_ > 16) {
            throw context.options.error("rows",
                                        "there are too many pictures of this size to list them all; give a number");
        }
    }

    Table read(ReadRequest& request) override {
        const int count = drawn_ > 0 ? drawn_ : 2 << size_;
        require_memory(static_cast<double>(count) * size_ * size_, text(count, " pictures of side ", size_));
        std::vector<std::uint8_t> pixels;
        pixels.reserve(static_cast<std::size_t>(count) * size_ * size_);
        for (int picture = 0; picture < count; ++picture) {
            // One bit for each line, and a last one for the direction.
            std::vector<int> bits = request.random.integers(size_ + 1, 2);
            for (int bit = 0; drawn_ == 0 && bit <= size_; ++bit) {
                bits[bit] = picture >> bit & 1;
            }
            for (int pixel = 0; pixel < size_ * size_; ++pixel) {
                pixels.push_back(static_cast<std::uint8_t>(bits[bits.back() == 1 ? pixel / size_ : pixel % size_]));
            }
        }
        return {.rows = Rows::from_bytes(std::move(pixels), count, size_ * size_), .image = {size_, size_}};
    }

  private:
    int size_;
    int drawn_;
};

HARMONIUM_PLUGIN(BarsAndStripes)
