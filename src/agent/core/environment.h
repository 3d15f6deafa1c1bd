#pragma once

// The two variables that bring the agent into a program. Where a program starts another without
// them, the agent slips them in, and takes them out again before the new program can look.

#include <cstddef>
#include <span>

namespace memprof::agent {

/// The value of wire::kLinkVariable that this program was started with, or null.
const char* adopt_environment();

/// The pointers' worth of memory that `environment_for_exec` needs.
size_t scratch_for_exec(char* const* given);
/// What to pass to exec in place of `given`. Safe after vfork.
char* const* environment_for_exec(char* const* given, std::span<char*> scratch);

}  // namespace memprof::agent
