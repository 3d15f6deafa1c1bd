#include "naming/missing_names.h"

#include <map>

namespace memprof::naming {

void add_missing_names(binary::ElfFile* elf, const HashMap<uint64_t, uint64_t>& costs,
                       uint64_t whole_cost, Module& module) {
  // The vdso and anonymous code have no file that could be mended.
  const std::string& path = module.file.path;
  if (!path.starts_with('/') || path.starts_with("//") || whole_cost == 0) return;
  struct Total {
    uint64_t cost = 0;
    std::pair<uint64_t, std::string> costliest;  ///< Of the files that are wanted.
  };
  std::map<MissingNames::Cause, Total> totals;
  for (const auto& [address, cost] : costs) {
    const auto missing = elf != nullptr ? elf->missing_at(address) : MissingNames();
    if (!missing) continue;
    Total& total = totals[missing->cause];
    total.cost += cost;
    total.costliest = std::max(total.costliest, {cost, missing->wanted});
  }
  for (const auto& [cause, total] : totals) {
    const double share = static_cast<double>(total.cost) / static_cast<double>(whole_cost);
    module.missing.push_back({cause, total.costliest.second, static_cast<uint32_t>(share * 1e6)});
  }
}

}  // namespace memprof::naming
