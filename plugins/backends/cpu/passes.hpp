#pragma once

#include "panel.hpp"

// The innermost loops of a product. Both kinds sum each element in the order of k.
namespace harmonium::cpu {

/// One panel's share of a tile of the output.
struct Pass {
    Matrix out;
    /// The panel's values, from the output's first column on.
    const float* panel;
    int depth;
    /// For each row, the panel rows whose factor is not zero; null for a dense factor.
    const std::uint64_t* selections;
    /// The left factor's entry for row r and panel row k is factors[r * row_step + k * depth_step].
    const float* factors;
    std::int64_t row_step;
    std::int64_t depth_step;
    bool overwrite;
};

/// A row of the output, in registers.
template <class Set, int Vectors> struct Sums {
    static constexpr int last = (Vectors - 1) * Set::width;
    std::array<Lanes<Set>, Vectors> lanes{};

    HM_FN void load(const Pass& pass, int row) {
        if (pass.overwrite) {
            return;
        }
#pragma GCC unroll 8
        for (int vector = 0; vector < Vectors - 1; ++vector) {
            lanes[vector].load(&pass.out(row, vector * Set::width));
        }
        Set::load_first(&pass.out(row, last), pass.out.cols - last, lanes[Vectors - 1].values);
    }

    HM_FN void add(float factor, const float* values) {
#pragma GCC unroll 8
        for (int vector = 0; vector < Vectors; ++vector) {
            Lanes<Set> term;
            term.load(values + vector * Set::width);
            lanes[vector].values += factor * term.values;
        }
    }

    HM_FN void store(const Pass& pass, int row) const {
#pragma GCC unroll 8
        for (int vector = 0; vector < Vectors - 1; ++vector) {
            lanes[vector].store(&pass.out(row, vector * Set::width));
        }
        Set::store_first(&pass.out(row, last), pass.out.cols - last, lanes[Vectors - 1].values);
    }
};

template <class Set, int Vectors, bool Binary> HM_FN void add_selected_rows(const Pass pass) {
    for (int row = 0; row < pass.out.rows; ++row) {
        std::uint64_t selected = pass.selections[row];
        if (selected == 0 && !pass.overwrite) {
            continue;
        }
        Sums<Set, Vectors> sums;
        sums.load(pass, row);
        for (; selected != 0; selected &= selected - 1) {
            const std::int64_t k = std::countr_zero(selected);
            sums.add(Binary ? 1 : pass.factors[row * pass.row_step + k * pass.depth_step],
                     pass.panel + k * Panel<Set>::stride);
        }
        sums.store(pass, row);
    }
}

/// Several rows at once, so that each vector of the panel is loaded once for all of them.
template <class Set, int Vectors, int Rows = std::min(Set::registers * 3 / 4 / Vectors, 8)>
HM_FN void add_all_rows(const Pass pass, int row = 0) {
    for (; row + Rows <= pass.out.rows; row += Rows) {
        std::array<Sums<Set, Vectors>, Rows> sums;
#pragma GCC unroll 8
        for (int line = 0; line < Rows; ++line) {
            sums[line].load(pass, row + line);
        }
        const float* factors = pass.factors + row * pass.row_step;
        for (int k = 0; k < pass.depth; ++k, factors += pass.depth_step) {
#pragma GCC unroll 8
            for (int line = 0; line < Rows; ++line) {
                sums[line].add(factors[line * pass.row_step], pass.panel + k * Panel<Set>::stride);
            }
        }
#pragma GCC unroll 8
        for (int line = 0; line < Rows; ++line) {
            sums[line].store(pass, row + line);
        }
    }
    if constexpr (Rows > 1) {
        add_all_rows<Set, Vectors, 1>(pass, row);
    }
}

template <class Set, int Vectors = panel_vectors> HM_FN void run_sparse_pass(const Pass& pass, bool binary) {
    if constexpr (Vectors > 1) {
        if (pass.out.cols <= (Vectors - 1) * Set::width) {
            run_sparse_pass<Set, Vectors - 1>(pass, binary);
            return;
        }
    }
    binary ? add_selected_rows<Set, Vectors, true>(pass) : add_selected_rows<Set, Vectors, false>(pass);
}

template <class Set, int Vectors> HM_FN void run_dense_part(const Pass& pass) {
    if constexpr (Vectors > 1) {
        if (pass.out.cols <= (Vectors - 1) * Set::width) {
            run_dense_part<Set, Vectors - 1>(pass);
            return;
        }
    }
    add_all_rows<Set, Vectors>(pass);
}

/// In parts that leave a register for each of their vectors beside the sums.
template <class Set> HM_FN void run_dense_pass(const Pass& pass) {
    constexpr int vectors = Set::registers / 8;
    for (int col = 0; col < pass.out.cols; col += vectors * Set::width) {
        Pass part = pass;
        part.out = pass.out.col_range(col, std::min(vectors * Set::width, pass.out.cols - col));
        part.panel += col;
        run_dense_part<Set, vectors>(part);
    }
}

} // namespace harmonium::cpu
