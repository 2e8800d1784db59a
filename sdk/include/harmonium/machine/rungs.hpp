#pragma once

#include <harmonium/machine/rbm.hpp>
#include <vector>

namespace harmonium {

/// A ladder: models that one training run has passed through. The first has no weights, so its draws and its Z are
/// exact. The model that carries the ladder is no rung of it, and need not lie at its end.
struct SavedRungs {
    struct Rung {
        Parameters parameters;
        /// How far it lies from the rung below: the standard deviation of the change in F, summed along the way.
        float length;
    };

    std::vector<Rung> rungs;
    /// Where the model has far modes: the visible parameters of independent units for each; see inference/anchors.hpp.
    std::vector<Array<float>> anchors{};

    /// Appends a copy of a model's parameters.
    void add(const Rbm& rbm, double length);
    /// Removes the rungs with the closest neighbours, until `most` are left. The first and the last stay.
    void thin(int most);
    double length() const;

    /// Saves the rungs, or restores them in the shapes of this model's parameters.
    void state(State& state, const Rbm& rbm);
};

/// The way from independent units to a model: its saved rungs up to the nearest one, or its base if it has none, and
/// then the model itself. The last length is a guess. It waits for the device.
SavedRungs ladder_to(const Rbm& rbm);

} // namespace harmonium
