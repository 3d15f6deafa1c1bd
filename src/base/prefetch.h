#pragma once

#include <cstddef>

namespace memprof {

/// Starts to fetch some bytes into the cache. They need not be mapped.
inline void prefetch(const void* start, size_t bytes = 1) {
  constexpr size_t kBytesAtOnce = 64;
  for (size_t done = 0; done < bytes; done += kBytesAtOnce) {
    __builtin_prefetch(static_cast<const char*>(start) + done);
  }
  // GCC drops the calls of a function that does nothing else.
  asm volatile("");
}

}  // namespace memprof
