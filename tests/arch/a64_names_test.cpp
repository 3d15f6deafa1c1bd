// Types come from A64 code on any machine that reads the recording.

#include <sys/mman.h>

#include <gmock/gmock.h>

#include "base/output_file.h"
#include "formats/perf_data/file.h"
#include "support/compile.h"
#include "support/made_recording.h"
#include "support/profiles.h"

namespace memprof::test {
namespace {

// Each label is at the last access of a way that only the instructions tell.
constexpr const char* kA64Shop = R"(
struct Item { long id, price, stock; };
struct Owner { long age, credit; };
struct Shop { struct Item* items; struct Owner* owner; };
struct Shop the_shop;
#define WAY(name, code) \
  void name(struct Shop* shop, int n) { asm volatile(code : : "r"(shop), "r"(n)); }
WAY(pair, "ldp x8, x9, [x0]\n at_pair: ldr x9, [x9, #8]")
WAY(product, "ldr x8, [x0]\n mov w9, #24\n smaddl x8, w1, w9, x8\n at_product: ldr x8, [x8, #8]")
WAY(shifts, "ldr x8, [x0]\n add x9, x1, x1, lsl #1\n add x8, x8, x9, lsl #3\n"
            "at_shifts: ldr x8, [x8, #16]")
WAY(steps, "ldr x8, [x0]\n 1: at_steps: ldr x9, [x8], #24\n cbnz x9, 1b")
WAY(spill, "ldr x8, [x0, #8]\n stp xzr, x8, [sp, #-16]!\n mov x8, #1\n ldp x9, x10, [sp], #16\n"
           "at_spill: ldr x9, [x10]")
WAY(global, "adrp x8, the_shop\n add x8, x8, :lo12:the_shop\n ldr x8, [x8, #8]\n"
            "at_global: str xzr, [x8, #8]")
)";

TEST(A64Names, PointersAreFollowedThroughItsIdioms) {
  SKIP_WITHOUT_PROGRAM("clang-19");
  SKIP_WITHOUT_PROGRAM("ld.lld");
  const TempDir folder;
  folder.write("shop.c", kA64Shop);
  must_run(
      "clang-19 --target=aarch64-linux-gnu -O2 -g -fPIE -w -c shop.c && ld.lld -pie -e pair "
      "-z separate-loadable-segments --no-rosegment --build-id=0x" +
          std::string(40, '3') + " shop.o -o shop",
      folder);

  constexpr uint64_t kLoadedAt = 0x10000000;
  MadeRecording made;
  made.metadata.run.machine.architecture = "aarch64";
  made.metadata.run.events = {
      {.name = "ibs_op//", .source = Source::kIbs, .has_addresses = true, .has_data_source = true}};
  Mapping& code = made.map(7, kLoadedAt, kLoadedAt + 0x4000, folder / "shop");
  code.protection = PROT_READ | PROT_EXEC;
  code.file.build_id = std::string(20, '\x33');
  made.map(7, 0x50000000, 0x50001000, "//anon");
  const std::map<std::string, std::string> expected = {
      {"pair", "Owner::credit"}, {"product", "Item::price"}, {"shifts", "Item::stock"},
      {"steps", "Item::id"},     {"spill", "Owner::age"},    {"global", "Owner::credit"}};
  for (const auto& [function, field] : expected) {
    made.samples.push_back({.time_ns = 1 + made.samples.size(),
                            .pid = 7,
                            .tid = 7,
                            .flags = kExactIp | kHasAddress,
                            .ip = kLoadedAt + address_by_nm(folder / "shop", "at_" + function),
                            .addr = 0x50000100,
                            .data_src = DataSource().with(Operation::kLoad).bits()});
  }
  OutputFile file(folder / "perf.data", 0600);
  formats::write_perf_file(made, file.fd(), "perf.data");
  file.publish();

  std::map<std::string, std::string> fields;
  for (const ReportTable& table : report_tables(folder / "perf.data", "sym,field")) {
    for (const ReportRow& row : table.rows) fields[row.keys.at("sym")] = row.keys.at("field");
  }
  EXPECT_EQ(fields, expected);
}

}  // namespace
}  // namespace memprof::test
