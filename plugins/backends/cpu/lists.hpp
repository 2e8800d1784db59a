#pragma once

#include "buffer.hpp"
#include "pattern.hpp"

#include <array>
#include <cstring>

namespace harmonium::cpu {

/// A tile of a product has at most this many rows, and takes this many steps k at a time.
inline constexpr int most_tile_rows = 512;
inline constexpr int most_steps = 1024;

/// Some of a tile's rows.
struct RowSet {
    std::array<std::uint16_t, most_tile_rows> rows;
    int count = 0;

    HM_FN void add(int row) { rows[count++] = static_cast<std::uint16_t>(row); }
};

/// The places of the ones in each byte.
struct BytePlaces {
    alignas(64) std::array<std::array<std::uint16_t, 8>, 256> places;
    std::array<std::uint8_t, 256> counts;
};
inline constexpr BytePlaces byte_places = [] {
    BytePlaces table{};
    for (unsigned byte = 0; byte < 256; ++byte) {
        for (std::uint16_t bit = 0; bit < 8; ++bit) {
            if ((byte >> bit & 1U) != 0) {
                table.places[byte][table.counts[byte]++] = bit;
            }
        }
    }
    return table;
}();

/// Writes the numbers of the ones in the word with this index, and up to eight more.
HM_FN std::uint16_t* append_ones(std::uint16_t* memory, int word, std::uint64_t bits) {
    using Eight [[gnu::vector_size(16)]] = std::uint16_t;
    if (bits == 0) {
        return memory;
    }
    Eight first = Eight{} + static_cast<std::uint16_t>(word * Pattern::word_bits);
#pragma GCC unroll 8
    for (int shift = 0; shift < Pattern::word_bits; shift += 8, first += 8) {
        const std::size_t byte = bits >> shift & 255U;
        Eight steps;
        std::memcpy(&steps, byte_places.places[byte].data(), sizeof(steps));
        steps += first;
        std::memcpy(memory, &steps, sizeof(steps));
        memory += byte_places.counts[byte];
    }
    return memory;
}

/// For each row of a set, the steps k that it takes. A loop over bits would mispredict the end of every word.
class StepLists {
  public:
    /// Room for all steps of all rows, and for what is written beyond the last.
    static constexpr int capacity = most_tile_rows * most_steps + 32;

    /// `words(index, row)` has the bits of the steps from 64 `index` on.
    HM_FN StepLists(std::uint16_t* memory, const RowSet& set, View<const std::uint64_t> words) : first_(memory) {
        starts_[0] = 0;
        for (int index = 0; index < set.count; ++index) {
            for (int word = 0; word < words.rows; ++word) {
                memory = append_ones(memory, word, words(word, set.rows[index]));
            }
            starts_[index + 1] = static_cast<int>(memory - first_);
        }
    }

    HM_FN const std::uint16_t* start(int list) const { return first_ + starts_[list]; }

  private:
    std::array<int, most_tile_rows + 1> starts_;
    const std::uint16_t* first_;
};

} // namespace harmonium::cpu
