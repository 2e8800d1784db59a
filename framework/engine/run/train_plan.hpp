#pragma once

#include "host/session.hpp"

#include <harmonium/model.hpp>
#include <optional>

namespace harmonium {

/// A `train` section, validated and with its defaults.
struct TrainPlan {
    Options options;
    Choice estimator;
    Choice sampler;
    Choice statistics;
    Choice optimizer;
    Choice schedule;
    std::vector<Choice> penalties;
    Options monitor;
    std::vector<Choice> monitors;
    std::optional<Options> early_stopping;

    /// Those of the keys that shape an update which the model honours.
    std::vector<std::string> keys;
    /// Whether the config has left the monitors to be chosen for the model.
    bool chooses_monitors = false;

    /// Keys that the model does not honour are left out, with a notice.
    static TrainPlan read(Session& session, const Node& given, const Model& model);
    /// Whether the model has updates at all.
    bool iterates() const { return !keys.empty(); }
    bool uses(std::string_view key) const;
    /// Whether the monitors measure this split.
    bool watches(const std::string& split) const;
    /// Settles the defaults that depend on the data.
    void complete(int training_rows, const std::vector<std::string>& splits);
    void write(Node& train) const;
};

/// Whoever names a sampler or an estimator is to get just that method.
bool balances_by_default(const Node& train);

/// Reads a section whose own value is shorthand for its option `main`.
Options read_section(const Node& node, std::span<const Option> schema, const char* main,
                     const std::vector<std::string>& sections = {});

/// Reads a list of estimators that must have a value. Its keys in `own` are no estimators.
std::vector<Choice> choose_measures(Session& session, const Node& node, const std::vector<std::string>& own = {});

/// Whether the estimator of that name is among these, and says which of two models is better.
bool can_rank(Session& session, const std::vector<Choice>& measures, const std::string& name);

/// Writes plugins under their own names, as `evaluate` and `preprocess` list them.
void write_each(Node& node, const std::vector<Choice>& choices);

} // namespace harmonium
