#include <harmonium/source.hpp>

using namespace harmonium;

class TwoRows final : public Source {
  public:
    static constexpr auto name = "frozen_source";
    static constexpr auto summary = "Two rows of four values";

    Dataset read(ReadRequest& /*request*/) override {
        return {.rows = Rows::from_bytes({4, 4, 3, 3, 3, 3, 4, 4}, 2, 4), .labels = {"left", "right"}, .image = {2, 2}};
    }
};

HARMONIUM_PLUGIN(TwoRows)
