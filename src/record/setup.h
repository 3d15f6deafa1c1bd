#pragma once

#include <memory>
#include <string>
#include <vector>

#include "record/options.h"
#include "record/sources/proc_source.h"
#include "record/sources/source_set.h"
#include "system/program.h"

namespace memprof::record {

/// The program, held before its exec, and whatever has been opened to watch it.
struct Setup {
  std::unique_ptr<system::Program> program;  ///< Null without a command.
  SourceSet sources;
  std::string reason;  ///< Why this source was taken; empty if the user chose it.
  std::vector<std::string> notes;
  std::string executable;                 ///< The program's file.
  const ProcSource* processes = nullptr;  ///< One of `sources`.
};

/// Chooses the source and opens it. Throws UsageError, StartError or Error.
Setup set_up(perf::Kernel& kernel, const Options& options, const system::SignalInbox& signals);

}  // namespace memprof::record
