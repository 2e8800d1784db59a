#pragma once

#include "form.hpp"

#include <harmonium/inference/particles.hpp>

namespace harmonium::bm {

/// The means of the units in each of some clusters of these states, one after the other, and kept off their ends.
std::vector<float> cluster_means(const std::vector<Rows>& clusters, const Energy& energy);

/// Annealing from one base can miss a far mode and still look precise. So a leg of chains starts from the offsets, from
/// each of the `modes`, which are means of the visible units, and from each mode that quenched chains fall into.
///
/// A state lies in the region of the base under which it is likeliest. Each leg estimates every region's mass, and the
/// legs are averaged by how many of their earlier, shorter chains have ended there. They double in length until the
/// estimate has settled or has `most_steps`, and are then worth about `samples` samples.
Particles anneal_legs(const Form& form, const Setting& setting, std::span<const float> modes, int samples,
                      int most_steps, Random& random);

} // namespace harmonium::bm
