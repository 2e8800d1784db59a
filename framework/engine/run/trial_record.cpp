#include "engine/run/trial_record.hpp"

#include "engine/io/tables.hpp"

namespace harmonium {

std::string TrialRecord::outcome() const {
    return remark.empty() ? text(rounded(value), " (independent columns ", rounded(independent), ")") : remark;
}

void to_json(Json& json, const TrialRecord& trial) {
    json = {{"description", trial.description}, {"value", trial.value},   {"independent", trial.independent},
            {"chosen", trial.is_chosen},        {"remark", trial.remark}, {"epochs", trial.epochs},
            {"settings", Json(trial.settings)}};
}

void from_json(const nlohmann::json& json, TrialRecord& trial) {
    const auto number = [&](const char* key) { return json.at(key).is_null() ? NAN : json.at(key).get<double>(); };
    trial = {.description = json.at("description"),
             .settings = json.at("settings").get<Settings>(),
             .epochs = json.at("epochs"),
             .value = number("value"),
             .independent = number("independent"),
             .remark = json.at("remark"),
             .is_chosen = json.at("chosen")};
}

} // namespace harmonium
