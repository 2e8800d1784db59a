#include "saved.hpp"

#include "family.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace harmonium::columns {
namespace {

using nlohmann::json;

void require_fit(bool holds) {
    if (!holds) {
        throw InputError("the metadata coding does not fit the columns and their words");
    }
}

Coding parsed(Host& host, const json& saved) {
    Coding coding{&host};
    for (const json& group : saved.at("groups")) {
        const auto given = group.at("options").get<std::map<std::string, std::string>>();
        const int place = coding.add({group.at("type"), Options({given.begin(), given.end()}, "coding")});
        require_fit(place + 1 == std::ssize(coding.types));
    }
    const std::size_t width = saved.at("group").size();
    require_fit(width > 0 && saved.at("shift").size() == width && saved.at("scale").size() == width);
    for (std::size_t col = 0; col < width; ++col) {
        coding.columns.push_back(
            {.type = saved["group"].at(col), .shift = saved["shift"].at(col), .scale = saved["scale"].at(col)});
    }
    const auto column = [&](int col) -> Column& {
        require_fit(col >= 0 && col < coding.width());
        return coding.columns[col];
    };
    for (const json& entry : saved.value("bins", json::array())) {
        column(entry.at("column")).bins = std::make_shared<Bins>(entry);
    }
    for (const json& entry : saved.value("steps", json::array())) {
        const Steps steps{{entry.at("step"), entry.at("origin")}, entry.at("low"), entry.at("high")};
        require_fit(steps.lattice.step > 0 && steps.low <= steps.high);
        column(entry.at("column")).steps = std::make_shared<Steps>(steps);
    }
    for (const json& entry : saved.value("exclusive", json::array())) {
        const auto bits = std::make_shared<ExclusiveBits>(ExclusiveBits{entry.at("columns"), entry.at("broken")});
        require_fit(bits->broken > 0 && bits->broken < 1 && bits->columns.size() > 1);
        for (const int col : bits->columns) {
            require_fit(std::exchange(column(col).bits, bits) == nullptr);
        }
    }
    for (const json& entry : saved.value("differences", json::array())) {
        Column& own = column(entry.at("column"));
        const Column& base = column(entry.at("base"));
        require_fit(own.base < 0 && own.bins && own.steps && base.bins && base.steps);
        for (int under = entry.at("base"); under >= 0; under = coding.columns[under].base) {
            require_fit(&coding.columns[under] != &own);
        }
        own.base = entry.at("base");
        own.lead = entry.at("lead");
    }
    return coding;
}

bool suits(const Column& column, const Type& type, std::size_t words) {
    const int states =
        type.options.has("classes") && type.unit->support().one_hot ? type.options.integer("classes") : 0;
    if (column.bits) {
        return words == 0 && !column.bins && states == column.bits->states();
    }
    if (column.bins || column.steps) {
        return words == 0 && states == (column.bins ? column.bins->count() : 0);
    }
    return states > 0 ? std::cmp_equal(words, states) : words == 0 || words == 2;
}

} // namespace

std::string saved_text(const Coding& coding) {
    json all;
    for (const Type& type : coding.types) {
        all["groups"].push_back({{"type", type.name}, {"options", json(type.options.values())}});
    }
    for (int col = 0; col < coding.width(); ++col) {
        const Column& column = coding.columns[col];
        all["group"].push_back(column.type);
        all["shift"].push_back(column.shift);
        all["scale"].push_back(column.scale);
        if (column.bins) {
            all["bins"].emplace_back(column.bins->json())["column"] = col;
        }
        if (const Steps* steps = column.steps.get()) {
            all["steps"].push_back({{"column", col},
                                    {"step", steps->lattice.step},
                                    {"origin", steps->lattice.origin},
                                    {"low", steps->low},
                                    {"high", steps->high}});
        }
        if (column.bits && column.bits->columns.front() == col) {
            all["exclusive"].push_back({{"columns", column.bits->columns}, {"broken", column.bits->broken}});
        }
        if (column.base >= 0) {
            all["differences"].push_back({{"column", col}, {"base", column.base}, {"lead", column.lead}});
        }
    }
    return all.dump(-1, ' ', false, json::error_handler_t::replace);
}

Coding restored(Host& host, const std::string& saved, const Schema& schema) {
    Coding coding{&host};
    try {
        coding = parsed(host, json::parse(saved));
    } catch (const json::exception&) {
        throw InputError("the metadata coding is corrupt");
    }
    require_fit(schema.words.empty() || std::ssize(schema.words) == coding.width());
    std::vector<bool> is_used(coding.types.size());
    for (int col = 0; col < coding.width(); ++col) {
        const Column& column = coding.columns[col];
        const std::size_t words = schema.words.empty() ? schema.alphabet.size() : schema.words[col].size();
        require_fit(column.type >= 0 && column.type < std::ssize(is_used) && column.scale > 0 &&
                    suits(column, coding.type_of(col), words));
        is_used[column.type] = true;
    }
    require_fit(std::ranges::count(is_used, false) == 0);
    for (const Family& family : Family::all_of(coding)) {
        require_fit(std::ssize(family.columns()) <= largest_family);
    }
    return coding;
}

} // namespace harmonium::columns
