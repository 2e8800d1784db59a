#pragma once

#include <harmonium/machine/batch_loader.hpp>
#include <harmonium/machine/rbm.hpp>

namespace harmonium {

/// Makes a new machine's factors and its Gaussian visible units the factor analysis of those columns. Gradient steps
/// would take long to get there, since chains are slow where columns are strongly correlated.
void start_as_factor_analysis(Rbm& rbm, const Split& training);

} // namespace harmonium
