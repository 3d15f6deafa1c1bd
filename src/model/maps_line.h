#pragma once

// A line of /proc/PID/maps, as proc(5) describes it. The agent parses these in signal handlers, so
// nothing here allocates or throws.

#include <sys/mman.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

namespace memprof {

/// perf's name for memory that has no file.
inline constexpr std::string_view kAnonymousPath = "//anon";

struct MapsLine {
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t file_offset = 0;
  uint64_t device = 0;  ///< major << 32 | minor
  uint64_t inode = 0;
  uint32_t protection = 0;  ///< PROT_READ and its kin.
  bool shared = false;
  std::string_view path;  ///< Part of the line, or kAnonymousPath.
};

/// Parses "start-end rwxp offset major:minor inode   path". Nothing if it describes no range.
inline std::optional<MapsLine> parse_maps_line(std::string_view line) {
  const auto skip = [&line](size_t count) { line.remove_prefix(std::min(count, line.size())); };
  const auto number = [&](int base) {
    uint64_t value = 0;
    const char* end = std::from_chars(line.data(), line.data() + line.size(), value, base).ptr;
    skip(end - line.data() + 1);
    return value;
  };
  MapsLine parsed = {.start = number(16), .end = number(16)};
  if (parsed.start >= parsed.end || line.size() < 4) return std::nullopt;
  parsed.protection = (line[0] == 'r' ? PROT_READ : 0) | (line[1] == 'w' ? PROT_WRITE : 0) |
                      (line[2] == 'x' ? PROT_EXEC : 0);
  parsed.shared = line[3] == 's';
  skip(5);
  parsed.file_offset = number(16);
  parsed.device = number(16) << 32;
  parsed.device |= number(16);
  parsed.inode = number(10);
  skip(line.find_first_not_of(' '));
  parsed.path = line.empty() || line.starts_with("[anon:") ? kAnonymousPath : line;
  return parsed;
}

}  // namespace memprof
