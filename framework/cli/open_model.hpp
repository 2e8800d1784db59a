#pragma once

#include "cli/command.hpp"
#include "tools/fitted/fitted_model.hpp"

namespace harmonium::cli {

inline constexpr Flag data_flag{"data", "FILE", "the rows; a reader's option is --set data.OPTION=VALUE", true};

/// A command's settings, session and model.
class OpenModel {
  public:
    /// `keys` are those that the command's settings may have.
    OpenModel(const Invocation& invocation, const std::vector<std::string>& keys);

    /// Those of --data.
    Asked rows() const { return {config.at("data")}; }
    /// The config's `evaluate`, with the estimators of --with.
    std::vector<Choice> measures(const Invocation& invocation);

    Node config;
    Session session;
    FittedModel model;
};

/// The model that a command names, with the config's seed and inference. It repeats the warnings of its verdict.
FittedModel model_of(const Invocation& invocation, Session& session, const Node& config);

} // namespace harmonium::cli
