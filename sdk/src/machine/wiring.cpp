#include <harmonium/compute/kernel.hpp>
#include <harmonium/machine/wiring.hpp>

namespace harmonium {
namespace {

/// In float64, so that equal values stay as they are.
struct RunMeans {
    Matrix out;
    ConstMatrix values;
    int count;
    HM_FN static double start(int /*row*/, int /*run*/) { return 0; }
    HM_FN double step(double sum, int row, int run, int k) const { return sum + values(row, run * count + k); }
    HM_FN void finish(double sum, int row, int run) const { out(row, run) = static_cast<float>(sum / count); }
};

struct FillRuns {
    Matrix values;
    ConstMatrix means;
    int count;
    HM_FN void operator()(int line, int k) const {
        values(line / means.cols, line % means.cols * count + k) = means(line / means.cols, line % means.cols);
    }
};

struct Indicate {
    Matrix out;
    View<const int> units;
    HM_FN void operator()(int row, int col) const { out(row, col) = math::select(col == units[row], 1.0F, 0.0F); }
};

} // namespace

void average_runs(Matrix values, int count, Array<float>& scratch) {
    if (count > 1) {
        scratch.resize(values.rows, values.cols / count);
        fold(scratch.backend(), {scratch.rows(), scratch.cols(), count}, RunMeans{scratch, values, count});
        for_each(scratch.backend(), {scratch.rows() * scratch.cols(), count}, FillRuns{values, scratch, count});
    }
}

void write_indicators(Backend& backend, Matrix out, View<const int> units) {
    for_each(backend, extent_of(out), Indicate{out, units});
}

} // namespace harmonium
