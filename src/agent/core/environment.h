#pragma once

// The two variables that bring the agent into a program. Where a program starts another without
// them, the agent slips them in, and takes them out again before the new program can look. Where
// the agent cannot work in the new program, it leaves them out.

#include <alloca.h>
#include <fcntl.h>

#include <cstddef>
#include <cstdint>
#include <optional>

namespace memprof::agent {

using Strings = char* const*;

/// The parts of wire::kLinkVariable.
struct Link {
  uint64_t segment = 0;
  uint64_t cookie = 0;
  uint64_t sandbox_depth = 0;
};

/// The link that this program was started with.
std::optional<Link> adopt_environment();

/// What an exec or a spawn is about to run.
struct ExecTarget {
  int folder = AT_FDCWD;
  const char* path = nullptr;
  Strings arguments = nullptr;
  bool is_on_path = false;  ///< A bare name is to be looked for in $PATH.
};

enum class EnvironmentChange : uint8_t { kNone, kAddAgent, kRemoveAgent };

// These are safe after vfork, and leave errno alone.

/// Reports the obstacle, if there is one.
EnvironmentChange change_for(const ExecTarget& program, Strings given);
/// The pointers' worth of memory that `changed_environment` needs.
size_t scratch_for(Strings given);
Strings changed_environment(Strings given, EnvironmentChange change, char** scratch);

/// Calls `start(environment)` with what to pass to exec in place of `given`.
template <class Start>
auto with_environment(const ExecTarget& program, Strings given, Start start) {
  const EnvironmentChange change = change_for(program, given);
  if (change == EnvironmentChange::kNone) return start(given);
  // On the stack, since after vfork any other memory would be left to the parent.
  auto** scratch = static_cast<char**>(alloca(scratch_for(given) * sizeof(char*)));
  return start(changed_environment(given, change, scratch));
}

/// Before the C library starts a shell, which it does out of the agent's sight and with `environ`
/// as it is. Takes the variables out of that if the agent cannot go along.
void prepare_for_shell();

}  // namespace memprof::agent
