#include "system/huge_pages.h"

#include <fmt/core.h>

#include "base/file.h"
#include "base/text.h"
#include "model/maps_line.h"

namespace memprof::system {

std::vector<HugeRange> read_huge_ranges(pid_t pid) {
  return parse_huge_ranges(read_file(fmt::format("/proc/{}/smaps", pid)).value_or(""), pid);
}

// Each mapping has its line of `maps`, and then lines such as "Rss:   1024 kB"; see proc(5).
std::vector<HugeRange> parse_huge_ranges(std::string_view smaps, uint32_t pid) {
  std::vector<HugeRange> ranges;
  for (const std::string_view line : split(smaps, '\n')) {
    const std::string_view name = line.substr(0, line.find(' '));
    if (!name.ends_with(':')) {
      if (const auto mapping = parse_maps_line(line))
        ranges.push_back({pid, mapping->start, mapping->end});
      continue;
    }
    // Rss includes transparent huge pages, but not those of hugetlbfs.
    const bool is_hugetlb = name.ends_with("_Hugetlb:");
    const bool is_huge = is_hugetlb || name == "AnonHugePages:" || name.ends_with("PmdMapped:");
    if (ranges.empty() || !(is_huge || name == "Rss:")) continue;
    const auto words = split(line, ' ');
    const uint64_t bytes = words.size() > 1 ? parse_unsigned(words[1]).value_or(0) << 10 : 0;
    if (is_huge) ranges.back().huge_bytes += bytes;
    if (is_hugetlb || !is_huge) ranges.back().resident_bytes += bytes;
  }
  return ranges;
}

}  // namespace memprof::system
