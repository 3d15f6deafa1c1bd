// These install the existing build tree, and only into temporary folders.

#include <unistd.h>

#include <filesystem>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "support/profiles.h"
#include "support/shop_recording.h"

namespace memprof::test {
namespace {

using testing::HasSubstr;

class Installed : public testing::Test {
 protected:
  /// Runs in the folder, with the build tree in $build and the checkout in $source.
  std::string shell(const std::string& script) {
    const std::string build = std::filesystem::path(memprof_path()).parent_path();
    const Outcome outcome = run(
        {"env", "build=" + build, "source=" + source_path(""), "sh", "-ec", script}, folder.path());
    EXPECT_EQ(outcome.status, 0) << script << "\n" << outcome.out << outcome.err;
    return outcome.out;
  }

  /// Heap names come from the agent, so they show that it was found.
  void expect_heap_names_as_an_ordinary_user(const std::string& prefix) {
    const std::string user =
        ::geteuid() == 0 ? "setpriv --reuid=65534 --regid=65534 --clear-groups" : "";
    std::filesystem::copy_file(workload_path("exchange"), folder / "exchange");
    shell("chmod -R a+rX .; mkdir -m 777 work");
    const std::string report = shell(fmt::format(
        "cd work; export HOME=$PWD; {0} ../{1}/bin/memprof record -- ../exchange 200 >/dev/null;"
        "{0} ../{1}/bin/memprof report",
        user, prefix));
#ifdef __x86_64__
    EXPECT_THAT(report, HasSubstr(" orders "));
    EXPECT_THAT(report, HasSubstr("Order::quantity"));
#else
    EXPECT_THAT(report, HasSubstr("notional"));
#endif
  }

  TempDir folder;
};

TEST_F(Installed, AMovedTreeRecordsAndBuildsTheExample) {
  shell(R"(cmake --install "$build" --prefix first; mv first moved)");
  expect_heap_names_as_an_ordinary_user("moved");
  EXPECT_EQ(shell(R"(grep -rlF -e "$build" -e "$source" -e "$PWD" moved --include='*.cmake' || :)"),
            "");
  EXPECT_EQ(shell("grep -h '#include' moved/include/memprof/memprof.h | grep '[./]' || :"), "");
  EXPECT_EQ(shell("nm -DC --defined-only $(find moved -name libmemprof.so) |"
                  "grep -v -e memprof::v1:: -e MEMPROF_1$ || :"),
            "");
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "an ordinary program cannot load a library that was built with AddressSanitizer";
#endif
  shop_recording().save(folder / "shop.data");
  shell(
      "cmake -S moved/share/doc/memprof/api-example -B example -DCMAKE_PREFIX_PATH=\"$PWD/moved\";"
      "cmake --build example");
  EXPECT_THAT(shell("example/hot_pages shop.data"), HasSubstr("orders: 320000 ns on 8 pages\n"));
}

TEST_F(Installed, TheDebianPackageIsWholeAndRuns) {
  SKIP_WITHOUT_PROGRAM("dpkg-shlibdeps");
  shell(R"(cpack --config "$build/CPackConfig.cmake" -B "$PWD"; dpkg-deb -x memprof_*.deb root)");
  const std::string needs = shell("dpkg-deb -f memprof_*.deb Depends");
  for (const char* library : {"libc6", "libdw1", "libpfm4", "libzstd1", "libzydis"}) {
    EXPECT_THAT(needs, HasSubstr(library));
  }
  for (const char* file :
       {"doc/memprof/copyright", "doc/memprof/THIRD-PARTY-NOTICES", "man/man1/memprof.1",
        "bash-completion/completions/memprof.bash", "zsh/vendor-completions/_memprof"}) {
    EXPECT_TRUE(std::filesystem::exists(folder / "root/usr/share/" + file)) << file;
  }
  expect_heap_names_as_an_ordinary_user("root/usr");
}

}  // namespace
}  // namespace memprof::test
