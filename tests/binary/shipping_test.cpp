// Debug information in the forms in which it is shipped, and what is said when it is missing.

#include <sys/mman.h>

#include <cstdlib>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "named_code.h"
#include "spaces/memory_map.h"
#include "support/made_recording.h"
#include "support/profiles.h"

namespace memprof::test {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Cause = MissingNames::Cause;

class Shipped : public ::testing::Test {
 protected:
  /// The script leaves the program in bin/app, and calls `mark` while that has its symbols.
  void build(const std::string& script) {
    must_run(fmt::format("rm -rf ./* && mkdir bin obj && cp {} . && echo 'int other(int* p) {{ "
                         "return *p; }}' > other.c && mark() {{ cp bin/app whole; }} && {}",
                         naming_source("items.c"), script),
             folder);
    walk = address_by_nm(folder / "whole", "walk");
  }
  NamedCode named() const { return {folder / "bin/app", walk}; }

  void expect_all_names(const std::string& script) {
    SCOPED_TRACE(script);
    build(script);
    const NamedCode code = named();
    EXPECT_THAT(code.functions, ElementsAre("follow", "walk"));
    EXPECT_THAT(code.files, ElementsAre(::testing::EndsWith("items.c")));
    EXPECT_THAT(code.missing, ElementsAre());
#ifdef __x86_64__
    EXPECT_THAT(code.fields, Contains("Item::next"));
#endif
  }

  void expect_missing(const std::string& script, Cause cause, const std::string& wanted = {}) {
    build(script);
    EXPECT_THAT(named().missing, ElementsAre(MissingNames{cause, wanted, 1'000'000})) << script;
  }

  static std::string split(const std::string& compiler) {
    return fmt::format(
        "for f in other items; do {0} -O2 -g -gsplit-dwarf -c $f.c -o obj/$f.o; done && "
        "{0} obj/other.o obj/items.o -o bin/app && mark",
        compiler);
  }

  TempDir folder;
  uint64_t walk = 0;
};

constexpr const char* kPlainBuild = "gcc -O2 -g items.c -o bin/app && mark";
constexpr const char* kApart =
    "gcc -O2 -g -Wl,--build-id=0xabcdef01 items.c -o bin/app && mark && "
    "objcopy --only-keep-debug bin/app app.debug && strip bin/app";

TEST_F(Shipped, CompressedSections) {
  for (const char* format : {"zlib", "zlib-gnu", "zstd"}) {
    expect_all_names(
        fmt::format("{} && objcopy --compress-debug-sections={} bin/app", kPlainBuild, format));
  }
}

TEST_F(Shipped, SplitUnitsThatHaveMoved) {
  expect_all_names(split("gcc -fdebug-prefix-map=$PWD=."));
  expect_all_names(split("gcc -gdwarf-4 -gz") + " && mv obj/*.dwo bin");
  expect_all_names(split("gcc -fdebug-types-section"));
}

TEST_F(Shipped, Packages) {
  expect_all_names(split("gcc -gdwarf-4") + " && dwp -e bin/app && rm obj/*");
  SKIP_WITHOUT_PROGRAM("clang-19");
  SKIP_WITHOUT_PROGRAM("llvm-dwp");
  expect_all_names(split("clang-19") + " && llvm-dwp obj/*.dwo -o bin/app.dwp && rm obj/*");
}

TEST_F(Shipped, DwzsSupplement) {
  SKIP_WITHOUT_PROGRAM("dwz");
  const std::string shared = std::string(kPlainBuild) +
                             " && gcc -O1 -g items.c -o bin/twin && "
                             "dwz -5 -m common -r bin/app bin/twin";
  expect_all_names(shared);
  expect_missing(shared + " && rm common", Cause::kNoSharedFile, "../common");
}

TEST_F(Shipped, MiniDebugInfo) {
  SKIP_WITHOUT_PROGRAM("xz");
  build(std::string(kApart) +
        " && objcopy -S -K walk app.debug mini && xz mini && "
        "objcopy --add-section .gnu_debugdata=mini.xz bin/app");
  EXPECT_EQ(named().function, "walk");
}

TEST_F(Shipped, DebuginfodIsAskedOnlyIfItIsSetUp) {
  if (run_shell("/sbin/ldconfig -p | grep -q libdebuginfod.so.1").status != 0)
    GTEST_SKIP() << "libdebuginfod is not installed";
  build(std::string(kApart) +
        " && mkdir -p server/buildid/abcdef01 && "
        "mv app.debug server/buildid/abcdef01/debuginfo");
  ::setenv("DEBUGINFOD_CACHE_PATH", (folder / "cache").c_str(), 1);
  ::setenv("DEBUGINFOD_URLS", "", 1);
  EXPECT_EQ(named().function, fmt::format("app+{:#x}", walk));
  ::setenv("DEBUGINFOD_URLS", ("file://" + folder / "server").c_str(), 1);
  const NamedCode fetched = named();
  ::setenv("DEBUGINFOD_URLS", "", 1);
  EXPECT_EQ(fetched.function, "walk");
  EXPECT_THAT(fetched.functions, ElementsAre("follow", "walk"));
}

TEST_F(Shipped, EachLackHasItsCause) {
  const std::string plain = kPlainBuild;
  expect_missing("gcc -O2 items.c -o bin/app && mark", Cause::kNotCompiledIn);
  expect_missing("gcc -g -c other.c && gcc -O2 items.c other.o -o bin/app && mark",
                 Cause::kNotCompiledIn);
  expect_missing("gcc -O2 -g1 items.c -o bin/app && mark", Cause::kLinesOnly);
  expect_missing(plain + " && strip bin/app", Cause::kStripped);
  expect_missing(plain + " && strip -g bin/app", Cause::kStripped);
  expect_missing(std::string(kApart) + " && objcopy --add-gnu-debuglink=app.debug bin/app",
                 Cause::kNoDebugFile, "app.debug");
  expect_missing(split("gcc") + " && cp obj/other.dwo obj/items.dwo", Cause::kNoSplitFile,
                 "obj/items.dwo");
}

TEST_F(Shipped, TheReportSaysWhatIsMissing) {
  SKIP_UNLESS_X86_64();
  build(split("gcc") + " && rm obj/*.dwo");
  record_ok(folder, {}, {folder / "bin/app"});
  const std::string report = run_memprof({"report", "--sort", "field"}, folder.path()).out;
  EXPECT_THAT(report, ::testing::ContainsRegex("% of the cost, in /.*/bin/app, has no types"));
  EXPECT_THAT(report, HasSubstr("obj/items.dwo"));
  EXPECT_THAT(report, ::testing::Not(HasSubstr(" -g")));
}

TEST_F(Shipped, ALaterCommandReadsWhatTheRecordingLeft) {
  constexpr uint64_t kBase = 0x5000000;
  build(kPlainBuild);
  naming::Binaries binaries = naming::Binaries::live();
  Mapping found = mapping_of_file(folder / "bin/app");
  const binary::ElfFile& elf = *binaries.elf(binaries.add(found));
  MadeRecording made;
  Mapping& mapping = made.map(7, kBase, kBase + 0x2000, found.file.path);
  mapping.file = found.file;
  made.metadata.names.modules = {{.file = found.file,
                                  .segments = elf.segments(),
                                  .missing = {{Cause::kUnread, "", 1'000'000}}}};
  Sample& sample = made.samples.emplace_back();
  sample.pid = sample.tid = 7;
  sample.time_ns = sample.period = 1;
  sample.ip = kBase + walk;
  made.save(folder / "memprof.data");

  const Arguments command = {"report", "--sort", "srcline"};
  const std::string finished = run_memprof(command, folder.path()).out;
  EXPECT_THAT(finished, HasSubstr("items.c:1"));
  EXPECT_THAT(finished, ::testing::Not(HasSubstr("too large")));
  must_run("gcc -O1 -g items.c -o bin/app", folder);
  const std::string left = run_memprof(command, folder.path()).out;
  EXPECT_THAT(left, ::testing::Not(HasSubstr("items.c")));
  EXPECT_THAT(left, HasSubstr("too large to read while recording"));
}

TEST(MovedCode, KeepsItsModuleOnlyInTheProgram) {
  const std::vector<Segment> segments = {{0, 0, 0x4000, 0x4000, PROT_READ | PROT_EXEC}};
  spaces::MemoryMap map;
  const auto add = [&](uint64_t start, uint64_t end, const char* path, uint32_t module) {
    const Mapping mapping{.start = start, .end = end, .protection = PROT_EXEC, .file = {path}};
    map.map({mapping, module, module, module != 2 ? segments : std::span<const Segment>()});
  };
  add(0x400000, 0x404000, "/app", 0);
  add(0x900000, 0x904000, "/plugin.so", 1);
  add(0x401000, 0x403000, "//anon", 2);
  add(0x901000, 0x903000, "//anon", 2);
  EXPECT_EQ(map.find(0x402000)->module, 0);
  EXPECT_EQ(map.find(0x402000)->bias, 0x400000);
  EXPECT_EQ(map.find(0x902000)->module, 2);
}

}  // namespace
}  // namespace memprof::test
