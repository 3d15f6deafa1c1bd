#include <functional>

#include "base/error.h"
#include "fuzz/targets.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  try {
    memprof::fuzz::MEMPROF_FUZZ_TARGET(bytes, std::hash<std::string_view>()(bytes));
  } catch (const memprof::Error&) {
    return 0;
  }
  return 0;
}
