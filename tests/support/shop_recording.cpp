#include "support/shop_recording.h"

namespace memprof::test {
namespace {

constexpr uint64_t kShopProgram = 0x400000;
constexpr uint64_t kShopOrders = 0x10000000;
constexpr uint64_t kShopOrderBytes = 128;
constexpr uint32_t kShopPid = 7;

Names shop_names(const FileIdentity& program) {
  using enum Symbol::Kind;
  const std::string markup(kMarkupName);
  const Module module = {
      .file = program,
      .segments = {{.file_size = 0x1000, .memory_size = 0x1000, .protection = 7}},
      .symbols = {{kFunction, 0x100, 0x100, "match"},
                  {kFunction, 0x200, 0x100, markup},
                  {kObject, 0x800, 8, markup},
                  {kObject, 0x900, 8, std::string(kFormulaName)}},
      .points = {{0x110, {{"match", "/src/book.cpp", 10}}},
                 {0x120, {{"match", "/src/book.cpp", 20}}}}};
  const Type order = {.kind = Type::Kind::kStruct,
                      .name = "Order",
                      .size = kShopOrderBytes,
                      .alignment = 8,
                      .members = {{"id", 1, 0}, {"note", 2, 8}, {"price", 1, 120}}};
  return {.modules = {module},
          .types = {{.name = "long", .size = 8, .alignment = 8},
                    {.name = markup, .size = 112, .alignment = 1},
                    order},
          .sites = {{.id = 1, .kind = Site::Kind::kAnnotated, .name = "orders", .type = 3}}};
}

Sample shop_sample(uint64_t index) {
  Sample sample = {.time_ns = index * 100'000 + 50'000,
                   .pid = kShopPid,
                   .tid = kShopPid,
                   .flags = kHasAddress,
                   .ip = kShopProgram + 0x210,
                   .addr = kShopProgram + (index < 520 ? 0x800 : 0x900),
                   .period = 1000,
                   .data_src = DataSource::decoded(Operation::kLoad, false).bits(),
                   .width = 8};
  if (index >= 600) sample.flags = kNoAccess;
  if (index >= 320) return sample;
  const bool sweeps = index < 240;
  sample.ip = kShopProgram + (sweeps ? 0x110 : 0x120);
  sample.latency = sweeps ? 100 : 4;
  sample.site = 1;
  sample.block_offset = sweeps ? index * kShopOrderBytes + 120 : 0;
  sample.block_size = 240 * kShopOrderBytes;
  sample.addr = kShopOrders + sample.block_offset;
  return sample;
}

}  // namespace

MadeRecording shop_recording(const std::string& host) {
  MadeRecording made;
  Run& run = made.metadata.run;
  run.command = {"shop", std::string(kMarkupName)};
  run.machine.host = host;
  run.machine.latencies = {1, 4, 12, 100};
  run.machine.caches = {.l1_bytes = 4096};  // So small that the orders do not fit.
  run.start_ns = 0;
  run.end_ns = 64'000'000;
  run.events[0].latency_unit = LatencyUnit::kProbedNs;
  made.map(kShopPid, kShopOrders, 2 * kShopOrders, "[heap]");
  Mapping& program = made.map(kShopPid, kShopProgram, kShopProgram + 0x1000, "/bin/shop");
  program.protection = 7;
  made.metadata.names = shop_names(program.file);
  made.metadata.tasks = {
      {.kind = TaskEvent::Kind::kRename, .pid = kShopPid, .tid = kShopPid, .name = "shop"}};
  for (uint64_t index = 0; index < 640; ++index) made.samples.push_back(shop_sample(index));
  return made;
}

}  // namespace memprof::test
