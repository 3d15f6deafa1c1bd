#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "perf/plan/kernel.h"

// Why the kernel said no, and what would make it say yes.

namespace memprof::perf {

/// A source does not work on this machine, or for this user.
class Unavailable : public Error {
 public:
  Unavailable(std::string cause, std::string cure)
      : Error(cause + "; " + cure), reason(std::move(cause)), remedy(std::move(cure)) {}

  std::string reason;  ///< A few words.
  std::string remedy;
};

/// perf_event_open is closed to this user altogether, so only the `signal` source is left.
class Refused : public Unavailable {
 public:
  using Unavailable::Unavailable;
};

/// The hard limit is too low, since the soft one has been raised to it.
class OutOfDescriptors : public Unavailable {
 public:
  /// `needed` is what all the events take, or 0 if that is not known.
  explicit OutOfDescriptors(size_t needed = 0);
};

/// The remedy that sets perf_event_paranoid to `level`.
std::string paranoid_remedy(int level);

/// For the errno value with which the plainest event on this very process failed. Throws Refused.
[[noreturn]] void fail_closed(const Kernel& kernel, int error);
/// For the errno value with which opening `what` on `pid`, or on all (-1), failed.
[[noreturn]] void fail_to_open(const Kernel& kernel, std::string_view what, int error, pid_t pid);
[[noreturn]] void fail_to_map(size_t pages, size_t cpus, int error);

}  // namespace memprof::perf
