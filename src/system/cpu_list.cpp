#include "system/cpu_list.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace memprof::system {

std::vector<uint32_t> parse_cpu_list(std::string_view list) {
  constexpr uint64_t kMaxCpus = 1 << 14;
  std::vector<uint32_t> cpus;
  bool valid = true;
  for (const std::string_view range : split(list, ',')) {
    const size_t dash = range.find('-');
    const auto first = parse_unsigned(trim(range.substr(0, dash)));
    const auto last =
        dash == std::string_view::npos ? first : parse_unsigned(trim(range.substr(dash + 1)));
    valid = first && last && *first <= *last && *last < kMaxCpus && cpus.size() < kMaxCpus;
    if (!valid) break;
    for (uint64_t cpu = *first; cpu <= *last; ++cpu) cpus.push_back(static_cast<uint32_t>(cpu));
  }
  if (!valid || cpus.empty()) {
    fail_usage("'{}' is not a list of CPUs; write it like 0-3,8", printable(list));
  }
  std::sort(cpus.begin(), cpus.end());
  cpus.erase(std::unique(cpus.begin(), cpus.end()), cpus.end());
  return cpus;
}

std::string format_cpu_list(const std::vector<uint32_t>& cpus) {
  std::string list;
  for (size_t first = 0, last = 0; first < cpus.size(); first = ++last) {
    while (last + 1 < cpus.size() && cpus[last + 1] == cpus[last] + 1) ++last;
    list += fmt::format("{}{}", list.empty() ? "" : ",", cpus[first]);
    if (last > first) list += fmt::format("-{}", cpus[last]);
  }
  return list;
}

}  // namespace memprof::system
