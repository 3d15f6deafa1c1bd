#pragma once

#include <memory>
#include <span>
#include <string>

#include "base/file.h"
#include "formats/memprof/chunks.h"
#include "formats/memprof/sample_chunk.h"
#include "model/recording.h"

namespace memprof::formats {

/// Appends to a memprof.data. Each call leaves a file that can be read.
class MemprofWriter {
 public:
  /// The best size for a batch of samples.
  static constexpr size_t kChunkSamples = 1 << 14;

  /// Writes the header to a descriptor that the caller owns. Messages call the file `name`.
  MemprofWriter(int fd, std::string name);

  /// Replaces the run that was written before. One must precede the samples of its events.
  void write_run(const Run& run);
  void write_processes(std::span<const TaskEvent> tasks, std::span<const Mapping> mappings);
  void write_names(const Names& instalment);
  /// All three, and the traces.
  void write_metadata(const Metadata& metadata);
  void write_samples(const Batch& batch);
  /// Marks the file as whole.
  void finish();

  uint64_t size_bytes() const { return size_bytes_; }

 private:
  void append(std::string_view bytes);

  int fd_;
  std::string name_;
  uint64_t size_bytes_ = 0;
  SampleEncoder encoder_;
};

/// Writes all of a recording, with the names that its metadata has.
void write_memprof_file(const Recording& recording, int fd, const std::string& name);

/// Opens a file that starts with kMemprofMagic. What is cut off or damaged is left out, with a
/// warning.
std::unique_ptr<Recording> open_memprof_file(Fd file, const std::string& name);

}  // namespace memprof::formats
