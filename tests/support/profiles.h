#pragma once

// Recording and reporting through the real binary.

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "support/command.h"
#include "support/machine.h"
#include "support/paths.h"

namespace memprof::test {

struct ReportRow {
  std::map<std::string, std::string> keys;
  uint64_t samples = 0;
  uint64_t cost = 0;
  uint64_t weight_sum = 0;
  double share = 0;
};

struct ReportTable {
  std::string event;
  uint64_t samples = 0;
  uint64_t cost = 0;
  std::vector<ReportRow> rows;

  /// The sum over the rows whose label under `key` matches a glob.
  double share(const std::string& key, std::string_view glob) const;
};

/// Runs `memprof record -o FOLDER/memprof.data OPTIONS -- COMMAND`. Throws unless it exits with 0.
Outcome record_ok(const TempDir& folder, const Arguments& options, const Arguments& command);

/// The tables of `memprof report -i FILE --sort KEYS --format json MORE`. Throws if that fails.
std::vector<ReportTable> report_tables(const std::string& file, const std::string& keys,
                                       const Arguments& more = {});
/// The first table of FOLDER/memprof.data.
ReportTable report_table(const TempDir& folder, const std::string& keys,
                         const Arguments& more = {});

}  // namespace memprof::test
