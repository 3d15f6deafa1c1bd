#include "perf/abi/spe_packets.h"

#include <array>
#include <stdexcept>

#include "base/cursor.h"
#include "formats/perf_data/layout.h"
#include "fuzz/targets.h"
#include "perf/plan/plan.h"

namespace memprof::fuzz {
namespace {

/// As a reader that is given `step` more bytes each time finds them.
std::vector<perf::SpeRecord> spe_records(std::string_view bytes, size_t step, uint64_t cut) {
  std::vector<perf::SpeRecord> records;
  for (size_t start = 0, end = 0; end < bytes.size();) {
    end = std::min(end + step, bytes.size());
    perf::SpeReader reader(bytes.substr(start, end - start), start, {&cut, 1});
    for (perf::SpeRecord record; reader.next(record);) records.push_back(record);
    start = reader.position();
    if (start > end || end - start >= perf::SpeReader::kMaxRecordBytes) {
      throw std::logic_error("an unfinished record has no bound");
    }
  }
  return records;
}

/// A perf.data in pipe mode, in which one thread's core has written those packets.
std::string spe_file(std::string_view packets, uint64_t midr, uint64_t cut) {
  constexpr uint64_t kPmu = 10;
  constexpr uint64_t kThread = 0x700000007;
  std::string file(formats::kPerfMagic);
  const auto add = [&](uint32_t type, const auto& body) {
    append_bytes(file, perf_event_header{type, 0, 8 + sizeof body});
    append_bytes(file, body);
  };
  append_bytes(file, formats::PerfFileHeader::kPipeBytes);
  perf_event_attr attr = perf::basic_attr(kPmu, 3);
  attr.use_clockid = 0;
  add(formats::kPerfAttrRecord, attr);
  add(formats::kPerfClockRecord, std::to_array<uint64_t>({22, 40 << 22, 0}));
  add(formats::kPerfTraceInfoRecord,
      std::to_array<uint64_t>({4, 2, 4, kPmu, 1, 0, 0, 3, midr, kPmu, 1024}));
  add(PERF_RECORD_SWITCH, std::to_array<uint64_t>({kThread, 1, 0, 0}));
  add(PERF_RECORD_AUX, std::to_array<uint64_t>({0, cut, 0xd, kThread, 2, 0, 0}));
  add(formats::kPerfTraceRecord, std::to_array<uint64_t>({packets.size(), 0, 0, 0, 0}));
  return file.append(packets);
}

}  // namespace

void spe_packets(std::string_view bytes, uint64_t question) {
  constexpr auto kCores = std::to_array<uint64_t>({0x410fd0c0, 0xc00fac40, 0x480fd060, 0});
  const uint64_t cut = question % (2 * bytes.size() + 1);
  if (spe_records(bytes, bytes.size(), cut) != spe_records(bytes, question % 97 + 1, cut)) {
    throw std::logic_error("the records depend on how their bytes arrive");
  }
  perf_data(spe_file(bytes, kCores[question / kQuestions % kCores.size()], cut), question);
}

}  // namespace memprof::fuzz
