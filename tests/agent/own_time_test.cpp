#include <gmock/gmock.h>

#include "support/compile.h"
#include "support/profiles.h"

namespace memprof::test {
namespace {

TEST(OwnTime, IsOneRowThatNoBaselineHas) {
  SKIP_WITHOUT_TIMER();
  const TempDir folder;
  folder.write("a.c",
               "#include <stdlib.h>\nint main(void) { for (int i = 0; i < 3000000; ++i) "
               "free(malloc(i % 99)); }");
  must_run("gcc -fno-builtin -g a.c", folder);
  record_ok(folder, {"--source", "timer"}, {folder / "a.out"});
  for (const std::string key : {"object", "variable", "sym"}) {
    const ReportTable table = report_table(folder, key);
    EXPECT_GT(table.share(key, "[memprof]"), 0.05) << key;
    EXPECT_LT(table.share(key, "*memprof::*"), 0.005) << key;
  }
  ASSERT_EQ(
      run_memprof({"baseline", "-i", "memprof.data", "-o", "base.json"}, folder.path()).status, 0);
  EXPECT_THAT(must_run("cat base.json", folder), testing::Not(testing::HasSubstr("[memprof]")));
}

}  // namespace
}  // namespace memprof::test
