// Binaries in the states in which real programs leave them, from `record` to `report`.

#include <cstdio>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "support/compile.h"
#include "support/profiles.h"

namespace memprof::test {
namespace {

class Modules : public ::testing::Test {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_TIMER();
    build_library("first", "");
    sh("gcc -O2 -fPIE -pie " + naming_source("loader.c") + " -o loader");
  }

  void sh(const std::string& script) { must_run(script, folder); }

  /// Its walking function is NAME_walk, and its data NAME_table.
  void build_library(const std::string& name, const std::string& flags) {
    sh(
        fmt::format("gcc -O2 -g -shared -fPIC -Dhidden_walk={0}_walk -Dlibrary_table={0}_table {1} "
                    "{2} -o {0}.so",
                    name, flags, naming_source("library.c")));
  }

  double share(const std::string& key, const std::string& glob) {
    return report_table(folder, key).share(key, glob);
  }

  TempDir folder;
};

TEST_F(Modules, LibrariesThatTakeTurnsAtOneAddressKeepTheirNames) {
  build_library("second", "");
  record_ok(folder, {}, {folder / "loader", folder / "first.so", folder / "second.so"});
  for (const std::string name : {"first", "second"}) {
    const ReportTable table =
        report_table(folder, "sym,symbol_daddr", {"--where", "dso=" + name + ".so"});
    EXPECT_GT(share("sym", name + "_walk"), 0.3);
    EXPECT_GT(table.share("sym", name + "_walk"), 0.95);
    EXPECT_EQ(table.share("symbol_daddr", name == "first" ? "second*" : "first*"), 0);
  }
  SKIP_UNLESS_X86_64();
  EXPECT_GT(share("symbol_daddr", "second_table"), 0.05);
  EXPECT_GT(share("type", "long"), 0.1);
}

TEST_F(Modules, FilesThatAreDeletedWhileInUseKeepTheirNames) {
  record_ok(folder, {}, {folder / "loader", "-d", folder / "first.so"});
  EXPECT_GT(share("sym", "first_walk"), 0.8);
  EXPECT_GT(share("srcline", "library.c:*"), 0.8);
}

TEST_F(Modules, StrippedFilesAreNamedByTheirDebugFileOrByOffset) {
  const uint64_t start = address_by_nm(folder / "first.so", "first_walk");
  sh("objcopy --only-keep-debug --compress-debug-sections first.so first.debug && strip first.so "
     "&& objcopy --add-gnu-debuglink=first.debug first.so");
  record_ok(folder, {}, {folder / "loader", folder / "first.so"});
  sh("rm first.debug");
  EXPECT_GT(share("sym", "first_walk"), 0.8);
  EXPECT_GT(share("srcline", "library.c:*"), 0.8);
  record_ok(folder, {}, {folder / "loader", folder / "first.so"});
  EXPECT_GT(share("sym", fmt::format("first.so+{:#x}", start)), 0.8);
}

TEST_F(Modules, AnotherMountNamespaceHasItsOwnBinaries) {
  build_library("second", "");
  const Arguments unshare = {"unshare", "--map-root-user", "--mount", "sh", "-c"};
  const std::string cover =
      fmt::format("mount --bind {} {}", folder / "second.so", folder / "first.so");
  if (run(unshare + Arguments{cover}).status != 0)
    GTEST_SKIP() << "mount namespaces are refused here";
  record_ok(folder, {},
            unshare + Arguments{fmt::format("{} && {} {}", cover, folder / "loader",
                                            folder / "first.so")});
  EXPECT_GT(share("sym", "second_walk"), 0.6);
  EXPECT_EQ(share("sym", "first_walk"), 0);
}

TEST(JitCode, IsNamedFromAMapThatIsWrittenLater) {
  SKIP_WITHOUT_TIMER();
  SKIP_UNLESS_X86_64();
  const TempDir folder;
  must_run("gcc -O2 " + naming_source("jit.c") + " -o jit", folder);
  const std::string map = record_ok(folder, {}, {folder / "jit"}).out;
  ASSERT_EQ(std::remove(map.c_str()), 0);
  EXPECT_GT(report_table(folder, "sym").share("sym", "JS:?spin app.js:1"), 0.8);
}

}  // namespace
}  // namespace memprof::test
