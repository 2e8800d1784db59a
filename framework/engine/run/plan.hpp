#pragma once

#include "engine/data/column_plan.hpp"
#include "engine/data/splits.hpp"
#include "engine/run/train_plan.hpp"

namespace harmonium {

/// One model to train: the whole, or a layer of a stack.
struct LayerPlan {
    /// Empty outside a stack.
    std::string name;
    /// What the layer below hands up: "means" or "samples".
    std::string input;
    Choice model;
    TrainPlan train;
    /// Measures of this layer of a stack, beside the config's own `evaluate`.
    std::vector<Choice> evaluate;
    /// In the place of the model's option `visible`, if each column has a type of its own.
    std::optional<ColumnPlan> columns{};
};

/// A whole config, validated and with its defaults.
struct Plan {
    std::uint64_t seed = 1;
    Choice backend;
    Choice inference;
    DataPlan data;
    std::vector<Choice> preprocess{};
    std::vector<LayerPlan> layers{};
    std::vector<Choice> evaluate{};
    /// Whether the config has left `evaluate` to be chosen for the model.
    bool chooses_measures = false;
    bool verdict = true;
    /// What the first layer's `columns` have come to on the data; or null.
    std::shared_ptr<ColumnCoding> coding{};

    static Plan read(Session& session, const Node& config, const GivenRows& given = {});

    /// What is measured on a layer after its training: its own list and, on the top layer, the config's.
    std::vector<Choice> measures_of(std::size_t layer) const;

    /// The config with every value spelled out, so that it repeats the run.
    Node resolved() const;
};

/// Checks a config's top-level keys, and gives its seed.
std::uint64_t read_seed(const Node& config);
Choice read_inference(Session& session, const Node& config);

/// What a config says about the host: `threads` and `backend`.
SessionSettings session_settings(const Node& config);

} // namespace harmonium
