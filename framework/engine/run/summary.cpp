#include "engine/run/summary.hpp"

#include "engine/io/files.hpp"
#include "engine/io/json.hpp"

#include <algorithm>
#include <cmath>

namespace harmonium {
namespace {

constexpr std::array split_order{"train", "validation", "test", "noise"};
constexpr std::array directions{"higher", "lower", "neither"};
constexpr std::array tendencies{"none", "overstates", "understates"};

Json to_object(const Result& result) {
    Json object = Json::object();
    if (result.numbers.contains("value")) {
        object["value"] = nullptr; // holds the first place
    }
    for (const auto& [name, value] : result.numbers) {
        object[name] = value;
    }
    for (const auto& [name, values] : result.series) {
        object[name] = values;
    }
    if (!result.warnings.empty()) {
        object["warnings"] = result.warnings;
    }
    return object;
}

Json to_object(const Measurement& measurement) {
    Json object = to_object(measurement.result);
    if (measurement.log_z) {
        object["method"] = measurement.log_z->method;
        object["settled"] = measurement.log_z->settled();
    }
    if (!measurement.layer.empty()) {
        object["layer"] = measurement.layer;
    }
    if (!measurement.input_space.empty()) {
        object["input_space"] = measurement.input_space;
    }
    return object;
}

double number_of(const Json& value) { return value.is_null() ? std::nan("") : value.get<double>(); }

Result result_of(const Json& object) {
    Result result;
    for (const auto& [name, value] : object.items()) {
        if (name == "warnings") {
            value.get_to(result.warnings);
        } else if (value.is_array()) {
            std::ranges::transform(value, std::back_inserter(result.series[name]), number_of);
        } else if (!value.is_string() && !value.is_boolean()) {
            result.numbers[name] = number_of(value);
        }
    }
    return result;
}

template <class Enum> Enum named(std::span<const char* const> names, const std::string& name, Enum fallback) {
    const auto found = std::ranges::find(names, name);
    return found == names.end() ? fallback : static_cast<Enum>(found - names.begin());
}

Summary summary_of(const Json& json) {
    Summary summary;
    for (const auto& [section, entries] : json.items()) {
        if (section == "timing" || section == "about" || section == "estimators" || section == "classes" ||
            section == "verdict" || section == "trials") {
            continue;
        }
        for (const auto& [key, object] : entries.items()) {
            if (std::ranges::count(split_order, section) == 0) {
                summary.findings[section][key] = result_of(object);
                continue;
            }
            const Json& traits = json.at("estimators").at(key);
            summary.measurements.push_back(
                {section, key, result_of(object), named(directions, traits.at("better"), Better::neither),
                 traits.at("log_likelihood"), object.value("layer", ""), object.value("input_space", ""),
                 named(tendencies, traits.value("tendency", ""), Tendency::none)});
        }
    }
    json.at("timing").at("training_seconds").get_to(summary.training_seconds);
    json.at("timing").at("total_seconds").get_to(summary.total_seconds);
    json.at("timing").at("updates").get_to(summary.updates);
    for (const auto& [name, value] : json.at("about").items()) {
        summary.about.emplace_back(name, value);
    }
    summary.classes = json.value("classes", summary.classes);
    if (json.contains("verdict")) {
        summary.verdict = Verdict::from_json(json.at("verdict"));
    }
    nlohmann::json(json.value("trials", Json::array())).get_to(summary.trials);
    return summary;
}

template <class T> std::size_t place_of(std::vector<T>& list, const T& item) {
    if (std::ranges::count(list, item) == 0) {
        list.push_back(item);
    }
    return std::ranges::find(list, item) - list.begin();
}

/// The rows that `harmonium evaluate` reads are no split of a run, and need no name.
std::string on_rows(const Measurement& measurement) {
    return std::ranges::count(split_order, measurement.split) > 0 ? text(" on the ", measurement.split, " rows") : "";
}

/// Two estimates of one log-likelihood that tend to err to opposite sides.
struct Bracket {
    const Measurement& low;
    const Measurement& high;

    double width() const { return high.result.numbers.at("value") - low.result.numbers.at("value"); }
    double error() const { return std::hypot(error_of(low), error_of(high)); }
    std::string subject() const { return text(low.key, " and ", high.key, on_rows(low)); }

    static double error_of(const Measurement& end) {
        return end.result.numbers.contains("stderr") ? end.result.numbers.at("stderr") : 0;
    }
};

// Noise rows lie where no chain of the model goes, so nothing is gained by bracketing them.
std::vector<Bracket> brackets_of(const std::vector<Measurement>& measurements) {
    const auto errs = [](const Measurement& end, Tendency tendency) {
        return end.is_log_likelihood && end.tendency == tendency && end.split != "noise";
    };
    std::vector<Bracket> brackets;
    for (const Measurement& low : measurements) {
        for (const Measurement& high : measurements) {
            if (errs(low, Tendency::understates) && errs(high, Tendency::overstates) && low.split == high.split &&
                low.layer == high.layer) {
                brackets.push_back({low, high});
            }
        }
    }
    return brackets;
}

} // namespace

std::string Summary::json() const {
    Json json = Json::object();
    if (verdict) {
        json["verdict"] = verdict->json();
    }
    for (const char* split : split_order) {
        for (const Measurement& measurement : measurements) {
            if (measurement.split == split) {
                json[split][measurement.key] = to_object(measurement);
            }
        }
    }
    for (const auto& [section, results] : findings) {
        for (const auto& [name, result] : results) {
            json[section][name] = to_object(result);
        }
    }
    json["timing"] = {
        {"training_seconds", training_seconds},
        {"total_seconds", total_seconds},
        {"updates", updates},
        {"milliseconds_per_update", updates > 0 ? 1e3 * training_seconds / static_cast<double>(updates) : 0}};
    for (const Measurement& measurement : measurements) {
        json["estimators"][measurement.key] = {{"better", directions[static_cast<int>(measurement.better)]},
                                               {"log_likelihood", measurement.is_log_likelihood},
                                               {"tendency", tendencies[static_cast<int>(measurement.tendency)]}};
    }
    for (const auto& [name, value] : about) {
        json["about"][name] = value;
    }
    if (!classes.empty()) {
        json["classes"] = classes;
    }
    if (!trials.empty()) {
        json["trials"] = trials;
    }
    return json_text(json) + '\n';
}

Summary Summary::read(const std::filesystem::path& file) {
    try {
        return summary_of(Json::parse(read_file(file)));
    } catch (const Json::exception&) {
        throw InputError(
            file.string(),
            ": this is not as Harmonium wrote it; remove it, and `harmonium train --resume` writes it again");
    }
}

std::string measurements_json(const std::vector<Measurement>& measurements) {
    Json json = Json::object();
    for (const Measurement& measurement : measurements) {
        json[measurement.key] = to_object(measurement);
    }
    return json_text(json) + '\n';
}

TextTable results_table(const std::vector<Measurement>& measurements) {
    std::vector<std::string> columns{"estimator"};
    std::vector<std::string> keys;
    for (const Measurement& measurement : measurements) {
        place_of(columns, measurement.split);
        place_of(keys, measurement.key);
    }
    TextTable table{{}};
    std::vector<std::string> lines{""};
    const auto put = [&](const std::string& line, const std::string& column, const std::string& cell) {
        const std::size_t row = place_of(lines, line);
        const std::size_t col = place_of(columns, column);
        table.resize(lines.size());
        table[row].resize(std::max(table[row].size(), col + 1));
        table[row][0] = line;
        table[row][col] = cell;
    };
    for (const std::string& key : keys) {
        for (const Measurement& measurement : measurements) {
            if (measurement.key != key) {
                continue;
            }
            std::map<std::string, double> numbers = measurement.result.numbers;
            if (const auto value = numbers.extract("value")) {
                const auto error = numbers.extract("stderr");
                put(key, measurement.split,
                    rounded(value.mapped()) + (error ? " ± " + rounded_error(error.mapped()) : ""));
            }
            if (const auto gap = numbers.extract("noise_gap")) {
                put(key, "noise gap", rounded(gap.mapped()));
            }
            for (const auto& [name, value] : numbers) {
                put(text(key, ".", name), measurement.split, rounded(value));
            }
        }
    }
    table[0] = columns;
    for (auto& row : table) {
        row.resize(columns.size());
    }
    return table;
}

std::string results_text(const std::vector<Measurement>& measurements) {
    std::string out = measurements.empty() ? "" : aligned(results_table(measurements));
    for (const std::string& remark : remarks_on(measurements)) {
        out += remark + '\n';
    }
    return out;
}

std::vector<std::string> remarks_on(const std::vector<Measurement>& measurements) {
    std::vector<std::string> remarks;
    for (const Measurement& measurement : measurements) {
        if (!measurement.input_space.empty()) {
            place_of(remarks,
                     text("value_input_space is the log-density in the space of ", measurement.input_space, "."));
        }
        if (!measurement.layer.empty()) {
            place_of(remarks, text(measurement.key, " measures the layer ", measurement.layer,
                                   " on its own input, not the stack on the data."));
        }
    }
    for (const Bracket& bracket : brackets_of(measurements)) {
        const std::string low = rounded(bracket.low.result.numbers.at("value"));
        const std::string high = rounded(bracket.high.result.numbers.at("value"));
        remarks.push_back(
            bracket.width() >= 0
                ? text(bracket.subject(), " bracket the log-likelihood: [", low, ", ", high, "], ",
                       rounded_error(bracket.width()), " nats wide.")
                : text(bracket.subject(), " have crossed, and give no bracket: ", bracket.low.key, " (", low,
                       ") should lie below ", bracket.high.key, " (", high, "), and is ",
                       rounded_error(-bracket.width()), " nats above",
                       -bracket.width() <= 2 * bracket.error() ? ", which is within their errors." : "."));
    }
    return remarks;
}

std::vector<std::string> warnings_of(const std::vector<Measurement>& measurements) {
    std::vector<std::string> warnings;
    for (const Measurement& measurement : measurements) {
        for (const std::string& warning : measurement.result.warnings) {
            const bool on_every_split = std::ranges::all_of(measurements, [&](const Measurement& other) {
                return other.key != measurement.key || std::ranges::count(other.result.warnings, warning) > 0;
            });
            place_of(warnings, text(measurement.key, on_every_split ? "" : on_rows(measurement), ": ", warning));
        }
    }
    constexpr double widest_bracket = 1;
    constexpr double least_crossing = 0.05;
    for (const Bracket& bracket : brackets_of(measurements)) {
        if (bracket.width() > widest_bracket) {
            warnings.push_back(text(bracket.subject(), ": the bracket is wide, ", rounded_error(bracket.width()),
                                    " nats; give both more steps before you quote either"));
        } else if (-bracket.width() > std::max(4 * bracket.error(), least_crossing)) {
            warnings.push_back(text(bracket.subject(), ": the bracket's ends have crossed by ",
                                    rounded_error(-bracket.width()),
                                    " nats, so the chains do not mix between these rows and the model's own modes; "
                                    "give both more steps before you quote either"));
        }
    }
    return warnings;
}

std::vector<std::string> warnings_of(const Summary& summary) {
    std::vector<std::string> warnings;
    for (const auto& [section, results] : summary.findings) {
        for (const auto& [name, result] : results) {
            std::ranges::copy(result.warnings, std::back_inserter(warnings));
        }
    }
    std::ranges::move(warnings_of(summary.measurements), std::back_inserter(warnings));
    return warnings;
}

} // namespace harmonium
