#include "page/crowd.h"

#include <fmt/core.h>

#include "support/made_recording.h"

namespace memprof::test {
namespace {

constexpr uint64_t kCrowdSites = 300;
constexpr uint64_t kCrowdFields = 3;
constexpr uint64_t kCrowdFunctions = 4;
constexpr uint64_t kCrowdRunNs = 1'000'000'000;
constexpr uint64_t kCrowdCode = 0x400000;

Sample crowd_sample(uint64_t index) {
  uint64_t state = index;
  const auto below = [&state](uint64_t limit) { return (state = mix(state + 1)) % limit; };
  // Half of the samples go to the objects that get pictures.
  const uint64_t site = 1 + below(below(2) == 0 ? 24 : kCrowdSites);
  const uint64_t offset = 8 * below(kCrowdFields << 12);
  const uint64_t power = below(16);
  return {.time_ns = below(kCrowdRunNs),
          .pid = 1,
          .tid = 1,
          .flags = kHasAddress,
          .ip = kCrowdCode + below(kCrowdFunctions),
          .addr = (site << 32) + offset,
          .period = 1000,
          .data_src = 2 | 2 << 5 | uint64_t{8} << (5 + below(10)),
          .latency = (1 << power) + below(1 << power),
          .site = site,
          .block_offset = offset,
          .block_size = 8 * kCrowdFields << 12};
}

struct Crowd final : Recording {
  static constexpr size_t kChunk = 1 << 14;

  size_t chunk_count() const override { return (sample_count + kChunk - 1) / kChunk; }
  void read_chunk(size_t index, ColumnSet /*columns*/, Batch& batch) const override {
    batch.clear();
    for (size_t i = index * kChunk; i < std::min(sample_count, (index + 1) * kChunk); ++i) {
      batch.push(crowd_sample(i));
    }
  }

  size_t sample_count = 0;
};

std::string crowd_name(std::string_view kind, uint64_t number) {
  return fmt::format("{}_{}_{:x<300}", kind, number, "");
}

}  // namespace

profile::Profile crowded_profile(size_t sample_count) {
  MadeRecording made;
  made.metadata.run.end_ns = kCrowdRunNs;
  Event& event = made.metadata.run.events[0];
  event.source = Source::kPebs;
  event.latency_unit = LatencyUnit::kCycles;
  event.has_data_source = true;

  Names& names = made.metadata.names;
  Mapping& code = made.map(1, kCrowdCode, 2 * kCrowdCode, "/bin/crowd");
  code.protection = 5;
  names.modules = {{code.file, {{.file_size = 4096, .memory_size = 4096, .protection = 5}}}};
  for (uint64_t i = 0; i < kCrowdFunctions; ++i) {
    names.modules[0].symbols.push_back({Symbol::Kind::kFunction, i, 1, crowd_name("function", i)});
  }
  names.types = {{.name = "long", .size = 8}, {Type::Kind::kStruct, "Record", 8 * kCrowdFields, 8}};
  for (uint64_t i = 0; i < kCrowdFields; ++i) {
    names.types[1].members.push_back({crowd_name("field", i), 1, 8 * i});
  }
  for (SiteId id = 1; id <= kCrowdSites; ++id) {
    names.sites.push_back(
        {.id = id, .kind = Site::Kind::kAnnotated, .name = crowd_name("pool", id), .type = 2});
  }
  auto crowd = std::make_unique<Crowd>();
  crowd->metadata = made.metadata;
  crowd->sample_count = sample_count;
  return {std::move(crowd), "crowd", naming::Detail::kTypes};
}

}  // namespace memprof::test
