#include "support/fixtures.hpp"

using namespace harmonium;
using namespace harmonium::test;

TEST_CASE("rows stay bytes until a value needs more, and keep their values") {
    const std::vector<float> bytes{0, 1, 255, 7};
    const std::vector<float> reals{0.5F, -1};
    Rows rows(2);
    rows.append(view_of(bytes, 2, 2));
    CHECK(rows.compact());
    rows.map_values([](Matrix block) { std::for_each_n(block.data, block.size(), [](float& value) { value /= 2; }); });
    CHECK(rows.compact());
    CHECK(dense(rows.select(std::vector{1, 0})) == std::vector<float>{127.5F, 3.5F, 0, 0.5F});
    rows.append(view_of(reals, 1, 2));
    CHECK_FALSE(rows.compact());
    CHECK(dense(rows) == std::vector<float>{0, 0.5F, 127.5F, 3.5F, 0.5F, -1});
}

TEST_CASE("moments lose no digits to a large mean, across blocks") {
    std::vector<float> values;
    for (int row = 0; row < 3000; ++row) {
        values.insert(values.end(), {1e7F + static_cast<float>(row % 3), 0.1F});
    }
    Rows rows(2);
    rows.append(view_of(values, 3000, 2));
    const Moments moments(rows);
    CHECK(moments.mean[0] == doctest::Approx(1e7 + 1).epsilon(1e-14));
    CHECK(moments.variance[0] == doctest::Approx(2.0 / 3).epsilon(1e-8));
    CHECK(moments.constant(1));
    CHECK(moments.variance[1] == 0);
}
