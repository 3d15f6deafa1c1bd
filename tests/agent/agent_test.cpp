// The real agent in real programs, against what they say of their own heaps.

#include <algorithm>
#include <filesystem>
#include <functional>
#include <future>
#include <sstream>

#include <gmock/gmock.h>

#include "base/clock.h"
#include "record/sources/agent_obstacles.h"
#include "record/sources/agent_source.h"
#include "support/command.h"
#include "support/paths.h"
#include "support/profiles.h"

namespace memprof::record {
namespace {

using namespace test;
using ::testing::Optional;

struct Claim {
  uint64_t time_ns = 0;
  uint32_t pid = 0;
  uint64_t address = 0;
  uint64_t size = 0;
  uint64_t caller = 0;
};

std::string agent_library() {
  return std::filesystem::path(memprof_path()).replace_filename("libmemprof-agent.so");
}

class Watched {
 public:
  explicit Watched(const AgentOptions& options = {.library = agent_library()}) : link(options) {}

  /// Drains the rings as a recorder would, once `neglect` has passed.
  Outcome watch(const Arguments& command, Arguments environment = {},
                std::chrono::milliseconds neglect = {}) {
    auto running = std::async(std::launch::async, [&] {
      return run(Arguments{"env"} + link.preload_into(environment) + command);
    });
    running.wait_for(neglect);
    do {
      drain();
      after_drain();
    } while (running.wait_for(std::chrono::milliseconds(2)) != std::future_status::ready);
    drain();
    link.describe(described);
    heaps.describe(described);
    return running.get();
  }

  void drain() {
    link.drain(delivery);
    heaps.add(delivery.heap);
  }

  void expect_true_claims(const Outcome& outcome) {
    EXPECT_EQ(outcome.status, 0);
    EXPECT_EQ(outcome.err, "");
    std::istringstream lines(outcome.out);
    std::vector<Claim> claims;
    for (Claim c; lines >> c.time_ns >> c.pid >> c.address >> c.size >> c.caller;) {
      claims.push_back(c);
    }
    ASSERT_FALSE(claims.empty());
    std::ranges::sort(claims, {}, &Claim::time_ns);
    for (const Claim& claim : claims) {
      SCOPED_TRACE(testing::Message() << "claim " << &claim - claims.data());
      heaps.advance(claim.time_ns);
      const std::optional<Block> block = heaps.block_at(claim.pid, claim.address);
      ASSERT_EQ(block ? block->size : 0, claim.size);
      if (claim.caller == 0) continue;
      ASSERT_THAT(heaps.origins()[block->origin].stack, testing::Contains(claim.caller));
    }
  }

  std::vector<Mapping> mappings_of_size(uint64_t low, uint64_t high) const {
    std::vector<Mapping> found;
    for (const Observation& observation : delivery.observations) {
      const auto& mapping = std::get<Mapping>(observation);
      const uint64_t size = mapping.end - mapping.start;
      if (size >= low && size <= high) found.push_back(mapping);
    }
    return found;
  }

  AgentSource link;
  Heaps heaps;
  Delivery delivery;
  std::function<void()> after_drain = [] {};
  memprof::Run described;
};

Arguments heap_case(const std::string& name) {
  return {workload_path("heap_cases"), name};
}

class AgentCase : public testing::TestWithParam<const char*> {};

TEST_P(AgentCase, SeesTheHeapAsTheProgramDoes) {
  Watched watched;
  watched.expect_true_claims(watched.watch(heap_case(GetParam())));
  EXPECT_TRUE(watched.described.heap_tracked);
  EXPECT_EQ(watched.described.lost_heap_events, 0);
  EXPECT_THAT(watched.described.notes, testing::IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(All, AgentCase,
                         testing::Values("families", "mappings", "annotations", "exceptions",
                                         "signals", "plugins", "coroutine", "hand_over",
                                         "alike_stacks", "thread_exit", "forks", "bare_fork",
                                         "execs", "scrubbed_exec", "closes_descriptors",
                                         "many_threads"),
                         [](const auto& named) { return named.param; });

class AgentOverBudget : public testing::TestWithParam<const char*> {};

TEST_P(AgentOverBudget, NamesWhatLivesOnAndNothingElse) {
  Watched watched;
  watched.expect_true_claims(watched.watch(heap_case(GetParam())));
  watched.heaps.describe(watched.described);
  EXPECT_GT(watched.described.unfollowed_blocks, 100'000);
  EXPECT_EQ(watched.described.lost_heap_events, 0);
}

INSTANTIATE_TEST_SUITE_P(All, AgentOverBudget,
                         testing::Values("survivors", "forks_with_young", "names_a_young_block",
                                         "swaps_young_blocks"),
                         [](const auto& named) { return named.param; });

class AgentOverAllocator : public testing::TestWithParam<const char*> {};

TEST_P(AgentOverAllocator, SeesItsBlocks) {
  const std::string preload = std::string("LD_PRELOAD=") + GetParam();
  if (!run({"env", preload, "true"}).err.empty()) GTEST_SKIP() << GetParam() << " is not installed";
  for (const char* name :
       {"families", "exceptions", "hand_over", "thread_exit", "forks", "survivors"}) {
    SCOPED_TRACE(name);
    Watched watched;
    // tcmalloc would report the allocation that is meant to fail.
    watched.expect_true_claims(watched.watch(
        heap_case(name), {preload, "TCMALLOC_LARGE_ALLOC_REPORT_THRESHOLD=9223372036854775807"}));
  }
}

INSTANTIATE_TEST_SUITE_P(All, AgentOverAllocator,
                         testing::Values("libjemalloc.so.2", "libtcmalloc_minimal.so.4"));

TEST(Agent, StopsWalkingWhereTheRecorderSays) {
  SKIP_UNLESS_X86_64();
  Watched watched;
  Capabilities capabilities;
  watched.link.offer(capabilities);
  size_t marked = 0;
  watched.after_drain = [&] {
    watched.heaps.advance(monotonic_ns());
    const std::span<const BlockOrigin> origins = watched.heaps.origins();
    for (; marked < origins.size(); ++marked) {
      if (origins[marked].stack.size() == 6) capabilities.mark_last_frame(origins[marked], 1);
    }
  };
  ASSERT_EQ(watched.watch({workload_path("heap_many_stacks")}).status, 0);
  watched.after_drain();
  const auto is_short_and_busy = [](const BlockOrigin& origin) {
    return origin.stack.size() == 2 && origin.blocks > 100;
  };
  EXPECT_EQ(std::ranges::count_if(watched.heaps.origins(), is_short_and_busy), 2);
}

TEST(Agent, ReachesTheUsersFrameThroughUnoptimisedContainers) {
  Watched watched;
  watched.expect_true_claims(watched.watch({workload_path("heap_containers")}));
}

TEST(Agent, LeavesTheHeapLayoutAndDescriptorsAlone) {
  const Arguments command = {workload_path("heap_layout")};
  const std::string alone = run(command).out;
  EXPECT_THAT(alone, testing::HasSubstr("loader error 0"));
  EXPECT_EQ(Watched().watch(command).out, alone);
  Watched sampling({.sample_period_ns = kMillisecondNs,
                    .probe_period_ns = kMillisecondNs,
                    .library = agent_library()});
  EXPECT_EQ(sampling.watch(command).out, alone);
}

TEST(Agent, DoesNotReenterAnAllocatorInTheExecutable) {
  Watched watched({.probe_period_ns = kMillisecondNs, .library = agent_library()});
  EXPECT_EQ(watched.watch({workload_path("heap_own_malloc")}).status, 0);
  EXPECT_TRUE(watched.described.heap_tracked);
}

TEST(Agent, ReportsMappingsThatMove) {
  Watched grown;
  grown.watch(heap_case("families"));
  EXPECT_EQ(grown.mappings_of_size(1 << 20, 2 << 20).at(0).file.path, "");
  EXPECT_EQ(grown.mappings_of_size(8 << 20, 9 << 20).at(0).file.path, "//anon");

  Watched file;
  file.expect_true_claims(file.watch(heap_case("remap_file")));
  const Mapping moved = file.mappings_of_size(8 << 16, 8 << 16).at(0);
  EXPECT_THAT(moved.file.path, testing::StartsWith("/memfd:table"));
  EXPECT_EQ(moved.file_offset, 1 << 16);
  EXPECT_TRUE(moved.shared);
}

TEST(Agent, CountsWhatAFullRingLosesAndDoubtsOnlyBlocksThatSmall) {
  Watched watched({.every_block = true, .buffer_bytes = 1 << 20, .library = agent_library()});
  const Outcome outcome =
      watched.watch(heap_case("fills_ring"), {}, std::chrono::milliseconds(600));
  watched.expect_true_claims(outcome);
  EXPECT_GT(watched.described.lost_heap_events, 100'000);
  EXPECT_LT(watched.described.lost_heap_events, 200'000);
}

TEST(Agent, ReclaimsTheRingsOfEndedProcesses) {
  Watched watched({.buffer_bytes = 3 << 20, .library = agent_library()});  // 192 chunks
  watched.expect_true_claims(watched.watch(heap_case("many_processes")));
  EXPECT_EQ(watched.described.lost_heap_events, 0);
}

TEST(Agent, GivesPidsInTheRecordersNamespace) {
  if (run({"unshare", "--pid", "--fork", "true"}).status != 0) {
    GTEST_SKIP() << "this user cannot make a pid namespace";
  }
  Watched watched;
  const Outcome outcome =
      watched.watch(Arguments{"unshare", "--pid", "--fork"} + heap_case("nothing"));
  Claim claim;
  std::istringstream(outcome.out) >> claim.time_ns >> claim.pid >> claim.address;
  ASSERT_EQ(claim.pid, 1);
  watched.heaps.advance(claim.time_ns);
  const uint32_t pid = watched.heaps.origins().back().pid;
  EXPECT_NE(pid, 1);
  EXPECT_THAT(watched.heaps.block_at(pid, claim.address),
              Optional(testing::Field(&Block::size, 4000)));
}

TEST(Agent, LoadsFromAPathThatLdPreloadCannotSpell) {
  const TempDir folder;
  std::filesystem::copy_file(agent_library(), folder / "an agent:1.so");
  Watched watched({.library = folder / "an agent:1.so"});
  watched.expect_true_claims(watched.watch(heap_case("execs")));
}

TEST(Agent, FollowsAScriptThatPreloadsSomethingElseWithoutShowing) {
  Watched watched;
  watched.expect_true_claims(
      watched.watch(Arguments{"env", "LD_PRELOAD=libm.so.6"} + heap_case("execs")));
  EXPECT_EQ(watched.watch({"env", "-i", "LD_PRELOAD=libm.so.6", "env"}).out,
            "LD_PRELOAD=libm.so.6\n");
  EXPECT_EQ(watched.watch({"env", "-i", "A=1", "env", "env"}).out, "A=1\n");
}

TEST(Agent, NamesItsObstacles) {
  EXPECT_EQ(agent_obstacle(workload_path("heap_layout")), std::nullopt);
  EXPECT_EQ(agent_obstacle(workload_path("heap_static")), "it is statically linked");
  const TempDir folder;
  EXPECT_EQ(agent_obstacle(folder.write("script", "#!/bin/sh\n")), std::nullopt);
  if (::getuid() != 0) return;
  std::filesystem::copy_file(workload_path("heap_layout"), folder / "setuid");
  ASSERT_EQ(run_shell("chown 65534 setuid && chmod u+s setuid", folder.path()).status, 0);
  EXPECT_EQ(agent_obstacle(folder / "setuid"), "it is setuid");
}

TEST(Agent, LeavesASanitisedChildWorking) {
  const TempDir folder;
  folder.write("overflow.cpp", "int main(int n, char**) { return (new int[1])[n]; }");
  if (run_shell("c++ -fsanitize=address overflow.cpp", folder.path()).status != 0) {
    GTEST_SKIP() << "the compiler has no AddressSanitizer";
  }
  EXPECT_EQ(agent_obstacle(folder / "a.out"), "it is built with a sanitizer");
  EXPECT_THAT(Watched().watch({"sh", "-c", folder / "a.out"}).err,
              testing::HasSubstr("heap-buffer-overflow"));
}

TEST(Agent, NeedsNothingButTheCLibrary) {
  SKIP_WITHOUT_PROGRAM("readelf");
  const std::string headers = run({"readelf", "--dynamic", "--segments", agent_library()}).out;
  EXPECT_THAT(headers, testing::HasSubstr("libc.so.6"));
  for (const char* unwanted : {"libstdc++", "libgcc_s", " TLS "}) {
    EXPECT_THAT(headers, testing::Not(testing::HasSubstr(unwanted)));
  }
}

}  // namespace
}  // namespace memprof::record
