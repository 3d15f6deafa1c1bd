#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace memprof::binary::go {

/// Whether a function of Go's runtime is the outermost on its stack: it starts a goroutine or a
/// thread, or has switched stacks. Its frame rule does not say so, and leads to stale words.
inline bool starts_stack(std::string_view function) {
  constexpr auto kFunctions = std::to_array<std::string_view>(
      {"runtime.goexit", "runtime.mstart", "runtime.rt0_go", "runtime.systemstack", "runtime.mcall",
       "runtime.morestack", "runtime.asmcgocall", "runtime.cgocallback"});
  if (function.ends_with(".abi0")) function.remove_suffix(5);
  return std::ranges::find(kFunctions, function) != kFunctions.end();
}

}  // namespace memprof::binary::go
