#pragma once

// The system calls that the C library refuses for the sampling signal, or would alter.

#include <signal.h>
#include <sys/syscall.h>

#include <cstdint>

#include "arch/host.h"

namespace memprof::agent::sampling {

using arch::memprof_system_call;

template <class A = long, class B = long, class C = long, class D = long>
long system_call(long number, A a = 0, B b = 0, C c = 0, D d = 0) {
  return memprof_system_call((long)a, (long)b, (long)c, (long)d, 0, 0, number);
}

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

void change_mask(int how, SignalMask mask);

/// Lets the thread that the caller waits for go on. It sleeps after a few microseconds, since a
/// yield would not let one of lower priority run. `attempt` counts from 0.
void back_off(unsigned attempt);

/// Sends this thread a signal that it has just received.
void raise_again(siginfo_t* info);

}  // namespace memprof::agent::sampling
