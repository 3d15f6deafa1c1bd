#include "system/process_status.h"

#include <unistd.h>

#include <fmt/core.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

namespace memprof::system {
namespace {

uint64_t ticks_to_ns(std::string_view ticks) {
  return parse_unsigned(ticks).value_or(0) * (kSecondNs / ::sysconf(_SC_CLK_TCK));
}

}  // namespace

std::optional<ProcessStatus> read_process_status(pid_t pid) {
  const auto text = read_file(fmt::format("/proc/{}/stat", pid));
  if (!text) return std::nullopt;
  // proc(5) numbers the fields from 1. The second, a name in brackets, may hold anything.
  const auto fields = split(std::string_view(*text).substr(text->rfind(')') + 1), ' ');
  const auto numbered = [&](size_t field) {
    return field - 3 < fields.size() ? fields[field - 3] : "";
  };
  if (fields.size() < 18) return std::nullopt;
  const auto number = [&](size_t field) { return parse_unsigned(numbered(field)).value_or(0); };
  const auto time_ns = [&](size_t field) { return ticks_to_ns(numbered(field)); };
  constexpr uint64_t kExiting = 4;  // PF_EXITING, in the kernel's include/linux/sched.h
  const size_t name_start = text->find('(') + 1;
  // A main thread that has ended before the others is a zombie too.
  return ProcessStatus{.name = text->substr(name_start, text->rfind(')') - name_start),
                       .parent = static_cast<pid_t>(number(4)),
                       .running = numbered(3) != "Z" || numbered(20) != "1",
                       .exiting = (number(9) & kExiting) != 0,
                       .usage = {.user_ns = time_ns(14) + time_ns(16),
                                 .kernel_ns = time_ns(15) + time_ns(17),
                                 .children_user_ns = time_ns(16),
                                 .minor_faults = number(10) + number(11)},
                       .arguments_start = number(48),
                       .arguments_end = number(49)};
}

std::vector<pid_t> list_children(pid_t pid) {
  const std::string text = read_file(fmt::format("/proc/{0}/task/{0}/children", pid)).value_or("");
  std::vector<pid_t> children;
  for (const std::string_view word : split(text, ' ')) {
    if (const auto child = parse_unsigned(word)) children.push_back(static_cast<pid_t>(*child));
  }
  return children;
}

CpuUsage read_system_usage() {
  const std::string text = read_file("/proc/stat").value_or("");
  const auto fields = split(std::string_view(text).substr(0, text.find('\n')), ' ');
  if (fields.size() <= 3) return {};
  return {ticks_to_ns(fields[1]) + ticks_to_ns(fields[2]), ticks_to_ns(fields[3])};
}

}  // namespace memprof::system
