#include "support/profiles.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "query/keys/filter.h"

namespace memprof::test {
namespace {

Outcome run_memprof_ok(const Arguments& arguments) {
  Outcome outcome = run_memprof(arguments);
  if (outcome.status != 0) fail("memprof exited with {}: {}", outcome.status, outcome.err);
  return outcome;
}

}  // namespace

double ReportTable::share(const std::string& key, std::string_view glob) const {
  double sum = 0;
  for (const ReportRow& row : rows) {
    if (query::matches_glob(glob, row.keys.at(key))) sum += row.share;
  }
  return sum;
}

Outcome record_ok(const TempDir& folder, const Arguments& options, const Arguments& command) {
  return run_memprof_ok(Arguments{"record", "-o", folder / "memprof.data"} + options +
                        Arguments{"--"} + command);
}

std::vector<ReportTable> report_tables(const std::string& file, const std::string& keys,
                                       const Arguments& more) {
  const auto report = nlohmann::json::parse(
      run_memprof_ok(Arguments{"report", "-i", file, "--sort", keys, "--format", "json"} + more)
          .out);
  std::vector<ReportTable> tables;
  for (const auto& table : report.at("tables")) {
    tables.push_back({table.at("event"), table.at("samples"), table.at("cost")});
    for (const auto& row : table.at("rows")) {
      tables.back().rows.push_back({row.at("keys"), row.at("samples"), row.at("cost"),
                                    row.value("weight_sum", uint64_t{0}), row.at("share")});
    }
  }
  return tables;
}

ReportTable report_table(const TempDir& folder, const std::string& keys, const Arguments& more) {
  return report_tables(folder / "memprof.data", keys, more).at(0);
}

}  // namespace memprof::test
