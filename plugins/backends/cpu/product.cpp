#include "product.hpp"

#include "amx.hpp"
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
    HM_FN TileProduct(Matrix whole, const Term& term, bool add, const Tile& tile, int strip, Workspace& space)
        : term_(term), product_(term.product), tile_(tile), space_(space), add_(add), all_rows_(whole.rows),
          out_(own_columns(whole.row_range(tile.first_row, tile.end_row - tile.first_row))),
          words_(term.pattern->words(whole.rows, product_.depth()).col_range(tile.first_row, out_.rows)),
          last_words_(
              term.last.words.empty()
                  ? term.last.words
                  : term.last.words.row_range(strip * words_.rows, words_.rows).col_range(tile.first_row, out_.rows)),
          lists_(space.lists.shaped(1, StepLists::capacity).data) {}

    HM_FN void run(CpuVariant variant) {
        RowSet rounded;
        RowSet grouped;
        RowSet plain;
        const std::optional<Census> census = term_.census;
        if (census && census->is_binary && term_.rounded.values.empty()) {
            RowSet& all = census->is_grouped ? grouped : plain;
            all.count = out_.rows;
            std::iota(all.rows.begin(), all.rows.begin() + all.count, 0);
            in_floats(grouped, plain, census->density * plain.count, true);
            return;
        }
        term_.pattern->describe(variant, product_, tile_, rows_.data());
        std::int64_t ones = 0;
        bool only_adds = true;
        for (int row = 0; row < out_.rows; ++row) {
            const Pattern::Row& own = rows_[row];
            if (own.is_binary && !term_.rounded.values.empty()) {
                rounded.add(row);
            } else if (own.is_binary && !census && is_worth_tables(own.ones, product_.depth(), all_rows_)) {
                grouped.add(row);
            } else {
                plain.add(row);
                ones += own.ones;
                only_adds = only_adds && own.is_binary;
            }
        }
        if (rounded.count > 0 && term_.rounded.is_for_amx) {
            const RoundedFactor& right = term_.rounded;
            amx::multiply({out_, &rounded, words_, right.values.row_range(tile_.first_col / Avx512::width, 0),
                           right.steps + tile_.first_col, product_.scale, add_},
                          lists_);
        } else if (rounded.count > 0) {
            in_fixed_point(rounded);
        }
        if (rounded.count < out_.rows) {
            in_floats(grouped, plain, static_cast<double>(ones) / product_.depth(), only_adds);
        }
    }

  private:
    template <class T> HM_FN View<T> own_columns(View<T> whole) const {
        return whole.col_range(tile_.first_col, tile_.end_col - tile_.first_col);
    }

    /// Whether rows have too few ones to pay for a pass over their sums in each segment.
    HM_FN bool is_scattered(std::int64_t ones, int rows) const {
        return words_.rows > cached_words<Set> && 32 * ones < std::int64_t{rows} * product_.depth();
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
    HM_FN void in_floats(const RowSet& grouped, const RowSet& plain, double uses, bool only_adds) {
        const bool is_dense = plain.count > 2 && 2 * uses > plain.count;
        // A panel pays where each of its rows is used several times.
        if (grouped.count == 0 && only_adds && product_.scale == 1 && !product_.transpose_right &&
            term_.steps == Steps::all && uses < 4) {
            in_blocks([&](int first, int steps, View<const std::uint64_t> words) {
                const Part<Set> part{out_, own_columns(product_.right.row_range(first, steps)), &plain,
                                     add_ || first > 0};
                add_listed_rows<1>(part, StepLists(lists_, plain, words.rows, words.rows, words));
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

    /// Sorts the rows by their quickest way, and has those forget their last sums that do not start from them. Gives
    /// the listed rows' steps.
    HM_FN std::int64_t choose_ways(const RowSet& all, View<std::int16_t> sums, RowSet& grouped, RowSet& listed) {
        const bool remembers = !last_words_.empty();
        std::array<int, most_tile_rows> costs;
        int crowded = 0;
        std::int64_t steps = 0;
        for (int index = 0; index < all.count; ++index) {
            const int row = all.rows[index];
            int flips = 0;
            for (int word = 0; word < last_words_.rows; ++word) {
                flips += std::popcount(words_(word, row) ^ last_words_(word, row));
            }
            costs[index] = remembers ? std::min(flips, rows_[row].ones) : rows_[row].ones;
            crowded += is_worth_tables(costs[index], product_.depth(), most_tile_rows) ? 1 : 0;
        }
        for (int index = 0; index < all.count; ++index) {
            const int row = all.rows[index];
            const bool is_grouped = is_worth_tables(costs[index], product_.depth(), crowded);
            (is_grouped ? grouped : listed).add(row);
            steps += is_grouped ? 0 : costs[index];
            if (remembers && !is_grouped && costs[index] == rows_[row].ones) {
                std::fill_n(&sums(row, 0), sums.cols, 0);
                for (int word = 0; word < last_words_.rows; ++word) {
                    last_words_(word, row) = 0;
                }
            }
        }
        return steps;
    }

    HM_FN void in_fixed_point(const RowSet& all) {
        using Shorts = Fixed<Set>;
        const bool remembers = !last_words_.empty();
        const auto kept =
            remembers ? own_columns(term_.last.sums.row_range(tile_.first_row, out_.rows)) : View<std::int16_t>();
        RowSet grouped;
        RowSet listed;
        const std::int64_t listed_steps = choose_ways(all, kept, grouped, listed);
        const int segment = is_scattered(listed_steps, listed.count) ? StepLists::most_words : cached_words<Set>;
        in_blocks([&](int first, int steps, View<const std::uint64_t> words) {
            const auto before = [&](int word, int row) {
                return remembers ? last_words_(first / side + word, row) : 0;
            };
            const StepLists on(lists_, listed, words.rows, segment,
                               [&](int word, int row) { return words(word, row) & ~before(word, row); });
            const StepLists off(on.end(), listed, remembers ? words.rows : 0, StepLists::most_words,
                                [&](int word, int row) { return before(word, row) & ~words(word, row); });
            // Without sums to keep there is one block, so a part's sums need not outlast it.
            in_even_runs<Shorts>(out_.cols, remembers ? out_.cols : widest_part, [&](int col, int cols) {
                const auto sums = remembers ? kept.col_range(col, cols) : space_.sums.shaped(out_.rows, cols);
                const auto right = term_.rounded.values.row_range(first, steps).col_range(tile_.first_col + col, cols);
                add_listed_rows<1>(Part<Shorts>{sums, right, &listed, remembers}, on);
                if (!off.empty()) {
                    add_listed_rows<-1>(Part<Shorts>{sums, right, &listed, true}, off);
                }
                for (int step = 0; step < steps; step += side) {
                    const auto rows = right.row_range(step, std::min(side, steps - step));
                    add_grouped_rows(Part<Shorts>{sums, rows, &grouped, first + step > 0}, &words(step / side, 0));
                }
                if (first + steps == product_.depth()) {
                    convert(all, sums, col);
                }
            });
        });
        for (int word = 0; word < last_words_.rows; ++word) {
            for (int index = 0; index < all.count; ++index) {
                last_words_(word, all.rows[index]) = words_(word, all.rows[index]);
            }
        }
    }

    HM_FN void convert(const RowSet& set, View<const std::int16_t> sums, int first_col) const {
        const Matrix out = out_.col_range(first_col, sums.cols);
        const float* steps = term_.rounded.steps + tile_.first_col + first_col;
        Set::apart([&set, out, sums, steps, rows = rows_.data(), scale = product_.scale, add = add_] {
            for (int index = 0; index < set.count; ++index) {
                const int row = set.rows[index];
                const auto convert_vector = [&](int col, int count) {
                    Lanes<Set> step;
                    Lanes<Set> total{};
                    step.load(steps + col);
                    if (add) {
                        Set::load_first(&out(row, col), count, total.values);
                    }
                    typename Set::Vector sum;
                    Set::widen(&sums(row, col), sum);
                    Set::multiply_add(scale, sum * step.values, total.values);
                    Set::store_first(&out(row, col), count, total.values);
                };
                int col = add && rows[row].ones == 0 ? out.cols : 0;
                for (; col + Set::width <= out.cols; col += Set::width) {
                    convert_vector(col, Set::width);
                }
                if (col < out.cols) {
                    convert_vector(col, out.cols - col);
                }
            }
        });
    }

    const Term& term_;
    const Product& product_;
    Tile tile_;
    Workspace& space_;
    bool add_;
    int all_rows_;
    Matrix out_;
    View<const std::uint64_t> words_;
    View<std::uint64_t> last_words_;
    std::uint16_t* lists_;
    std::array<Pattern::Row, most_tile_rows> rows_;
};

} // namespace

Workspace::Workspace() {
    lists.shaped(1, StepLists::capacity);
    sums.shaped(most_tile_rows, 2 * widest_floats);
}

bool has_small_weights(std::span<const Product> products) {
    constexpr std::int64_t most = 1 << 17;
    std::int64_t weights = 0;
    for (const Product& product : products) {
        weights += product.right.size();
    }
    return weights <= most;
}

Tiling product_tiling(Matrix out, std::span<const Product> products, int threads, bool rounds) {
    constexpr int widest = 1024;
    const bool is_small = has_small_weights(products);
    const bool by_rows =
        products.front().transpose_left ? goes_by_rows(out.rows, out.cols) : out.rows >= (is_small ? 8 : 256) * threads;
    const int sharers = by_rows ? 1 : std::clamp(out.cols / 96, 1, threads);
    const int strips = is_small ? sharers : divide_up(divide_up(out.cols, widest), sharers) * sharers;
    const int owners = threads / sharers;
    const int bands = divide_up(divide_up(out.rows, most_tile_rows), owners) * owners;
    // Narrow strips let a thread that is ahead help the others. Sixteen-bit sums would list their steps anew for each.
    const int panels = divide_up(out.cols, widest_floats);
    if (!is_small && !rounds && threads > 1 && panels > strips) {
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

void multiply_tile(CpuVariant variant, Matrix out, std::span<const Term> terms, bool add, const Tile& tile, int strip,
                   Workspace& space) {
    with_set(variant, [&]<class Set>(Set) {
        const int middle = terms.front().steps == Steps::all
                               ? tile.end_col
                               : std::clamp(middle_of(out.cols), tile.first_col, tile.end_col);
        for (const Tile& half : {Tile{tile.first_row, tile.end_row, tile.first_col, middle},
                                 Tile{tile.first_row, tile.end_row, middle, tile.end_col}}) {
            for (const Term& term : half.first_col < half.end_col ? terms : terms.first(0)) {
                TileProduct<Set>(out, term, add || &term != terms.data(), half, strip, space).run(variant);
            }
        }
    });
}

} // namespace harmonium::cpu
