#include "cli/command.h"

#include <algorithm>
#include <csignal>
#include <cstdio>

#include <fmt/core.h>

#include "base/text.h"

namespace memprof::cli {
namespace {

std::vector<Command>& registered_commands() {
  static std::vector<Command> all;
  return all;
}

}  // namespace

Registration::Registration(Command command) {
  std::vector<Command>& all = registered_commands();
  const auto place = std::ranges::upper_bound(all, command.position, {}, &Command::position);
  all.insert(place, std::move(command));
}

const std::vector<Command>& commands() {
  return registered_commands();
}

void say(std::string_view message) {
  // Nothing can be done if standard error is closed, and the exit status must not tell of it.
  const auto inherited = std::signal(SIGPIPE, SIG_IGN);
  static_cast<void>(std::fputs(fmt::format("memprof: {}\n", printable(message)).c_str(), stderr));
  static_cast<void>(std::signal(SIGPIPE, inherited));
}

void warn(std::string_view message) {
  say(fmt::format("warning: {}", message));
}

}  // namespace memprof::cli
