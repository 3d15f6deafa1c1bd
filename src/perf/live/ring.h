#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "perf/plan/kernel.h"

namespace memprof::perf {

/// The buffer that the kernel writes an event's records into.
class Ring {
 public:
  /// `pages` is a power of two.
  Ring(Kernel& kernel, int fd, size_t pages);
  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;
  ~Ring();

  /// The errno value, or 0 if it is mapped.
  int error() const { return error_; }
  int fd() const { return fd_; }

  /// Whether it has ever been over half full. If not, it has had room for every record.
  bool was_crowded() const { return was_crowded_ || is_crowded(); }

  /// Calls `visit(record)` for each record written so far, then gives their room back.
  template <class Visit>
  void drain(Visit visit) {
    const uint64_t head = __atomic_load_n(&control_->data_head, __ATOMIC_ACQUIRE);
    for (uint64_t tail = control_->data_tail; tail < head;) {
      const std::string_view record = record_at(tail, head - tail);
      visit(record);
      tail += record.size();
    }
    was_crowded_ = was_crowded();
    __atomic_store_n(&control_->data_tail, head, __ATOMIC_RELEASE);
  }

 private:
  bool is_crowded() const {
    return __atomic_load_n(&control_->data_head, __ATOMIC_RELAXED) - control_->data_tail >
           data_bytes_ / 2;
  }
  /// Valid until the next call.
  std::string_view record_at(uint64_t position, uint64_t available_bytes);

  Kernel& kernel_;
  int fd_;
  size_t data_bytes_;
  int error_;
  bool was_crowded_ = false;
  perf_event_mmap_page* control_ = nullptr;
  const char* data_ = nullptr;
  std::string rejoined_;  ///< A record that straddles the end.
};

}  // namespace memprof::perf
