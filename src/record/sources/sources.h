#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "perf/live/sampler.h"
#include "record/options.h"
#include "record/sources/agent_link.h"
#include "system/program.h"

namespace memprof::record {

/// The program, held, and whatever is set up to watch it.
struct Sources {
  std::unique_ptr<AgentLink> agent;          ///< Null without the agent.
  std::unique_ptr<system::Program> program;  ///< Null without a command.
  std::unique_ptr<perf::Sampler> sampler;    ///< Null for the `signal` source.
  std::string reason;
  std::vector<std::string> notes;
};

/// Chooses the source and opens it. Throws UsageError, StartError or Error.
Sources open_sources(perf::Kernel& kernel, const Options& options,
                     const system::SignalInbox& signals);

/// Whether every process is sampled.
bool is_system_wide(const Options& options);

}  // namespace memprof::record
