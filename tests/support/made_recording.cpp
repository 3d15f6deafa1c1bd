#include "support/made_recording.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>

#include "base/output_file.h"
#include "formats/memprof/file.h"

namespace memprof::test {

MadeRecording::MadeRecording() {
  metadata.run.events = {{.name = "cpu-clock", .source = Source::kTimer, .has_addresses = true}};
  metadata.self_contained = true;
}

Mapping& MadeRecording::map(uint32_t pid, uint64_t start, uint64_t end, const std::string& path,
                            uint64_t time_ns) {
  return metadata.mappings.emplace_back(Mapping{.time_ns = time_ns,
                                                .pid = pid,
                                                .start = start,
                                                .end = end,
                                                .protection = PROT_READ | PROT_WRITE,
                                                .file = {path}});
}

size_t MadeRecording::chunk_count() const {
  return (samples.size() + kChunkSamples - 1) / kChunkSamples;
}

void MadeRecording::read_chunk(size_t index, ColumnSet columns, Batch& batch) const {
  const size_t first = index * kChunkSamples;
  batch.reset(std::min(kChunkSamples, samples.size() - first), columns);
  for (size_t i = 0; i < batch.size(); ++i) {
    const auto fields = std::bit_cast<std::array<uint64_t, kColumnCount>>(samples[first + i]);
    for (size_t c = 0; c < kColumnCount; ++c) {
      if (columns.has(static_cast<Column>(c))) batch[static_cast<Column>(c)][i] = fields[c];
    }
  }
}

profile::Profile MadeRecording::profile() const {
  return {std::make_unique<MadeRecording>(*this), "made.data", naming::Detail::kCode};
}

void MadeRecording::save(const std::string& path) const {
  OutputFile file(path, 0600);
  // Chunk by chunk, so that even a small file has several.
  formats::MemprofWriter writer(file.fd(), path);
  writer.write_metadata(metadata);
  Batch batch;
  for (size_t chunk = 0; chunk < chunk_count(); ++chunk) {
    read_chunk(chunk, ColumnSet::all(), batch);
    writer.write_samples(batch);
  }
  writer.finish();
  file.publish();
}

}  // namespace memprof::test
