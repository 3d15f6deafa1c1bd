#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/names.h"
#include "record/heap/process.h"

namespace memprof::record {

/// A call stack that allocated blocks.
struct BlockOrigin {
  Site::Kind kind = Site::Kind::kHeap;
  uint32_t pid = 0;
  uint32_t wire_id = 0;
  std::vector<uint64_t> stack;  ///< Return addresses, innermost first. For kThreadLocal, one
                                ///< address in the module that owns the block.
  std::string name;             ///< For kAnnotated.
  uint64_t blocks = 0;          ///< So far.
  uint64_t bytes = 0;
};

/// Some of one thread's heap events, in order.
struct HeapRun {
  uint32_t pid = 0;
  uint32_t tid = 0;
  uint64_t sequence = 0;    ///< Orders a thread's runs where stamps are equal.
  uint64_t last_ticks = 0;  ///< No true event is later.
  std::vector<uint64_t> words;
};

/// Replays the heap events of every thread and process in the order of their stamps. At the first
/// that no agent would write, it gives up for good, and knows of no block.
class HeapHistory {
 public:
  void add(HeapRun run);
  /// Applies the events up to and including that moment.
  void advance(uint64_t ticks);

  /// A process has a new address space, or is a new process with an old pid.
  void reset(uint32_t pid);
  void give_up();
  bool has_given_up() const { return given_up_; }
  /// Of the block that was allocated last.
  uint64_t last_serial() const { return serial_; }
  /// The blocks that went to a nursery, and did not leave it alive.
  uint64_t unfollowed_blocks() const {
    return skipped_blocks_ - std::min(skipped_blocks_, survivors_);
  }

  std::optional<Block> block_at(uint32_t pid, uint64_t address);
  /// Null if nothing is known of it.
  const ProcessHeap* find(uint32_t pid) const;
  std::span<const BlockOrigin> origins() const { return origins_; }

 private:
  struct Waiting {
    HeapRun run;
    size_t position = 0;
    uint64_t arrival = 0;
  };
  struct Head {
    uint64_t ticks = 0;
    std::unique_ptr<Waiting> waiting;
    bool is_before(const Head& other) const;
  };
  /// For the pids that share a slot of wire::Header::doubts.
  struct Doubt {
    uint32_t open = 0;
    uint8_t width = 0;
  };

  void sink_first();
  /// Applies the first of `words`' events. Returns its length, or 0 if it is malformed.
  size_t apply(const HeapRun& run, std::span<const uint64_t> words);
  size_t apply_rare(const HeapRun& run, std::span<const uint64_t> words);
  size_t define_origin(uint32_t pid, std::span<const uint64_t> words);
  /// Adds `count` blocks of that size in all to their origin's totals.
  Block count_blocks(uint64_t start, uint64_t extent, uint64_t count);
  ProcessHeap& process(uint32_t pid);
  void begin_fork(uint32_t pid, uint64_t token);
  void end_doubt(uint32_t pid);

  std::vector<Head> heads_;  ///< A binary heap, earliest first.
  uint64_t arrivals_ = 0;
  HashMap<uint32_t, std::unique_ptr<ProcessHeap>> processes_;
  uint32_t last_pid_ = 0;
  ProcessHeap* last_process_ = nullptr;
  std::map<uint64_t, ProcessHeap> forks_;  ///< By token, until the child speaks.
  std::array<Doubt, wire::kDoubtSlots> doubts_;
  std::vector<BlockOrigin> origins_;
  std::vector<OriginId> origin_by_wire_id_;
  uint64_t serial_ = 0;
  uint64_t skipped_blocks_ = 0;
  uint64_t survivors_ = 0;
  bool given_up_ = false;
};

}  // namespace memprof::record
