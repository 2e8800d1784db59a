#pragma once

#include "tools/compare/design.hpp"
#include "tools/folder/folder.hpp"

#include <harmonium/executor.hpp>

namespace harmonium {

/// Part `index` of `count`, from 0: every count-th job from that one on.
struct Shard {
    int index = 0;
    int count = 1;
};

/// The config with which to resume the comparison in `out`: all its jobs read their rows as the first did.
Node with_rules_of_jobs(const std::filesystem::path& out, const Node& config);

/// Runs those of a shard's jobs that have no result yet. `train` is the start of the command for each.
/// Shards may share the folder, also at the same time.
void execute_comparison(Session& session, Executor& executor, const Design& design, const std::filesystem::path& out,
                        Existing existing, std::optional<Shard> shard, const std::vector<std::string>& train);

} // namespace harmonium
