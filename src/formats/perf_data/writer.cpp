#include <unistd.h>

#include <algorithm>
#include <climits>
#include <map>

#include "base/cursor.h"
#include "formats/memprof/run_schema.h"
#include "formats/perf_data/file.h"
#include "formats/perf_data/layout.h"
#include "perf/abi/encode.h"
#include "perf/plan/plan.h"
#include "system/cpu_list.h"

// Stock perf is strict: it refuses attributes longer than its own and stops at a record type that
// it does not know, but it passes over unknown features. So what it has no place for goes into one.

namespace memprof::formats {
namespace {

constexpr size_t kWrittenAttrBytes = PERF_ATTR_SIZE_VER7;  // perf 6.1's
constexpr uint32_t kMaxPerfCpus = 1 << 13;

using BuildIds = std::map<std::string, const Mapping*>;
using Features = std::map<PerfFeature, std::string>;

void append_count(std::string& out, size_t count) {
  append_bytes(out, static_cast<uint32_t>(count));
}

std::string padded_name(std::string_view text) {
  return std::string(text).append(64 - text.size() % 64, '\0');
}

std::string perf_string(std::string_view text) {
  const std::string padded = padded_name(text);
  std::string out;
  append_count(out, padded.size());
  return out + padded;
}

std::string_view written_bytes(const perf_event_attr& attr) {
  return {reinterpret_cast<const char*>(&attr), kWrittenAttrBytes};
}

perf_event_attr attr_for(const Event& event) {
  perf_event_attr attr = perf::basic_attr(event.attr_type, event.attr_config);
  // The signal source has no attributes of its own.
  if (samples_time(event.source)) attr.type = PERF_TYPE_SOFTWARE;
  attr.config1 = event.attr_config1;
  attr.precise_ip = event.precise_level & 3;
  attr.exclude_kernel = !event.has_kernel;
  attr.sample_period = 1;
  attr.use_clockid = 0;
  attr.clockid = 0;
  attr.sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD | PERF_SAMPLE_DATA_SRC |
                      (event.has_ins_latency ? PERF_SAMPLE_WEIGHT_STRUCT : PERF_SAMPLE_WEIGHT);
  if (event.has_phys_addresses) attr.sample_type |= PERF_SAMPLE_PHYS_ADDR;
  if (event.has_callers || event.has_skid) attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
  return attr;
}

/// perf keeps one build id for each path.
BuildIds first_build_ids(const std::vector<Mapping>& mappings) {
  BuildIds ids;
  for (const Mapping& mapping : mappings) {
    const size_t size = mapping.file.build_id.size();
    if (size > 0 && size <= 20) ids.emplace(mapping.file.path, &mapping);
  }
  return ids;
}

std::string build_id_feature(const BuildIds& ids) {
  std::string out;
  for (const auto& [path, mapping] : ids) {
    const std::string& id = mapping->file.build_id;
    const std::string name = padded_name(build_id_key(path).substr(0, PATH_MAX));
    const uint16_t mode =
        mapping->pid == kKernelPid ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
    append_bytes(out, perf_event_header{0, static_cast<uint16_t>(mode | kBuildIdHasSize),
                                        static_cast<uint16_t>(36 + name.size())});
    append_bytes(out, kKernelPid);  // The host, rather than a guest.
    out.append(id).append(20 - id.size(), '\0');
    append_count(out, id.size());
    out += name;
  }
  return out;
}

/// `perf c2c` needs both features, and every CPU in a node.
void add_topology(const Machine& machine, uint32_t cpus_seen, Features& features) {
  std::vector<NumaNode> nodes = machine.nodes;
  uint32_t cpus = std::max({machine.cpu_count, cpus_seen, 1U});
  for (const NumaNode& node : nodes) {
    if (!node.cpus.empty()) cpus = std::max(cpus, node.cpus.back() + 1);
  }
  if (nodes.empty()) {
    nodes.emplace_back();
    for (uint32_t cpu = 0; cpu < std::min(cpus, kMaxPerfCpus); ++cpu) nodes[0].cpus.push_back(cpu);
  }
  append_bytes(features[PerfFeature::kCpuCount], std::array{cpus, cpus});
  std::string& out = features[PerfFeature::kNumaNodes];
  append_count(out, nodes.size());
  for (const NumaNode& node : nodes) {
    append_bytes(out, node.id);
    out.append(16, '\0');  // Total and free memory.
    out += perf_string(system::format_cpu_list(node.cpus));
  }
}

bool is_left_out(const Event& event) {
  return event.role == Event::Role::kFaultCost;
}

class PerfWriter {
 public:
  PerfWriter(const Recording& recording, int fd, const std::string& name)
      : recording_(recording),
        run_(recording.metadata.run),
        fd_(fd),
        name_(name),
        build_ids_(first_build_ids(recording.metadata.mappings)) {
    // perf would show the cost of page faults as a table of its own, in a unit that it does not
    // know.
    std::erase_if(run_.events, is_left_out);
    if (run_.events.empty()) fail("the recording has no events to write; record it again");
    for (const Event& event : run_.events) attrs_.push_back(attr_for(event));
  }

  void write() {
    rewind();
    PerfFileHeader header = {.size = sizeof header,
                             .attr_entry_bytes = kWrittenAttrBytes + sizeof(PerfSection)};
    std::ranges::copy(kPerfMagic, header.magic.begin());
    append_bytes(out_, header);
    header.attrs = write_attrs();
    header.data.offset = position();
    write_side_band();
    write_samples();
    write_losses();
    append_bytes(out_, perf_event_header{kPerfRoundRecord, 0, sizeof(perf_event_header)});
    header.data.size = position() - header.data.offset;
    write_features(header);
    flush();
    rewind();
    append_bytes(out_, header);
    flush();
  }

 private:
  uint64_t position() const { return flushed_bytes_ + out_.size(); }
  perf::RecordEncoder encoder(size_t event) { return {attrs_[event], event + 1, out_}; }

  void rewind() {
    if (::lseek(fd_, 0, SEEK_SET) != 0) fail("cannot write perf.data to {}; name a file", name_);
  }

  void flush() {
    write_all(fd_, out_, name_);
    flushed_bytes_ += out_.size();
    out_.clear();
  }

  PerfSection write_attrs() {
    const uint64_t ids = position();
    for (uint64_t id = 1; id <= attrs_.size(); ++id) append_bytes(out_, id);
    const uint64_t table = position();
    for (size_t i = 0; i < attrs_.size(); ++i) {
      out_ += written_bytes(attrs_[i]);
      append_bytes(out_, PerfSection{ids + 8 * i, 8});
    }
    return {table, position() - table};
  }

  void write_side_band() {
    const std::vector<TaskEvent>& tasks = recording_.metadata.tasks;
    auto task = tasks.begin();
    for (Mapping mapping : recording_.metadata.mappings) {
      for (; task != tasks.end() && task->time_ns <= mapping.time_ns; ++task) {
        encoder(0).task(*task);
      }
      if (mapping.file.path.empty()) continue;  // perf has no record for an unmapping.
      // A record carries an inode or a build id, and a second build of one path needs the latter.
      const auto first = build_ids_.find(mapping.file.path);
      if (first != build_ids_.end() && first->second->file.build_id != mapping.file.build_id) {
        mapping.file.inode = 0;
      }
      encoder(0).mapping(mapping);
    }
    for (; task != tasks.end(); ++task) encoder(0).task(*task);
  }

  void write_samples() {
    const std::span events(recording_.metadata.run.events);
    Batch batch;
    for (size_t chunk = 0; chunk < recording_.chunk_count(); ++chunk) {
      recording_.read_chunk(chunk, ColumnSet::all(), batch);
      std::span<const uint64_t> callers = batch.callers();
      for (size_t i = 0; i < batch.size(); ++i) {
        const Sample sample = batch.at(i);
        const auto spare = static_cast<uint32_t>(sample.flags | sample.width << kSpareWidthShift);
        if (!is_left_out(events[sample.event])) {
          const auto gaps = std::ranges::count_if(events.first(sample.event), is_left_out);
          encoder(sample.event - gaps).sample(sample, callers.first(sample.depth), spare);
        }
        callers = callers.subspan(sample.depth);
        if (sample.cpu < kMaxPerfCpus) cpus_seen_ = std::max(cpus_seen_, sample.cpu + 1);
      }
      flush();
    }
  }

  void write_losses() {
    const uint64_t time_ns = std::max<uint64_t>(run_.end_ns, 1);
    for (size_t i = 0; i < attrs_.size(); ++i) {
      const Losses& lost = run_.events[i].lost;
      if (lost.ring > 0) encoder(i).loss(PERF_RECORD_LOST, lost.ring, time_ns);
      if (lost.hardware > 0) encoder(i).loss(PERF_RECORD_LOST_SAMPLES, lost.hardware, time_ns);
    }
  }

  Features make_features() const {
    Features features = {{PerfFeature::kBuildIds, build_id_feature(build_ids_)},
                         {PerfFeature::kHost, perf_string(run_.machine.host)},
                         {PerfFeature::kKernel, perf_string(run_.machine.kernel)},
                         {PerfFeature::kCpuModel, perf_string(run_.machine.cpu_model)},
                         {PerfFeature::kOwnRun, encode_message(run_)}};
    if (!run_.machine.architecture.empty()) {
      features[PerfFeature::kArchitecture] = perf_string(run_.machine.architecture);
    }
    add_topology(run_.machine, static_cast<uint32_t>(cpus_seen_), features);
    std::string& command = features[PerfFeature::kCommand];
    append_count(command, run_.command.size());
    for (const std::string& word : run_.command) command += perf_string(word);
    std::string& names = features[PerfFeature::kEventNames];
    append_count(names, attrs_.size());
    append_count(names, kWrittenAttrBytes);
    for (size_t i = 0; i < attrs_.size(); ++i) {
      names += written_bytes(attrs_[i]);
      append_count(names, 1);
      append_bytes(names += perf_string(run_.events[i].name), uint64_t{i + 1});
    }
    return features;
  }

  void write_features(PerfFileHeader& header) {
    const Features features = make_features();
    uint64_t offset = position() + features.size() * sizeof(PerfSection);
    for (const auto& [feature, body] : features) {
      const auto bit = static_cast<uint64_t>(feature);
      header.features[bit / 64] |= 1ULL << bit % 64;
      append_bytes(out_, PerfSection{offset, body.size()});
      offset += body.size();
    }
    for (const auto& [feature, body] : features) out_ += body;
  }

  const Recording& recording_;
  Run run_;
  int fd_;
  const std::string& name_;
  BuildIds build_ids_;
  std::vector<perf_event_attr> attrs_;
  std::string out_;
  uint64_t flushed_bytes_ = 0;
  uint64_t cpus_seen_ = 0;
};

}  // namespace

void write_perf_file(const Recording& recording, int fd, const std::string& name) {
  PerfWriter(recording, fd, name).write();
}

}  // namespace memprof::formats
