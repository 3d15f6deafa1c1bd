#pragma once

#include <functional>

#include "perf/plan/kernel.h"
#include "record/options.h"
#include "record/stream/sink.h"

namespace memprof::record {

/// Makes one recording, and returns when the program has ended; without a program, at Ctrl-C, at
/// the end of the duration, or when the attached processes have gone.
/// Throws UsageError, StartError (system/program.h) or Error. A failure after the program has
/// started leaves it alone, and is thrown when it ends.
Summary record(perf::Kernel& kernel, const Options& options);

/// Whoever takes a recording as it is made.
struct Watcher {
  Sink& sink;
  /// Called once sampling has begun, with every signal blocked.
  std::function<void()> on_start;
  /// Ends the recording, and sends a program SIGTERM.
  std::function<bool()> has_left = [] { return false; };
  /// Called when sampling has ended, however it did.
  std::function<void()> on_end = [] {};
  /// Then adds what only it knows.
  std::function<void(Run&)> complete = [](Run&) {};
};

/// The same without a file.
Summary watch(perf::Kernel& kernel, const Options& options, const Watcher& watcher);

}  // namespace memprof::record
