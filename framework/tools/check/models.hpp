#pragma once

#include <harmonium/machine/batch_loader.hpp>
#include <harmonium/machine/rbm.hpp>
#include <string>
#include <vector>

// Models that are small enough to enumerate, with their exact answers.
namespace harmonium {
struct TestCase;
}

namespace harmonium::check {

/// A group of `size` units of a plugin.
Group make_group(Host& host, const std::string& role, const std::string& type, int size, const Settings& settings = {});

/// Seeded parameters. `weights` is their standard deviation; that of the biases is 0.5, and scales lie in [0.6, 1.6].
void randomize(Rbm& rbm, float weights, std::uint64_t seed);

struct TinyModel {
    std::string name;
    Rbm rbm;
};

/// Of the default unit types: binary, with real visible units, with real hidden units, and with labels.
std::vector<TinyModel> tiny_models(Host& host);

/// Binary, with over 64 visible units and with over 64 hidden ones.
std::vector<TinyModel> wide_models(Host& host);
/// The machine that a plugin has described.
Rbm asked_model(Host& host, const TestCase& asked);
/// The fewest units, from `least` on, that a group of this type can have.
int suiting_width(const Unit& unit, int least);

/// These three need a discrete layer with few states.
double exact_log_z(const Rbm& rbm);
/// Independent draws of all visible units, as dense rows.
std::vector<float> exact_draws(const Rbm& rbm, int rows, Random& random);
/// Rows from another model of the same shape, so that this one has something to learn.
Split foreign_rows(const Rbm& rbm, int rows);

/// Dense rows of all visible units as a split, with the label units as classes.
Split as_split(const Rbm& rbm, const std::vector<float>& states);

} // namespace harmonium::check
