#include "kernels.hpp"
#include "target.hpp"

#include <harmonium/compute/ops.hpp>

using namespace harmonium;
using namespace harmonium::test;

namespace {

/// Runs `check(backend, rows, cols)` at empty and odd sizes, on both sides of a block, a run and a thread's share.
template <class Check> void at_odd_sizes(const Check& check) {
    const auto session = target_session(3);
    for (const auto& size : std::vector<std::pair<int, int>>{
             {0, 5}, {5, 0}, {1, 1}, {3, 31}, {7, 33}, {2, 64}, {129, 1}, {5, 129}, {1, 12'301}, {23, 577}}) {
        INFO(size.first, " x ", size.second);
        check(session->backend(), size.first, size.second);
    }
}

/// Seeded values, on the host and in a back end.
struct Input : Guarded<float> {
    std::vector<float> values;

    Input(Backend& backend, int rows, int cols, std::uint64_t seed)
        : Input(backend, rows, cols, random_values(static_cast<std::size_t>(rows) * cols, seed)) {}
    Input(Backend& backend, int rows, int cols, const std::vector<float>& given)
        : Guarded(backend, rows, cols, given), values(given) {}

    double operator()(int row, int col) const { return values[row * view().cols + col]; }
};

template <class Term> double sum_over(int count, const Term& term) {
    double sum = 0;
    for (int index = 0; index < count; ++index) {
        sum += term(index);
    }
    return sum;
}

template <class T> void check_fill_and_copy(Backend& backend, int rows, int cols, T value) {
    const Guarded<T> filled(backend, rows, cols);
    const Guarded<T> copied(backend, rows, cols);
    fill(backend, filled.view(), value);
    copy(backend, copied.view(), View<const T>(filled));
    CHECK(filled.read() == Doubles(filled.view().size(), value));
    CHECK(copied.read() == filled.read());
}

} // namespace

TEST_CASE("memory is aligned, and strided rows go up and come down unchanged") {
    at_odd_sizes([](Backend& backend, int rows, int cols) {
        Array<float> array(backend, rows, cols);
        CHECK(reinterpret_cast<std::uintptr_t>(array.view().data) % 64 == 0);

        std::vector<float> wide = random_values(static_cast<std::size_t>(rows + 1) * (cols + 3), 1);
        const Matrix source = view_of(wide, rows, cols + 3).col_range(2, cols);
        const Doubles expected = table(rows, cols, source);
        const Guarded<float> out(backend, rows, cols);
        upload(backend, out.view(), source);
        std::ranges::fill(wide, 0);
        CHECK(out.read() == expected);
        CHECK(doubles_of(backend, out.view()) == expected);
    });
}

TEST_CASE("a repeated row goes up and comes down") {
    const auto session = target_session();
    const std::vector<float> row{1, 2, 3};
    const Guarded<float> out(session->backend(), 2, 3);
    upload(session->backend(), out.view(), view_of(row).repeated(2));
    CHECK(out.read() == Doubles{1, 2, 3, 1, 2, 3});
    CHECK(doubles_of(session->backend(), out.view().col_range(1, 2).repeated(3)) == Doubles{2, 3, 2, 3, 2, 3});
}

TEST_CASE("uploads and kernels keep their order, over more bytes than any staging memory holds") {
    const auto session = target_session();
    Backend& backend = session->backend();
    constexpr int count = 600'001;
    constexpr int rounds = 9;
    Array<float> latest(backend, count);
    Array<float> kept(backend, rounds, 2);
    for (int round = 0; round < rounds; ++round) {
        latest.assign(std::vector<float>(count, static_cast<float>(round)));
        const ConstMatrix both_ends{latest.view().data, 2, 1, count - 1};
        transpose(backend, kept.view().row(round), both_ends);
    }
    backend.synchronize();
    CHECK(doubles_of(backend, kept.view()) == table(rounds, 2, [](int round, int /*end*/) { return round; }));
}

TEST_CASE("queued downloads have the values of their own moment, over more bytes than any staging memory holds") {
    const auto session = target_session();
    Backend& backend = session->backend();
    for (const int count : {3, 200'000, 600'000}) {
        Array<float> latest(backend);
        std::vector<Download<float>> queued;
        for (int round = 0; round < 5; ++round) {
            latest.assign(std::vector<float>(count, static_cast<float>(round)));
            queued.push_back(latest.queue_to_host());
            // Nobody reads this one.
            latest.queue_to_host();
        }
        for (int round = 0; round < 5; ++round) {
            CHECK(std::ranges::count(queued[round].get(), round) == count);
        }
    }
}

TEST_CASE("a request beyond the memory is refused with its size, and the back end works on") {
    const auto session = target_session();
    Backend& backend = session->backend();
    CHECK(backend.free_bytes() > 0);
    CHECK(backend.shares_host_memory() == !target_is_device());
    CHECK_FALSE(backend.description().empty());
    CHECK_MENTIONS(refusal([&] { backend.allocate(std::size_t{48} << 40U); }), "48 TiB");
    check_fill_and_copy(backend, 3, 5, 1.5F);
}

TEST_CASE("a call that the device refuses is an error" * doctest::skip(!target_is_device())) {
    const auto session = target_session();
    const std::vector<float> values{1, 2, 3};
    CHECK_THROWS_AS(upload(session->backend(), Matrix{nullptr, 1, 3, 3}, view_of(values)), RunError);
}

TEST_CASE("fill and copy, of each type") {
    at_odd_sizes([](Backend& backend, int rows, int cols) {
        check_fill_and_copy(backend, rows, cols, 0.3F);
        check_fill_and_copy(backend, rows, cols, 0.3);
        check_fill_and_copy(backend, rows, cols, 123'456'789);
    });
}

TEST_CASE("transpose, combine, scale_rows, select_rows and select_columns agree with float64") {
    at_odd_sizes([](Backend& backend, int rows, int cols) {
        const Input x(backend, rows, cols, 1);
        const Input y(backend, rows, cols, 2);
        const Input factors(backend, 1, rows, 3);
        const Guarded<float> out(backend, rows, cols);

        const Guarded<float> turned(backend, cols, rows);
        transpose(backend, turned, x);
        CHECK(turned.read() == table(cols, rows, [&](int i, int j) { return x(j, i); }));

        scale_rows(backend, out, x, factors);
        check_close(out.read(), table(rows, cols, [&](int r, int c) { return factors(0, r) * x(r, c); }), 1e-7);

        const std::vector<int> indices = rows > 0 ? Random(4, "rows").integers(rows, rows) : std::vector<int>();
        select_rows(backend, out, x, Guarded<int>(backend, 1, rows, indices));
        CHECK(out.read() == table(rows, cols, [&](int r, int c) { return x(indices[r], c); }));

        const std::vector<int> picks = cols > 0 ? Random(4, "columns").integers(cols, cols) : std::vector<int>();
        select_columns(backend, out, x, Guarded<int>(backend, 1, cols, picks));
        CHECK(out.read() == table(rows, cols, [&](int r, int c) { return x(r, picks[c]); }));

        combine(backend, y, 0.75F, x, -1.25F, y);
        check_close(y.read(), table(rows, cols, [&](int r, int c) { return 0.75 * x(r, c) - 1.25 * y(r, c); }), 1e-6);
    });
}

TEST_CASE("sum_columns and dot_rows agree with float64") {
    at_odd_sizes([](Backend& backend, int rows, int cols) {
        const Input x(backend, rows, cols, 1);
        const Input y(backend, rows, cols, 2);
        const Guarded<float> columns(backend, 1, cols);
        sum_columns(backend, columns, x, 0.5F);
        sum_columns(backend, columns, y, -2, true);
        const auto column = [&](int /*row*/, int c) {
            return sum_over(rows, [&](int r) { return 0.5 * x(r, c) - 2 * y(r, c); });
        };
        check_close(columns.read(), table(1, cols, column), 2e-5);

        const Guarded<double> dots(backend, 1, rows);
        dot_rows(backend, {dots}, x, y);
        const auto dot = [&](int /*row*/, int r) { return sum_over(cols, [&](int c) { return x(r, c) * y(r, c); }); };
        check_close(dots.read(), table(1, rows, dot), 1e-5);
    });
}

TEST_CASE("for_each runs each element once") {
    at_odd_sizes([](Backend& backend, int rows, int cols) {
        const Guarded<float> out(backend, rows, cols);
        fill(backend, out.view(), 1);
        add_place(backend, out);
        CHECK(out.read() == table(rows, cols, [](int r, int c) { return 1 + 1000 * r + c; }));
    });
}

TEST_CASE("sum_rows adds in float64, scales, and adds to what is there") {
    at_odd_sizes([](Backend& backend, int rows, int cols) {
        const Input x(backend, rows, cols, 1);
        const Guarded<double> sums(backend, 1, rows);
        sum_entries(backend, {.out = sums, .scale = 3}, x);
        sum_entries(backend, {.out = sums, .scale = -0.1, .add = true}, x);
        const auto sum = [&](int /*row*/, int r) { return 2.9 * sum_over(cols, [&](int c) { return x(r, c); }); };
        check_close(sums.read(), table(1, rows, sum), 1e-12);
    });
}

TEST_CASE("fold takes its steps in order") {
    at_odd_sizes([](Backend& backend, int rows, int cols) {
        for (const int depth : {0, 1, 7}) {
            const Input out(backend, rows, cols, 1);
            const Input coefficients(backend, depth, cols, 2);
            horner(backend, out, coefficients);
            const auto expected = [&](int r, int c) {
                double total = out(r, c);
                for (int k = 0; k < depth; ++k) {
                    total = -0.5 * total + coefficients(k, c);
                }
                return total + r;
            };
            check_close(out.read(), table(rows, cols, expected), 1e-6);
        }
    });
}

TEST_CASE("a random kernel draws the one Philox table of its key") {
    at_odd_sizes([](Backend& backend, int rows, int cols) {
        Random random(7, "table");
        random.next();
        const RandomKey key = Random(random).next();
        const Guarded<float> out(backend, rows, cols);
        write_second_uniform(backend, out, random);
        CHECK(out.read() == table(rows, cols, [&](int r, int c) { return philox::uniform(key, r, c, 1); }));
        // Normals pass through polynomials, whose last bits depend on fused multiply-adds.
        write_first_normal(backend, out, random);
        check_close(out.read(), table(rows, cols, [&](int r, int c) { return philox::normal(key, r, c, 2); }), 2e-6);
    });
}

TEST_CASE("a kernel that rejects gets the table's later draws, and 256 attempts at most") {
    at_odd_sizes([](Backend& backend, int rows, int cols) {
        const Random random(8, "retries");
        const RandomKey key = Random(random).next();
        const Guarded<float> out(backend, rows, cols);
        for (const float limit : {0.3F, rows * cols < 200 ? 0.0F : 0.9F}) {
            draw_below(backend, out, limit, random);
            const auto accepted = [&](int r, int c) {
                int attempt = 0;
                while (attempt < 255 && philox::uniform(key, r, c, 2 * attempt) >= limit) {
                    ++attempt;
                }
                return philox::uniform(key, r, c, 2 * attempt + 1);
            };
            CHECK(out.read() == table(rows, cols, accepted));
        }
    });
}
