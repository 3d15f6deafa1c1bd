#pragma once

// The container of memprof.data: a file header, then checksummed chunks.

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace memprof::formats {

inline constexpr std::string_view kMemprofMagic = "\x89MEMPROF";
inline constexpr uint32_t kMemprofVersion = 1;
inline constexpr uint32_t kMaxChunkBytes = 256 << 20;

enum class ChunkKind : uint32_t { kRun = 1, kProcesses, kNames, kSamples, kEnd, kTraces };

std::string file_header();
std::string frame_chunk(ChunkKind kind, std::string_view payload);

struct Chunk {
  ChunkKind kind = ChunkKind::kEnd;
  uint64_t payload_offset = 0;
  std::string_view payload;  ///< Valid during the visit.
};

/// Visits each sound chunk of a file that starts with the magic, and returns the number of damaged
/// stretches between them. A chunk that the end of the file cuts off is not counted.
/// Throws if the version is not one that we know.
size_t visit_chunks(int fd, const std::string& name,
                    const std::function<void(const Chunk&)>& visit);

}  // namespace memprof::formats
