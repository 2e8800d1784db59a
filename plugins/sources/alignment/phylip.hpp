#pragma once

#include "lines.hpp"

namespace harmonium::alignment {

struct PhylipSize {
    std::size_t sequences = 0;
    std::size_t sites = 0;
};

/// What a first line such as "12 20" or "12 20 I" promises.
std::optional<PhylipSize> phylip_size(std::string_view line);

/// Reads on from that line. The file does not say whether it is interleaved, nor whether its names take ten columns or
/// end at a blank, so the layout is the one that keeps the promise.
std::vector<Sequence> read_phylip(Lines& lines, PhylipSize size);

} // namespace harmonium::alignment
