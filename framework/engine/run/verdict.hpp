#pragma once

#include "engine/io/json.hpp"

#include <cmath>
#include <string>
#include <vector>

namespace harmonium {

/// How good a trained model is. A number that the model does not have is NaN.
struct Verdict {
    struct Warning {
        std::string code;
        /// The evidence, and a cure.
        std::string text;

        std::string line() const { return code + ": " + text; }
    };

    /// The most held-out split there is.
    std::string split{};
    /// "log p(x)" or, for a model that was trained to classify, "log p(y | x)".
    std::string quantity{};
    /// Where log Z comes from, or why there is no value.
    std::string method{};
    double value = NAN;
    double low = NAN;
    double high = NAN;
    /// The same quantity under independent columns.
    double independent = NAN;
    std::vector<Warning> warnings{};
    /// Whose density the numbers are. It is the input's, in the file's own units, unless a preprocessor cannot be
    /// inverted. Empty for a verdict of release 0.2, which is in the model's space.
    std::string space = "the input";
    double log_z = NAN;
    double log_z_stderr = NAN;

    /// One sentence, and a count of its warnings and of the run's others.
    std::string sentence(std::size_t other_warnings) const;
    Json json() const;
    static Verdict from_json(const Json& json);
};

} // namespace harmonium
