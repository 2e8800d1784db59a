#pragma once

#include "engine/io/json.hpp"

#include <cmath>
#include <harmonium/core/options.hpp>

namespace harmonium {

/// One trial of a search, as summary.json has it.
struct TrialRecord {
    std::string description;
    Settings settings{};
    int epochs = 0;
    /// The log-likelihoods of the validation rows.
    double value = NAN;
    double independent = NAN;
    /// Why it has none.
    std::string remark{};
    bool is_chosen = false;

    std::string outcome() const;
};

void to_json(Json& json, const TrialRecord& trial);
void from_json(const nlohmann::json& json, TrialRecord& trial);

} // namespace harmonium
