#pragma once

#include "support/fixtures.hpp"
#include "support/oracle.hpp"

#include <algorithm>
#include <harmonium/compute/array.hpp>
#include <memory>

namespace harmonium::test {

/// The back end under test, from HARMONIUM_TEST_BACKEND: a variant of the cpu back end, or "cuda".
const std::string& target();
bool target_is_device();

/// A host with the back end under test. If this machine lacks that, the program ends as a skipped test. A cpu keeps to
/// the general kernels unless the options name a precision.
std::unique_ptr<Session> target_session(int threads = 2, Settings options = {});
/// A host with the plainest back end, to compare with.
std::unique_ptr<Session> reference_session();

/// Checks that each |actual - expected| is at most `tolerance` times the larger of 1 and |expected|.
void check_close(const Doubles& actual, const Doubles& expected, double tolerance);

template <class T> Doubles doubles_of(Backend& backend, View<T> view) {
    const auto values = download(backend, view);
    return {values.begin(), values.end()};
}

/// Seeded normals, each of which is kept with probability `density` and is 0 otherwise.
std::vector<float> random_values(std::size_t count, std::uint64_t seed, float density = 1);

/// A matrix in a back end with an odd stride, an unaligned start, and guard values all around.
template <class T> class Guarded {
  public:
    /// Without values, the matrix itself holds guard values too.
    Guarded(Backend& backend, int rows, int cols, const std::vector<T>& values = {}) : whole_(backend) {
        const int stride = (cols + 2) | 1;
        whole_.assign(std::vector<T>(static_cast<std::size_t>(rows + 2) * stride, guard));
        view_ = {whole_.view().data + stride + 1, rows, cols, stride};
        if (!values.empty()) {
            upload(backend, view_, view_of(values, rows, cols));
        }
    }

    View<T> view() const { return view_; }
    operator View<T>() const { return view_; }
    operator View<const T>() const { return view_; }

    /// The dense rows, after a check of the guards.
    Doubles read() const {
        const std::vector<T> whole = whole_.to_host();
        Doubles values;
        int spoiled = 0;
        for (std::int64_t index = 0; index < std::ssize(whole); ++index) {
            const std::int64_t row = index / view_.stride - 1;
            const std::int64_t col = index % view_.stride - 1;
            if (row >= 0 && row < view_.rows && col >= 0 && col < view_.cols) {
                values.push_back(whole[index]);
            } else if (whole[index] != guard) {
                ++spoiled;
            }
        }
        CHECK(spoiled == 0);
        return values;
    }

  private:
    static constexpr T guard = -777'777'777;

    Array<T> whole_;
    View<T> view_;
};

/// `entry(row, col)` as dense rows.
template <class Entry> Doubles table(int rows, int cols, const Entry& entry) {
    Doubles values;
    for (int row = 0; row < rows; ++row) {
        for (int col = 0; col < cols; ++col) {
            values.push_back(entry(row, col));
        }
    }
    return values;
}

} // namespace harmonium::test
