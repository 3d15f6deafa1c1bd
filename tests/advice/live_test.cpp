// `advise` and `try` on real programs, where the answer is clear on any machine.
// tools/measure-advice has the figures.

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "support/compile.h"
#include "support/profiles.h"

namespace memprof::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

class LiveAdvice : public testing::Test {
 protected:
  void SetUp() override {
    SKIP_UNLESS_X86_64();
    SKIP_WITHOUT_TIMER();
  }

  json output_of(const Arguments& command) {
    const Outcome outcome = run_memprof(command, folder.path());
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return json::parse(outcome.out);
  }

  /// By kind.
  std::map<std::string, json> advice_on(const std::string& program) {
    record_ok(folder, {"--source", "timer"}, {program});
    std::map<std::string, json> by_kind;
    const json result = output_of({"advise", "--format", "json"});
    for (const json& item : result["advice"]) by_kind.emplace(item["kind"], item);
    return by_kind;
  }

  std::string change_for(const std::string& workload, const std::string& kind) {
    return advice_on(workload_path(workload)).at(kind)["change"];
  }

  json trials(const Arguments& options, const Arguments& command) {
    return output_of(Arguments{"try", "--source", "timer", "--format", "json"} + options +
                     Arguments{"--"} + command)["trials"];
  }

  TempDir folder;
};

TEST_F(LiveAdvice, ShowsTheChangeInTheProgramsOwnNames) {
  EXPECT_THAT(change_for("reorder-accounts", "reorder"),
              HasSubstr("  long id;\n  long limit;\n  long balance;\n  char "));
  EXPECT_THAT(run_memprof({"report"}, folder.path()).out, HasSubstr("Best advice, "));
  EXPECT_THAT(change_for("split-particles", "split"),
              HasSubstr("struct Particle {  // 16 bytes\n  double x;\n  double speed;\n};"));
  EXPECT_THAT(change_for("walk-order-columns", "walk-order"),
              HasSubstr("++row)\n  for (int column = 0;"));
  EXPECT_THAT(change_for("prefetch-hashing", "prefetch"),
              HasSubstr("__builtin_prefetch(&table[keys[i + "));
}

TEST_F(LiveAdvice, GoesWithTheCure) {
  EXPECT_TRUE(advice_on(workload_path("pool-list")).at("pool")["can_try"]);
  for (const std::string name :
       {"pool-list", "reorder-accounts", "reuse-buffer", "prefetch-hashing"}) {
    EXPECT_FALSE(advice_on(workload_path(name + ".cured")).contains(name.substr(0, name.find('-'))))
        << name;
  }
  EXPECT_TRUE(advice_on(workload_path("healthy-map")).empty());
  EXPECT_THAT(run_memprof({"advise"}, folder.path()).out, HasSubstr("No advice"));
}

TEST_F(LiveAdvice, KeepsTogetherTheFieldsThatHaveNoSamples) {
  folder.write("a.c", R"(#include <string.h>
    struct Row { char title[24]; long a, b, c; long log[10]; } rows[1 << 19];
    int main(void) {
      memset(rows, 1, sizeof rows);
      unsigned long state = 1, sum = 0;
      for (int i = 0; i < 10000000; ++i) {
        volatile struct Row* row = &rows[(state = state * 6364136223846793005ul + 1) >> 45];
        sum += row->log[0]; sum += row->a; sum += row->b; sum += row->c;
      }
      return sum == 1;
    })");
  must_run("gcc -O2 -g a.c", folder);
  EXPECT_FALSE(advice_on(folder / "a.out").contains("reorder"));
  const json row = output_of({"layout", "Row", "--format", "json"})["tables"][0]["types"][0];
  EXPECT_LE(row["visit_lines"], 2);
}

TEST_F(LiveAdvice, PointsAtTheCallOfALibraryFunction) {
  folder.write("a.c", R"(#include <stdlib.h>
    #include <string.h>
    int main(void) {
      for (int i = 0; i < 12; ++i) {
        char* buffer = malloc(40 << 20);
        memset(buffer, i + 1, 40 << 20);
        free(buffer);
      }
    })");
  must_run("gcc -O1 -fno-builtin -g a.c", folder);
  EXPECT_THAT(advice_on(folder / "a.out").at("reuse")["line"], testing::AnyOf("a.c:6", nullptr));
}

TEST_F(LiveAdvice, TryFindsALargeGain) {
  const json trial = trials({}, {workload_path("reuse-buffer")}).at(0);
  EXPECT_EQ(trial["kind"], "reuse");
  EXPECT_EQ(trial["status"], "measured");
  EXPECT_EQ(trial["output"], "same");
  EXPECT_THAT(trial["change"], HasSubstr("reuse-buffer.c:"));
}

TEST_F(LiveAdvice, TryKeepsTheWholeHeapIfASitesBlocksCannotBeKept) {
  folder.write("a.c", R"(#include <stdlib.h>
    #include <string.h>
    int main(void) {
      for (int i = 0; i < 9; ++i) free(memset(malloc((40 + i) << 20), 1, 40 << 20));
    })");
  must_run("gcc -fno-builtin -g a.c", folder);
  const json trial = trials({"--repeat", "2", "--remedy", "reuse"}, {folder / "a.out"}).at(0);
  EXPECT_EQ(trial["status"], "measured") << trial;
  EXPECT_THAT(trial["change"], HasSubstr("GLIBC_TUNABLES"));
}

TEST_F(LiveAdvice, RemediedBlocksWorkAsMallocsDo) {
  const json all =
      trials({"--repeat", "1", "--remedy", "pool=small_block*", "--remedy", "pad=small_block*",
              "--remedy", "reuse=large_block*", "--remedy", "reuse=mapped_block*"},
             {workload_path("remedied")});
  ASSERT_GE(all.size(), 4);
  for (const json& trial : all) {
    EXPECT_EQ(trial["status"], "measured") << trial;
    EXPECT_EQ(trial["output"], "same") << trial;
  }
}

TEST_F(LiveAdvice, TryReportsWhatWentWrong) {
  const json all = trials({"--remedy", "pool=large_block*", "--remedy", "pool=small_block*",
                           "--allocator", folder.write("libnone.so", "")},
                          {workload_path("remedied"), "picky"});
  EXPECT_THAT(all.front()["remark"], HasSubstr("at most 1 KiB"));
  EXPECT_THAT(all.back()["remark"], HasSubstr("could not be loaded"));
  const json& failed = all.at(1);
  EXPECT_EQ(failed["status"], "failed");
  EXPECT_THAT(failed["remark"], HasSubstr("status 9"));
}

TEST(TryOptions, AreRefusedBeforeAnythingRuns) {
  EXPECT_THAT(run_memprof({"try", "--remedy", "split", "--", "true"}).err,
              HasSubstr("give pad, pool, reuse or huge-pages"));
  EXPECT_THAT(run_memprof({"try", "--allocator", "nomalloc", "--", "true"}).err,
              HasSubstr("no allocator 'nomalloc'"));
  EXPECT_EQ(run_memprof({"try"}).status, 2);
}

}  // namespace
}  // namespace memprof::test
