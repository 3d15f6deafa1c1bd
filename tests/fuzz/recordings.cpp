#include <cstring>

#include "formats/memprof/compression.h"
#include "formats/memprof/file.h"
#include "formats/perf_data/file.h"
#include "fuzz/targets.h"

namespace memprof::fuzz {

void memprof_data(std::string_view bytes, uint64_t question) {
  using formats::ChunkKind;
  constexpr uint32_t kSampleStep = 6;
  constexpr uint32_t kUnframedStep = 7;
  std::string file = formats::file_header();
  Batch batch;
  for (const Step& step : steps_of(bytes)) {
    const auto kind = static_cast<ChunkKind>(step.kind);
    if (step.kind == kSampleStep) {
      const std::vector<uint64_t> numbers = step.numbers(kColumnCount);
      Sample sample;
      std::memcpy(static_cast<void*>(&sample), numbers.data(), sizeof sample);
      batch.push(sample, std::span(numbers).subspan(kColumnCount));
    } else if (step.kind == kUnframedStep) {
      file += step.bytes;
    } else if (kind < ChunkKind::kSamples) {
      file += frame_chunk(kind, formats::compress(step.bytes));
    } else {
      file += frame_chunk(kind, step.bytes);
    }
  }
  file += frame_chunk(ChunkKind::kSamples, formats::SampleEncoder().encode(batch));
  ask(profile_of(formats::open_memprof_file(memory_file(file), "input")), question);
}

void perf_data(std::string_view bytes, uint64_t question) {
  ask(profile_of(formats::open_perf_file(memory_file(bytes), "input")), question);
}

}  // namespace memprof::fuzz
