#include "support/fixtures.hpp"

#include <cmath>
#include <harmonium/data/reweighting.hpp>
#include <random>

using namespace harmonium;
using namespace harmonium::test;

namespace {

/// Relatives of five ancestors, whose distances lie on both sides of a fifth of the columns.
std::vector<float> families(int count, int width, const std::vector<float>& states) {
    std::mt19937 random(3);
    std::vector<float> values(static_cast<std::size_t>(count) * width);
    const Matrix rows = view_of(values, count, width);
    for (int row = 0; row < count; ++row) {
        for (int col = 0; col < width; ++col) {
            rows(row, col) = row < 5 || random() % 8 == 0 ? states[random() % states.size()] : rows(row % 5, col);
        }
    }
    return values;
}

std::vector<float> weights_pair_by_pair(ConstMatrix rows, int percent) {
    std::vector<float> weights;
    for (int one = 0; one < rows.rows; ++one) {
        int near = 0;
        for (int other = 0; other < rows.rows; ++other) {
            int equal = 0;
            for (int col = 0; col < rows.cols; ++col) {
                const float left = rows(one, col);
                equal += left == rows(other, col) || (std::isnan(left) && std::isnan(rows(other, col))) ? 1 : 0;
            }
            near += 100 * equal >= percent * rows.cols ? 1 : 0;
        }
        weights.push_back(static_cast<float>(1.0 / near));
    }
    return weights;
}

} // namespace

TEST_CASE("neighbour weights are those of a count over all pairs, at any number of threads") {
    const std::vector<std::vector<float>> kinds{
        {0, 1, 2, 3, 20, 255}, {0, 1, 2, 254, NAN}, {0, 1, 2, 255, NAN}, {0, -0.0F, 0.5F, 1e9F, NAN, -NAN}};
    for (const std::vector<float>& states : kinds) {
        for (const auto& [count, width] : {std::pair{1, 3}, {1100, 5}, {513, 16}, {60, 330}}) {
            const std::vector<float> values = families(count, width, states);
            const std::vector<float> expected = weights_pair_by_pair(view_of(values, count, width), 80);
            for (const int threads : {1, 3}) {
                Session session = make_session(threads);
                CHECK(neighbour_weights(session, Rows(view_of(values, count, width)), 0.8) == expected);
            }
        }
    }
}

TEST_CASE("a share of the columns is a whole number of them") {
    Session session = make_session(1);
    for (const int width : {5, 25, 100}) {
        std::vector<float> values(2UL * width);
        for (int equal = width; equal > 0; --equal) {
            const Rows rows(view_of(values, 2, width));
            const int percent = 100 * equal / width;
            CHECK(neighbour_weights(session, rows, percent / 100.0) == std::vector{0.5F, 0.5F});
            values[equal - 1] = 1;
            CHECK(neighbour_weights(session, Rows(view_of(values, 2, width)), percent / 100.0) ==
                  std::vector{1.0F, 1.0F});
        }
    }
}
