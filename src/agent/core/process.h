#pragma once

// This process's link to the recorder, and its threads.

#include <pthread.h>

#include <atomic>
#include <cerrno>
#include <cstdint>

#include "agent/core/agent.h"
#include "agent/core/environment.h"
#include "agent/wire/nursery.h"

namespace memprof::agent {

enum class Mode : uint8_t {
  kUnsettled = 0,  ///< The process is new: it has just been loaded, or forked.
  kTrying,         ///< It applies remedies, and has nothing to report.
  kOff,
  kSampling,  ///< Active, but not watching the heap.
  kTracking,
};

/// It lies on a page that fork wipes, so that even a child of a bare clone() knows that it is one.
struct Uninherited {
  std::atomic<Mode> mode;
  std::atomic<uint64_t> requests_for_nursery;
  std::atomic<wire::Nursery*> nursery;  ///< Null until threads have often run out of credit.
};

struct Process {
  Uninherited* own = nullptr;
  /// Where the C library keeps the key's value, from a thread's pointer. 0 if that is not known.
  uintptr_t state_offset = 0;
  pthread_key_t thread_key = 0;
  void* (*get_specific)(pthread_key_t) = nullptr;  ///< pthread_getspecific, or a stand-in.
  wire::Settings settings;
  wire::SharedMemory shared;
  uint32_t pid = 0;
  pid_t own_pid = 0;  ///< As getpid() gives it.
  bool in_other_namespace = false;
  bool is_forked = false;  ///< And has not called exec since.
  uint64_t image = 0;
  Link link;
  std::atomic<bool> has_stood_down = false;
  std::atomic<uint64_t> spare_bytes = UINT64_MAX;
};

extern constinit Process process;

/// Attaches to the recorder, or follows a fork.
Mode settle();

/// After this, `next_functions` is ready too.
inline Mode mode() {
  const Mode known = process.own->mode.load(std::memory_order_relaxed);
  return known == Mode::kUnsettled ? settle() : known;
}

inline uintptr_t own_thread_pointer() {
  return reinterpret_cast<uintptr_t>(__builtin_thread_pointer());
}

inline Thread* thread_if_met() {
  if (process.state_offset == 0) [[unlikely]] {
    return static_cast<Thread*>(process.get_specific(process.thread_key));
  }
  return *reinterpret_cast<Thread**>(own_thread_pointer() + process.state_offset);
}

/// Once in a program image. False if threads cannot be given a state.
bool prepare_threads();
/// Gives the calling thread its state, and the ring that it may have begun. Null if that fails.
Thread* meet_thread(const ChunkWriter& heap = {});
/// The calling thread's id for the recorder, or 0 if it cannot be known.
uint32_t find_tid();
/// Both ids, for a process in another pid namespace than the recorder's.
bool translate_ids(uint32_t& pid, uint32_t& tid);

class KeepErrno {
 public:
  KeepErrno() = default;
  KeepErrno(const KeepErrno&) = delete;
  KeepErrno& operator=(const KeepErrno&) = delete;
  ~KeepErrno() { errno = saved_; }

 private:
  int saved_ = errno;
};

}  // namespace memprof::agent
