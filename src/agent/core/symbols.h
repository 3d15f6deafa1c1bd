#pragma once

// Looking for a symbol that may be absent. dlsym would allocate its error message, and where the
// executable has its own malloc, that can re-enter an allocator which is in the middle of starting.

#include <link.h>

namespace memprof::agent {

/// The loader's record of the module at an address, or null.
const link_map* module_at(const void* address);
const link_map& agent_module();

/// The function of that name that the module exports, or null.
void* find_in_module(const link_map& module, const char* name);
/// The first in the modules that were loaded after the agent.
void* find_after_agent(const char* name);

}  // namespace memprof::agent
