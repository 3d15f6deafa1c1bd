#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>
#include <thread>

namespace memprof {

/// A stage of work that may take long. Once stages have followed one another for a second, the
/// display is told how the current one is doing. Stages do not nest, and nothing else is printed
/// while one lasts.
class Progress {
 public:
  /// Shows a line in place of the last; an empty one wipes it. Called by one thread at a time.
  using Display = void (*)(std::string_view line);
  /// For the whole process. Without a display, a stage costs nothing.
  static void set_display(Display display);

  /// Without a number of `steps`, the time so far is shown instead of a percentage.
  explicit Progress(std::string what, uint64_t steps = 0);

  /// Any thread may call it.
  void step() { done_.fetch_add(1, std::memory_order_relaxed); }

 private:
  void watch(const std::stop_token& stop) const;

  std::string what_;
  uint64_t steps_;
  std::atomic<uint64_t> done_ = 0;
  std::jthread watcher_;
};

}  // namespace memprof
