#pragma once

// A unit type is usually a struct of scalar functions, which machine/unit_family.hpp describes. For a variable
// with several statistics, see toolkit/block_unit.hpp. Any other implements Unit itself, from machine/unit.hpp.
#include <harmonium/machine/scalar_unit.hpp>
