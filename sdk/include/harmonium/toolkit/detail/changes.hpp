#pragma once

#include <harmonium/machine/rbm.hpp>

namespace harmonium {

/// How log p(x) changes with one cell: out(r, u) = F(x) - F(x'), where x' is row r with the one-hot unit u turned on in
/// its variable, or with the two-valued unit u flipped. It is 0 for a one-hot unit that is on, and for any other unit.
/// The machine is not deep, and the batch's `inputs` are up to date. An entry takes time in proportion to the hidden
/// units. It allocates, and waits for the device.
void cell_changes(const Rbm& rbm, const Batch& batch, Matrix out);

} // namespace harmonium
