#include "engine/run/trial_record.hpp"

#include "engine/io/tables.hpp"

namespace harmonium {

std::string TrialRecord::outcome() const {
    return remark.empty() ? text(rounded(value), " (independent columns ", rounded(independent), ")") : remark;
}

Json TrialRecord::json() const {
    return {{"description", description}, {"value", value},   {"independent", independent}, {"chosen", is_chosen},
            {"remark", remark},           {"epochs", epochs}, {"settings", Json(settings)}};
}

TrialRecord TrialRecord::from_json(const Json& json) {
    const auto number = [&](const char* key) { return json.at(key).is_null() ? NAN : json.at(key).get<double>(); };
    return {.description = json.at("description"),
            .settings = json.at("settings").get<Settings>(),
            .epochs = json.at("epochs"),
            .value = number("value"),
            .independent = number("independent"),
            .remark = json.at("remark"),
            .is_chosen = json.at("chosen")};
}

} // namespace harmonium
