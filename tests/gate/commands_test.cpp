// diff, baseline and check on recordings whose costs are known.

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "base/file.h"
#include "support/command.h"
#include "support/made_recording.h"
#include "support/paths.h"

namespace memprof::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

struct MadeSite {
  std::string function;
  uint32_t line = 0;
  uint64_t samples = 0;
  DataSource source = DataSource::decoded(Operation::kLoad, false);
  uint64_t latency = 0;
};

MadeRecording recording_of(const std::vector<MadeSite>& sites,
                           const std::string& checkout = "/old") {
  const uint64_t heap = 0x10000000 * checkout.size();
  MadeRecording made;
  made.map(1, heap, heap + 0x100000, "[heap]");
  for (const MadeSite& one : sites) {
    Site& site = made.metadata.names.sites.emplace_back();
    site.id = static_cast<SiteId>(made.metadata.names.sites.size());
    site.frame.function = one.function;
    site.frame.file = checkout + "/app.c";
    site.frame.line = one.line;
    made.samples.insert(made.samples.end(), one.samples,
                        {.time_ns = 1,
                         .pid = 1,
                         .tid = 1,
                         .flags = kHasAddress,
                         .addr = heap + 64 * site.id,
                         .period = 1000,
                         .data_src = one.source.bits(),
                         .latency = one.latency,
                         .site = site.id});
  }
  return made;
}

MadeRecording from_hardware(MadeRecording made) {
  made.metadata.run.events = {{.name = "loads",
                               .source = Source::kPebs,
                               .latency_unit = LatencyUnit::kCycles,
                               .has_addresses = true,
                               .has_data_source = true}};
  return made;
}

class Gate : public testing::Test {
 protected:
  Gate() {
    recording_of({{"load", 10, 4000}, {"load", 11, 1000}, {"drop", 30, 300}}).save(folder / "old");
  }

  Outcome memprof(const Arguments& arguments) const {
    return run_memprof(arguments, folder.path());
  }
  /// Judges three equal runs.
  Outcome check(const MadeRecording& made, const std::string& budget,
                const Arguments& more = {}) const {
    made.save(folder / "new");
    folder.write("b.toml", budget);
    return memprof(Arguments{"check", "--budget", "b.toml", "-i", "new", "-i", "new", "-i", "new"} +
                   more);
  }
  Arguments baseline(const Arguments& more = {}) const {
    EXPECT_EQ(
        memprof(Arguments{"baseline", "-o", "base", "-i", "old", "-i", "old", "-i", "old"} + more)
            .status,
        0);
    return {"--baseline", "base"};
  }

  TempDir folder;
  const MadeRecording worse = recording_of({{"load", 11, 4000}, {"load", 12, 2000}}, "/elsewhere");
};

TEST_F(Gate, DiffComparesAbsoluteCostsOfRowsThatMoved) {
  recording_of({{"load", 11, 4000}, {"load", 12, 2000}, {"add", 5, 200}}, "/elsewhere")
      .save(folder / "new");
  const json rows =
      json::parse(memprof({"diff", "old", "new", "--format", "json"}).out)["tables"][0]["rows"];
  ASSERT_EQ(rows.size(), 4U);
  EXPECT_EQ(rows[0]["keys"]["object"], "load (app.c:12)");
  EXPECT_EQ(rows[0]["old_keys"]["object"], "load (app.c:11)");
  EXPECT_EQ(rows[0]["change"], 1e6);
  EXPECT_NEAR(rows[0]["interval"]["high"].get<double>(), 1e6 + 1959.96 * std::sqrt(3000), 1);
  EXPECT_EQ(rows[0]["significant"], true);
  EXPECT_EQ(rows[1]["presence"], "went");
  EXPECT_EQ(rows[2]["presence"], "came");
  EXPECT_EQ(rows[3]["change"], 0);
  EXPECT_EQ(rows[3]["significant"], false);
  EXPECT_THAT(memprof({"diff", "old", "new"}).out, HasSubstr("sampling noise only"));
  EXPECT_THAT(memprof({"diff", "old", "new", "--format", "csv"}).out,
              HasSubstr("\ncpu-clock,drop (app.c:30),went,300000,0,ns,-300000,"));
  EXPECT_THAT(memprof({"diff", baseline()[1], "new", "--top", "1"}).out,
              HasSubstr("[3 more rows]"));
}

TEST_F(Gate, DiffRefusesOtherUnitsAndWarnsOfOtherConditions) {
  MadeRecording made = from_hardware(worse);
  made.metadata.run.machine.cpu_model = "Slow";
  made.save(folder / "pebs");
  const Outcome refused = memprof({"diff", "old", "pebs"});
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.err, HasSubstr("old counts ns (timer) and pebs counts cycles (pebs)"));
  made.metadata.run.machine.cpu_model = "Fast";
  made.metadata.run.events[0].latency_threshold = 50;
  made.metadata.run.events[0].source = Source::kIbs;
  made.save(folder / "ibs");
  const std::string warnings = memprof({"diff", "pebs", "ibs"}).err;
  for (const char* words :
       {"CPU was Slow and is now Fast", "threshold was 0 and is now 50", "source was pebs"}) {
    EXPECT_THAT(warnings, HasSubstr(words));
  }
}

TEST_F(Gate, CheckLeadsWithTheObjectThatGrew) {
  const Outcome outcome = check(worse, "", baseline());
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.out,
              StartsWith("REGRESSION: load (app.c:12) costs 100.0% more (limit +15.0%)\n"));
  EXPECT_EQ(
      check(recording_of({{"load", 20, 4100}, {"load", 21, 1000}, {"tiny", 1, 50}}), "", baseline())
          .status,
      0);
  EXPECT_THAT(
      check(recording_of({{"load", 10, 4000}, {"load", 11, 1000}, {"big", 1, 400}}), "", baseline())
          .out,
      StartsWith("REGRESSION: big (app.c:1) is new"));
}

TEST_F(Gate, ALimitReplacesTheGeneralGrowthForItsRows) {
  const std::string limit = "[[limit]]\nobject = 'load *'\nmax_growth = ";
  EXPECT_EQ(check(worse, limit + "'40%'", baseline()).status, 0);
  EXPECT_THAT(check(worse, "max_growth = '500%'\n" + limit + "'5%'", baseline()).out,
              HasSubstr("max_growth at b.toml:4"));
  EXPECT_EQ(check(worse, limit + "'40%'").status, 4);
  const std::string by_mapping =
      "max_growth = '500%'\n[[limit]]\ndso_daddr = '[heap]'\nmax_growth = '1%'";
  EXPECT_THAT(check(worse, by_mapping, baseline()).out, HasSubstr("base has no rows by dso_daddr"));
  EXPECT_EQ(check(worse, by_mapping, baseline({"--budget", "b.toml"})).status, 3);
}

TEST_F(Gate, BudgetsNeedNoBaseline) {
  const MadeRecording timed = recording_of(
      {{"grid", 1, 3000}, {"lock", 2, 1000, DataSource::decoded(Operation::kLoadStore, true)}});
  const auto level = [](uint64_t number, uint64_t remote, uint64_t hops) {
    return DataSource(2 | 2 << 5 | number << 33 | remote << 37 | hops << 43);
  };
  // A fifth of the cost is on another node, and as much on another core of this one.
  const MadeRecording pebs = from_hardware(recording_of({{"near", 1, 6000, level(13, 0, 0), 100},
                                                         {"far", 2, 500, level(13, 1, 2), 400},
                                                         {"peer", 3, 2000, level(2, 1, 1), 100}}));
  const DataSource load = DataSource::decoded(Operation::kLoad, false);
  MadeRecording probed =
      recording_of({{"list", 1, 3000, load, 200}, {"map", 2, 20, load, 200}, {"map", 3, 2000}});
  probed.metadata.run.events[0].latency_unit = LatencyUnit::kProbedNs;
  const std::vector<std::tuple<const MadeRecording*, std::string, int, std::string>> cases = {
      {&probed, "object = 'list*'\nop = 'LOAD*'\nmax_p50 = '250ns'", 0, "PASS"},
      {&probed, "object = 'list*'\nmax_p50 = '150ns'", 3, "p50 latency of 200 ns"},
      {&probed, "object = 'map*'\nmax_p50 = '150ns'", 4, "too few of its samples have a latency"},
      {&timed, "object = 'grid*'\nmax_share = '60%'", 3, "object=grid* has 75.0% of the cost"},
      {&timed, "object = 'grid*'\nmax_share = '80%'", 0, "PASS"},
      {&timed, "max_cost = '3ms'", 3, "costs 4.00 ms a run"},
      {&timed, "max_cost = '5ms'", 0, "PASS"},
      {&timed, "max_locked = '10%'", 3,
       "25.0% of the cost in locked accesses (limit 10.0%)\n  Object: lock (app.c:2)"},
      {&timed, "object = 'grid*'\nmax_locked = '0%'", 0, "PASS"},
      {&timed, "object = 'grid'\nmax_share = '1%'", 4,
       "did you mean 'grid (app.c:1)'?\n  Rule: limit at b.toml:1"},
      {&timed, "object = 'gone'\noptional = true\nmax_share = '1%'", 0, "PASS"},
      {&timed, "max_remote = '1%'", 4, "timer does not measure"},
      {&timed, "max_p99 = '1ns'", 4, "timer does not measure latencies"},
      {&timed, "weight = '64-127'\noptional = true\nmax_share = '1%'", 4, "weight is N/A"},
      {&timed, "max_cost = '1e9 cycles'", 4, "the limit is in cycles"},
      {&pebs, "max_remote = '10%'", 3, "20.0% of the cost in remote accesses"},
      {&pebs, "max_remote = '25%'\nmax_p90 = '100cyc'", 0, "PASS: 2 checks"},
      {&pebs, "max_p99 = '300cyc'", 3, "p99 latency of 400 cycles"}};
  for (const auto& [made, limit, status, words] : cases) {
    const Outcome outcome = check(*made, "[[limit]]\n" + limit);
    EXPECT_EQ(outcome.status, status) << limit << outcome.err;
    EXPECT_THAT(outcome.out, HasSubstr(words));
  }
}

TEST_F(Gate, ThinEvidenceIsNoPass) {
  const MadeRecording few = recording_of({{"load", 10, 10}});
  few.save(folder / "old");
  const Outcome outcome = check(few, "", baseline());
  EXPECT_EQ(outcome.status, 4);
  EXPECT_THAT(outcome.out, HasSubstr("Needs: about "));
  EXPECT_EQ(check(recording_of({}), "[[limit]]\nmax_cost = '1s'").status, 4);
  MadeRecording code_only = worse;
  code_only.metadata.run.events[0].has_addresses = false;
  for (Sample& sample : code_only.samples) sample.flags = sample.site = 0;
  code_only.save(folder / "old");
  EXPECT_THAT(check(code_only, "", baseline()).out, HasSubstr("object is N/A"));
  EXPECT_EQ(check(code_only, "no_false_sharing = true").status, 4);
}

TEST_F(Gate, LossesAndMistakesAreErrors) {
  MadeRecording lossy = worse;
  lossy.metadata.run.events[0].lost.ring = 1000;
  EXPECT_EQ(check(lossy, "", baseline()).status, 1);
  EXPECT_EQ(check(worse, "max_grwoth = '1%'", baseline()).status, 1);
  EXPECT_THAT(check(worse, "", baseline({"--where", "object=load*"})).err,
              HasSubstr("select the same samples"));
  EXPECT_EQ(check(worse, "").status, 2);
  for (const Arguments& more :
       {Arguments{"--repeat", "2"}, {"--against", "true"}, {"--", "true"}, {"-o", "base"}}) {
    EXPECT_EQ(check(worse, "", baseline() + more).status, 2) << more[0];
  }
}

TEST_F(Gate, NamesStayTextInEveryFormat) {
  const MadeRecording hostile = recording_of({{"=<a b=\"&\">|@all\x1b[2J", 1, 9000}});
  const auto as = [&](const char* format) {
    return check(hostile, "", baseline() + Arguments{"--format", format, "--junit", "j.xml"}).out;
  };
  EXPECT_THAT(as("text"), Not(HasSubstr("\x1b")));
  EXPECT_THAT(as("markdown"),
              HasSubstr("- **regression**: `=<a b=\"&\">\\|@all\\x1b[2J (app.c:1)` is new"));
  EXPECT_THAT(as("html"), testing::AllOf(HasSubstr("@all"), Not(HasSubstr("<a b="))));
  EXPECT_THAT(as("csv"), HasSubstr(",\"'=<a"));
  EXPECT_EQ(json::parse(as("json"))["findings"][0]["object"], "=<a b=\"&\">|@all\x1b[2J (app.c:1)");
  const std::string junit = read_file(folder / "j.xml").value();
  EXPECT_THAT(junit, HasSubstr("tests=\"2\" failures=\"2\""));
  EXPECT_THAT(junit, HasSubstr("name=\"=&#60;a b=&#34;&#38;&#34;&#62;|@all\\x1b"));
}

}  // namespace
}  // namespace memprof::test
