#include "support/compile.h"

#include <sys/stat.h>

#include "base/error.h"
#include "base/text.h"
#include "support/command.h"

namespace memprof::test {

std::string naming_source(std::string_view name) {
  return source_path("tests/workloads/naming/" + std::string(name));
}

std::string must_run(const std::string& script, const TempDir& folder) {
  const Outcome outcome = run_shell(script, folder.path());
  if (outcome.status != 0) fail("{} failed: {}{}", script, outcome.out, outcome.err);
  return outcome.out;
}

Mapping mapping_of_file(const std::string& path) {
  constexpr uint32_t kImpossiblePid = 0x7fffffff;
  struct stat status = {};
  ::stat(path.c_str(), &status);
  return {.pid = kImpossiblePid, .file = {.path = path, .inode = status.st_ino}};
}

uint64_t address_by_nm(const std::string& path, std::string_view symbol) {
  const std::string listing = run({"nm", "--defined-only", path}).out;
  for (const std::string_view line : split(listing, '\n')) {
    const auto words = split(line, ' ');
    if (words.back() == symbol) return parse_unsigned(words.front(), 16).value();
  }
  fail("{} has no symbol {}", path, symbol);
}

}  // namespace memprof::test
