#include "formats/perf_data/scan.h"

#include <algorithm>

#include "base/text.h"

namespace memprof::formats {
namespace {

/// So few that their records and columns leave room in the second-level cache.
constexpr size_t kPerfChunkSamples = 1 << 11;
constexpr uint64_t kPerfChunkBytes = 2 << 20;
constexpr uint64_t kMaxBadRecords = 1000;  // After so many, the rest is noise.
constexpr uint32_t kArmSpeTrace = 4;

bool is_followed_by_data(uint32_t type) {
  return type == kPerfTracingRecord || type == kPerfTraceRecord;
}

/// The zstd bytes of a compressed record.
std::optional<std::string_view> packed_bytes_of(std::string_view record) {
  Cursor body(record.substr(sizeof(perf_event_header)));
  const uint32_t type = perf::header_of(record).type;
  if (type == kPerfCompressedRecord) return body.rest();
  if (type != kPerfPaddedCompressedRecord || body.rest().size() < 8) return std::nullopt;
  const auto size = body.read<uint64_t>();
  return body.rest().substr(0, size);
}

template <class T>
void order_by_time(std::vector<T>& items) {
  const auto earlier = [](const T& a, const T& b) { return a.time_ns < b.time_ns; };
  if (!std::is_sorted(items.begin(), items.end(), earlier)) {
    std::stable_sort(items.begin(), items.end(), earlier);
  }
}

}  // namespace

void PerfScan::add(Fd file, PerfSection section, const std::string& name) {
  add_tallies();
  max_side_band_ += section.size / 4;
  Fd unpacked = scan(file.get(), section, name, true);
  files_.push_back(std::move(file));
  if (!unpacked) return;
  scan(unpacked.get(), {0, file_size(unpacked.get())}, name + ", once unpacked,", false);
  files_.push_back(std::move(unpacked));
}

Fd PerfScan::scan(int fd, PerfSection section, const std::string& name, bool may_be_packed) {
  PerfRecordReader reader(fd, section, name);
  std::optional<PerfUnpacker> unpacker;
  PerfChunk chunk = {fd};
  const auto close_chunk = [&] {
    if (chunk.samples > 0) chunks_.push_back(std::exchange(chunk, {fd}));
  };
  for (std::string_view record; !(record = reader.next()).empty();) {
    const uint32_t type = perf::header_of(record).type;
    if (type == PERF_RECORD_SAMPLE) {
      const std::optional<uint64_t> time_ns = count_sample(record);
      if (!time_ns) continue;
      if (reader.offset() - chunk.offset > kPerfChunkBytes) close_chunk();
      if (chunk.samples == 0) chunk.offset = reader.offset() - record.size();
      chunk.end = reader.offset();
      chunk.earliest_ns = std::min(chunk.earliest_ns, *time_ns);
      if (++chunk.samples == kPerfChunkSamples) close_chunk();
    } else if (const auto packed = packed_bytes_of(record); packed && may_be_packed) {
      if (!unpacker) unpacker.emplace(name);
      if (unpacker->add(*packed)) continue;
      ++bad_records_;
      break;
    } else {
      if (is_followed_by_data(type)) close_chunk();
      try {
        type < kPerfAttrRecord ? read_kernel_record(record) : read_perf_record(record, fd, reader);
      } catch (const Error&) {
        if (++bad_records_ > kMaxBadRecords || is_followed_by_data(type)) break;
      }
      if (metadata_.mappings.size() + metadata_.tasks.size() + spe_.size() > max_side_band_) {
        fail("{} has more mappings and tasks than the limit for its size; record without -z", name);
      }
    }
  }
  close_chunk();
  if (reader.remaining_bytes() > 0 && metadata_.warnings.empty()) {
    metadata_.warnings.push_back(
        fmt::format("{} is truncated or damaged at offset {}; its last {} are left out", name,
                    reader.offset(), format_bytes(reader.remaining_bytes())));
  }
  return unpacker ? unpacker->take_file() : Fd();
}

inline std::optional<uint64_t> PerfScan::count_sample(std::string_view record) {
  const size_t event = header_.event_of_sample(record);
  perf::SampleOffsets scratch;
  const perf::SampleOffsets* offsets =
      event < tallies_.size() ? tallies_[event].format.locate(record, scratch) : nullptr;
  if (offsets == nullptr) {
    ++bad_records_;
    return std::nullopt;
  }
  const perf::SampleView sample(record.data(), tallies_[event].format, *offsets);
  tallies_[event].seen.add(sample);
  first_ns_ = std::min(first_ns_, sample.time_ns());
  last_ns_ = std::max(last_ns_, sample.time_ns());
  return sample.time_ns();
}

void PerfScan::read_kernel_record(std::string_view record) {
  constexpr uint16_t kDroppedOnPurpose = 1 << 15;  // By a BPF filter.
  const perf_event_header header = perf::header_of(record);
  if (trace_type_ == kArmSpeTrace) spe_.add_kernel_record(record, header_.trailer_of(record));
  if (header.type > PERF_RECORD_LOST_SAMPLES) return;
  perf::Trailer trailer = header_.trailer_of(record);
  if (header.type == PERF_RECORD_LOST || header.type == PERF_RECORD_LOST_SAMPLES ||
      header.type == PERF_RECORD_THROTTLE) {
    const perf::LossRecord loss = perf::read_loss(record, trailer);
    if (tallies_.empty() || (header.misc & kDroppedOnPurpose) != 0) return;
    const size_t event = header_.event_of_id(loss.id);
    EventTally& tally = tallies_[event < tallies_.size() ? event : 0];
    uint64_t& count = header.type == PERF_RECORD_LOST       ? tally.lost.ring
                      : header.type == PERF_RECORD_THROTTLE ? tally.lost.throttled
                      : trailer.time_ns == 0                ? tally.final_lost
                                                            : tally.lost.hardware;
    count += loss.count;
    return;
  }
  // Where only samples have times, a record's place in the file is all that dates it.
  if (trailer.size_bytes == 0) trailer.time_ns = last_ns_;
  auto observation = perf::read_side_band(record, trailer);
  if (!observation) return;
  if (auto* mapping = std::get_if<Mapping>(&*observation)) {
    metadata_.mappings.push_back(std::move(*mapping));
  } else {
    metadata_.tasks.push_back(std::get<TaskEvent>(std::move(*observation)));
  }
}

void PerfScan::read_perf_record(std::string_view record, int fd, PerfRecordReader& reader) {
  Cursor body(record.substr(sizeof(perf_event_header)));
  switch (perf::header_of(record).type) {
    case kPerfAttrRecord: {
      const uint32_t size = Cursor(body).read<std::array<uint32_t, 2>>()[1];
      const std::string_view attr = body.take(std::max<uint32_t>(size, PERF_ATTR_SIZE_VER0));
      header_.add_event(attr, body.rest());
      return add_tallies();
    }
    case kPerfFeatureRecord: {
      const auto feature = body.read<PerfFeature>();
      return header_.add_feature(feature, body.rest());
    }
    case kPerfEventUpdateRecord: {
      constexpr uint64_t kName = 2;
      const auto [kind, id] = body.read<std::array<uint64_t, 2>>();
      if (kind == kName) header_.name_event(id, perf::until_nul(body.rest()));
      return;
    }
    case kPerfBuildIdRecord:
      return header_.add_build_id(record);
    case kPerfTracingRecord:
      return reader.skip(body.read<uint32_t>());
    case kPerfTraceRecord: {
      const auto size = Cursor(body).read<uint64_t>();
      if (trace_type_ == kArmSpeTrace) {
        spe_.add_packets(body, fd, {reader.offset(), std::min(size, reader.remaining_bytes())});
      }
      return reader.skip(size);
    }
    case kPerfTraceInfoRecord:
      trace_type_ = body.read<std::array<uint32_t, 2>>()[0];
      if (trace_type_ == kArmSpeTrace) spe_.add_info(body);
      return;
    case kPerfClockRecord:
      return spe_.add_clock(body);
    default:
      return;
  }
}

// What an event means may be told only after its samples, but its layout is all that a scan needs.
void PerfScan::add_tallies() {
  for (size_t i = tallies_.size(); i < header_.attrs().size(); ++i) {
    tallies_.push_back({{header_.attrs()[i], Event{.has_addresses = true}, i}});
  }
}

// LOST records and perf's closing totals count the same drops. The totals include those at the
// end and know whose they were, so they win unless they are missing.
void PerfScan::settle_losses() {
  Run& run = metadata_.run;
  uint64_t as_reported = 0;
  uint64_t at_exit = 0;
  for (const EventTally& tally : tallies_) {
    as_reported += tally.lost.ring;
    at_exit += tally.final_lost;
  }
  const bool use_totals = at_exit >= as_reported;
  // SPE's samples are in another ring than the one whose drops are counted here.
  const auto costs = [](const Event& event) {
    return event.role == Event::Role::kCost && event.source != Source::kSpe;
  };
  const auto first_cost = std::find_if(run.events.begin(), run.events.end(), costs);
  for (size_t i = 0; i < tallies_.size(); ++i) {
    Event& event = run.events[i];
    Losses lost = tallies_[i].lost;
    if (use_totals) lost.ring = tallies_[i].final_lost;
    if (costs(event)) {
      event.lost += lost;
    } else if (!use_totals && first_cost != run.events.end()) {
      first_cost->lost.ring += lost.ring;  // A LOST record names only who wrote next.
    } else if (event.attr_type == PERF_TYPE_SOFTWARE || event.source == Source::kSpe) {
      run.lost_side_band += lost.ring;
    }
  }
}

void PerfScan::deduce_run() {
  Run& run = metadata_.run = header_.describe_run();
  run.start_ns = std::min(first_ns_, last_ns_);
  run.end_ns = last_ns_;
  if (trace_type_ && trace_type_ != kArmSpeTrace) {
    run.notes.emplace_back("the instruction trace in this recording is not decoded");
  }
  for (size_t i = 0; i < tallies_.size(); ++i) {
    Event& event = run.events[i];
    if (event.source == Source::kSpe) continue;
    tallies_[i].seen.correct(event);
    // `perf record -d` asks for addresses of events that have none, such as cycles.
    const bool about_memory = event.operation != Operation::kUnknown ||
                              (event.has_addresses && tallies_[i].seen.samples() > 0);
    if (about_memory || event.source == Source::kIbs || event.source == Source::kFaults) continue;
    event.source = Source::kOther;
    event.has_addresses = event.has_data_source = false;
  }
  settle_losses();
}

void PerfScan::finish(const std::string& name) {
  if (tallies_.empty()) fail("{} is truncated before its first event; record it again", name);
  // A file that was cut short has lost the names of its PMUs.
  if (const auto type = spe_.pmu_type()) header_.name_pmu(*type, "arm_spe");
  if (header_.own_run()) {
    metadata_.run = *header_.own_run();
    metadata_.run.start_ns = std::min(metadata_.run.start_ns, first_ns_);
  } else {
    deduce_run();
    if (trace_type_ == kArmSpeTrace) bad_records_ += spe_.finish(header_, metadata_.run, name);
  }
  if (bad_records_ > 0) {
    metadata_.warnings.push_back(
        fmt::format("{} has damaged records; {} left out", name, format_count(bad_records_)));
  }
  for (Mapping& mapping : metadata_.mappings) {
    FileIdentity& file = mapping.file;
    if (file.build_id.empty()) file.build_id = header_.build_id_of(file.path);
  }
  order_by_time(metadata_.tasks);
  order_by_time(metadata_.mappings);
}

}  // namespace memprof::formats
