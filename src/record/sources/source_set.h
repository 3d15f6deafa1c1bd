#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "record/sources/live_source.h"

namespace memprof::record {

/// The sources of one recording, used as one.
class SourceSet {
 public:
  /// A source is not drained while this much from it is waiting for the stream. Its rings then
  /// fill, and it counts what they lose; the other sources are not held up.
  static constexpr size_t kBacklogBytes = 32 << 20;

  /// They are drained and described in the order in which they were added.
  void add(std::unique_ptr<LiveSource> source) { members_.push_back({std::move(source)}); }

  Capabilities capabilities();
  Run describe();
  std::string plan() const;
  std::vector<int> wakeup_fds() const;
  uint64_t patience_ns() const;

  void start();
  void stop();
  /// Adds what is new to `out`, and sets its horizon.
  void drain(Delivery& out);
  /// Says that the stream has taken all that was drained.
  void clear_backlog();

 private:
  struct Member {
    std::unique_ptr<LiveSource> source;
    size_t backlog_bytes = 0;
    uint64_t horizon_ns = 0;
  };

  std::vector<Member> members_;
};

}  // namespace memprof::record
