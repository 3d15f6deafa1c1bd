#include "formats/perf_data/header.h"

#include <algorithm>
#include <bit>

#include "base/file.h"
#include "base/text.h"
#include "formats/memprof/run_schema.h"
#include "system/cpu_list.h"

namespace memprof::formats {
namespace {

std::string read_perf_string(Cursor& cursor) {
  return std::string(perf::until_nul(cursor.take(cursor.read<uint32_t>())));
}

/// For files that do not name their events.
std::string generic_event_name(const perf_event_attr& attr, perf::PmuKind pmu) {
  if (pmu == perf::PmuKind::kArmSpe) return "arm_spe";
  static constexpr auto kHardware = std::to_array<std::string_view>(
      {"cycles", "instructions", "cache-references", "cache-misses", "branches", "branch-misses"});
  static constexpr auto kSoftware = std::to_array<std::string_view>(
      {"cpu-clock", "task-clock", "page-faults", "context-switches", "cpu-migrations",
       "minor-faults", "major-faults", "alignment-faults", "emulation-faults", "dummy"});
  if (attr.type == PERF_TYPE_HARDWARE && attr.config < kHardware.size()) {
    return std::string(kHardware[attr.config]);
  }
  if (attr.type == PERF_TYPE_SOFTWARE && attr.config < kSoftware.size()) {
    return std::string(kSoftware[attr.config]);
  }
  return fmt::format("type {} config {:#x}", attr.type, attr.config);
}

/// Reads the sections of a file, all of which together cannot be larger than it is.
class SectionReader {
 public:
  SectionReader(int fd, const std::string& name)
      : fd_(fd), name_(name), file_bytes_(file_size(fd)) {}

  std::string read(PerfSection section) {
    constexpr uint64_t kMaxHeaderBytes = 256 << 20;
    if (section.offset > file_bytes_ || section.size > file_bytes_ - section.offset) {
      fail("{} bytes at offset {} lie past the end", section.size, section.offset);
    }
    read_bytes_ += section.size;
    if (read_bytes_ > std::min(file_bytes_, kMaxHeaderBytes)) fail("its sections are too large");
    std::string bytes(section.size, '\0');
    read_at(fd_, section.offset, bytes, name_);
    return bytes;
  }

 private:
  int fd_;
  const std::string& name_;
  uint64_t file_bytes_;
  uint64_t read_bytes_ = 0;
};

void read_attr_table(SectionReader& file, const PerfFileHeader& start, PerfHeader& header) {
  if (start.attr_entry_bytes < PERF_ATTR_SIZE_VER0 + sizeof(PerfSection)) {
    fail("an attribute cannot have {} bytes", start.attr_entry_bytes);
  }
  const std::string table = file.read(start.attrs);
  for (Cursor entries(table); !entries.empty();) {
    const std::string_view attr = entries.take(start.attr_entry_bytes - sizeof(PerfSection));
    header.add_event(attr, file.read(entries.read<PerfSection>()));
  }
  if (header.attrs().empty()) fail("it lists no events");
}

/// Returns whether all were sound.
bool read_features(SectionReader& file, const PerfFileHeader& start, PerfHeader& header) {
  bool sound = true;
  uint64_t entry = start.data.offset + start.data.size;
  for (uint64_t bit = 0; bit < 64 * start.features.size(); ++bit) {
    if ((start.features[bit / 64] >> bit % 64 & 1) == 0) continue;
    try {
      const auto section = Cursor(file.read({entry, sizeof(PerfSection)})).read<PerfSection>();
      header.add_feature(static_cast<PerfFeature>(bit), file.read(section));
    } catch (const Error&) {
      sound = false;
    }
    entry += sizeof(PerfSection);
  }
  return sound;
}

}  // namespace

void PerfHeader::add_event(std::string_view attr, std::string_view ids) {
  if (attrs_.size() == kMaxEvents) fail("it has more than {} events", kMaxEvents);
  own_run_.reset();
  perf_event_attr& added = attrs_.emplace_back();
  std::memcpy(&added, attr.data(), std::min(attr.size(), sizeof added));
  for (Cursor rest(ids); rest.rest().size() >= 8;) {
    event_of_id_[rest.read<uint64_t>()] = attrs_.size() - 1;
  }
  // perf puts the id at one place for all events.
  const uint64_t fields = attrs_[0].sample_type;
  constexpr uint64_t kBeforeId =
      PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
  if ((fields & PERF_SAMPLE_ID) != 0) sample_id_offset_ = 8 + 8 * std::popcount(fields & kBeforeId);
  if ((fields & PERF_SAMPLE_IDENTIFIER) != 0) sample_id_offset_ = 8;
}

void PerfHeader::add_feature(PerfFeature feature, std::string_view body) {
  if (body.empty()) return;  // perf could not find it out.
  Cursor cursor(body);
  Machine& machine = run_.machine;
  switch (feature) {
    case PerfFeature::kBuildIds:
      while (!cursor.empty()) {
        add_build_id(cursor.take(Cursor(cursor).read<perf_event_header>().size));
      }
      break;
    case PerfFeature::kHost:
      machine.host = read_perf_string(cursor);
      break;
    case PerfFeature::kKernel:
      machine.kernel = read_perf_string(cursor);
      break;
    case PerfFeature::kArchitecture:
      machine.architecture = read_perf_string(cursor);
      break;
    case PerfFeature::kCpuCount:
      machine.cpu_count = cursor.read<std::array<uint32_t, 2>>()[1];  // Available, online.
      break;
    case PerfFeature::kCpuModel:
      machine.cpu_model = read_perf_string(cursor);
      break;
    case PerfFeature::kCpuId:
      cpu_id_ = read_perf_string(cursor);
      break;
    case PerfFeature::kCommand:
      run_.command.clear();
      for (auto left = cursor.read<uint32_t>(); left > 0; --left) {
        run_.command.push_back(read_perf_string(cursor));
      }
      break;
    case PerfFeature::kEventNames:
      return read_event_names(cursor);
    case PerfFeature::kNumaNodes:
      return read_numa_nodes(cursor);
    case PerfFeature::kPmuNames:
      for (auto left = cursor.read<uint32_t>(); left > 0; --left) {
        const auto type = cursor.read<uint32_t>();
        pmu_names_[type] = read_perf_string(cursor);
      }
      break;
    case PerfFeature::kDirectory:
      heads_directory_ = true;
      break;
    case PerfFeature::kOwnRun: {
      MemoryBudget budget(64 << 20);
      Run run = decode_message<Run>(body, budget);
      if (run.events.size() == attrs_.size()) own_run_ = std::move(run);
      break;
    }
  }
}

void PerfHeader::read_event_names(Cursor body) {
  const auto [events, attr_bytes] = body.read<std::array<uint32_t, 2>>();
  for (size_t event = 0; event < std::min<size_t>(events, kMaxEvents); ++event) {
    body.take(attr_bytes);
    const auto ids = body.read<uint32_t>();
    event_names_[event] = read_perf_string(body);
    body.take(ids, 8);
  }
}

void PerfHeader::read_numa_nodes(Cursor body) {
  constexpr size_t kMaxNodesAndCpus = 1 << 15;
  run_.machine.nodes.clear();
  for (auto left = body.read<uint32_t>(); left > 0; --left) {
    if (++nodes_and_cpus_ > kMaxNodesAndCpus) fail("it lists too many nodes or CPUs");
    NumaNode node = {body.read<uint32_t>()};
    body.take(16);  // Total and free memory.
    const std::string cpus = read_perf_string(body);
    if (!cpus.empty()) node.cpus = system::parse_cpu_list(cpus);
    nodes_and_cpus_ += node.cpus.size();
    run_.machine.nodes.push_back(std::move(node));
  }
}

void PerfHeader::add_build_id(std::string_view record) {
  Cursor cursor(record);
  const uint16_t misc = cursor.read<perf_event_header>().misc;
  cursor.take(4);  // The pid of a guest.
  std::string_view id = cursor.take(20);
  const auto size = static_cast<uint8_t>(cursor.take(4)[0]);
  if ((misc & kBuildIdHasSize) != 0) {
    id = id.substr(0, size);
  } else {
    while (id.ends_with(std::string_view("\0\0\0\0", 4))) id.remove_suffix(4);
  }
  if ((misc & PERF_RECORD_MISC_CPUMODE_MASK) > PERF_RECORD_MISC_USER) return;
  build_ids_[std::string(perf::until_nul(cursor.rest()))] = id;
}

void PerfHeader::name_event(uint64_t id, std::string_view name) {
  const size_t event = event_of_id(id);
  if (event != kNoEvent) event_names_[event] = name;
}

perf::Trailer PerfHeader::trailer_of(std::string_view record) const {
  if (attrs_.empty()) return {};
  // Other fields may differ between events, but the id is as far from the end for all.
  perf_event_attr id_only = attrs_[0];
  id_only.sample_type &= ~uint64_t{PERF_SAMPLE_TID | PERF_SAMPLE_TIME};
  const size_t event = event_of_id(perf::read_trailer(record, id_only).id);
  return perf::read_trailer(record, attrs_[event == kNoEvent ? 0 : event]);
}

perf::PmuKind PerfHeader::pmu_kind(const perf_event_attr& attr) const {
  const auto found = pmu_names_.find(attr.type);
  const std::string_view pmu = found == pmu_names_.end() ? std::string_view() : found->second;
  if (pmu == "ibs_op") return perf::PmuKind::kIbsOp;
  if (pmu.starts_with("arm_spe")) return perf::PmuKind::kArmSpe;
  const bool core = attr.type == PERF_TYPE_HARDWARE || attr.type == PERF_TYPE_RAW;
  // The kernel hands AMD's precise events to IBS.
  if (cpu_id_.starts_with("AuthenticAMD") && core && attr.precise_ip > 0) {
    return perf::PmuKind::kIbsOp;
  }
  if (cpu_id_.starts_with("GenuineIntel")) return perf::PmuKind::kIntelCore;
  if (!cpu_id_.empty() || !run_.machine.architecture.empty()) return perf::PmuKind::kOther;
  // A file that was cut short has lost its features, so only the attribute is left to go by.
  if (attr.type < PERF_TYPE_RAW || (attr.sample_type & PERF_SAMPLE_DATA_SRC) == 0) {
    return perf::PmuKind::kOther;
  }
  if (attr.precise_ip > 0) return perf::PmuKind::kIntelCore;
  return attr.type >= PERF_TYPE_MAX && (attr.config & 0xffff) == 0 ? perf::PmuKind::kIbsOp
                                                                   : perf::PmuKind::kOther;
}

/// perf lets the auxiliary leader of Intel's load event take samples, which are not of loads.
bool PerfHeader::leads_loads(size_t event) const {
  constexpr uint64_t kAuxiliaryConfig = 0x8203;
  return attrs_[event].config == kAuxiliaryConfig && event + 1 < attrs_.size() &&
         attrs_[event + 1].type == attrs_[event].type &&
         perf::is_load_latency(attrs_[event + 1].config);
}

Run PerfHeader::describe_run() const {
  Run run = run_;
  for (size_t i = 0; i < attrs_.size(); ++i) {
    const auto named = event_names_.find(i);
    const perf::PmuKind pmu = pmu_kind(attrs_[i]);
    Event event = perf::classify_event(
        attrs_[i], pmu,
        named != event_names_.end() ? named->second : generic_event_name(attrs_[i], pmu));
    if (leads_loads(i)) event.role = Event::Role::kTracking;
    run.events.push_back(std::move(event));
  }
  return run;
}

uint64_t PerfHeader::midr() const {
  return parse_unsigned(cpu_id_).value_or(0);
}

std::string PerfHeader::build_id_of(const std::string& path) const {
  const auto found = build_ids_.find(build_id_key(path));
  return found == build_ids_.end() ? std::string() : found->second;
}

PerfSection read_perf_header(int fd, const std::string& name, PerfHeader& header,
                             std::vector<std::string>& warnings) {
  PerfFileHeader start;
  const size_t got = read_at(fd, 0, {reinterpret_cast<char*>(&start), sizeof start}, name);
  const std::string_view magic(start.magic.data(), start.magic.size());
  if (magic == "2ELIFREP") {
    fail("{} was recorded on a big-endian machine; read it there, with perf", name);
  }
  if (magic == "PERFFILE") fail("{} is from a perf older than 3.4; record it again", name);
  if (magic != kPerfMagic) fail("{} is not a perf.data; name a recording with -i", name);

  const uint64_t file_bytes = file_size(fd);
  if (start.size == PerfFileHeader::kPipeBytes && got >= start.size) {
    return {start.size, file_bytes - start.size};
  }
  SectionReader file(fd, name);
  try {
    if (got < sizeof start) fail("it ends after {} bytes", got);
    read_attr_table(file, start, header);
    if (start.data.offset < sizeof start || start.data.offset > file_bytes) {
      fail("its records are said to start at offset {}", start.data.offset);
    }
  } catch (const Error& error) {
    fail("the header of {} is damaged: {}; record or copy it again", name, error.what());
  }
  const uint64_t present_bytes = file_bytes - start.data.offset;
  if (start.data.size == 0 || start.data.size > present_bytes) {
    warnings.push_back(fmt::format("{} is {}; its whole records are used, but names may be missing",
                                   name, start.data.size == 0 ? "unfinished" : "truncated"));
    return {start.data.offset, present_bytes};
  }
  if (!read_features(file, start, header)) {
    warnings.push_back(
        fmt::format("the end of {} is truncated or damaged; names may be missing", name));
  }
  return start.data;
}

}  // namespace memprof::formats
