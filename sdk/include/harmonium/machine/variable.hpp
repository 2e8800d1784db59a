#pragma once

#include <harmonium/machine/unit.hpp>
#include <optional>
#include <span>

/// Two abilities by which a unit says more of its values than a Support can. The SDK derives both from a unit's struct.
namespace harmonium {

/// One value of a continuous variable has a probability of its own, as 0 has under a spike and a slab. There exp(f) is
/// a mass, and elsewhere a density.
class Atom {
  public:
    virtual ~Atom() = default;
    virtual float atom() const = 0;
};

/// The units of a block are several statistics of one variable, such as the cosine and the sine of an angle. Densities
/// are those of that variable. All of this works in host memory.
class BlockVariable {
  public:
    virtual ~BlockVariable() = default;

    /// The values that the variable takes.
    virtual Support range() const = 0;
    virtual void write_statistics(float value, std::span<float> block) const = 0;
    /// The inverse of that. For the means of the statistics, it is the likeliest value.
    virtual float value_of(std::span<const float> block) const = 0;

    /// Whether a block holds the statistics of some value, but for rounding.
    bool holds(std::span<const float> block) const;
};

std::optional<float> atom_of(const Unit& unit);
/// Null for scalar and one-hot units.
const BlockVariable* block_variable_of(const Unit& unit);
/// Whether the unit has neither ability, so that its Support says all.
inline bool has_plain_support(const Unit& unit) { return !atom_of(unit) && block_variable_of(unit) == nullptr; }

namespace detail {

/// A base class that is an Atom if the struct has an `atom`.
template <class Written> class AtomOf {};

template <class Written>
    requires requires { Written::atom; }
class AtomOf<Written> : public Atom {
  public:
    float atom() const override { return Written::atom; }
};

} // namespace detail
} // namespace harmonium
