#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "base/file.h"
#include "formats/perf_data/layout.h"
#include "perf/abi/records.h"

struct ZSTD_DCtx_s;

namespace memprof::formats {

/// The size of the record that `bytes` starts with, or 0 if it is not all there or cannot be one.
inline size_t whole_record_bytes(std::string_view bytes) {
  if (bytes.size() < sizeof(perf_event_header)) return 0;
  const size_t size = perf::header_of(bytes).size;
  return size >= sizeof(perf_event_header) && size <= bytes.size() ? size : 0;
}

/// The records in a part of a file, one after the other.
class PerfRecordReader {
 public:
  PerfRecordReader(int fd, PerfSection section, std::string name);

  /// Valid until the next call. Empty at the end, or where no whole record is.
  std::string_view next() {
    size_t size = whole_record_bytes(buffered_);
    if (size == 0) size = refill();
    const std::string_view record(buffered_.data(), size);
    buffered_.remove_prefix(size);
    offset_ += size;
    return record;
  }

  /// Passes over bytes that follow a record without being part of it.
  void skip(uint64_t bytes);
  /// Of the next record.
  uint64_t offset() const { return offset_; }
  uint64_t remaining_bytes() const { return end_ - offset_; }

 private:
  size_t refill();

  int fd_;
  std::string name_;
  uint64_t offset_;
  uint64_t end_;
  std::string buffer_;
  std::string_view buffered_;
};

/// Unpacks the compressed records of one file, which together are one zstd stream, into a scratch
/// file of plain records.
class PerfUnpacker {
 public:
  /// More than kFreeBytes plus kMaxRatio times the input is no recording, and is refused.
  static constexpr uint64_t kFreeBytes = 64 << 20;
  static constexpr uint64_t kMaxRatio = 256;

  explicit PerfUnpacker(std::string name);

  /// Returns false if the stream is damaged, and throws if it is too large.
  bool add(std::string_view packed);
  Fd take_file() { return std::move(file_); }

 private:
  std::string name_;
  std::unique_ptr<ZSTD_DCtx_s, size_t (*)(ZSTD_DCtx_s*)> stream_;
  Fd file_ = open_scratch_file();
  std::string buffer_;
  uint64_t packed_bytes_ = 0;
  uint64_t plain_bytes_ = 0;
};

}  // namespace memprof::formats
