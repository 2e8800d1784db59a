#include "convolution.hpp"

#include <harmonium/compute/kernel.hpp>
#include <harmonium/compute/ops.hpp>

// With lines as long as the picture's, each weight joins the two layers at a fixed offset, so a loop can run over a
// whole picture. The places past a map's own width are thrown away, or hold zeros.
namespace harmonium::conv {
namespace {

/// A step of a loop takes so many weights or pictures, and zeros fill the last.
constexpr int group = 4;
/// Pictures go in turns, whose wide maps stay in the cache.
constexpr int places_in_turn = 1 << 18;

int groups_in(int count) { return (count + group - 1) / group; }

/// A row for each picture and filter.
struct Correlate {
    Matrix maps;
    ConstMatrix pictures;
    ConstMatrix taps;
    View<const int> offsets;
    HM_FN static float start(int /*row*/, int /*place*/) { return 0; }
    HM_FN float step(float sum, int row, int place, int k) const {
        const float* pixels = &pictures(row / taps.rows, place);
        const float* weights = &taps(row % taps.rows, group * k);
        const int* at = &offsets[group * k];
        return sum + ((weights[0] * pixels[at[0]] + weights[1] * pixels[at[1]]) +
                      (weights[2] * pixels[at[2]] + weights[3] * pixels[at[3]]));
    }
    HM_FN void finish(float sum, int row, int place) const { maps(row, place) = sum; }
};

struct Spread {
    Matrix pictures;
    ConstMatrix maps;
    ConstMatrix taps;
    View<const int> offsets;
    int reach;
    HM_FN static float start(int /*row*/, int /*pixel*/) { return 0; }
    HM_FN float step(float sum, int row, int pixel, int k) const {
        const int filter = k / (taps.cols / group);
        const int first = k % (taps.cols / group) * group;
        const float* units = &maps(row * taps.rows + filter, reach + pixel);
        const float* weights = &taps(filter, first);
        const int* at = &offsets[first];
        return sum + ((weights[0] * units[-at[0]] + weights[1] * units[-at[1]]) +
                      (weights[2] * units[-at[2]] + weights[3] * units[-at[3]]));
    }
    HM_FN void finish(float sum, int row, int pixel) const { pictures(row, pixel) = sum; }
};

/// A row for each filter and weight. It sums over the pictures, and leaves the places apart.
struct Products {
    Matrix out;
    ConstMatrix pictures;
    ConstMatrix maps;
    View<const int> offsets;
    int weights;
    int filters;
    bool add;
    HM_FN float start(int row, int place) const { return math::select(add, out(row, place), 0.0F); }
    HM_FN float product(int row, int place, int picture) const {
        const int held = picture < pictures.rows ? picture : 0;
        return (picture < pictures.rows ? 1.0F : 0.0F) * pictures(held, place + offsets[row % weights]) *
               maps(held * filters + row / weights, place);
    }
    HM_FN float step(float sum, int row, int place, int k) const {
        return sum + ((product(row, place, group * k) + product(row, place, group * k + 1)) +
                      (product(row, place, group * k + 2) + product(row, place, group * k + 3)));
    }
    HM_FN void finish(float sum, int row, int place) const { out(row, place) = sum; }
};

struct Entry {
    ConstMatrix values;
    HM_FN float operator()(int row, int col) const { return values(row, col); }
};

struct AddSums {
    Matrix out;
    View<const double> sums;
    HM_FN void operator()(int weight, int filter) const {
        out(weight, filter) += static_cast<float>(sums[filter * out.rows + weight]);
    }
};

/// A row for each line of each map of each picture.
template <bool Widens, class Wide, class Narrow> struct CopyLines {
    Wide wide;
    Narrow narrow;
    ImageShape map;
    int filters;
    int width;
    HM_FN void operator()(int row, int col) const {
        const int lines = filters * map.height;
        auto& in_wide = wide(row / map.height, row % map.height * width + col);
        auto& in_narrow = narrow(row / lines, row % lines * map.width + col);
        if constexpr (Widens) {
            in_wide = in_narrow;
        } else {
            in_narrow = in_wide;
        }
    }
};

int pictures_in_turn(int places) { return group * groups_in(std::max(places_in_turn / places, 1)); }

template <class Work> void in_turns(int pictures, int places, const Work& work) {
    const int most = pictures_in_turn(places);
    for (int first = 0; first < pictures; first += most) {
        work(first, std::min(most, pictures - first));
    }
}

} // namespace

Convolution::Convolution(Backend& backend, ImageShape picture, ImageShape filter, int filters)
    : Wiring(filter.height * filter.width, filters,
             (picture.height - filter.height + 1) * (picture.width - filter.width + 1)),
      backend_(backend), picture_(picture), map_{picture.height - filter.height + 1, picture.width - filter.width + 1},
      reach_((filter.height - 1) * picture.width + filter.width - 1), span_(picture.height * picture.width - reach_),
      offsets_(backend), taps_(backend, filters, group * groups_in(rows())), maps_(backend), wide_(backend),
      sums_(backend, rows() * filters) {
    std::vector<int> offsets(taps_.cols());
    for (int weight = 0; weight < rows(); ++weight) {
        offsets[weight] = weight / filter.width * picture.width + weight % filter.width;
    }
    offsets_.assign(offsets);
    fill(backend, taps_, 0);
    wide_.resize(pictures_in_turn(filters * span_) * filters, span_ + 2 * reach_);
    fill(backend, wide_, 0);
}

ConstMatrix Convolution::taps_of(ConstMatrix stored) const {
    transpose(backend_, taps_.view().col_range(0, rows()), stored);
    return taps_;
}

ConstMatrix Convolution::widened(ConstMatrix hidden) const {
    const Matrix maps = wide_.view().row_range(0, hidden.rows * cols());
    for_each(backend_, {maps.rows * map_.height, map_.width},
             CopyLines<true, Matrix, ConstMatrix>{maps.col_range(reach_, span_), hidden, map_, cols(), picture_.width});
    return maps;
}

void Convolution::to_hidden(ConstMatrix stored, ConstMatrix visible, Matrix out) const {
    const ConstMatrix taps = taps_of(stored);
    in_turns(out.rows, cols() * span_, [&](int first, int count) {
        maps_.resize(count * cols(), span_);
        fold(backend_, {maps_.rows(), span_, groups_in(rows())},
             Correlate{maps_, visible.row_range(first, count), taps, offsets_});
        for_each(
            backend_, {maps_.rows() * map_.height, map_.width},
            CopyLines<false, ConstMatrix, Matrix>{maps_, out.row_range(first, count), map_, cols(), picture_.width});
    });
}

void Convolution::to_visible(ConstMatrix stored, ConstMatrix hidden, Matrix out) const {
    const ConstMatrix taps = taps_of(stored);
    in_turns(out.rows, cols() * span_, [&](int first, int count) {
        fold(backend_, {count, out.cols, cols() * groups_in(rows())},
             Spread{out.row_range(first, count), widened(hidden.row_range(first, count)), taps, offsets_, reach_});
    });
}

void Convolution::add_gradient(ConstMatrix visible, ConstMatrix hidden, float scale, Matrix out) const {
    if (visible.rows == 0) {
        return;
    }
    maps_.resize(rows() * cols(), span_);
    in_turns(visible.rows, cols() * span_, [&](int first, int count) {
        fold(backend_, {maps_.rows(), span_, groups_in(count)},
             Products{maps_, visible.row_range(first, count),
                      widened(hidden.row_range(first, count)).col_range(reach_, span_), offsets_, rows(), cols(),
                      first > 0});
    });
    sum_rows(backend_, extent_of(maps_.view()), {.out = sums_, .scale = scale}, Entry{maps_});
    for_each(backend_, extent_of(out), AddSums{out, sums_});
}

} // namespace harmonium::conv
