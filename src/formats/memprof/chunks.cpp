#include "formats/memprof/chunks.h"

#include <xxhash.h>

#include <bit>
#include <cstddef>
#include <optional>

#include "base/cursor.h"
#include "base/file.h"

namespace memprof::formats {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kChunkMarker = "CHNK";
constexpr uint64_t kFirstChunkOffset = kMemprofMagic.size() + sizeof kMemprofVersion;

struct ChunkHeader {
  char marker[4] = {'C', 'H', 'N', 'K'};
  ChunkKind kind = ChunkKind::kEnd;
  uint32_t payload_bytes = 0;
  uint32_t header_checksum = 0;  ///< Of the fields above, so that a damaged size is not followed.
  uint64_t payload_checksum = 0;

  uint32_t expected_checksum() const {
    return static_cast<uint32_t>(XXH3_64bits(this, offsetof(ChunkHeader, header_checksum)));
  }
  bool sound() const {
    return header_checksum == expected_checksum() && payload_bytes <= kMaxChunkBytes;
  }
};

/// The offset of the first sound header at or after `offset`.
std::optional<uint64_t> find_chunk(int fd, uint64_t offset, const std::string& name) {
  std::string window(4096, '\0');
  for (;; offset += window.size() - sizeof(ChunkHeader) + 1) {
    const std::string_view bytes(window.data(), read_at(fd, offset, window, name));
    if (bytes.size() < sizeof(ChunkHeader)) return std::nullopt;
    for (size_t at = bytes.find(kChunkMarker); at <= bytes.size() - sizeof(ChunkHeader);
         at = bytes.find(kChunkMarker, at + 1)) {
      if (Cursor(bytes.substr(at)).read<ChunkHeader>().sound()) return offset + at;
    }
  }
}

template <class T>
bool read_struct(int fd, uint64_t offset, T& value, const std::string& name) {
  return read_at(fd, offset, {reinterpret_cast<char*>(&value), sizeof value}, name) == sizeof value;
}

}  // namespace

std::string file_header() {
  std::string header(kMemprofMagic);
  append_bytes(header, kMemprofVersion);
  return header;
}

std::string frame_chunk(ChunkKind kind, std::string_view payload) {
  if (payload.size() > kMaxChunkBytes) {
    fail("a part of the recording is over the limit of {} bytes; record less", kMaxChunkBytes);
  }
  ChunkHeader header = {.kind = kind, .payload_bytes = static_cast<uint32_t>(payload.size())};
  header.header_checksum = header.expected_checksum();
  header.payload_checksum = XXH3_64bits(payload.data(), payload.size());
  std::string chunk;
  append_bytes(chunk, header);
  return chunk.append(payload);
}

size_t visit_chunks(int fd, const std::string& name,
                    const std::function<void(const Chunk&)>& visit) {
  uint32_t version = 0;
  if (read_struct(fd, kMemprofMagic.size(), version, name) && version != kMemprofVersion) {
    fail("{} has format version {}, and this memprof reads version {}; upgrade memprof", name,
         version, kMemprofVersion);
  }
  const uint64_t size = file_size(fd);
  size_t damaged = 0;
  std::string payload;
  ChunkHeader header;
  for (uint64_t offset = kFirstChunkOffset; read_struct(fd, offset, header, name);) {
    if (!header.sound()) {
      ++damaged;
      offset = find_chunk(fd, offset + 1, name).value_or(size);
      continue;
    }
    offset += sizeof header;
    if (offset + header.payload_bytes > size) break;
    payload.resize(header.payload_bytes);
    read_at(fd, offset, payload, name);
    if (XXH3_64bits(payload.data(), payload.size()) == header.payload_checksum) {
      visit({header.kind, offset, payload});
    } else {
      ++damaged;
    }
    offset += header.payload_bytes;
  }
  return damaged;
}

}  // namespace memprof::formats
