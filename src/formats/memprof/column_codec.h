#pragma once

// A column of numbers becomes small words, and the words are cut into planes: all the lowest
// bytes, then all the next, and so on. Each plane is a zstd frame. A plane has statistics of its
// own, which is what makes it compress, and putting planes together again needs no branches.
//
//   plain        word = value - base
//   delta        word = zigzag(value - previous value), starting from base
//   dictionary   word = index of (value >> low bits) << low bits | the low bits of value
//   guided       word = value ^ the last value beside which another column, the guide, was the same

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace memprof::formats {

enum class Coding : uint8_t { kPlain = 0, kDelta, kDictionary, kGuided };

/// `Bytes` owns what is being written, and views what is being read.
template <class Bytes>
struct CodedColumn {
  Bytes name;
  Coding coding = Coding::kPlain;
  uint64_t base = 0;
  std::vector<Bytes> planes;  ///< Lowest first; those left out are zero.
  uint32_t low_bytes = 0;
  uint32_t dictionary_size = 0;
  std::vector<Bytes> dictionary_planes;  ///< The gaps between the ascending entries.
};

/// Codes the successive chunks of one column, and now and then tries every coding to find the best.
class ColumnEncoder {
 public:
  /// `guide` is empty if the column has none.
  CodedColumn<std::string> encode(std::span<const uint64_t> values,
                                  std::span<const uint64_t> guide = {});

 private:
  size_t best_ = 0;
  size_t values_since_trial_ = 0;
  size_t values_in_trial_ = 0;
};

/// Throws an Error if the column is malformed or of another length. Only a guided one needs
/// `guide`.
void decode_column(const CodedColumn<std::string_view>& column, std::span<uint64_t> values,
                   std::span<const uint64_t> guide = {});

}  // namespace memprof::formats
