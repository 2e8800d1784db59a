#include <algorithm>
#include <cmath>
#include <harmonium/data/text_file.hpp>
#include <harmonium/source.hpp>
#include <harmonium/toolkit/binary_array.hpp>
#include <optional>

using namespace harmonium;

class Idx final : public Source {
  public:
    static constexpr auto name = "idx";
    static constexpr auto summary = "The IDX format of MNIST and its relatives";
    static constexpr std::array options{
        file_option,
        Option::text("divide", "auto",
                     "divide every value by this, at least 1; 255 makes shares of grey pixels, and auto is the "
                     "training file's, or else 1"),
    };

    explicit Idx(const Context& context)
        : options_(context.options), path_(options_.text("file")), divisor_(divisor_in(options_)) {}

    static Match recognise(std::string_view extension, std::string_view head) {
        if (layout_of(head) && head[3] > 0 && head[3] <= 8) {
            return Match::certain;
        }
        return extension == ".idx" || extension.ends_with("-ubyte") ? Match::likely : Match::no;
    }

    Table read(ReadRequest& request) override {
        InputFile file(path_);
        std::string magic(4, 0);
        file.read(magic.data(), magic.size(), "the header");
        std::optional<ArrayLayout> layout = layout_of(magic);
        if (!layout) {
            throw InputError(path_, ": an IDX file begins with two zero bytes and a type code, and this one does not; "
                                    "copy it again, or name its reader with `type`");
        }
        layout->shape.resize(static_cast<unsigned char>(magic[3]));
        for (std::uint64_t& size : layout->shape) {
            std::array<unsigned char, 4> digits{};
            file.read(digits.data(), digits.size(), "the header");
            for (const unsigned char digit : digits) {
                size = size * 256 + digit;
            }
        }
        Table data = read_array(file, *layout);
        file.require_end();
        data.columns.settled["divide"] = options_.text("divide") == "auto" ? "1" : options_.text("divide");
        if (divisor_ != 1 && !request.labels_only) {
            divide(data);
        }
        return data;
    }

  private:
    static float divisor_in(const Options& chosen) {
        const std::string& given = chosen.text("divide");
        const double divisor = given == "auto" ? 1 : parse_number(given).value_or(0);
        if (std::isnan(divisor) || divisor < 1 || divisor > 1e30) {
            throw chosen.error("divide", in_quotes(given), " is not auto or a number from 1 to 1e30; try 255");
        }
        return static_cast<float>(divisor);
    }

    void divide(Table& data) const {
        const Moments moments(data.rows);
        const float largest = std::max(std::ranges::max(moments.maximum), -std::ranges::min(moments.minimum));
        // The divisor may be the training file's, and rows of nearly 0 would get a better likelihood than the true.
        if (largest > 0 && largest <= 1) {
            throw InputError(path_, ": no value exceeds 1, so these look like shares that need no division by ",
                             divisor_, "; set ", options_.path("divide"), " to 1");
        }
        data.rows.map_values([this](Matrix block) {
            for (int row = 0; row < block.rows; ++row) {
                for (int col = 0; col < block.cols; ++col) {
                    block(row, col) /= divisor_;
                }
            }
        });
    }

    static std::optional<ArrayLayout> layout_of(std::string_view head) {
        constexpr std::string_view codes = "\x08\x09\x0b\x0c\x0d\x0e";
        constexpr std::string_view kinds = "uiiiff";
        constexpr std::array sizes{1, 1, 2, 4, 4, 8};
        if (head.size() < 4 || head[0] != 0 || head[1] != 0 || codes.find(head[2]) == std::string_view::npos) {
            return std::nullopt;
        }
        const std::size_t type = codes.find(head[2]);
        return ArrayLayout{.kind = kinds[type], .bytes = sizes[type], .big_endian = true};
    }

    Options options_;
    std::string path_;
    float divisor_;
};

HARMONIUM_PLUGIN(Idx)
