#pragma once

#include "lists.hpp"
#include "tiling.hpp"
#include "vectors.hpp"

#include <bit>

// The innermost loops of a product. None makes an element depend on its tile.
namespace harmonium::cpu {

/// out (+)= left * right, for some of a tile's rows and a few vectors of its columns.
template <class Set> struct Part {
    Matrix out;
    ConstMatrix right;
    const RowSet* set;
    bool add;

    HM_FN Part columns(int first, int count) const {
        return {out.col_range(first, count), right.col_range(first, count), set, add};
    }
};

/// A row of the output, in registers. Its last vector has `tail` lanes.
template <class Set, int Vectors> struct Sums {
    static constexpr int last = Vectors - 1;
    std::array<Lanes<Set>, Vectors> lanes{};

    HM_FN static int tail_of(const Part<Set>& part) { return part.out.cols - last * Set::width; }

    HM_FN void load(const float* values, int tail) {
#pragma GCC unroll 12
        for (int vector = 0; vector < last; ++vector) {
            lanes[vector].load(values + vector * Set::width);
        }
        Set::load_first(values + last * Set::width, tail, lanes[last].values);
    }

    HM_FN void add(const float* values, int tail) {
#pragma GCC unroll 12
        for (int vector = 0; vector < Vectors; ++vector) {
            Lanes<Set> term;
            vector < last ? term.load(values + vector * Set::width)
                          : Set::load_first(values + last * Set::width, tail, term.values);
            lanes[vector].values += term.values;
            Set::settle(lanes[vector]);
        }
    }

    HM_FN void add(float factor, const Sums& term) {
#pragma GCC unroll 12
        for (int vector = 0; vector < Vectors; ++vector) {
            Set::multiply_add(factor, term.lanes[vector].values, lanes[vector].values);
        }
    }

    HM_FN void start(const Part<Set>& part, int row, bool from_out) {
        if (from_out) {
            load(&part.out(row, 0), tail_of(part));
        }
    }

    HM_FN void store(const Part<Set>& part, int row) const {
        float* out = &part.out(row, 0);
#pragma GCC unroll 12
        for (int vector = 0; vector < last; ++vector) {
            lanes[vector].store(out + vector * Set::width);
        }
        Set::store_first(out + last * Set::width, tail_of(part), lanes[last].values);
    }
};

/// Calls `loop(Count<N>(), part)` with the N that is the part's width in vectors.
template <int N> using Count = std::integral_constant<int, N>;
template <int Most, class Set, class Loop> HM_FN void with_width(const Part<Set>& part, const Loop& loop) {
    if constexpr (Most > 1) {
        if (part.out.cols <= (Most - 1) * Set::width) {
            with_width<Most - 1>(part, loop);
            return;
        }
    }
    Set::apart([&] { loop(Count<Most>(), Part<Set>(part)); });
}

/// Calls `visit(first, count)` for even runs of whole cache lines, each of at most `most` vectors.
template <class Set, class Visit> HM_FN void in_even_runs(int cols, int most, const Visit& visit) {
    const int unit = std::min(Buffer<float>::line, most * Set::width);
    const int units = divide_up(cols, unit);
    const int runs = divide_up(units, most * Set::width / unit);
    for (int run = 0, first = 0; run < runs; ++run) {
        const int count = std::min((units / runs + (run < units % runs ? 1 : 0)) * unit, cols - first);
        visit(first, count);
        first += count;
    }
}

template <int Most, class Set, class Loop> HM_FN void in_parts(const Part<Set>& whole, const Loop& loop) {
    if (whole.set->count > 0) {
        in_even_runs<Set>(whole.out.cols, Most,
                          [&](int first, int count) { with_width<Most>(whole.columns(first, count), loop); });
    }
}

/// Wide enough to hide the latency of an addition.
inline constexpr int widest_part = 8;

/// Adds the rows of the right factor that the lists name, from where they lie.
template <class Set> HM_FN void add_listed_rows(const Part<Set>& whole, const StepLists& lists) {
    in_parts<widest_part>(whole, [&lists]<int Vectors>(Count<Vectors>, const Part<Set> part) {
        const int tail = Sums<Set, Vectors>::tail_of(part);
        for (int index = 0; index < part.set->count; ++index) {
            const int row = part.set->rows[index];
            const std::uint16_t* end = lists.start(index + 1);
            if (lists.start(index) == end && part.add) {
                continue;
            }
            Sums<Set, Vectors> sums;
            sums.start(part, row, part.add);
            for (const std::uint16_t* step = lists.start(index); step != end; ++step) {
                sums.add(in_one_register(&part.right(*step, 0)), tail);
            }
            sums.store(part, row);
        }
    });
}

} // namespace harmonium::cpu
