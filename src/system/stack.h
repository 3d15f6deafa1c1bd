#pragma once

#include <functional>

namespace memprof::system {

/// Calls `work`, which must not throw, on a stack of the usual 8 MiB whatever `ulimit -s` says, and
/// gives every later thread as much. libdw needs it: to read one line table it takes some 150 KiB
/// of stack. The limit itself is left as it is, since the program inherits it.
void run_with_full_stack(const std::function<void()>& work);

}  // namespace memprof::system
