#pragma once

// This process's link to the recorder, and its threads.

#include <pthread.h>

#include <atomic>
#include <cerrno>
#include <cstdint>

#include "agent/core/agent.h"
#include "agent/core/environment.h"

namespace memprof::agent {

enum class Mode : uint8_t {
  kUnsettled = 0,  ///< The process is new: it has just been loaded, or forked.
  kTrying,         ///< It applies remedies, and has nothing to report.
  kOff,
  kSampling,  ///< Active, but not watching the heap.
  kTracking,
};

struct Process {
  /// On a page that fork wipes, so that even a child of a bare clone() knows that it is one.
  std::atomic<Mode>* mode = nullptr;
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
  const Mode known = process.mode->load(std::memory_order_relaxed);
  return known == Mode::kUnsettled ? settle() : known;
}

inline Thread* thread_if_met() {
  return static_cast<Thread*>(process.get_specific(process.thread_key));
}

inline uintptr_t own_thread_pointer() {
  return reinterpret_cast<uintptr_t>(__builtin_thread_pointer());
}

/// Once in a program image. False if threads cannot be given a state.
bool prepare_threads();
/// Gives the calling thread its state. Null if that fails.
Thread* meet_thread();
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
