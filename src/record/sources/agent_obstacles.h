#pragma once

// What keeps the agent out of a program, or stops it, in words.

#include <optional>
#include <string>
#include <vector>

#include "agent/wire/wire.h"

namespace memprof::record {

/// Why the agent cannot go into this executable ("it is statically linked"), if it cannot.
/// `command` is its argv.
std::optional<std::string> agent_obstacle(const std::string& executable,
                                          std::vector<std::string> command = {});

/// Throws if memprof runs under a seccomp filter that would kill a process for the agent's calls.
void check_inherited_sandbox();

/// One for each kind of obstacle that the agents have met. `sampling` is whether they take the
/// samples.
std::vector<std::string> obstacle_notes(const wire::Header& header, bool sampling);

}  // namespace memprof::record
