#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <span>
#include <vector>

#include "agent/wire/wire.h"
#include "record/sources/agent_messages.h"
#include "record/sources/live_source.h"

namespace memprof::record {

/// The reading end of the agent's rings. It works on plain memory and makes no system call. The
/// program can write anything there at any moment, so each word is read once, into private memory.
class AgentReader {
 public:
  /// `shared` has its settings written, and is otherwise zero.
  AgentReader(wire::SharedMemory shared, AgentMessages& messages);

  /// Takes all that is new. `read_ticks` is the heap events' clock.
  void drain(const std::function<uint64_t()>& read_ticks, Delivery& out);
  /// Takes the blocks that have stayed in the processes' nurseries since the last call. Call
  /// `drain` next.
  void sweep_nurseries(const std::function<uint64_t()>& read_ticks, HeapNews& out);
  /// Frees the chunks of threads that ended without closing them, and forgets ended processes.
  /// `is_alive` is asked of a pid and a tid, or with tid 0 of a whole process. Call `drain` next.
  void reclaim(const std::function<bool(uint32_t, uint32_t)>& is_alive, uint64_t now_ticks,
               HeapNews& out);

  /// How many chunks the last `drain` found something in.
  size_t busy_chunks() const { return fresh_.size(); }
  bool has_heap_events() const { return has_heap_events_; }
  uint64_t lost_heap_events() const { return lost_heap_events_; }
  uint64_t lost_messages() const { return lost_messages_; }

 private:
  /// The private record of a claimed chunk.
  struct Cursor {
    wire::Channel channel = wire::Channel::kNone;
    uint32_t pid = 0;
    uint32_t tid = 0;
    uint32_t read_words = 0;
    uint64_t sequence = 0;
    uint64_t image = 0;
    bool is_orphan = false;    ///< Nobody will write to it again.
    bool thread_died = false;  ///< As opposed to calling exec.
  };
  struct Fresh {
    size_t index = 0;
    uint32_t used_words = 0;
    bool is_last = false;
  };

  void inspect(size_t index);
  void take(const Fresh& fresh, uint64_t last_ticks, Delivery& out);
  void give_back(size_t first, size_t count);
  void deliver(const Cursor& from, std::span<const uint64_t> words, std::vector<Observation>& out);
  void take_losses(const std::function<uint64_t()>& read_ticks, HeapNews& out);

  wire::SharedMemory shared_;
  uint64_t cookie_;
  AgentMessages& messages_;
  std::vector<Cursor> cursors_;
  std::vector<Fresh> fresh_;
  std::set<uint32_t> heap_pids_;  ///< Have sent heap events, and are not known to have ended.
  bool has_heap_events_ = false;
  bool is_damaged_ = false;
  uint64_t lost_heap_events_ = 0;
  uint64_t lost_messages_ = 0;
};

}  // namespace memprof::record
