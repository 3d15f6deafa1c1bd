#include <algorithm>

#include "formats/memprof/compression.h"
#include "formats/memprof/file.h"
#include "formats/memprof/names_schema.h"
#include "formats/memprof/trace_schema.h"

namespace memprof::formats {
namespace {

template <class Message>
std::string message_chunk(ChunkKind kind, const Message& message) {
  return frame_chunk(kind, compress(encode_message(message)));
}

template <class T>
std::vector<T> take_some(std::span<const T>& items) {
  constexpr size_t kItemsPerChunk = 1 << 14;
  const auto taken = items.first(std::min(items.size(), kItemsPerChunk));
  items = items.subspan(taken.size());
  return {taken.begin(), taken.end()};
}

}  // namespace

MemprofWriter::MemprofWriter(int fd, std::string name) : fd_(fd), name_(std::move(name)) {
  append(file_header());
}

void MemprofWriter::write_run(const Run& run) {
  append(message_chunk(ChunkKind::kRun, run));
}

void MemprofWriter::write_processes(std::span<const TaskEvent> tasks,
                                    std::span<const Mapping> mappings) {
  while (!tasks.empty() || !mappings.empty()) {
    append(message_chunk(ChunkKind::kProcesses,
                         ProcessChanges{take_some(tasks), take_some(mappings)}));
  }
}

void MemprofWriter::write_names(const Names& instalment) {
  if (instalment != Names{}) append(message_chunk(ChunkKind::kNames, instalment));
}

void MemprofWriter::write_metadata(const Metadata& metadata) {
  write_run(metadata.run);
  write_processes(metadata.tasks, metadata.mappings);
  if (!metadata.huge_ranges.empty()) {
    append(
        message_chunk(ChunkKind::kProcesses, ProcessChanges{.huge_ranges = metadata.huge_ranges}));
  }
  write_names(metadata.names);
  for (std::span traces = metadata.traces; !traces.empty();) {
    append(message_chunk(ChunkKind::kTraces, TraceList{take_some(traces)}));
  }
}

void MemprofWriter::write_samples(const Batch& batch) {
  if (batch.empty()) return;
  if (batch.callers().size() <= kMaxChunkCallers) {
    append(frame_chunk(ChunkKind::kSamples, encoder_.encode(batch)));
    return;
  }
  Batch part;
  std::span<const uint64_t> callers = batch.callers();
  for (size_t i = 0; i < batch.size(); ++i) {
    const Sample sample = batch.at(i);
    if (part.callers().size() + sample.depth > kMaxChunkCallers) {
      write_samples(part);
      part.clear();
    }
    part.push(sample, callers.first(std::min(sample.depth, kMaxChunkCallers)));
    callers = callers.subspan(sample.depth);
  }
  write_samples(part);
}

void MemprofWriter::finish() {
  append(frame_chunk(ChunkKind::kEnd, {}));
}

void MemprofWriter::append(std::string_view bytes) {
  write_all(fd_, bytes, name_);
  size_bytes_ += bytes.size();
}

void write_memprof_file(const Recording& recording, int fd, const std::string& name) {
  MemprofWriter writer(fd, name);
  writer.write_metadata(recording.metadata);
  Batch batch;
  Batch gathered;
  for (size_t i = 0; i < recording.chunk_count(); ++i) {
    recording.read_chunk(i, ColumnSet::all(), batch);
    if (gathered.size() + batch.size() > MemprofWriter::kChunkSamples) {
      writer.write_samples(gathered);
      gathered.clear();
    }
    gathered.append(batch);
  }
  writer.write_samples(gathered);
  writer.finish();
}

}  // namespace memprof::formats
