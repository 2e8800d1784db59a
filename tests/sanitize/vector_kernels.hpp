#pragma once

// Every source of the preset sanitize-all begins with this. The checks for undefined behaviour would keep a kernel's
// loop scalar, and some tests would take an hour. Clang checks addresses after it has vectorised, so those checks stay.

#include "../../sdk/include/harmonium/compute/portable.hpp"

#undef HM_FN
#define HM_FN __attribute__((always_inline, no_sanitize("undefined"))) inline
