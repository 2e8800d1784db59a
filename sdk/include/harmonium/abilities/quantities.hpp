#pragma once

#include <string>
#include <string_view>

namespace harmonium {

/// The ability of an estimator or a sampler to say what its figures are, for the axes of charts.
class Quantities {
  public:
    virtual ~Quantities() = default;
    /// A short label with its unit, such as "free energy (nats)", for a number or a series of its Result; or empty.
    /// A series' name followed by ".index" asks what its entries stand for, such as "rung".
    virtual std::string quantity(std::string_view name) const = 0;
};

} // namespace harmonium
