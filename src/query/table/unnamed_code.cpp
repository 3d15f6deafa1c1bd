#include "query/table/unnamed_code.h"

#include <algorithm>

namespace memprof::query {
namespace {

naming::Detail first_detail_lost(MissingNames::Cause cause) {
  using enum MissingNames::Cause;
  if (cause == kNoBinary || cause == kStripped || cause == kNoDebugFile)
    return naming::Detail::kSymbols;
  return cause == kLinesOnly ? naming::Detail::kTypes : naming::Detail::kLines;
}

}  // namespace

std::vector<UnnamedCode> unnamed_code(std::span<const profile::Profile> profiles,
                                      naming::Detail detail) {
  constexpr uint32_t kLeastMillionths = 50'000;
  constexpr size_t kMostFiles = 3;
  std::vector<UnnamedCode> all;
  for (const profile::Profile& profile : profiles) {
    for (const Module& module : profile.names().modules) {
      for (const MissingNames& missing : module.missing) {
        if (missing.millionths >= kLeastMillionths && detail >= first_detail_lost(missing.cause))
          all.push_back({module.file.path, missing, !module.file.build_id.empty()});
      }
    }
  }
  std::ranges::stable_sort(all, std::greater(),
                           [](const UnnamedCode& code) { return code.missing.millionths; });
  std::vector<UnnamedCode> chosen;
  for (UnnamedCode& code : all) {
    if (chosen.size() < kMostFiles &&
        std::ranges::count(chosen, code.path, &UnnamedCode::path) == 0)
      chosen.push_back(std::move(code));
  }
  return chosen;
}

}  // namespace memprof::query
