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
        Option::real("divide", automatic,
                     "divide every value by this; 255 makes shares of grey pixels. By default 1, or what a saved "
                     "model was trained with")
            .at_least(1)
            .at_most(1e30),
    };

    explicit Idx(const Context& context)
        : options_(context.options), path_(context.options.text("file")), host_(context.host) {}

    static Match recognise(std::string_view extension, std::string_view head) {
        if (layout_of(head) && head[3] > 0 && head[3] <= 8) {
            return Match::certain;
        }
        return extension == ".idx" || extension.ends_with("-ubyte") ? Match::likely : Match::no;
    }

    Dataset read(ReadRequest& request) override {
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
        Dataset data = read_array(file, *layout);
        file.require_end();
        if (const float divisor = request.labels_only ? 1 : divisor_for(request); divisor != 1) {
            data.settled["divide"] = options_.text("divide");
            data.rows.map_values([divisor](Matrix block) {
                for (int row = 0; row < block.rows; ++row) {
                    for (int col = 0; col < block.cols; ++col) {
                        block(row, col) /= divisor;
                    }
                }
            });
        }
        return data;
    }

  private:
    float divisor_for(const ReadRequest& request) {
        if (const auto settled = request.settled.find("divide");
            !options_.has("divide") && settled != request.settled.end()) {
            options_.set("divide", settled->second);
            host_.notice(text(path_, ": ", options_.path("divide"), " is ", settled->second, ", as in training"));
        }
        return options_.has("divide") ? static_cast<float>(options_.real("divide")) : 1;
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
    Host& host_;
};

HARMONIUM_PLUGIN(Idx)
