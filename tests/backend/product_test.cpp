#include "target.hpp"

#include <cmath>
#include <deque>
#include <harmonium/compute/ops.hpp>

using namespace harmonium;
using namespace harmonium::test;

namespace {

struct Term {
    int depth;
    /// The share of the left factor that is not zero.
    float density = 1;
    bool binary = false;
    bool transpose_left = false;
    bool transpose_right = false;
    float scale = 1;
    /// If not 0, each row of the left factor is zero but for this many entries around its middle.
    int band = 0;
};

struct Problem {
    int rows;
    int cols;
    std::vector<Term> terms;
    bool add = false;

    std::vector<float> start() const {
        const std::size_t count = static_cast<std::size_t>(rows) * cols;
        return add ? random_values(count, 99) : std::vector<float>(count, NAN);
    }

    std::vector<float> left(const Term& term) const {
        std::vector<float> values =
            random_values(static_cast<std::size_t>(rows) * term.depth, &term - terms.data(), term.density);
        for (float& value : values) {
            value = term.binary && value != 0 ? 1 : value;
        }
        for (int index = 0; term.band > 0 && index < std::ssize(values); ++index) {
            const int from_middle = index % term.depth - term.depth / 2 + 8;
            values[index] = from_middle >= 0 && from_middle < term.band ? values[index] : 0;
        }
        return values;
    }

    std::vector<float> right(const Term& term) const {
        return random_values(static_cast<std::size_t>(cols) * term.depth, 50 + (&term - terms.data()));
    }

    Doubles expected() const {
        const std::vector<float> first = start();
        Doubles out = add ? Doubles(first.begin(), first.end()) : Doubles(first.size());
        for (const Term& term : terms) {
            const std::vector<float> x = left(term);
            const std::vector<float> y = right(term);
            for (int r = 0; r < rows; ++r) {
                for (int k = 0; k < term.depth; ++k) {
                    const double factor =
                        double{term.scale} * x[term.transpose_left ? k * rows + r : r * term.depth + k];
                    for (int c = 0; factor != 0 && c < cols; ++c) {
                        out[r * cols + c] += factor * y[term.transpose_right ? c * term.depth + k : k * cols + c];
                    }
                }
            }
        }
        return out;
    }

    Doubles run(Backend& backend) const {
        std::deque<Guarded<float>> factors;
        const auto place = [&](int height, int width, bool transposed, const std::vector<float>& values) {
            return factors.emplace_back(backend, transposed ? width : height, transposed ? height : width, values)
                .view();
        };
        std::vector<Product> products;
        products.reserve(terms.size());
        for (const Term& term : terms) {
            products.push_back({place(rows, term.depth, term.transpose_left, left(term)),
                                place(term.depth, cols, term.transpose_right, right(term)), term.transpose_left,
                                term.transpose_right, term.scale});
        }
        const Guarded<float> out(backend, rows, cols, start());
        backend.multiply(out, products, add);
        return out.read();
    }
};

/// Checks a problem against float64, and for the same bytes on every run and at every thread count.
class Checker {
  public:
    Checker() {
        for (int threads = 1; threads <= 3; ++threads) {
            sessions_.push_back(target_session(threads));
        }
    }

    void operator()(const Problem& problem) const {
        INFO(problem.rows, " x ", problem.cols, ", add ", problem.add);
        int depth = 1;
        for (const Term& term : problem.terms) {
            depth += term.depth;
        }
        const Doubles first = problem.run(sessions_.front()->backend());
        // Each of `depth` additions rounds a sum of about sqrt(depth), at random.
        check_close(first, problem.expected(), 4e-7 * (depth + 4));
        for (const auto& session : std::span(sessions_).subspan(1)) {
            CHECK(problem.run(session->backend()) == first);
        }
    }

  private:
    std::vector<std::unique_ptr<Session>> sessions_;
};

constexpr std::array<std::pair<float, bool>, 6> densities{
    {{0, true}, {0.15F, true}, {0.15F, false}, {0.6F, false}, {0.85F, true}, {1, false}}};

void check_every_form(const Checker& check, int rows, int cols, int depth) {
    int form = 0;
    for (const auto& kind : densities) {
        for (const int transposes : {0, 1, 2, 3}) {
            INFO("depth ", depth, ", density ", kind.first, ", binary ", kind.second, ", transposes ", transposes);
            const float scale = form % 2 == form / 4 % 2 ? 1 : -0.5F;
            const Term term{depth, kind.first, kind.second, transposes % 2 == 1, transposes / 2 == 1, scale};
            check({rows, cols, {term}, form++ % 3 == 1});
        }
    }
}

} // namespace

TEST_CASE("small and empty products, in every form") {
    const Checker check;
    for (const auto& [rows, cols, depth] : std::vector<std::array<int, 3>>{
             {0, 3, 2}, {3, 0, 2}, {3, 2, 0}, {1, 1, 1}, {1, 17, 5}, {17, 1, 5}, {5, 17, 1}, {7, 5, 3}, {3, 33, 65}}) {
        check_every_form(check, rows, cols, depth);
    }
}

TEST_CASE("products on both sides of a word and a panel, in every form") {
    const Checker check;
    for (const auto& [rows, cols, depth] :
         std::vector<std::array<int, 3>>{{63, 127, 64}, {64, 128, 63}, {65, 129, 129}, {1031, 9, 23}}) {
        check_every_form(check, rows, cols, depth);
    }
}

TEST_CASE("products at every width of a panel's last vectors") {
    const Checker check;
    for (int cols = 1; cols <= 136; cols += 3) {
        check({3,
               cols,
               {{.depth = 19, .density = 0.4F, .binary = cols % 2 == 0, .transpose_right = cols % 4 < 2}},
               cols % 5 < 2});
    }
}

TEST_CASE("products large enough for threads to share") {
    const Checker check;
    check({101, 397, {{.depth = 211, .density = 0.15F, .binary = true}}});
    check({101, 397, {{.depth = 211, .density = 0.3F, .transpose_right = true}}, true});
    check({211, 263, {{.depth = 101, .density = 0.3F, .binary = true, .transpose_left = true}}});
    check({331, 337, {{.depth = 67}}});
    check({331, 337, {{.depth = 67, .transpose_left = true, .transpose_right = true, .scale = 0.5F}}, true});
    check({3, 1501, {{.depth = 131, .transpose_right = true}}});
    check({32, 500, {{.depth = 4096, .band = 91}}});
    for (const float density : {0.01F, 0.15F, 0.5F}) {
        check({37, 331, {{.depth = 611, .density = density, .binary = true}}, density > 0.1F});
    }
}

TEST_CASE("sums of no, sparse, dense and empty terms") {
    const Checker check;
    const Term binary{.depth = 70, .density = 0.2F, .binary = true, .transpose_left = true, .scale = 0.01F};
    const Term sparse{.depth = 33, .density = 0.3F, .transpose_right = true, .scale = -1};
    const Term full{.depth = 21, .transpose_left = true, .scale = 0.5F};
    const Term zeros{.depth = 9, .density = 0};
    const Term empty{.depth = 0};
    for (const std::vector<Term>& terms : std::vector<std::vector<Term>>{{},
                                                                         {empty, empty},
                                                                         {binary, binary},
                                                                         {full, full},
                                                                         {binary, full},
                                                                         {zeros, sparse},
                                                                         {empty, full, sparse, zeros, binary}}) {
        check({67, 131, terms, false});
        check({67, 131, terms, true});
    }
}

TEST_CASE("a factor may repeat one row") {
    const auto session = target_session();
    Backend& backend = session->backend();
    const Guarded<float> row(backend, 1, 3, {1, 2, 4});
    const Guarded<float> square(backend, 3, 3, {1, 2, 3, 4, 5, 6, 7, 8, 9});
    const Guarded<float> out(backend, 3, 3);
    multiply(backend, out, {.left = row.view().repeated(3), .right = square});
    CHECK(out.read() == Doubles{37, 44, 51, 37, 44, 51, 37, 44, 51});
    multiply(backend, out, {.left = square, .right = row.view().repeated(3)});
    CHECK(out.read() == Doubles{6, 12, 24, 15, 30, 60, 24, 48, 96});
    multiply(backend, out.view().row(0), {.left = row.view().repeated(1), .right = square, .transpose_right = true});
    CHECK(doubles_of(backend, out.view().row(0)) == Doubles{17, 38, 59});
}
