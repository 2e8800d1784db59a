#include "engine/run/verdict.hpp"

#include "engine/io/tables.hpp"

#include <harmonium/core/error.hpp>

namespace harmonium {
namespace {

constexpr std::array<std::pair<const char*, double Verdict::*>, 4> verdict_numbers{
    {{"value", &Verdict::value},
     {"low", &Verdict::low},
     {"high", &Verdict::high},
     {"independent", &Verdict::independent}}};

std::string count_text(std::size_t own, std::size_t others) {
    const auto counted = [](std::size_t count) { return text(count, count == 1 ? " warning" : " warnings"); };
    if (others == 0) {
        return own == 0 ? "No warning." : counted(own) + ".";
    }
    return (own == 0 ? counted(others) : text(counted(own), ", and ", others)) + " from training or measuring.";
}

} // namespace

std::string Verdict::sentence(std::size_t other_warnings) const {
    const std::string count = count_text(warnings.size(), other_warnings);
    if (std::isnan(value)) {
        return text("There is no likelihood to give: ", method, ". ", count);
    }
    return text(quantity, " is ", rounded(value), " nats a row on the ", split, " rows (", method,
                low < high ? text("; from ", rounded(low), " to ", rounded(high)) : "",
                "), where independent columns give ", rounded(independent), ". ",
                space.empty() || space == Verdict().space ? "" : text("Both are in the space of ", space, ". "),
                split == "train" ? "No rows are held out, so overfitting would not show. " : "", count);
}

Json Verdict::json() const {
    Json json{{"split", split}};
    for (const auto& [name, number] : verdict_numbers) {
        json[name] = this->*number;
    }
    json["warnings"] = Json::array();
    for (const Warning& warning : warnings) {
        json["warnings"].push_back({{"code", warning.code}, {"text", warning.text}});
    }
    json["quantity"] = quantity;
    json["method"] = method;
    json["space"] = space;
    json["log_z"] = log_z;
    json["log_z_stderr"] = log_z_stderr;
    return json;
}

Verdict Verdict::from_json(const Json& json) {
    Verdict verdict{json.at("split"), json.at("quantity"), json.at("method")};
    verdict.space = json.value("space", "");
    if (json.contains("log_z") && !json.at("log_z").is_null()) {
        verdict.log_z = json.at("log_z");
        verdict.log_z_stderr = json.at("log_z_stderr");
    }
    for (const auto& [name, number] : verdict_numbers) {
        verdict.*number = json.at(name).is_null() ? NAN : json.at(name).get<double>();
    }
    for (const Json& warning : json.at("warnings")) {
        verdict.warnings.push_back({warning.at("code"), warning.at("text")});
    }
    return verdict;
}

} // namespace harmonium
