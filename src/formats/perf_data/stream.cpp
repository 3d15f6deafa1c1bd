#include "formats/perf_data/stream.h"

#include <zstd.h>

#include <algorithm>

#include "base/error.h"

namespace memprof::formats {

// The buffer holds the longest record, and stays in the second-level cache.
PerfRecordReader::PerfRecordReader(int fd, PerfSection section, std::string name)
    : fd_(fd),
      name_(std::move(name)),
      offset_(section.offset),
      end_(section.offset + section.size),
      buffer_(std::min<uint64_t>(section.size, 256 << 10), '\0') {}

size_t PerfRecordReader::refill() {
  const size_t wanted = std::min<uint64_t>(buffer_.size(), remaining_bytes());
  buffered_ = {buffer_.data(), read_at(fd_, offset_, {buffer_.data(), wanted}, name_)};
  return whole_record_bytes(buffered_);
}

void PerfRecordReader::skip(uint64_t bytes) {
  if (bytes > remaining_bytes()) fail("{} bytes of trace data are missing", bytes);
  offset_ += bytes;
  buffered_.remove_prefix(std::min<uint64_t>(bytes, buffered_.size()));
}

PerfUnpacker::PerfUnpacker(std::string name)
    : name_(std::move(name)),
      stream_(ZSTD_createDCtx(), ZSTD_freeDCtx),
      buffer_(ZSTD_DStreamOutSize(), '\0') {}

bool PerfUnpacker::add(std::string_view packed) {
  packed_bytes_ += packed.size();
  ZSTD_inBuffer in = {packed.data(), packed.size(), 0};
  for (bool full = true; in.pos < in.size || full;) {
    ZSTD_outBuffer out = {buffer_.data(), buffer_.size(), 0};
    if (ZSTD_isError(ZSTD_decompressStream(stream_.get(), &out, &in)) != 0) return false;
    plain_bytes_ += out.pos;
    if (plain_bytes_ > kFreeBytes + kMaxRatio * packed_bytes_) {
      fail("{} unpacks to over {} times its size, which is past the limit; record without -z",
           name_, kMaxRatio);
    }
    write_all(file_.get(), {buffer_.data(), out.pos}, "a scratch file in $TMPDIR");
    full = out.pos == out.size;
  }
  return true;
}

}  // namespace memprof::formats
