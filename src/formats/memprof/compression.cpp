#include "formats/memprof/compression.h"

#include <zstd.h>

#include <memory>

#include "formats/memprof/chunks.h"

namespace memprof::formats {

std::string compress(std::string_view bytes) {
  constexpr int kLevel = 1;
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                                  ZSTD_freeCCtx);
  std::string frame(ZSTD_compressBound(bytes.size()), '\0');
  const size_t size = ZSTD_compressCCtx(context.get(), frame.data(), frame.size(), bytes.data(),
                                        bytes.size(), kLevel);
  if (ZSTD_isError(size)) fail("cannot compress: {}; free some memory", ZSTD_getErrorName(size));
  frame.resize(size);
  return frame;
}

void decompress_into(std::string_view frame, std::span<char> out) {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                                  ZSTD_freeDCtx);
  const size_t size =
      ZSTD_decompressDCtx(context.get(), out.data(), out.size(), frame.data(), frame.size());
  if (size != out.size()) fail("compressed data does not unpack to its stated size");
}

std::string decompress(std::string_view frame, MemoryBudget& budget) {
  const uint64_t size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (size == ZSTD_CONTENTSIZE_ERROR || size == ZSTD_CONTENTSIZE_UNKNOWN) {
    fail("compressed data does not state its size");
  }
  budget.spend(size);
  if (size > kMaxChunkBytes) {
    throw MemoryBudget::Exceeded(
        fmt::format("it claims to unpack to more than the limit of {} MiB", kMaxChunkBytes >> 20));
  }
  std::string bytes(size, '\0');
  decompress_into(frame, bytes);
  return bytes;
}

}  // namespace memprof::formats
