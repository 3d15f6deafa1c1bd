// Recordings that are well formed, and made to do harm.

#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"
#include "model/limits.h"
#include "robustness/commands.h"
#include "support/shop_recording.h"

namespace memprof::test {
namespace {

using testing::HasSubstr;
using testing::Not;

/// A command that is still running after a minute has hung, and its status is 124.
Outcome run_or_time_out(const Arguments& arguments) {
  return run(Arguments{"timeout", "60", memprof_path()} + arguments);
}

/// The shop, whose code can be annotated, and in which two threads fight over a line.
MadeRecording contended_shop(const std::string& source) {
  MadeRecording made = shop_recording();
  Module& module = made.metadata.names.modules[0];
  module.functions = {{0x100, std::string(0x100, '\x90'), {{0x100, source, 10}}}};
  for (CodePoint& point : module.points) point.frames[0].file = source;
  made.metadata.run.machine.architecture = "x86_64";
  for (uint64_t i = 240; i < 320; ++i) {
    Sample& sample = made.samples[i];
    sample.tid += i % 2;
    sample.cpu = i % 2;
    sample.data_src = DataSource::decoded(Operation::kStore, false).bits();
  }
  return made;
}

TEST(Hostile, ControlCharactersNeverReachTheTerminal) {
  // Escape, bell, carriage return, the one-character CSI, and a right-to-left override.
  const std::vector<std::string> controls = {
      "\x1b", "\a", "\r", "\xc2\x9b", {'\xe2', '\x80', '\xae'}};
  std::string poison = "poison";
  for (const std::string& control : controls) poison += control + "z";
  const TempDir folder;
  std::string lines;
  for (int i = 0; i < 30; ++i) lines += poison + "\n";
  MadeRecording made = contended_shop(folder.write(poison + ".c", lines));
  Metadata& metadata = made.metadata;
  auto [run, tasks, mappings, names] =
      std::tie(metadata.run, metadata.tasks, metadata.mappings, metadata.names);
  run.command = run.notes = {poison};
  run.machine.host = run.machine.kernel = run.machine.cpu_model = poison;
  run.events[0].name = tasks[0].name = names.sites[0].name = poison;
  names.modules[0].file.path = mappings[1].file.path = "/" + poison;
  for (Symbol& symbol : names.modules[0].symbols) symbol.name = poison;
  for (CodePoint& point : names.modules[0].points) point.frames[0].function = poison;
  for (Type& type : names.types) {
    type.name = poison;
    for (Member& member : type.members) member.name += poison;
  }
  const std::string path = folder / poison;
  made.save(path);
  run.events[0].lost.ring = 1000;
  made.save(folder / "warns");

  std::vector<Arguments> commands = reading_commands(path);
  commands.push_back({"report", "-i", folder / "warns"});
  const std::string budget =
      folder.write("budget.toml", "[[limit]]\nobject = '*'\nmax_share = '1%'");
  commands.push_back({"check", "--budget", budget, "-i", path});
  commands.push_back({"baseline", "-o", "-", "-i", path});
  commands.push_back({"layout", "poisom", "-i", path});
  commands.push_back({"annotate", "poisom", "-i", path});
  for (const Arguments& command : commands) {
    SCOPED_TRACE(testing::PrintToString(command));
    const Outcome outcome = run_or_time_out(command);
    const int status = command[0] == "check" ? 3 : command[1] == "poisom" ? 1 : 0;
    EXPECT_EQ(outcome.status, status) << outcome.err;
    if (status != 1) {
      EXPECT_THAT(outcome.out, HasSubstr("poison"));
    }
    for (const std::string& control : controls) {
      EXPECT_EQ((outcome.out + outcome.err).find(control), std::string::npos)
          << testing::PrintToString(control);
    }
  }
}

TEST(Hostile, PathsThatNameNoOrdinaryFileAreLeftAlone) {
  const TempDir folder;
  ASSERT_EQ(::mkfifo((folder / "fifo.c").c_str(), 0600), 0);
  ASSERT_EQ(::symlink("/dev/zero", (folder / "device.c").c_str()), 0);
  ASSERT_EQ(::symlink("loop.c", (folder / "loop.c").c_str()), 0);
  std::string elf = read_file(memprof_path())->substr(0, 2000);
  folder.write("cut.c", elf);
  folder.write("malformed.c", elf.replace(32, 32, 32, '\x7f'));

  for (const std::string name : {"fifo.c", "device.c", "loop.c", "cut.c", "malformed.c", ""}) {
    SCOPED_TRACE(name);
    MadeRecording made = contended_shop(folder / name);
    made.metadata.names.modules[0].file =
        made.metadata.mappings[1].file = {folder / name, std::string(20, 'b')};
    made.save(folder / "memprof.data");
    EXPECT_EQ(run_or_time_out({"annotate", "-i", folder / "memprof.data"}).status, 0);
    // Only a perf.data sends memprof to the binaries.
    const std::string perf_data = folder / "perf.data";
    ASSERT_EQ(
        run_or_time_out({"convert", "--to=perf", "-i", folder / "memprof.data", "-o", perf_data})
            .status,
        0);
    const Outcome outcome =
        run_or_time_out({"report", "--sort=sym,srcline,field", "-i", perf_data});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_THAT(outcome.out, HasSubstr("640 samples"));
    EXPECT_THAT(outcome.out, Not(HasSubstr("match")));
  }
}

TEST(Hostile, TypesThatContainThemselvesEnd) {
  MadeRecording made = contended_shop("book.cpp");
  std::vector<Type>& types = made.metadata.names.types;
  types[0] = {Type::Kind::kArray, "Ring", 8, 8, 1};
  types[1] = {Type::Kind::kUnion, "Both", 100, 8, 0, {{"a", 2}, {"b", 3}}};
  types[2].members[0].type = 3;
  made.metadata.names.modules[0].symbols[2].type = 2;
  const TempDir folder;
  made.save(folder / "cycle");
  for (const Arguments& command : reading_commands(folder / "cycle")) {
    EXPECT_EQ(run_or_time_out(command).status, 0) << testing::PrintToString(command);
  }
}

/// Each of these would take minutes or gigabytes if the work grew as the product of its counts.
class Crowded : public testing::Test {
 protected:
  static constexpr uint32_t kMany = 50'000;

  void SetUp() override { SKIP_UNDER_SANITIZERS(); }

  void fork(uint32_t parent, uint32_t child) {
    made_.metadata.tasks.push_back({TaskEvent::Kind::kFork, child, child, child, parent, parent});
  }
  void touch(uint32_t pid, uint64_t address) {
    made_.samples.push_back(
        {.time_ns = 2 * kMany, .pid = pid, .tid = pid, .flags = kHasAddress, .addr = address});
  }
  std::string report(const std::string& keys) {
    made_.save(folder_ / "crowd");
    const Outcome outcome =
        run_capped({"report", "--sort", keys, "--format=csv", "-i", folder_ / "crowd"}, 10);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.out;
  }

  MadeRecording made_;
  TempDir folder_;
};

TEST_F(Crowded, AChainOfForks) {
  made_.map(1, 0x1000, 0x2000, "/ancestral");
  for (uint32_t pid = 2; pid < kMany; ++pid) {
    fork(pid - 1, pid);
    touch(pid, 0x1000);
  }
  EXPECT_THAT(report("dso_daddr"), HasSubstr("ancestral,256,"));
}

TEST_F(Crowded, ManyChildrenOfAProcessWithManyMappings) {
  for (uint64_t i = 1; i <= kMany; ++i) made_.map(1, i << 13, (i << 13) + 4096, "/inherited");
  for (uint32_t pid = 2; pid < kMany + 2; ++pid) {
    fork(1, pid);
    made_.map(pid, 0x1000, 0x2000, "/own", pid);
    touch(pid, pid % 2 == 0 ? 0x1000 : 0x2000);
  }
  const std::string rows = report("dso_daddr");
  EXPECT_THAT(rows, HasSubstr("inherited,25000,"));
  EXPECT_THAT(rows, HasSubstr("own,25000,"));
}

TEST_F(Crowded, MappingsThatEachCoverAllBefore) {
  for (uint64_t i = 0; i < kMany; ++i) {
    made_.map(1, (kMany - i) << 12, (kMany + i + 1) << 12, i + 1 < kMany ? "/early" : "/last", i);
    touch(1, (kMany + i) << 12);
  }
  EXPECT_THAT(report("dso_daddr"), HasSubstr("last,50000,"));
}

TEST_F(Crowded, AStructWithTheMostMembers) {
  Type wide = {Type::Kind::kStruct, "Wide", kMaxMembers};
  for (uint64_t i = 0; i < kMaxMembers; ++i) {
    wide.members.push_back({i + 1 < kMaxMembers ? "early" : "last", 1, i});
    touch(1, 0x1000 + i);
    Sample& sample = made_.samples.back();
    sample.site = 1;
    sample.block_offset = i;
    sample.block_size = kMaxMembers;
  }
  made_.metadata.names = {.types = {{.name = "char", .size = 1}, wide},
                          .sites = {{.id = 1, .type = 2}}};
  EXPECT_THAT(report("field"), HasSubstr("Wide::last,1,"));
}

}  // namespace
}  // namespace memprof::test
