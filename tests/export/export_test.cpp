#include <set>
#include <sstream>

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "base/file.h"
#include "base/text.h"
#include "support/profiles.h"
#include "support/shop_recording.h"

namespace memprof::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

/// Has a.data and b.data, the same run on two hosts.
class Exports : public testing::Test {
 protected:
  Exports() {
    shop_recording("alpha").save(folder / "a.data");
    shop_recording("beta").save(folder / "b.data");
  }

  std::string output_of(const Arguments& command) {
    const Outcome outcome = run(command, folder.path());
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.out;
  }
  std::string memprof(const Arguments& arguments) {
    return output_of(Arguments{memprof_path()} + arguments);
  }
  std::string pprof(const Arguments& options) {
    return output_of(Arguments{"go", "tool", "pprof", "-nodefraction=0"} + options +
                     Arguments{"out.pb.gz"});
  }

  TempDir folder;
  const Arguments both = {"-i", "a.data", "-i", "b.data"};
  const std::string pebs = shared_path("recordings/mem-cometlake-c2c-make.data");
};

uint64_t folded_total(const std::string& text) {
  uint64_t total = 0;
  for (const auto line : split(text, '\n')) {
    total += parse_unsigned(line.substr(line.rfind(' ') + 1)).value();
  }
  return total;
}

TEST_F(Exports, FoldedStacksEndInTheDataAndKeepNamesOnOneLine) {
  const std::string markup(kMarkupName);
  EXPECT_EQ(memprof({"convert", "-i", "a.data", "--to", "folded"}),
            fmt::format("shop;{0} 40000\n"
                        "shop;{0};[data] {0} 200000\n"
                        "shop;{0};[data] =cmd|'a:b',\"c\"\\x0a1 80000\n"
                        "shop;match;[data] orders;[field] Order::id 80000\n"
                        "shop;match;[data] orders;[field] Order::price 240000\n",
                        markup));
  EXPECT_EQ(
      folded_total(memprof(Arguments{"convert", "--to=folded", "--where=object=orders"} + both)),
      640'000U);
}

TEST_F(Exports, CallersComeOutermostFirst) {
  SKIP_WITHOUT_TIMER();
  SKIP_UNLESS_X86_64();
  folder.write("calls.c", R"(
    volatile long cell;
    __attribute__((noinline)) void inner(void) { for (int i = 0; i < 50000000; ++i) ++cell; }
    __attribute__((noinline)) void outer(void) { inner(); }
    int main(void) { outer(); })");
  output_of({"cc", "-g", "-O0", "-o", "calls", "calls.c"});
  record_ok(folder, {"-g"}, {folder / "calls"});
  const std::string folded = memprof({"convert", "--to", "folded"});
  EXPECT_THAT(folded, HasSubstr(";main;outer;inner;[data] "));
  EXPECT_EQ(folded_total(folded), report_table(folder, "sym").cost);
}

TEST_F(Exports, PprofShowsOurTotalsLinesAndLabels) {
  SKIP_WITHOUT_PROGRAM("go");
  memprof(Arguments{"convert", "--to", "pprof", "-o", "out.pb.gz"} + both);
  const std::string top = pprof({"-top", "-lines", "-unit=ns"});
  EXPECT_THAT(top, HasSubstr("of 1280000ns total"));
  EXPECT_THAT(top, ContainsRegex(R"(480000ns 37.50% +\[field\] Order::price)"));
  EXPECT_THAT(top, ContainsRegex("480000ns 37.50% +match /src/book.cpp:10"));
  EXPECT_THAT(top, HasSubstr(std::string(kMarkupName)));
  EXPECT_THAT(
      pprof({"-top", "-sample_index=samples", "-tagfocus=host=beta", "-tagignore=object=orders"}),
      HasSubstr("accounting for 320, 25.00% of 1280 total"));
}

TEST_F(Exports, EventsStayApart) {
  SKIP_WITHOUT_SHARED();
  SKIP_WITHOUT_PROGRAM("go");
  memprof({"convert", "-i", pebs, "--to", "pprof", "-o", "out.pb.gz"});
  const std::vector<ReportTable> tables = report_tables(pebs, "object");
  ASSERT_EQ(tables.size(), 2U);
  for (const ReportTable& table : tables) {
    EXPECT_THAT(pprof({"-top", "-sample_index=cost:" + table.event}),
                ContainsRegex(fmt::format("of {}[a-z]* total", table.cost)));
    EXPECT_EQ(folded_total(memprof({"convert", "-i", pebs, "--to=folded", "--event", table.event})),
              table.cost);
  }
  const Outcome first = run_memprof({"convert", "-i", pebs, "--to", "folded"});
  EXPECT_EQ(folded_total(first.out), tables[0].cost);
  EXPECT_THAT(first.err, HasSubstr("--event chooses another"));
}

TEST_F(Exports, BadRequestsNameTheRemedy) {
  for (const auto& [options, message] : std::vector<std::pair<Arguments, std::string>>{
           {{"--to=pprof"}, "name a file for it with -o"},
           {{"--to=folded", "--event=absent"}, "choose from cpu-clock"},
           {{"--to=perf", "-o", "out", "--event=cpu-clock"}, "keeps every sample"}}) {
    const Outcome outcome =
        run_memprof(Arguments{"convert", "-i", "a.data"} + options, folder.path());
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr(message));
  }
}

TEST_F(Exports, TheManualsSqlGivesTheReportsTotalsForEachHost) {
  SKIP_WITHOUT_PROGRAM("sqlite3");
  memprof(Arguments{"script", "--format", "csv", "-o", "fleet.csv"} + both);
  const std::string manual = read_file(source_path("docs/exports.md")).value();
  const size_t start = manual.find("```sql\n") + 7;
  folder.write("query.sql", manual.substr(start, manual.find("```", start) - start));
  const auto rows =
      nlohmann::json::parse(output_of({"sqlite3", "-json", ":memory:", ".read query.sql"}));

  const ReportTable table =
      report_tables(folder / "a.data", "host,object", {"-i", folder / "b.data"}).at(0);
  ASSERT_EQ(table.rows.size(), 8U);
  std::multiset<std::tuple<std::string, uint64_t, uint64_t>> ours;
  for (const ReportRow& row : table.rows) ours.emplace(row.keys.at("host"), row.samples, row.cost);
  decltype(ours) theirs;
  for (const auto& row : rows) theirs.emplace(row["host"], row["samples"], row["total"]);
  EXPECT_EQ(theirs, ours);
  EXPECT_EQ(rows[0]["object"], "orders");
}

TEST_F(Exports, NoCsvCellIsAFormula) {
  for (const char* command : {"script", "report"}) {
    const std::string csv = memprof({command, "-i", "a.data", "--format", "csv"});
    EXPECT_THAT(csv, HasSubstr(R"("'=cmd|'a;b',""c""\x0a1")"));
    EXPECT_THAT(csv, Not(ContainsRegex("(^|,|\n)\"?[=+@]")));
  }
}

TEST_F(Exports, JsonHasATypedObjectOnEachLine) {
  std::istringstream lines(memprof({"script", "-i", "a.data", "--format", "json"}));
  std::vector<nlohmann::json> rows;
  for (std::string line; std::getline(lines, line);) rows.push_back(nlohmann::json::parse(line));
  ASSERT_EQ(rows.size(), 640U);
  EXPECT_EQ(rows[0]["cost"], 1000);
  EXPECT_EQ(rows[0]["latency"], 100);
  EXPECT_EQ(rows[0]["addr"], "0x10000078");
  EXPECT_EQ(rows[0]["field"], "Order::price");
  EXPECT_EQ(rows[599]["latency"], nullptr);
  EXPECT_EQ(rows[599]["object"], std::string(kFormulaName));
}

}  // namespace
}  // namespace memprof::test
