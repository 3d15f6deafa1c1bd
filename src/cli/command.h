#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/arguments.h"

namespace memprof::cli {

enum ExitStatus : int {
  kSuccess = 0,
  kFailure = 1,
  kUsage = 2,
  kRegression = 3,
  kInconclusive = 4,
  kRecorderFailure = 125,
};

struct Command {
  /// Runs once the options are set, and returns the exit status.
  using Action = std::function<int()>;

  std::string_view name;
  int position = 0;  ///< In lists of commands.
  std::string_view summary;
  std::vector<std::string_view> examples;
  /// Declares the options. The action keeps alive whatever they set.
  Action (*define)(Arguments& arguments) = nullptr;
  /// More help, before the examples.
  std::string (*details)() = nullptr;
  int failure_status = kFailure;
};

/// A command's file has one of these at namespace scope, which is all that it takes to add it.
struct Registration {
  explicit Registration(Command command);
};

/// By position.
const std::vector<Command>& commands();

/// Writes "memprof: MESSAGE" on standard error, with the message made printable.
void say(std::string_view message);
void warn(std::string_view message);

}  // namespace memprof::cli
