#include "formats/perf_data/spe_trace.h"

#include <algorithm>
#include <array>
#include <bit>

#include "base/file.h"

namespace memprof::formats {
namespace {

/// About 2,000 samples. One takes at least 12 bytes, so a Batch has room for them all.
constexpr uint64_t kSpeChunkBytes = 128 << 10;
static_assert((kSpeChunkBytes + perf::SpeReader::kMaxRecordBytes) / 12 < Batch::kMaxSamples);

}  // namespace

uint64_t SpeTrace::Clock::ns(uint64_t ticks) const {
  __extension__ using Wide = unsigned __int128;
  ticks = first_ticks + ((ticks - first_ticks) & mask);
  return zero_ns + static_cast<uint64_t>(Wide{ticks} * factor >> shift);
}

void SpeTrace::add_info(Cursor words) {
  if (words.rest().size() <= 2 * sizeof(uint64_t)) {
    pmu_type_ = static_cast<uint32_t>(words.read<uint64_t>());
    return;
  }
  const auto [version, header_words, type, cpus] = Cursor(words).read<std::array<uint64_t, 4>>();
  pmu_type_ = static_cast<uint32_t>(type);
  words.take(header_words, sizeof(uint64_t));
  for (uint64_t i = 0; i < cpus; ++i) {
    const auto [magic, cpu, count] = words.read<std::array<uint64_t, 3>>();
    const auto [midr, own_type, least_period] =
        Cursor(words.take(count, sizeof(uint64_t))).read<std::array<uint64_t, 3>>();
    cpus_[cpu] = {midr, least_period};
    ++pieces_;
  }
}

void SpeTrace::add_clock(Cursor body) {
  const auto [shift, factor, zero_ns] = body.read<std::array<uint64_t, 3>>();
  if (shift >= 64) fail("a clock cannot be shifted by {} bits", shift);
  Clock clock = {shift, factor, zero_ns};
  if (!body.empty()) {
    const auto [first_ticks, mask] = body.read<std::array<uint64_t, 2>>();
    const auto [has_zero, is_short] = body.read<std::array<uint8_t, 2>>();
    if (has_zero == 0) return;
    if (is_short != 0) clock = {shift, factor, zero_ns, first_ticks, mask};
  }
  if (factor != 0) clock_ = clock;
}

void SpeTrace::add_packets(Cursor body, int fd, PerfSection data) {
  const auto [size, position, reference] = body.read<std::array<uint64_t, 3>>();
  const auto [index, tid, cpu] = body.read<std::array<uint32_t, 3>>();
  if (position > INT64_MAX) fail("no ring reaches the position {}", position);
  Ring& ring = rings_[index];
  ring.cpu = cpu;
  if (cpu == kUnknownCpu && tid != kKernelPid) ring.tid = tid;
  ring.stretches.push_back({fd, data, position});
  ++pieces_;
}

void SpeTrace::add_kernel_record(std::string_view record, const perf::Trailer& trailer) {
  threads_.notice(record, trailer);
  last_record_ns_ = std::max(last_record_ns_, trailer.time_ns);
  const uint32_t type = perf::header_of(record).type;
  any_switch_ |= type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE;
  if (type != PERF_RECORD_AUX) return;
  const perf::AuxRange range = perf::read_aux_range(record, trailer);
  ranges_.push_back(
      {range.end, trailer.time_ns, range.flags, trailer.id, trailer.cpu, trailer.tid});
  ++pieces_;
}

uint64_t SpeTrace::finish(const PerfHeader& header, Run& run, const std::string& name) {
  name_ = name;
  const size_t event =
      std::ranges::find(run.events, Source::kSpe, &Event::source) - run.events.begin();
  if (event == run.events.size())
    fail("{} holds Arm SPE data but not its event; record it again", name);
  // TIME_CONV leads to perf's own clock, whichever one the other records are on.
  if (header.attrs()[event].use_clockid != 0) clock_.reset();
  threads_.settle(any_switch_ || std::ranges::any_of(header.attrs(), [](const auto& attr) {
                    return attr.context_switch != 0;
                  }));
  Survey survey;
  hand_out_ranges(survey, header, run, event);
  for (auto& [index, ring] : rings_) {
    const auto listed = cpus_.find(ring.cpu);
    const CpuInfo cpu = listed != cpus_.end() ? listed->second : CpuInfo{header.midr()};
    ring.core = perf::spe_core(cpu.midr);
    ring.period = perf::spe_period(header.attrs()[ring.event].sample_period, cpu.least_period);
    survey_ring(ring, survey);
  }
  for (const auto& [index, tally] : survey.tallies) tally.describe(run.events[index], run.notes);
  if (survey.any_untimed) {
    run.notes.emplace_back(
        "SPE's samples have no times on the recording's clock, so each is dated by when the kernel "
        "handed it over; record with ts_enable=1 and without -k");
  }
  if (chunks_.empty()) return survey.damaged;
  run.start_ns = run.end_ns == 0 ? survey.first_ns : std::min(run.start_ns, survey.first_ns);
  run.end_ns = std::max(run.end_ns, survey.last_ns);
  return survey.damaged;
}

void SpeTrace::hand_out_ranges(Survey& survey, const PerfHeader& header, const Run& run,
                               size_t event) {
  std::map<uint32_t, Ring*> by_cpu;
  std::map<uint32_t, Ring*> by_tid;
  for (auto& [index, ring] : rings_) {
    ring.event = event;
    (ring.tid ? by_tid[*ring.tid] : by_cpu[ring.cpu]) = &ring;
  }
  std::ranges::stable_sort(ranges_, {}, &Range::end);
  for (const Range& range : std::exchange(ranges_, {})) {
    // Each kind of core has a PMU and an event of its own.
    size_t own = header.event_of_id(range.id);
    if (own >= run.events.size() || run.events[own].source != Source::kSpe) own = event;
    survey.tallies[own].add_range(range.flags);
    Ring* ring = by_cpu.contains(range.cpu) ? by_cpu[range.cpu] : by_tid[range.tid];
    if (ring == nullptr) continue;
    ring->event = own;
    ring->ranges.push_back(range);
    if ((range.flags & PERF_AUX_FLAG_PARTIAL) != 0) ring->cuts.push_back(range.end);
  }
}

void SpeTrace::survey_ring(const Ring& ring, Survey& survey) {
  perf::SpeTally& tally = survey.tallies[ring.event];
  auto range = ring.ranges.begin();
  std::string begun;
  uint64_t end = 0;
  std::optional<uint64_t> last_ticks;
  for (const Stretch& stretch : ring.stretches) {
    // perf pads each stretch to a multiple of 8 bytes.
    const uint64_t padding = end - stretch.position;
    const bool continues = padding < 8;
    begun.resize(continues && padding < begun.size() ? begun.size() - padding : 0);
    const auto seen_ticks = !continues && stretch.position < end ? last_ticks : std::nullopt;
    end = stretch.position + stretch.data.size;
    for (uint64_t done = 0; done < stretch.data.size; done += kSpeChunkBytes) {
      const PerfSection part = {stretch.data.offset + done,
                                std::min(kSpeChunkBytes, stretch.data.size - done)};
      Chunk chunk = {&ring, begun, {stretch.fd, part, stretch.position + done}, seen_ticks};
      perf::SpeReader reader = reader_of(chunk);
      bool any_sample = false;
      for (perf::SpeRecord record; reader.next(record);) {
        last_ticks = std::max(last_ticks, record.ticks);
        const std::optional<Sample> sample = sample_of(chunk, record, reader.position());
        if (!sample) continue;
        any_sample = true;
        tally.add(*sample, ring.core);
        chunk.earliest_ns = std::min(chunk.earliest_ns, sample->time_ns);
        survey.last_ns = std::max(survey.last_ns, sample->time_ns);
        survey.any_untimed |= !clock_ || !record.ticks;
        // A gap lasts until the ring's next sample, at most.
        for (; range != ring.ranges.end() && range->end < reader.position(); ++range) {
          if ((range->flags & PERF_AUX_FLAG_TRUNCATED) == 0 || range->time_ns == 0) continue;
          tally.add_gap_ns(sample->time_ns - std::min(sample->time_ns, range->time_ns));
        }
      }
      begun = reader.rest();
      survey.damaged += reader.damaged();
      survey.first_ns = std::min(survey.first_ns, chunk.earliest_ns);
      if (any_sample) chunks_.push_back(std::move(chunk));
    }
  }
  for (; range != ring.ranges.end(); ++range) {
    if ((range->flags & PERF_AUX_FLAG_TRUNCATED) == 0 || range->time_ns == 0) continue;
    tally.add_gap_ns(last_record_ns_ - range->time_ns);
    break;
  }
}

perf::SpeReader SpeTrace::reader_of(const Chunk& chunk) const {
  thread_local std::string buffer;
  const auto& [fd, data, position] = chunk.stretch;
  const size_t begun = chunk.begun.size();
  if (buffer.size() < begun + data.size) buffer.resize(begun + data.size);
  chunk.begun.copy(buffer.data(), begun);
  const size_t size = read_at(fd, data.offset, {buffer.data() + begun, data.size}, name_);
  return {{buffer.data(), begun + size}, position - begun, chunk.ring->cuts};
}

std::optional<Sample> SpeTrace::sample_of(const Chunk& chunk, const perf::SpeRecord& record,
                                          uint64_t end) const {
  const Ring& ring = *chunk.ring;
  if (record.ticks && record.ticks <= chunk.seen_ticks) return std::nullopt;
  std::optional<Sample> sample = perf::spe_sample(record, ring.core);
  if (!sample) return sample;
  sample->event = ring.event;
  sample->cpu = ring.cpu;
  sample->period = ring.period;
  const bool is_timed = clock_ && record.ticks;
  if (is_timed) {
    sample->time_ns = clock_->ns(*record.ticks);
  } else {
    const auto range = std::ranges::lower_bound(ring.ranges, end, {}, &Range::end);
    sample->time_ns = range != ring.ranges.end() ? range->time_ns : last_record_ns_;
  }
  threads_.identify(*sample, ring.tid ? ring.tid : record.context, is_timed);
  return sample;
}

void SpeTrace::read_chunk(size_t index, ColumnSet columns, Batch& batch) const {
  const Chunk& chunk = chunks_[index];
  thread_local std::vector<std::array<uint64_t, kColumnCount>> rows;
  rows.clear();
  perf::SpeReader reader = reader_of(chunk);
  for (perf::SpeRecord record; reader.next(record);) {
    if (const std::optional<Sample> sample = sample_of(chunk, record, reader.position())) {
      rows.push_back(std::bit_cast<std::array<uint64_t, kColumnCount>>(*sample));
    }
  }
  batch.reset(rows.size(), columns);
  for (size_t column = 0; column < kColumnCount; ++column) {
    const std::span<uint64_t> values = batch[static_cast<Column>(column)];
    for (size_t row = 0; row < values.size(); ++row) values[row] = rows[row][column];
  }
}

}  // namespace memprof::formats
