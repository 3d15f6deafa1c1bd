#pragma once

#include <memory>

#include "record/sources/agent_link.h"
#include "record/sources/agent_listener.h"

namespace memprof::record {

/// Understands the agent's samples, tasks and latency probes. If `options` make the agent the
/// source of samples, it describes their event too.
std::unique_ptr<AgentListener> make_signal_listener(const AgentOptions& options);

}  // namespace memprof::record
