#include <algorithm>
#include <iterator>

#include "base/hash.h"
#include "formats/memprof/compression.h"
#include "formats/memprof/file.h"
#include "formats/memprof/names_schema.h"
#include "formats/memprof/trace_schema.h"
#include "model/limits.h"

namespace memprof::formats {
namespace {

// Real tasks, mappings and names unpack to some 30 times the bytes that they take in the file.
constexpr uint64_t kMetadataAllowanceBytes = 128 << 20;
constexpr uint64_t kMetadataExpansion = 100;
// A real sample takes a byte or more, for its time alone. Equal ones take no room at all.
constexpr uint64_t kSampleAllowance = 1 << 24;
constexpr uint64_t kSamplesPerFileByte = 32;
constexpr size_t kMaxRunEvents = 4096;

struct SampleCount {
  uint64_t count = 0;
};

void check_types(const Names& names) {
  for (const Type& type : names.types) {
    if (type.members.size() > kMaxMembers) fail("a type has over {} members", kMaxMembers);
  }
}

}  // namespace

template <>
inline constexpr auto kSchema<SampleCount> = std::tuple(field(1, &SampleCount::count));

namespace {

class MemprofRecording final : public Recording {
 public:
  MemprofRecording(Fd file, std::string name)
      : file_(std::move(file)),
        name_(std::move(name)),
        budget_(kMetadataAllowanceBytes + kMetadataExpansion * file_size(file_.get())),
        samples_left_(kSampleAllowance + kSamplesPerFileByte * file_size(file_.get())) {
    const size_t damaged = visit_chunks(file_.get(), name_, [this](const Chunk& chunk) {
      in_chunk(chunk.payload_offset, [&] { take(chunk); });
    });
    if (metadata.run.events.empty()) {
      fail("{} is cut short or damaged before its first sample; record again", name_);
    }
    std::ranges::stable_sort(metadata.tasks, {}, &TaskEvent::time_ns);
    std::ranges::stable_sort(metadata.mappings, {}, &Mapping::time_ns);
    // A lost instalment leaves holes among the ids of sites.
    if (damaged != 0) drop_sites_with_holes();
    in_chunk(0, [&] { metadata.names = join(std::move(instalments_)); });
    metadata.self_contained = true;
    warn(damaged);
  }

  size_t chunk_count() const override { return samples_.size(); }

  void read_chunk(size_t index, ColumnSet columns, Batch& batch) const override {
    const Extent extent = samples_[index];
    thread_local std::string payload;
    payload.resize(extent.bytes);
    read_at(file_.get(), extent.offset, payload, name_);
    in_chunk(extent.offset, [&] {
      decode_samples(payload, columns, batch);
      const auto events = batch[Column::kEvent];
      if (!events.empty() && std::ranges::max(events) >= metadata.run.events.size()) {
        fail("a sample belongs to no event");
      }
    });
  }

 private:
  struct Extent {
    uint64_t offset;
    size_t bytes;
  };

  template <class Work>
  void in_chunk(uint64_t offset, const Work& work) const {
    try {
      work();
    } catch (const Error& error) {
      fail("{} is malformed at byte {}: {}; record again", name_, offset, error.what());
    }
  }

  template <class Message>
  Message unpack(const Chunk& chunk) {
    return decode_message<Message>(decompress(chunk.payload, budget_), budget_);
  }

  void take(const Chunk& chunk) {
    switch (chunk.kind) {
      case ChunkKind::kRun:
        metadata.run = unpack<Run>(chunk);
        if (metadata.run.events.size() > kMaxRunEvents)
          fail("it has over {} events", kMaxRunEvents);
        break;
      case ChunkKind::kProcesses: {
        auto changes = unpack<ProcessChanges>(chunk);
        std::ranges::move(changes.tasks, std::back_inserter(metadata.tasks));
        std::ranges::move(changes.mappings, std::back_inserter(metadata.mappings));
        std::ranges::move(changes.huge_ranges, std::back_inserter(metadata.huge_ranges));
        break;
      }
      case ChunkKind::kNames:
        check_types(instalments_.emplace_back(unpack<Names>(chunk)));
        break;
      case ChunkKind::kSamples:
        count_samples(decode_message<SampleCount>(chunk.payload, budget_).count);
        samples_.push_back({chunk.payload_offset, chunk.payload.size()});
        break;
      case ChunkKind::kTraces:
        std::ranges::move(unpack<TraceList>(chunk).traces, std::back_inserter(metadata.traces));
        break;
      case ChunkKind::kEnd:
        finished_ = true;
        break;
    }
  }

  void count_samples(uint64_t count) {
    if (count > samples_left_) fail("it claims far more samples than a real recording of its size");
    samples_left_ -= count;
  }

  void drop_sites_with_holes() {
    HashSet<SiteId> ids;
    SiteId highest = 0;
    for (const Names& names : instalments_) {
      for (const Site& site : names.sites) {
        ids.insert(site.id);
        highest = std::max(highest, site.id);
      }
    }
    if (ids.size() == highest) return;
    for (Names& names : instalments_) names.sites.clear();
  }

  void warn(size_t damaged) {
    if (damaged != 0) {
      metadata.warnings.push_back(fmt::format(
          "{} is damaged in {} place{}, so samples or names are missing; copy it or record again",
          name_, damaged, damaged == 1 ? "" : "s"));
    } else if (!finished_) {
      metadata.warnings.push_back(fmt::format(
          "{} is cut short, so its last samples, source lines and types may be missing; "
          "copy it again, or let the recorder finish",
          name_));
    }
  }

  Fd file_;
  std::string name_;
  MemoryBudget budget_;
  uint64_t samples_left_;
  std::vector<Extent> samples_;
  std::vector<Names> instalments_;
  bool finished_ = false;
};

}  // namespace

std::unique_ptr<Recording> open_memprof_file(Fd file, const std::string& name) {
  return std::make_unique<MemprofRecording>(std::move(file), name);
}

}  // namespace memprof::formats
