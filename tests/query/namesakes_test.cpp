// Different things that have one short label stay apart, and one thing stays one row.

#include <array>
#include <set>
#include <sstream>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "analysis/compare/comparison.h"
#include "analysis/layout/report.h"
#include "gate/baseline.h"
#include "gate/judge.h"
#include "naming/namer.h"
#include "query/keys/directory.h"
#include "support/compile.h"
#include "support/identities.h"
#include "support/made_recording.h"

namespace memprof::test {
namespace {

using testing::ElementsAre;
using testing::Pair;
using testing::UnorderedElementsAre;

constexpr uint64_t kCode = 0x10000;
constexpr uint64_t kGlobals = 0x18000;
constexpr uint64_t kHeap = 0x20000;

struct Part {
  std::string folder;
  uint64_t samples = 0;
};

/// A program built in `root`. Each part is a util.c with a static `table`, a static `work` that
/// touches it at line 9, and a site in `make` at line 4. `shift` moves all lines.
MadeRecording program(const std::string& root, const std::vector<Part>& parts, uint32_t shift = 0) {
  MadeRecording made;
  made.metadata.run.command = {root + "/app"};
  made.map(1, kCode, kHeap, root + "/app").file.build_id = root;
  made.map(1, kHeap, kHeap + 0x1000, "[heap]");
  Module module = {.file = made.metadata.mappings[0].file};
  for (uint64_t i = 0; i < parts.size(); ++i) {
    if (parts[i].samples == 0) continue;
    const std::string file = root + "/" + parts[i].folder + "/util.c";
    const uint64_t ip = kCode + 0x100 * i;
    const uint64_t table = kGlobals + 0x100 * i;
    module.symbols.push_back({Symbol::Kind::kFunction, ip, 0x10, "work", 0, {.file = file}});
    module.symbols.push_back({Symbol::Kind::kObject, table, 0x10, "table", 0, {.file = file}});
    module.points.push_back({ip, {{"work", file, 9 + shift}}});
    const auto site = static_cast<SiteId>(made.metadata.names.sites.size() + 1);
    made.metadata.names.sites.push_back(
        {.id = site, .frame = {"make", file, 4 + shift}, .module = module.file, .blocks = i + 1});
    for (uint64_t n = 0; n < parts[i].samples; ++n) {
      made.samples.push_back(
          {.pid = 1, .flags = kHasAddress, .ip = ip, .addr = table, .period = 2});
      made.samples.push_back(
          {.pid = 1, .flags = kHasAddress, .ip = ip, .addr = kHeap, .period = 1, .site = site});
    }
  }
  made.metadata.names.modules = {module};
  made.metadata.names = join({made.metadata.names});
  return made;
}

using Costs = std::vector<std::pair<std::string, uint64_t>>;

Costs costs_of(const std::vector<MadeRecording>& recordings, std::string_view key,
               const std::string& where = {}) {
  std::vector<profile::Profile> profiles;
  profiles.reserve(recordings.size());
  for (const MadeRecording& made : recordings) profiles.push_back(made.profile());
  query::Query query = {query::parse_keys(key)};
  if (!where.empty()) query.filter.conditions = {query::parse_condition(where)};
  Costs costs;
  for (const query::Row& row : build_report(profiles, query).tables.at(0).rows.all()) {
    costs.emplace_back(row.identities[0].label(), row.totals.cost);
  }
  return costs;
}

TEST(Namesakes, GetTheShortestEndsOfTheirPathsThatDiffer) {
  const MadeRecording made = program("/src", {{"net", 300}, {"a/disk", 20}, {"b/disk", 1}});
  EXPECT_THAT(costs_of({made}, "sym"),
              ElementsAre(Pair("work (net/util.c)", 900), Pair("work (a/disk/util.c)", 60),
                          Pair("work (b/disk/util.c)", 3)));
  EXPECT_EQ(costs_of({made}, "srcline").at(0).first, "net/util.c:9");
  EXPECT_EQ(costs_of({made}, "symbol_daddr").at(0).first, "table (net/util.c)");
  EXPECT_EQ(costs_of({made}, "alloc_site").at(1).first, "make (net/util.c:4)");
  const profile::Profile profile = made.profile();
  const query::Row site =
      query::build_report({&profile, 1}, {query::parse_keys("object")}).tables[0].rows[3];
  EXPECT_THAT(site.identities, labelled("make (a/disk/util.c:4)"));
  EXPECT_EQ(site.blocks, 2);
}

TEST(Namesakes, ALabelThatIsClearStaysShort) {
  EXPECT_THAT(costs_of({program("/src", {{"net", 1}, {"disk", 0}})}, "object"),
              ElementsAre(Pair("table", 2), Pair("make (util.c:4)", 1)));
}

TEST(Namesakes, FiltersTakeShortAndLongSpellings) {
  const MadeRecording both = program("/src", {{"net", 3}, {"disk", 1}});
  EXPECT_THAT(costs_of({both}, "dso", "sym=work"), ElementsAre(Pair("app", 12)));
  EXPECT_THAT(costs_of({both}, "dso", "srcline=util.c:9"), ElementsAre(Pair("app", 12)));
  EXPECT_THAT(costs_of({both}, "sym", "object=table (disk/util.c)"),
              ElementsAre(Pair("work (disk/util.c)", 2)));
  const MadeRecording one = program("/src", {{"net", 3}});
  EXPECT_THAT(costs_of({one}, "sym", "object=make (net/util.c:*)"), ElementsAre(Pair("work", 3)));
  EXPECT_THAT(costs_of({one}, "sym", "sym=work (util.c)"), ElementsAre(Pair("work", 9)));
  EXPECT_THAT(costs_of({one}, "sym", "sym=work (disk/util.c)"), ElementsAre());
  EXPECT_THAT(costs_of({one}, "sym", "sym=*util*"), ElementsAre());
}

TEST(Namesakes, RecordingsAddUpThingByThing) {
  // Built in another folder, and linked in another order.
  EXPECT_THAT(costs_of({program("/old", {{"net", 100}, {"disk", 10}}),
                        program("/new", {{"disk", 1}, {"net", 200}})},
                       "sym"),
              ElementsAre(Pair("work (net/util.c)", 900), Pair("work (disk/util.c)", 33)));
  // One build, whose two runs each sampled another of the two.
  EXPECT_THAT(costs_of({program("/src", {{"net", 2}, {"disk", 0}}),
                        program("/src", {{"net", 0}, {"disk", 1}})},
                       "srcline"),
              ElementsAre(Pair("net/util.c:9", 6), Pair("disk/util.c:9", 3)));
}

TEST(Namesakes, MappedFilesAreKnownByTheirPathsAndCopiesByTheirBuildIds) {
  MadeRecording made;
  for (const char* path : {"/one/data", "/two/data", "/one/libx.so", "/two/libx.so"}) {
    const uint64_t start = 0x1000 * (made.samples.size() + 1);
    made.map(1, start, start + 0x1000, path).file.build_id = start > 0x2000 ? "x" : "";
    made.samples.push_back({.pid = 1, .flags = kHasAddress, .addr = start, .period = 1});
  }
  for (const char* key : {"dso_daddr", "object"}) {
    EXPECT_THAT(costs_of({made}, key),
                ElementsAre(Pair("libx.so", 2), Pair("one/data", 1), Pair("two/data", 1)));
  }
}

TEST(Namesakes, AGlobalStaysApartFromTheProgramThatHasItsName) {
  MadeRecording made = program("/src", {{"net", 1}});
  made.metadata.names.modules[0].symbols.back().name = "app";
  made.samples[1] = {.pid = 1, .flags = kHasAddress, .addr = kGlobals + 0x800, .period = 1};
  EXPECT_THAT(costs_of({made}, "object"), ElementsAre(Pair("app", 2), Pair("app (mapping)", 1)));
  EXPECT_THAT(costs_of({made}, "dso_daddr"), ElementsAre(Pair("app", 3)));
}

TEST(Namesakes, TheAgentsHooksLeaveTheProgramsLabelsShort) {
  MadeRecording made;
  for (const char* path : {"/lib/libc.so.6", "/lib/libmemprof-agent.so"}) {
    const uint64_t start = 0x1000 * (made.samples.size() + 1);
    made.map(1, start, start + 0x1000, path);
    made.metadata.names.modules.push_back(
        {.file = {path},
         .segments = {{.file_size = 0x1000, .memory_size = 0x1000}},
         .symbols = {
             {.size = 9, .name = "malloc", .definition = {.file = path + std::string(".c")}}}});
    made.samples.push_back({.pid = 1, .ip = start, .period = 1});
  }
  EXPECT_THAT(costs_of({made}, "sym"),
              ElementsAre(Pair("malloc", 1), Pair("malloc (libmemprof-agent.so)", 1)));
}

TEST(Namesakes, StructsOfOneNameAreToldByTheirMembers) {
  MadeRecording made = program("/src", {{"net", 2}, {"disk", 1}});
  made.metadata.names.types = {
      {.name = "long", .size = 8},
      {Type::Kind::kStruct, "node", 8, 8, 0, {{"next", 1, 0}}},
      {Type::Kind::kStruct, "node", 16, 8, 0, {{"key", 1, 0}, {"next", 1, 8}}}};
  made.metadata.names.modules[0].symbols[2].type = 2;
  made.metadata.names.modules[0].symbols[3].type = 3;
  EXPECT_THAT(costs_of({made}, "type", "type=node"),
              ElementsAre(Pair("node#1", 4), Pair("node#2", 2)));
  EXPECT_THAT(costs_of({made}, "field", "type=node"),
              ElementsAre(Pair("node#1::next", 4), Pair("node::key", 2)));
  const profile::Profile profile = made.profile();
  const auto layouts = analysis::build_layouts({&profile, 1}, {}, {}, "node#2", 9).layouts.at(0);
  ASSERT_EQ(layouts.size(), 1);
  EXPECT_EQ(layouts[0].size, 16);
  EXPECT_EQ(layouts[0].cost, 2);
}

analysis::Survey survey_of(const std::vector<MadeRecording>& runs,
                           const gate::Budget& budget = {}) {
  analysis::Survey survey;
  for (const MadeRecording& made : runs) survey.add_run(made.profile(), budget.groupings());
  return survey;
}

analysis::Survey through_a_baseline(const analysis::Survey& survey) {
  return gate::parse_baseline(gate::baseline_json(survey), "baseline");
}

std::vector<std::string> changes(const analysis::Survey& before, const analysis::Survey& after) {
  std::vector<std::string> rows;
  const analysis::Comparison comparison = compare(before, after, query::parse_keys("object"));
  for (const analysis::Change& row : comparison.tables.at(0).rows) {
    rows.push_back(fmt::format("{} {} {}", row.identities[0].label(), row.before, row.after));
  }
  return rows;
}

TEST(Namesakes, PairWithThemselvesInAnotherFolderAndAtOtherLines) {
  const analysis::Survey before = survey_of({program("/old", {{"net", 100}, {"disk", 10}})});
  const analysis::Survey after = survey_of({program("/new", {{"disk", 100}, {"net", 10}}, 3)});
  const auto traded =
      UnorderedElementsAre("table (net/util.c) 200 20", "table (disk/util.c) 20 200",
                           "make (net/util.c:7) 100 10", "make (disk/util.c:7) 10 100");
  EXPECT_THAT(changes(before, after), traded);
  EXPECT_THAT(changes(through_a_baseline(before), after), traded);
  EXPECT_EQ(gate::baseline_json(through_a_baseline(before)), gate::baseline_json(before));
}

TEST(Namesakes, PairAlsoWhereOnlyOneSideSampledBoth) {
  const analysis::Survey both = survey_of({program("/old", {{"net", 5}, {"disk", 1}})});
  const analysis::Survey one = survey_of({program("/new", {{"net", 0}, {"disk", 5}})});
  EXPECT_THAT(changes(through_a_baseline(both), one),
              UnorderedElementsAre("table 2 10", "table (net/util.c) 10 0", "make (util.c:4) 1 5",
                                   "make (net/util.c:4) 5 0"));
  const analysis::Survey by_turns = survey_of(
      {program("/src", {{"net", 2}, {"disk", 0}}), program("/src", {{"net", 0}, {"disk", 4}})});
  EXPECT_THAT(changes(by_turns, by_turns),
              testing::IsSupersetOf({"table (net/util.c) 2 2", "table (disk/util.c) 4 4"}));
  const analysis::Survey later = survey_of(
      {program("/src", {{"net", 2}, {"disk", 0}}), program("/src", {{"net", 2}, {"disk", 4}})});
  EXPECT_THAT(changes(later, later), testing::Contains("table (net/util.c) 4 4"));
}

TEST(Namesakes, AreSummedAgainstABaselineThatHasTheirSum) {
  // With one util.c, the baseline has what earlier releases wrote for two.
  const analysis::Survey old = through_a_baseline(survey_of({program("/old", {{"all", 1100}})}));
  EXPECT_THAT(gate::baseline_json(old), testing::Not(testing::HasSubstr("origins")));
  const analysis::Survey same = survey_of({program("/new", {{"net", 600}, {"disk", 500}}, 2)});
  EXPECT_THAT(changes(old, same),
              UnorderedElementsAre("table 2200 2200", "make (util.c:6) 1100 1100"));

  const gate::Budget budget = gate::parse_budget(
      "max_growth = '900%'\n[[limit]]\nobject = 'table (disk/util.c)'\nmax_growth = '10%'", "b");
  const analysis::Survey worse =
      survey_of({program("/new", {{"net", 600}, {"disk", 5000}})}, budget);
  EXPECT_EQ(gate::judge(budget, {&old, &worse}).outcome, gate::Outcome::kFail);
}

/// A real build: statics and clones in two util.c, a header's function in both, and overloads.
class BuiltNamesakes : public testing::Test {
 protected:
  /// The labels of the symbols whose mangled names match a regular expression, each once.
  std::set<std::string> labels(const std::string& flags, const std::string& pattern,
                               naming::Detail detail = naming::Detail::kTypes) {
    naming::Binaries binaries = naming::Binaries::live();
    const naming::ModuleId module = build(flags, binaries);
    naming::Namer namer(binaries, {});
    std::istringstream symbols(must_run("nm app | grep -E ' (" + pattern + ")'", folder_));
    std::string kind;
    std::string name;
    for (uint64_t address = 0; symbols >> std::hex >> address >> kind >> name;) {
      if (kind == "t" || kind == "T") namer.touch_code({module, address}, 1);
      namer.touch_data({module, address});
    }
    MadeRecording made;
    made.metadata.names = join({namer.finish(detail)});
    const profile::Profile profile = made.profile();
    const query::Directory directory(profile);
    std::set<std::string> found;
    for (uint32_t i = 0; i < profile.names().modules.at(0).symbols.size(); ++i) {
      found.insert(directory.of(profile, name_id(query::NameKind::kSymbol, i)).label());
    }
    return found;
  }

  naming::ModuleId build(const std::string& flags, naming::Binaries& binaries) {
    must_run(R"(
      mkdir -p net disk
      echo 'static __attribute__((noipa)) int twice(int x) { return 2 * x; }' > both.h
      for x in net disk; do cat > $x/util.c <<END
#include "../both.h"
__attribute__((cold, noreturn)) void abort(void);
static volatile int table[8];
static __attribute__((noinline)) int work(int step, int x) { return table[x * step]++; }
int run_$x(int x) { if (x > 99) { table[1] = x; abort(); } return work(3, x) + twice(x); }
END
      done
      cat > main.cpp <<END
extern "C" int run_net(int), run_disk(int);
__attribute__((noipa)) int add(int x) { return x + 1; }
__attribute__((noipa)) int add(const char* x) { return *x; }
int main(int n, char** v) { return run_net(n) + run_disk(n) + add(n) + add(*v); }
END
      gcc -O2 )" +
                 flags + " net/util.c disk/util.c main.cpp -o app",
             folder_);
    Mapping mapping = mapping_of_file(folder_.path() + "/app");
    return binaries.add(mapping);
  }

  TempDir folder_;
};

TEST_F(BuiltNamesakes, AreToldApartByDebugInformation) {
  const std::string pattern = "work|table|twice|run_net|_Z3add";
  const auto expected = UnorderedElementsAre("work (net/util.c)", "work (disk/util.c)",
                                             "table (net/util.c)", "table (disk/util.c)", "twice",
                                             "run_net", "add(int)", "add(char const*)");
  EXPECT_THAT(labels("-g", pattern), expected);
  EXPECT_THAT(labels("-g", pattern, naming::Detail::kSymbols), expected);
  EXPECT_THAT(labels("-g -flto", "table"),
              UnorderedElementsAre("table (net/util.c)", "table (disk/util.c)"));
}

TEST_F(BuiltNamesakes, AreNumberedWithoutIt) {
  EXPECT_THAT(labels("", "work|table|run_net|_Z3add"),
              UnorderedElementsAre("work#1", "work#2", "table#1", "table#2", "run_net", "add(int)",
                                   "add(char const*)"));
}

TEST_F(BuiltNamesakes, SitesKeepTheirWholeStacks) {
  naming::Binaries binaries = naming::Binaries::live();
  const naming::ModuleId module = build("-g", binaries);
  const auto in = [&](const char* symbol) {
    return naming::ModuleAddress{module, address_by_nm(folder_.path() + "/app", symbol) + 1};
  };
  naming::Namer namer(binaries, {"^add$"});
  namer.add_site(Site::Kind::kHeap, std::array{in("_Z3addi"), in("run_net"), in("main")}, {});
  namer.add_site(Site::Kind::kHeap, std::array{in("_Z3addi"), in("run_disk"), in("main")}, {});
  const Names names = join({namer.finish(naming::Detail::kTypes)});
  std::vector<std::string> functions;
  for (const uint32_t call : names.sites.at(1).stack) {
    functions.push_back(names.calls.at(call).frames.back().function);
  }
  EXPECT_EQ(names.sites[1].frame.function, "run_disk");
  EXPECT_THAT(functions, ElementsAre("add", "run_disk", "main"));
  EXPECT_EQ(names.calls.size(), 4);
  EXPECT_THAT(names.calls.at(names.sites[0].stack[1]).frames.back().file,
              testing::EndsWith("net/util.c"));
}

}  // namespace
}  // namespace memprof::test
