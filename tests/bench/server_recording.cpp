#include "bench/server_recording.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>

#include "base/clock.h"
#include "base/error.h"
#include "base/hash.h"
#include "binary/elf_file.h"
#include "formats/memprof/file.h"

namespace memprof::bench {
namespace {

constexpr uint64_t kChunkSamples = formats::MemprofWriter::kChunkSamples;
constexpr uint32_t kCpus = 16;
constexpr uint64_t kStartNs = 1000 * kMillisecondNs;
constexpr uint64_t kGapNs = 4096;        // Between samples: 15,000 a second on each CPU.
constexpr uint64_t kTurnSamples = 1024;  // For which a thread keeps its CPU.
constexpr uint64_t kInstructions = 4096;
constexpr uint64_t kSites = 256;

constexpr uint64_t kPageBytes = 4096;
constexpr uint64_t kHeapStart = 0x560000000000;
constexpr uint64_t kMappingsStart = 0x7e0000000000;
constexpr uint64_t kMappingBytes = 256 << 10;
constexpr uint64_t kBinariesStart = 0x7f0000000000;
constexpr uint64_t kStacksStart = 0x7f8000000000;
constexpr uint64_t kStackBytes = 8 << 20;

struct Level {
  uint64_t data_src;
  uint64_t least_cycles;
};
constexpr Level kL1 = {0x10268100142, 32};
constexpr std::array<Level, 4> kMisses = {
    {{0x11868100242, 40}, {0x10468100442, 32}, {0x10668200842, 64}, {0x11a50201042, 220}}};
constexpr Level kHitm = {0x10668800842, 110};

constexpr uint64_t block_bytes(uint64_t site) {
  return 32 + 16 * (mix(site) % 30);
}

constexpr uint64_t page_ceiling(uint64_t bytes) {
  return (bytes + kPageBytes - 1) / kPageBytes * kPageBytes;
}

}  // namespace

class ServerRecording::Dice {
 public:
  explicit Dice(uint64_t seed) : state_(mix(seed + 1)) {}

  uint64_t below(uint64_t count) { return mix(state_ += 0x9e3779b97f4a7c15) % count; }
  /// Zipf's law, roughly: each doubling of the rank is as likely as the last.
  uint64_t skewed(uint64_t count) {
    const uint64_t octave = uint64_t{1} << below(std::bit_width(count));
    return (octave - 1 + below(octave)) % count;
  }

 private:
  uint64_t state_;
};

ServerRecording::ServerRecording(Shape shape) : shape_(std::move(shape)) {
  metadata.self_contained = true;
  metadata.run = {.machine = {.host = "bench", .architecture = "x86_64", .cpu_count = kCpus},
                  .command = {"server"},
                  .events = {{.name = "cpu/mem-loads,ldlat=30/P",
                              .source = Source::kPebs,
                              .operation = Operation::kLoad,
                              .latency_unit = LatencyUnit::kCycles,
                              .latency_threshold = 30,
                              .has_addresses = true,
                              .has_data_source = true,
                              .attr_type = 4,
                              .attr_config = 0x1cd,
                              .attr_config1 = 30,
                              .precise_level = 2}},
                  .start_ns = kStartNs,
                  .end_ns = kStartNs + shape_.samples * kGapNs,
                  .heap_tracked = true};
  Names names;
  for (size_t i = 0; i < shape_.binaries.size(); ++i) {
    add_binary(shape_.binaries[i], kBinariesStart + (i << 30), names);
  }
  if (functions_.empty() || globals_.empty()) fail("the binaries have no symbols; name others");
  add_threads();
  add_heap(names);
  add_mappings();
  add_instructions();
  metadata.names = join({std::move(names)});
}

void ServerRecording::map(uint64_t time_ns, uint64_t start, uint64_t bytes,
                          const std::string& path) {
  metadata.mappings.push_back({.time_ns = time_ns,
                               .pid = shape_.pid,
                               .start = start,
                               .end = start + page_ceiling(bytes),
                               .protection = PROT_READ | PROT_WRITE,
                               .file = {path}});
}

void ServerRecording::add_binary(const std::string& path, uint64_t base, Names& names) {
  const auto elf = binary::ElfFile::open(open_regular_file(path), path, "");
  if (!elf) fail("{} is no ELF file; name a program or a library", path);
  Module module = {.file = {path, elf->build_id()}, .segments = elf->segments()};
  for (const Segment& segment : module.segments) {
    const uint64_t lead = segment.address % kPageBytes;
    map(1, base + segment.address - lead, lead + segment.file_size, path);
    Mapping& mapping = metadata.mappings.back();
    mapping.file = module.file;
    mapping.file_offset = segment.file_offset - lead;
    mapping.protection = segment.protection;

    const bool code = (segment.protection & PROT_EXEC) != 0;
    for (uint64_t at = segment.address; at < segment.address + segment.file_size; at += 16) {
      auto symbol = elf->symbol_at(code ? Symbol::Kind::kFunction : Symbol::Kind::kObject, at);
      // perf has no name for the functions that only the unwind table knows.
      if (!symbol || symbol->size < 8 || symbol->name.find("+0x") != std::string::npos) continue;
      (code ? functions_ : globals_).push_back({base + symbol->start, symbol->size});
      at = symbol->start + symbol->size;
      module.symbols.push_back(std::move(*symbol));
    }
  }
  names.modules.push_back(std::move(module));
}

void ServerRecording::add_threads() {
  const uint32_t pid = shape_.pid;
  metadata.tasks.push_back({TaskEvent::Kind::kExec, 1, pid, pid, 0, 0, "server"});
  for (uint32_t thread = 0; thread < shape_.threads; ++thread) {
    if (thread != 0) {
      metadata.tasks.push_back({TaskEvent::Kind::kFork, 2, pid, pid + thread, pid, pid});
    }
    map(2, kStacksStart + thread * (kStackBytes + kPageBytes), kStackBytes,
        thread == 0 ? "[stack]" : "//anon");
  }
}

void ServerRecording::add_heap(Names& names) {
  const uint64_t blocks = shape_.blocks / kSites + 1;
  uint64_t end = kHeapStart;
  for (SiteId site = 0; site < kSites; ++site) {
    pools_.push_back(end);
    end += blocks * block_bytes(site);
    names.sites.push_back({.id = site + 1,
                           .frame = {fmt::format("make_{}", site), "/src/server.cpp", site + 1},
                           .blocks = blocks,
                           .bytes = blocks * block_bytes(site)});
  }
  map(2, kHeapStart, end - kHeapStart, "[heap]");
}

void ServerRecording::add_mappings() {
  for (uint64_t i = 0; i < shape_.mappings; ++i) {
    map(kStartNs - 1 + i * shape_.samples / shape_.mappings * kGapNs,
        kMappingsStart + 2 * i * kMappingBytes, kMappingBytes,
        i % 4 == 0 ? fmt::format("/srv/table-{}.db", i / 4 % 16) : "//anon");
  }
}

void ServerRecording::add_instructions() {
  using enum Target;
  constexpr std::array kTargets = {kHeap,  kGlobal, kHeap, kMapping, kHeap,
                                   kStack, kGlobal, kHeap, kMapping, kContendedGlobal};
  Dice dice(UINT32_MAX);
  for (uint64_t i = 0; i < kInstructions; ++i) {
    // A function has a few sampled instructions.
    const Extent function = functions_[mix(i / 4) % functions_.size()];
    instructions_.push_back({.ip = function.start + dice.below(function.size),
                             .target = kTargets[i % kTargets.size()],
                             .object = mix(dice.skewed(kInstructions)),
                             .field = 8 * dice.below(64),
                             .miss_percent = dice.below(100)});
  }
}

size_t ServerRecording::chunk_count() const {
  return (shape_.samples + kChunkSamples - 1) / kChunkSamples;
}

void ServerRecording::read_chunk(size_t index, ColumnSet columns, Batch& batch) const {
  const uint64_t first = index * kChunkSamples;
  batch.reset(std::min(kChunkSamples, shape_.samples - first), columns);
  Dice dice(index);
  for (size_t i = 0; i < batch.size(); ++i) {
    const auto fields =
        std::bit_cast<std::array<uint64_t, kColumnCount>>(make_sample(first + i, dice));
    for (size_t c = 0; c < kColumnCount; ++c) {
      const auto column = batch[static_cast<Column>(c)];
      if (!column.empty()) column[i] = fields[c];
    }
  }
}

Sample ServerRecording::make_sample(uint64_t number, Dice& dice) const {
  const Instruction& instruction = instructions_[dice.skewed(kInstructions - 1)];
  const uint64_t cpu = dice.below(kCpus);
  const bool misses = dice.below(100) < instruction.miss_percent;
  const Level level = !misses || instruction.target == Target::kStack ? kL1
                      : instruction.target == Target::kContendedGlobal
                          ? kHitm
                          : kMisses[dice.below(kMisses.size())];
  Sample sample = {.time_ns = kStartNs + number * kGapNs + dice.below(kGapNs),
                   .pid = shape_.pid,
                   .tid = shape_.pid + (number / kTurnSamples * kCpus + cpu) % shape_.threads,
                   .cpu = cpu,
                   .flags = kExactIp | kHasAddress,
                   .ip = instruction.ip,
                   .period = 1009,
                   .data_src = level.data_src,
                   .latency = level.least_cycles + dice.skewed(4 * level.least_cycles)};
  aim(instruction, dice, sample);
  return sample;
}

void ServerRecording::aim(const Instruction& instruction, Dice& dice, Sample& sample) const {
  switch (instruction.target) {
    case Target::kGlobal:
    case Target::kContendedGlobal: {
      const Extent global = globals_[instruction.object % globals_.size()];
      const uint64_t word = instruction.target == Target::kGlobal ? dice.skewed(global.size / 8)
                                                                  : sample.tid % (global.size / 8);
      sample.addr = global.start + 8 * word;
      return;
    }
    case Target::kHeap: {
      const uint64_t site = instruction.object % kSites;
      const uint64_t block = dice.skewed(shape_.blocks / kSites + 1);
      sample.site = site + 1;
      sample.block_size = block_bytes(site);
      sample.block_offset = instruction.field % sample.block_size;
      sample.block_serial = block * kSites + site + 1;
      sample.addr = pools_[site] + block * sample.block_size + sample.block_offset;
      return;
    }
    case Target::kMapping: {
      const uint64_t newest =
          (sample.time_ns - kStartNs) / kGapNs * shape_.mappings / shape_.samples;
      sample.addr = kMappingsStart + 2 * (newest - dice.skewed(newest + 1)) * kMappingBytes +
                    64 * dice.skewed(kMappingBytes / 64);
      return;
    }
    case Target::kStack:
      sample.addr = kStacksStart + (sample.tid - shape_.pid) * (kStackBytes + kPageBytes) +
                    kStackBytes - kPageBytes + instruction.field;
  }
}

}  // namespace memprof::bench
