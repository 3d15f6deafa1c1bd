#pragma once

// What the agent's core offers to the rest of it. Nothing in the agent may call malloc, throw, keep
// a descriptor or declare a thread_local: one more TLS module would enlarge the table that the
// loader allocates for each thread, and so move the program's heap blocks.

#include <link.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "agent/core/chunk_writer.h"
#include "agent/core/system_call.h"
#include "agent/wire/wire.h"

/// Marks a function that stands in for the C library's.
#define MEMPROF_INTERPOSE extern "C" __attribute__((visibility("default")))

/// Marks a large table. Without those between them, the variables that every process touches share
/// a page or two, and each page fault costs a short process about half a percent of its time.
#define MEMPROF_LARGE [[gnu::section(".bss.large")]]

namespace memprof::agent {

struct Habits;

struct Thread {
  uint32_t tid = 0;  ///< In the recorder's namespace; system calls want gettid().
  /// The thread's own stack is within [stack_top - stack_bytes, stack_top).
  uintptr_t stack_top = 0;
  size_t stack_bytes = 0;
  bool busy = false;     ///< Inside a hook, where further calls are the allocator's own.
  bool sending = false;  ///< Inside `send`.
  ChunkWriter heap;
  ChunkWriter messages;
  uint64_t fork_token = 0;  ///< Not 0 during fork().
  uint64_t fork_ns = 0;
  uint64_t walks = 0;
  Habits* habits = nullptr;  ///< Once the thread has walked its stack often.
  uint32_t last_origin = 0;
  const void* last_block = nullptr;  ///< The one that it allocated last.
  int exit_rounds = 0;
  size_t stack_allowance = 0;  ///< What the thread was created with, or 0 if that is unknown.
  void* routine = nullptr;
  void* argument = nullptr;
  /// For agent/remedies: the offsets between which the thread has fresh blocks in each lane.
  static constexpr size_t kPoolLanes = 64;
  std::array<std::array<uint32_t, 2>, kPoolLanes> pool_runs = {};
  /// For agent/ticks. Zero when the thread starts, and copied by fork.
  alignas(64) std::byte sampling[256] = {};
};

// All of these are safe in a signal handler, and leave errno alone.

/// Whether a recorder is listening. It can turn false at any moment, and then stays so.
bool is_active();
const wire::Settings& settings();
/// In the recorder's namespace.
uint32_t process_id();
/// Null in a thread that the agent has not met, or has taken leave of.
Thread* current_thread();

/// Sends `head` and then `tail` as one message of at most wire::kMaxMessageBytes. It may interrupt
/// any of the agent's code, itself included. False, and counted, if there is no room.
bool send(uint32_t kind, std::span<const std::byte> head, std::span<const std::byte> tail = {});
void send_mapping(const wire::MappingMessage& mapping, std::string_view path);

/// dlopen with RTLD_LOCAL, leaving the program's heap alone. Only from sampling::on_process_start.
const link_map* open_library(const char* name);

/// How much memory the agent may take for what it can do without. Unlimited unless the process is.
uint64_t spare_bytes();
/// Zeroed memory of the agent's own, or null.
void* map_private(size_t bytes);
void unmap_private(void* memory, size_t bytes);

/// Gives the result of a raw system call as the C library would.
inline long with_errno(long result) {
  constexpr long kLastError = 4095;
  if (result >= 0 || result < -kLastError) return result;
  errno = static_cast<int>(-result);
  return -1;
}

}  // namespace memprof::agent
