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
  friend class AuxRing;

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

/// A second buffer of the same event, into which the hardware itself writes. Its positions count
/// bytes, and never wrap.
class AuxRing {
 public:
  /// `pages` is a power of two. `ring` outlives this.
  AuxRing(Kernel& kernel, Ring& ring, size_t pages);
  AuxRing(const AuxRing&) = delete;
  AuxRing& operator=(const AuxRing&) = delete;
  ~AuxRing();

  /// The errno value, or 0 if it is mapped.
  int error() const { return error_; }
  size_t size_bytes() const { return size_bytes_; }

  /// How far the hardware had written when it last stopped.
  uint64_t head() const { return __atomic_load_n(&control_.aux_head, __ATOMIC_ACQUIRE); }
  /// Copies the bytes up to `head` and gives their room back. Returns the position of the first.
  uint64_t take(uint64_t head, std::string& bytes);

 private:
  Kernel& kernel_;
  perf_event_mmap_page& control_;
  size_t size_bytes_;
  int error_;
  void* data_ = nullptr;
};

}  // namespace memprof::perf
