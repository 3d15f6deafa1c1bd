#pragma once

// The system calls that the C library refuses for the sampling signal, or would alter.

#include <signal.h>

#include <cstdint>

#include "agent/core/system_call.h"

namespace memprof::agent::sampling {

using SignalHandler = void (*)(int, siginfo_t*, void*);
using SignalMask = uint64_t;

constexpr SignalMask mask_for(int signal) {
  return SignalMask{1} << (signal - 1);
}

/// The kernel's own `struct sigaction`.
struct SignalAction {
  SignalHandler handler = nullptr;
  unsigned long flags = 0;
  void (*restorer)() = nullptr;
  SignalMask mask = 0;
};

/// An action that runs `handler` with every signal blocked, and restarts system calls.
SignalAction action_for(SignalHandler handler, bool on_alternate_stack);

/// Sets the action unless it is null, and returns what it was.
SignalAction exchange_action(int signal, const SignalAction* action);

/// Returns the mask as it was.
SignalMask change_mask(int how, SignalMask mask);

/// Sends this thread a signal that it has just received.
void raise_again(siginfo_t* info);

}  // namespace memprof::agent::sampling
