#include "product.hpp"

#include "panel.hpp"
#include "tables.hpp"

#include <numeric>

namespace harmonium::cpu {
namespace {

constexpr int side = Pattern::word_bits;
constexpr int widest_floats = widest_part * Avx512::width;

int middle_of(int size) { return divide_up(size, side) / 2 * side; }

/// One term's share of a tile.
template <class Set> class TileProduct {
  public:
    HM_FN TileProduct(Matrix whole, const Term& term, bool add, const Tile& tile, Workspace& space)
        : term_(term), product_(term.product), tile_(tile), add_(add), all_rows_(whole.rows),
          out_(own_columns(whole.row_range(tile.first_row, tile.end_row - tile.first_row))),
          words_(term.pattern->words(whole.rows, product_.depth()).col_range(tile.first_row, out_.rows)),
          lists_(space.lists.shaped(1, StepLists::capacity).data) {}

    HM_FN void run(CpuVariant variant) {
        RowSet grouped;
        RowSet plain;
        const std::optional<Census> census = term_.census;
        if (census && census->is_binary) {
            RowSet& all = census->is_grouped ? grouped : plain;
            all.count = out_.rows;
            std::iota(all.rows.begin(), all.rows.begin() + all.count, 0);
            add_rows(grouped, plain, census->density * plain.count, true);
            return;
        }
        term_.pattern->describe(variant, product_, tile_, rows_.data());
        std::int64_t ones = 0;
        bool only_adds = true;
        for (int row = 0; row < out_.rows; ++row) {
            const Pattern::Row& own = rows_[row];
            if (own.is_binary && !census && is_worth_tables(own.ones, product_.depth(), all_rows_)) {
                grouped.add(row);
            } else {
                plain.add(row);
                ones += own.ones;
                only_adds = only_adds && own.is_binary;
            }
        }
        add_rows(grouped, plain, static_cast<double>(ones) / product_.depth(), only_adds);
    }

  private:
    template <class T> HM_FN View<T> own_columns(View<T> whole) const {
        return whole.col_range(tile_.first_col, tile_.end_col - tile_.first_col);
    }

    /// Calls `visit(first, count, words)` for even runs of steps.
    template <class Visit> HM_FN void in_blocks(const Visit& visit) const {
        const int size = divide_up(words_.rows, divide_up(words_.rows, most_steps / side));
        for (int word = 0; word < words_.rows; word += size) {
            const auto words = words_.row_range(word, std::min(size, words_.rows - word));
            visit(word * side, std::min(size * side, product_.depth() - word * side), words);
        }
    }

    /// `uses` is how many of the plain rows take a step, on average.
    HM_FN void add_rows(const RowSet& grouped, const RowSet& plain, double uses, bool only_adds) {
        const bool is_dense = plain.count > 2 && 2 * uses > plain.count;
        // A panel pays where each of its rows is used several times.
        if (grouped.count == 0 && only_adds && product_.scale == 1 && !product_.transpose_right &&
            term_.steps == Steps::all && uses < 4) {
            in_blocks([&](int first, int steps, View<const std::uint64_t> words) {
                const Part<Set> part{out_, own_columns(product_.right.row_range(first, steps)), &plain,
                                     add_ || first > 0};
                add_listed_rows(part, StepLists(lists_, plain, words));
            });
            return;
        }
        const Factors factors = product_.transpose_left
                                    ? Factors{&product_.left(0, tile_.first_row), 1, product_.left.stride}
                                    : Factors{&product_.left(tile_.first_row, 0), product_.left.stride, 1};
        in_panels(
            [&](Part<Set> part, int word) {
                part.set = &plain;
                if (is_dense) {
                    add_all_rows(part, factors.from(word * side));
                } else if (only_adds) {
                    add_selected_rows(part, &words_(word, 0));
                } else {
                    add_selected_rows(part, &words_(word, 0), factors.from(word * side));
                }
                part.set = &grouped;
                add_grouped_rows(part, &words_(word, 0));
            },
            is_dense || grouped.count > 0);
    }

    /// Calls `visit(part, word)` with each panel of the tile's steps.
    template <class Visit> HM_FN void in_panels(const Visit& visit, bool needs_all_rows) const {
        const bool takes_first_half =
            (term_.steps == Steps::near) == (tile_.first_col < middle_of(product_.right.cols));
        const int middle = middle_of(product_.depth()) / side;
        const int first_word = term_.steps == Steps::all || takes_first_half ? 0 : middle;
        const int end_word = term_.steps == Steps::all || !takes_first_half ? words_.rows : middle;
        Panel<Set> panel;
        in_even_runs<Set>(out_.cols, widest_part, [&](int col, int cols) {
            for (int word = first_word; word < end_word; ++word) {
                const int steps = std::min(side, product_.depth() - word * side);
                const std::uint64_t needed = needs_all_rows ? ~std::uint64_t{0} >> (side - steps)
                                                            : std::reduce(&words_(word, 0), &words_(word, words_.cols),
                                                                          std::uint64_t{0}, std::bit_or());
                const bool add = add_ || word > first_word;
                if (needed == 0 && add) {
                    continue;
                }
                const ConstMatrix right = product_.right;
                Set::apart([&panel, right, needed, steps, cols, first = word * side, at = tile_.first_col + col,
                            scale = product_.scale, is_transposed = product_.transpose_right] {
                    is_transposed ? panel.pack_transposed(right.row_range(at, cols).col_range(first, steps), scale)
                                  : panel.pack(right.row_range(first, steps).col_range(at, cols), scale, needed);
                });
                visit(Part<Set>{out_.col_range(col, cols), panel.view(steps, cols), nullptr, add}, word);
            }
        });
    }

    const Term& term_;
    const Product& product_;
    Tile tile_;
    bool add_;
    int all_rows_;
    Matrix out_;
    View<const std::uint64_t> words_;
    std::uint16_t* lists_;
    std::array<Pattern::Row, most_tile_rows> rows_;
};

} // namespace

Workspace::Workspace() { lists.shaped(1, StepLists::capacity); }

bool has_small_weights(std::span<const Product> products) {
    constexpr std::int64_t most = 1 << 17;
    std::int64_t weights = 0;
    for (const Product& product : products) {
        weights += product.right.size();
    }
    return weights <= most;
}

Tiling product_tiling(Matrix out, std::span<const Product> products, int threads) {
    constexpr int widest = 1024;
    const bool is_small = has_small_weights(products);
    const bool by_rows =
        products.front().transpose_left ? goes_by_rows(out.rows, out.cols) : out.rows >= (is_small ? 8 : 256) * threads;
    const int sharers = by_rows ? 1 : std::clamp(out.cols / 96, 1, threads);
    const int strips = is_small ? sharers : divide_up(divide_up(out.cols, widest), sharers) * sharers;
    const int owners = threads / sharers;
    const int bands = divide_up(divide_up(out.rows, most_tile_rows), owners) * owners;
    // Narrow strips let a thread that is ahead help the others.
    const int panels = divide_up(out.cols, widest_floats);
    if (!is_small && threads > 1 && panels > strips) {
        return {out.rows, out.cols, panels, std::min(bands, out.rows), widest_floats};
    }
    return {out.rows, out.cols, strips, std::min(bands, out.rows)};
}

bool is_better_crosswise(Matrix out, std::span<const Product> products) {
    const Product& product = products.front();
    return products.size() == 1 && !product.transpose_right && !product.transpose_left &&
           !has_small_weights(products) && is_tall(product.depth()) && out.cols >= 2 * side &&
           product.depth() >= 3 * out.rows;
}

void multiply_tile(CpuVariant variant, Matrix out, std::span<const Term> terms, bool add, const Tile& tile,
                   Workspace& space) {
    with_set(variant, [&]<class Set>(Set) {
        const int middle = terms.front().steps == Steps::all
                               ? tile.end_col
                               : std::clamp(middle_of(out.cols), tile.first_col, tile.end_col);
        for (const Tile& half : {Tile{tile.first_row, tile.end_row, tile.first_col, middle},
                                 Tile{tile.first_row, tile.end_row, middle, tile.end_col}}) {
            for (const Term& term : half.first_col < half.end_col ? terms : terms.first(0)) {
                TileProduct<Set>(out, term, add || &term != terms.data(), half, space).run(variant);
            }
        }
    });
}

} // namespace harmonium::cpu
