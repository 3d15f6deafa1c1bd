#pragma once

// Tells the user's own code from the libraries and wrappers that work on its behalf.

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/names.h"

namespace memprof::naming {

/// Whether a function or a type belongs to the standard library of C++ or Rust.
bool is_standard_name(std::string_view name);
/// Whether it is from a standard library or a system header.
bool is_library_frame(const Frame& frame);
/// The same for a function that has no source. A static program has the C library within it.
bool is_library_function(std::string_view name);
/// The first frame that is not; 0 if all are.
uint32_t first_user_frame(std::span<const Frame> frames);
/// Whether a binary is the C or C++ runtime, an allocator, or memprof's agent.
bool is_runtime_library(std::string_view path);
/// Whether it is one of those, or any other library that came with the system.
bool is_system_library(std::string_view path);

/// Knows the functions that allocate for their callers.
class AllocationWrappers {
 public:
  /// `patterns` add to the usual ones. Throws UsageError if one is no regular expression.
  explicit AllocationWrappers(const std::vector<std::string>& patterns);
  ~AllocationWrappers();

  /// Whether the frame is a wrapper's or a standard library's.
  bool hides(const Frame& frame) const;

 private:
  struct Patterns;
  std::unique_ptr<Patterns> patterns_;
};

}  // namespace memprof::naming
