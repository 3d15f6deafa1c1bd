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
  const auto numbered = [&](size_t number) {
    return number - 3 < fields.size() ? fields[number - 3] : "";
  };
  if (fields.size() < 18) return std::nullopt;
  // A main thread that has ended before the others is a zombie too.
  return ProcessStatus{.running = numbered(3) != "Z" || numbered(20) != "1",
                       .kernel_ns = ticks_to_ns(numbered(15)) + ticks_to_ns(numbered(17)),
                       .arguments_start = parse_unsigned(numbered(48)).value_or(0),
                       .arguments_end = parse_unsigned(numbered(49)).value_or(0)};
}

uint64_t system_kernel_ns() {
  const std::string text = read_file("/proc/stat").value_or("");
  const auto fields = split(std::string_view(text).substr(0, text.find('\n')), ' ');
  return fields.size() > 3 ? ticks_to_ns(fields[3]) : 0;
}

}  // namespace memprof::system
