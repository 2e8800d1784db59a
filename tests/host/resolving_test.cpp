// A resolved config must repeat its run, so it holds every option, and resolves to itself.
#include "engine/run/plan.hpp"
#include "host/config/reader.hpp"
#include "host/config/schema.hpp"
#include "support/fixtures.hpp"

#include <algorithm>
#include <cmath>
#include <deque>

using namespace harmonium;
using namespace harmonium::test;

namespace {

/// Values that the option takes, other than its default.
std::vector<std::string> other_values(const Option& option) {
    std::vector<std::string> values;
    switch (option.type) {
    case OptionType::flag:
        values = {"true", "false"};
        break;
    case OptionType::choice:
        values = words_of(option.choices);
        break;
    case OptionType::integer:
    case OptionType::real:
        values = {text(std::clamp(std::isnan(option.default_number) ? 3 : option.default_number + 1, option.minimum,
                                  option.maximum)),
                  "0.25", "2"};
        break;
    case OptionType::path:
        values = {"/dev/null"};
        break;
    case OptionType::text:
        values = {"a \"b\"; {c} \\ d", "pcd", "train", "3 2"};
        break;
    case OptionType::plugin:
        break;
    }
    std::erase(values, default_text(option));
    return values;
}

/// Where a config can choose a plugin of this kind: as a key's value, or as a key of a list.
std::vector<std::string> places_of(Kind kind, const std::string& name) {
    switch (kind) {
    case Kind::unit:
        return {"model.hidden", "model.visible"};
    case Kind::estimator:
        return {"train.estimator", "evaluate." + name, "train.monitor." + name};
    case Kind::preprocessor:
        return {"preprocess." + name};
    case Kind::penalty:
        return {"train." + name};
    case Kind::source:
        return {"data.train", "data.test"};
    case Kind::model:
    case Kind::backend:
    case Kind::inference:
        return {kind_name(kind)};
    case Kind::executor:
    case Kind::tuner:
        return {}; // They are no part of a run's config.
    default:
        return {text("train.", kind_name(kind))};
    }
}

class Resolver {
  public:
    /// Adds a twin of the plugin that also has a nested one.
    void nest_in(const Entry& entry) {
        std::vector<Option>& options = options_.emplace_back(entry.options().begin(), entry.options().end());
        options.insert(options.end() - static_cast<std::ptrdiff_t>(entry.descriptor->common_option_count),
                       Option::plugin("nested", Kind::executor, "local", ""));
        Descriptor& twin = twins_.emplace_back(*entry.descriptor);
        twin.options = options.data();
        twin.option_count = options.size();
        session.registry().add({&twin, entry.path});
    }

    /// Whether a plan takes these settings of the plugin at `place`. If it does, they must last.
    bool keeps(const Entry& entry, const std::string& place, const Settings& settings) {
        Node config = parse_config("data.train { type bars_and_stripes }", {"a.info"});
        Node& node = config.reach(place);
        node.children.clear();
        if (!place.ends_with("." + entry.name())) {
            node.add("type", entry.name());
        }
        if (entry.descriptor->kind == Kind::penalty) {
            node.add(entry.options().front().name, "0.5");
        }
        for (const auto& [key, value] : settings) {
            node.reach(key).value = value;
        }
        Node first;
        try {
            first = resolve(config);
        } catch (const InputError&) {
            return false;
        }
        for (const auto& [key, value] : settings) {
            const bool is_main = (key == "file" && entry.descriptor->kind == Kind::source) ||
                                 (entry.descriptor->kind == Kind::penalty && entry.options().size() == 1 &&
                                  key == entry.options().front().name);
            CHECK_MESSAGE(first.at(is_main ? place : text(place, ".", key)).value == value, place, ".", key);
        }
        CHECK(to_info(resolve(parse_config(to_info(first), {"config.info"}))) == to_info(first));
        return true;
    }

    Session session = make_session();

  private:
    Node resolve(const Node& config) {
        Plan plan = Plan::read(session, config);
        plan.backend = session.choose(Kind::backend, config.at("backend"), "cpu");
        return plan.resolved();
    }

    std::deque<std::vector<Option>> options_;
    std::deque<Descriptor> twins_;
};

} // namespace

TEST_CASE("a resolved config keeps every option of every plugin, and resolves to itself") {
    Resolver resolver;
    for (const Entry& entry : resolver.session.registry().list()) {
        const std::vector<std::string> places = places_of(entry.descriptor->kind, entry.name());
        for (const Option& option : places.empty() ? std::span<const Option>() : entry.options()) {
            int taken = 0;
            for (const std::string& place : places) {
                for (const std::string& value : other_values(option)) {
                    taken += resolver.keeps(entry, place, {{option.name, value}}) ? 1 : 0;
                }
            }
            // `from` needs a model file, which the tests of saved starts have.
            if (option.type != OptionType::plugin && std::string_view(option.name) != "from") {
                CHECK_MESSAGE(taken > 0, entry.name(), " takes no other value of ", std::string(option.name));
            }
        }
    }
}

TEST_CASE("it keeps the options of a plugin that is nested in one of any kind") {
    Resolver resolver;
    for (const Entry& entry : resolver.session.registry().list()) {
        const std::vector<std::string> places = places_of(entry.descriptor->kind, entry.name());
        if (places.empty()) {
            continue;
        }
        resolver.nest_in(entry);
        const auto taken = std::ranges::count_if(
            places, [&](const std::string& place) { return resolver.keeps(entry, place, {{"nested.jobs", "7"}}); });
        CHECK_MESSAGE(taken > 0, entry.name());
    }
}
