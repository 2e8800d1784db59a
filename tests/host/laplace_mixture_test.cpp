#include "support/fixtures.hpp"

#include <cmath>
#include <harmonium/source.hpp>

using namespace harmonium;
using namespace harmonium::test;

TEST_CASE("laplace_mixture mixes independent Laplace sources, by one matrix for all splits") {
    Session session = make_session();
    constexpr int rows = 100'001;
    const auto read = [&](const std::string& split) {
        ReadRequest request{split, Random(1, split), Random(1, "shared")};
        return session.create<Source>("laplace_mixture", {{"rows", text(rows)}})->read(request);
    };
    const Table train = read("train");
    const Table other = read("test");
    REQUIRE(train.rows.count() == rows);
    REQUIRE(train.mixing.size() == 4);
    CHECK(other.mixing == train.mixing);
    CHECK(dense(other.rows) != dense(train.rows));

    const std::vector<double>& a = train.mixing;
    const double determinant = a[0] * a[3] - a[1] * a[2];
    const std::vector<float> x = dense(train.rows);
    double mean = 0;
    double size = 0;
    double square = 0;
    double product_of_sizes = 0;
    for (std::size_t row = 0; row < rows; ++row) {
        const double first = (a[3] * x[2 * row] - a[1] * x[2 * row + 1]) / determinant;
        const double second = (a[0] * x[2 * row + 1] - a[2] * x[2 * row]) / determinant;
        mean += first / rows;
        size += std::abs(first) / rows;
        square += second * second / rows;
        product_of_sizes += std::abs(first * second) / rows;
    }
    // Each bound is over four standard errors. A normal source would have a mean size of 0.8.
    CHECK(std::abs(mean) < 0.015);
    CHECK(std::abs(size - std::sqrt(0.5)) < 0.01);
    CHECK(std::abs(square - 1) < 0.03);
    CHECK(std::abs(product_of_sizes - 0.5) < 0.012);
}
