#pragma once

#include <harmonium/source.hpp>
#include <optional>

namespace harmonium::python {

/// scikit-learn demands the very same model from a row of weight k as from k copies, wherever they stand. So whole
/// weights become copies, and rows of which some repeat get an order that depends on their values alone. That is done
/// only up to 100 copies, a default minibatch, within which the order changes nothing but the noise. It gives nothing
/// if the rows stay as they are.
std::optional<Table> as_copies(const Table& data);

} // namespace harmonium::python
