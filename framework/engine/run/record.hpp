#pragma once

#include "engine/run/setup.hpp"
#include "engine/run/verdict.hpp"

/// What a model keeps of its run: whether it has learned p(x), and its verdict's warnings.
namespace harmonium {

void record_verdict(Stack& model, const Verdict& verdict);

/// A model of release 0.1 or 0.2 keeps neither, but the texts of its run's config.info and summary.json tell. Either
/// may be empty.
void recall_run(Session& session, Stack& model, const std::string& config, const std::string& summary);

/// Loads a model file or a run folder's model to answer questions, with what its run's other files tell of it.
Stack open_model(Session& session, const std::filesystem::path& path);

/// If a question's config has an `inference`, that works out log Z and samples anew.
void follow_inference(Session& session, Stack& model, const Node& config);

} // namespace harmonium
