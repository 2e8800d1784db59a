#pragma once

#include "panel.hpp"

// The innermost loops of a product. None makes an element depend on the tile that it lies in.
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
            Set::multiply_add(factor, term.values, lanes[vector].values);
        }
    }

    HM_FN void add(const float* values) {
#pragma GCC unroll 8
        for (int vector = 0; vector < Vectors; ++vector) {
            Lanes<Set> term;
            term.load(values + vector * Set::width);
            lanes[vector].values += term.values;
            Set::settle(lanes[vector].values);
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
            const float* values = in_one_register(pass.panel + k * Panel<Set>::stride);
            Binary ? sums.add(values) : sums.add(pass.factors[row * pass.row_step + k * pass.depth_step], values);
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

/// The method of four Russians: all 16 sums of each four panel rows are tabulated, and shared by the rows
/// of the output. A row then takes 16 additions however many of its 64 bits are set, and no branch.
template <class Set, int Vectors> HM_FN void add_tabulated_rows(const Pass pass) {
    constexpr int groups = panel_rows / 4;
    constexpr int entry = Vectors * Set::width;
    alignas(64) std::array<float, static_cast<std::size_t>(groups) * 16 * entry> table;
    for (int group = 0; group < groups; ++group) {
        for (int col = 0; col < entry; col += Set::width) {
            std::array<Lanes<Set>, 16> sums;
            sums[0].values = typename Set::Vector{};
#pragma GCC unroll 4
            for (int bit = 0; bit < 4; ++bit) {
                Lanes<Set> term{};
                if (4 * group + bit < pass.depth) {
                    term.load(pass.panel + (4 * group + bit) * Panel<Set>::stride + col);
                }
                const int known = 1 << bit;
#pragma GCC unroll 8
                for (int lower = 0; lower < known; ++lower) {
                    sums[known + lower].values = sums[lower].values + term.values;
                }
            }
#pragma GCC unroll 16
            for (int index = 0; index < 16; ++index) {
                sums[index].store(&table[(group * 16 + index) * entry + col]);
            }
        }
    }
    for (int row = 0; row < pass.out.rows; ++row) {
        const std::uint64_t selected = pass.selections[row];
        Sums<Set, Vectors> sums;
        sums.load(pass, row);
#pragma GCC unroll 16
        for (int group = 0; group < groups; ++group) {
            sums.add(in_one_register(table.data() + (selected >> 4 * group & 15U) * entry) + group * 16 * entry);
        }
        sums.store(pass, row);
    }
}

/// Runs a pass that is at most `Vectors` wide, with the loop for just its width.
template <class Set, Method How, int Vectors> HM_FN void run_part(const Pass& pass) {
    if constexpr (Vectors > 1) {
        if (pass.out.cols <= (Vectors - 1) * Set::width) {
            run_part<Set, How, Vectors - 1>(pass);
            return;
        }
    }
    Set::apart([&] {
        if constexpr (How == Method::dense) {
            add_all_rows<Set, Vectors>(pass);
        } else if constexpr (How == Method::tabulated) {
            add_tabulated_rows<Set, Vectors>(pass);
        } else {
            add_selected_rows<Set, Vectors, How == Method::binary>(pass);
        }
    });
}

template <class Set, Method How, int Vectors> HM_FN void run_in_parts(const Pass& pass) {
    for (int col = 0; col < pass.out.cols; col += Vectors * Set::width) {
        Pass part = pass;
        part.out = pass.out.col_range(col, std::min(Vectors * Set::width, pass.out.cols - col));
        part.panel += col;
        run_part<Set, How, Vectors>(part);
    }
}

template <class Set> HM_FN void run_pass(const Pass& pass, Method method) {
    switch (method) {
    case Method::dense: // leaves a register for each vector of a panel row, beside the sums
        return run_in_parts<Set, Method::dense, Set::registers / 8>(pass);
    case Method::tabulated: // keeps the table to 32 KiB
        return run_in_parts<Set, Method::tabulated, 32 / Set::width>(pass);
    case Method::binary:
        return run_part<Set, Method::binary, panel_vectors>(pass);
    case Method::sparse:
        return run_part<Set, Method::sparse, panel_vectors>(pass);
    }
}

} // namespace harmonium::cpu
