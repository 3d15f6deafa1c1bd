#pragma once

#include <sys/prctl.h>

#include "agent/ticks/system.h"
#include "agent/ticks/thread_state.h"

namespace memprof::agent::sampling {

inline wire::TaskName thread_name() {
  wire::TaskName name = {};
  system_call(SYS_prctl, PR_GET_NAME, name.data());
  return name;
}

/// Tells the recorder the thread's name if it is new. Any thread may have changed it.
inline void announce_name(ThreadState& state, uint64_t time_ns) {
  const wire::TaskMessage message = {.time_ns = time_ns, .name = thread_name()};
  if (message.name != state.name && send_message(wire::kRenameMessage, message)) {
    state.name = message.name;
  }
}

}  // namespace memprof::agent::sampling
