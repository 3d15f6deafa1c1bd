// What a user is told who records with the default options on a machine that has a PMU.

#include <nlohmann/json.hpp>

#include "base/hash.h"
#include "hardware/recorder_rig.h"
#include "system/processes.h"

#ifdef __x86_64__
asm(R"(
  .pushsection .text
  .type answered_code, @function
answered_code:
  .cfi_startproc
  mov 8(%rdi), %rcx
after_answered_load:
  lock incq (%rdi)
after_answered_update:
  ret
  .cfi_endproc
  .size answered_code, . - answered_code
  .popsection
)");
extern "C" const char after_answered_load[], after_answered_update[];
#endif

namespace memprof::test {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class Answers : public Recorder {
 protected:
  static constexpr uint64_t kTable = 0x1000'0000;
  static constexpr uint64_t kTableBytes = uint64_t{4} << 30;

  Outcome ask(const Arguments& command) const {
    return run_memprof(command + Arguments{"-i", file});
  }
  json answer(const Arguments& command) const {
    return json::parse(ask(command + Arguments{"--format", "json"}).out);
  }
  Outcome check(const std::string& budget) const {
    folder.write("budget.toml", budget);
    return ask({"check", "--budget", folder / "budget.toml"});
  }

  /// Maps this program's code and a table, and starts a second thread.
  void start(uint32_t pid) {
    for (Mapping& mapping : system::read_mappings(::getpid(), monotonic_ns())) {
      mapping.pid = pid;
      if (mapping.file.inode != 0) kernel->happen(mapping);
    }
    kernel->happen(
        Mapping{monotonic_ns(), pid, kTable, kTable + kTableBytes, 0, 3, false, {"/no/table"}});
    kernel->happen(TaskEvent{TaskEvent::Kind::kFork, monotonic_ns(), pid, pid + 1, pid, pid});
  }

  void see(uint32_t pid, uint32_t thread, uint32_t cpu, uint64_t address, uint64_t data_src) {
    Sample sample = access(data_src, 200, cpu);
    sample.pid = pid;
    sample.tid = pid + thread;
    sample.addr = address;
    kernel->happen(sample);
  }

  void interrupt(uint32_t pid, uint32_t thread, uint32_t cpu, const char* after, uint64_t rdi) {
    FakeThread state = {monotonic_ns(), pid, pid + thread, cpu, reinterpret_cast<uintptr_t>(after)};
    state.registers.general[7] = rdi;
    kernel->interrupt(state);
  }

  /// Two threads write neighbouring words, which only the PMU sees.
  void share_falsely(uint32_t pid, uint32_t threads) {
    start(pid);
    for (uint32_t i = 0; i < 200; ++i) {
      const uint32_t thread = i % threads;
      for (const uint64_t source : {kNearCacheHitm, kL1Store})
        see(pid, thread, i % 2, kTable + uint64_t{8} * thread, source);
    }
  }
};

TEST_F(Answers, OperationsThatTouchNoMemoryCostNothing) {
  SKIP_WITHOUT_SHARED();
  file = shared_path("recordings/mem-zen4-ibs-c2c-ring.data");
  const ReportTable table = report_tables(file, "object").at(0);
  EXPECT_EQ(table.samples, 27'447U);
  EXPECT_EQ(table.share("object", "?no access?"), 0);
  EXPECT_GT(table.share("object", "?heap?"), 0.7);
  EXPECT_THAT(ask({"report"}).out, AllOf(HasSubstr("counted cycles"), HasSubstr("13 samples")));
}

TEST_F(Answers, IbsCountingCyclesIsNotComparedWithIbsCountingOperations) {
  SKIP_WITHOUT_SHARED();
  use_tree("zen4");
  record({}, [&](uint32_t pid) { use_table(pid, 200); });
  const std::string baseline = folder / "baseline.json";
  ASSERT_EQ(ask({"baseline", "-o", baseline}).status, 0);
  EXPECT_EQ(run_memprof({"diff", baseline, file}).status, 0);
  EXPECT_THAT(
      run_memprof({"diff", baseline, shared_path("recordings/mem-zen4-ibs-c2c-ring.data")}).err,
      HasSubstr("counted cycles"));
}

TEST_F(Answers, WithoutSnoopStatesOrTheTimerSharingIsUnknown) {
  SKIP_WITHOUT_SHARED();
  use_tree("zen3");
  record({.events = {"ibs_op//"}}, [&](uint32_t pid) { share_falsely(pid, 2); });
  EXPECT_EQ(answer({"c2c"})["conclusion"], "cannot-tell");
  const Outcome outcome = check("no_false_sharing = true");
  EXPECT_NE(outcome.status, 0);
  EXPECT_THAT(outcome.out, HasSubstr("snoop state"));
}

TEST_F(Answers, OneThreadThatMovesBetweenCoresSharesNothing) {
  SKIP_WITHOUT_SHARED();
  use_tree("zen4");
  for (const uint32_t threads : {1, 2}) {
    record({.events = {"ibs_op//"}}, [&](uint32_t pid) { share_falsely(pid, threads); });
    EXPECT_EQ(answer({"c2c"})["conclusion"], threads == 1 ? "single-thread" : "contended");
    EXPECT_EQ(answer({"report"})["tables"][0]["bound"], threads == 1 ? "unknown" : "sharing");
  }
}

TEST_F(Answers, AMoveBetweenKindsOfCoreIsNoChange) {
  SKIP_WITHOUT_SHARED();
  use_tree("alderlake");
  const auto record_as = [&](const std::string& name, int on_big, int on_small) {
    file = folder / name;
    record({}, [&](uint32_t pid) {
      start(pid);
      for (int i = 0; i < on_big + on_small; ++i) {
        for (const uint64_t source : {kRamLoad, kL1Store})
          see(pid, 0, i < on_big ? 0 : 1, kTable, source);
      }
    });
    return file;
  };
  const std::string big = record_as("big", 1000, 0);
  const std::string baseline = folder / "baseline.json";
  ASSERT_EQ(ask({"baseline", "-o", baseline}).status, 0);
  record_as("worse", 2000, 0);
  EXPECT_EQ(ask({"check", "--baseline", baseline}).status, 3);

  record_as("moved", 300, 700);
  const Outcome outcome = ask({"check", "--baseline", baseline});
  EXPECT_EQ(outcome.status, 4) << outcome.out;
  EXPECT_THAT(outcome.out, HasSubstr("taskset"));
  const Outcome diff = run_memprof({"diff", big, file, "--format", "json"});
  EXPECT_THAT(diff.err, HasSubstr("small cores"));
  EXPECT_THAT(diff.out,
              AllOf(HasSubstr("significant"), Not(testing::ContainsRegex("significant\": ?true"))));
  EXPECT_EQ(ask({"baseline", "-i", big, "-o", baseline}).status, 0);
}

#ifdef __x86_64__

TEST_F(Answers, EveryPmuGivesTheTimersVerdictAndAdviceInCpuTime) {
  SKIP_WITHOUT_SHARED();
  for (const char* tree : {"zen4", "alderlake"}) {
    SCOPED_TRACE(tree);
    use_tree(tree);
    record({}, [&](uint32_t pid) {
      start(pid);
      for (uint64_t i = 0; i < 400; ++i) {
        const uint64_t address = kTable + mix(i) % kTableBytes / 64 * 64;
        interrupt(pid, 0, 0, after_answered_load, address);
        if (i % 4 == 0) see(pid, 0, 0, address, kRamLoad | PERF_MEM_S(REMOTE, REMOTE));
      }
    });
    const json report = answer({"report"});
    EXPECT_EQ(report["source"], tree[0] == 'z' ? "ibs" : "pebs");
    EXPECT_EQ(report["tables"][0]["cost"], 400 * 247'007);
    EXPECT_EQ(report["tables"][0]["bound"], "latency");
    EXPECT_EQ(report["tables"][tree[0] == 'z' ? 1 : 3]["cost"], 100 * 200 * 1000);
    EXPECT_THAT(ask({"report"}).out, Not(HasSubstr("--source timer")));
    EXPECT_THAT(ask({"advise"}).out, AllOf(HasSubstr("numa"), HasSubstr("% of the CPU time")));
    // Each limit is judged by the event that measures it.
    EXPECT_EQ(check("[[limit]]\nmax_cost = '200ms'\nmax_p99 = '300cyc'").status, 0);
    EXPECT_EQ(check("[[limit]]\nmax_remote = '10%'").status, 3);
  }
}

TEST_F(Answers, TheHardwaresLossesSpoilOnlyTheRulesThatItJudges) {
  record({}, [&](uint32_t pid) {
    start(pid);
    for (uint64_t i = 0; i < 200; ++i) {
      interrupt(pid, 0, 0, after_answered_load, kTable);
      see(pid, 0, 0, kTable, kRamLoad);
    }
    kernel->report_loss(PERF_RECORD_LOST_SAMPLES, 50, 0);
  });
  EXPECT_EQ(check("[[limit]]\nmax_cost = '200ms'").status, 0);
  EXPECT_THAT(check("[[limit]]\nmax_p99 = '300cyc'").err, HasSubstr("lacks too much"));
}

TEST_F(Answers, TimeOnSmallCoresIsNoRegression) {
  SKIP_WITHOUT_SHARED();
  use_tree("alderlake");
  const auto spend = [&](int interrupts, uint32_t cpu) {
    record({Source::kTimer}, [&](uint32_t pid) {
      start(pid);
      for (int i = 0; i < interrupts; ++i) interrupt(pid, 0, cpu, after_answered_load, kTable);
    });
  };
  const std::string baseline = folder / "baseline.json";
  spend(300, 0);
  ASSERT_EQ(ask({"baseline", "-o", baseline}).status, 0);
  for (const auto& [interrupts, cpu, status] :
       {std::tuple(600, 0U, 3), {600, 1, 4}, {1800, 1, 3}}) {
    spend(interrupts, cpu);
    EXPECT_EQ(ask({"check", "--baseline", baseline}).status, status) << interrupts << " on " << cpu;
  }
}

TEST_F(Answers, FalseSharingIsFoundWithOrWithoutSnoopStates) {
  SKIP_WITHOUT_SHARED();
  for (const std::string tree : {"zen3", "zen4"}) {
    SCOPED_TRACE(tree);
    use_tree(tree);
    record({}, [&](uint32_t pid) {
      start(pid);
      for (uint32_t i = 0; i < 400; ++i) {
        const uint64_t address = kTable + uint64_t{8} * (i % 2);
        interrupt(pid, i % 2, i % 2, after_answered_update, address);
        if (i == 100 || i == 200) see(pid, 0, 0, address, kNearCacheHitm);
      }
    });
    const json sharing = answer({"c2c"});
    EXPECT_EQ(sharing["unit"], "ns");
    ASSERT_EQ(sharing["lines"].size(), 1U);
    EXPECT_EQ(sharing["lines"][0]["verdict"], "false-sharing");
    EXPECT_EQ(sharing["lines"][0]["cost"], 400 * 247'007);
    EXPECT_EQ(sharing["hitm"],
              json::parse(tree == "zen3" ? "null" : R"({"local": 0, "remote": 2})"));
    EXPECT_EQ(answer({"report"})["tables"][0]["bound"], "sharing");
    EXPECT_EQ(answer({"advise"})["advice"][0]["kind"], "pad");
    EXPECT_EQ(check("no_false_sharing = true").status, 3);
  }
}

#endif

}  // namespace
}  // namespace memprof::test
