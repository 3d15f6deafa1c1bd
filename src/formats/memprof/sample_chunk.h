#pragma once

#include <array>
#include <string>
#include <string_view>

#include "formats/memprof/column_codec.h"
#include "model/sample.h"

namespace memprof::formats {

/// The return addresses that one chunk may hold.
inline constexpr size_t kMaxChunkCallers = 1 << 22;

/// Turns batches into the payloads of memprof.data's sample chunks.
class SampleEncoder {
 public:
  std::string encode(const Batch& batch);

 private:
  std::array<ColumnEncoder, kColumnCount> columns_;
  ColumnEncoder callers_;
};

/// Unpacks only `columns`. Throws an Error if the payload is malformed.
void decode_samples(std::string_view payload, ColumnSet columns, Batch& batch);

}  // namespace memprof::formats
