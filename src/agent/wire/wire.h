#pragma once

// The memory that the recorder shares with every process that it records.
//
//     | Header | ChunkState ... | chunk | chunk | ...
//
// A thread's ring is a succession of chunks. The thread claims the lowest free one, appends to it,
// closes it when it is full and claims another; the recorder copies out what is new and frees the
// closed ones. So a busy thread has all the room that idle ones do not need, and memory that no
// backlog ever reached is never touched. No step waits for another thread or process.

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "agent/wire/obstacle.h"
#include "arch/host.h"
#include "base/clock.h"
#include "model/remedies.h"

namespace memprof::wire {

/// "ID:COOKIE:DEPTH": the System V segment, Settings::cookie, and the recorder's `sandbox_depth`,
/// which the agent must know before it risks attaching.
inline constexpr char kLinkVariable[] = "MEMPROF_AGENT";
/// Changes with the layout.
inline constexpr uint64_t kMagic = 0x3530'746e'6761'706d;

inline constexpr size_t kChunkWords = 2048;
inline constexpr size_t kChunkBytes = kChunkWords * sizeof(uint64_t);
inline constexpr size_t kMaxChunks = 16384;
inline constexpr size_t kDoubtSlots = 1024;
inline constexpr size_t kLastFrameSlots = 1024;
inline constexpr size_t kAccounts = 256;
inline constexpr size_t kMaxFrames = 32;
inline constexpr size_t kMaxNameBytes = 128;
inline constexpr uint32_t kMaxOrigins = 1 << 22;

/// Written by the recorder before the program starts.
struct Settings {
  uint64_t magic = kMagic;
  uint64_t cookie = 0;
  uint64_t chunk_count = 0;  ///< A multiple of 64.
  uint64_t recorder_pid = 0;
  uint64_t pid_namespace = 0;  ///< The inode of the recorder's.
  uint64_t proc_device = 0;    ///< Of the recorder's /proc.
  uint64_t memory_limit = 0;   ///< The recorder's own, which the program inherits.
  uint64_t first_tick = 0;
  uint64_t ticks_per_us = 0;      ///< Roughly. With 0, following a block costs no credit.
  uint64_t sample_period_ns = 0;  ///< 0 unless the source is `signal`.
  uint64_t probe_period_ns = 0;   ///< 0 unless latencies are probed.
  bool probes_thriftily = false;  ///< Long runs have fewer probes, and very short ones none.
  bool callers = false;
  bool heap = false;
  bool deep_stacks = false;
  bool ticks_are_cycles = false;  ///< The time-stamp counter; otherwise CLOCK_MONOTONIC.
  bool marks_cpu_clocks = false;
  bool tries = false;  ///< The agent applies Header::trial, and reports nothing.
};

/// From the recorder: in that process, a stack need go no further than this return address, since
/// its function names the block whoever called it.
struct LastFrame {
  std::atomic<uint64_t> pid_and_origin;  ///< The origin in which it was seen is the low half.
  std::atomic<uint64_t> address;
};

/// The remedies that `try` asks for, and what came of them.
struct Trial {
  uint64_t rule_count = 0;
  std::array<RemedyRule, kMostRemedyRules> rules;
  std::atomic<bool> has_matched;     ///< The program allocated something that a rule is for.
  std::atomic<bool> has_applied;     ///< And the agent could do what the rule says.
  std::atomic<bool> has_new_malloc;  ///< A library in front of the C library serves malloc.
  std::atomic<uint64_t> work;        ///< All that the program has counted through annotate.h.
};

// Words that different parties write have cache lines of their own, and what every process uses is
// on the first page.
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding)
struct Header {
  Settings settings;
  alignas(64) std::atomic<uint64_t> drains;  ///< Rises whenever chunks may have been freed.
  std::atomic<uint64_t> finished;            ///< The recorder reads no more.
  alignas(64) std::atomic<uint64_t> sequence;
  std::atomic<uint64_t> origins;  ///< The last id that was given to a stack.
  std::atomic<uint64_t> probes;   ///< How many there have been.
  /// By a hash of a program's path: how many of its runs in a row have ended before any tick.
  std::array<std::atomic<uint8_t>, 512> brief_runs;
  /// How many were ever written. Each is at its number modulo the size, and may be missed.
  alignas(64) std::atomic<uint64_t> last_frames_written;
  alignas(64) std::array<std::atomic<uint64_t>, kMaxChunks / 64> claimed;  ///< A bit a chunk.
  /// From the recorder: how many samples have touched small blocks, by origin modulo the size.
  alignas(64) std::array<std::atomic<uint32_t>, kAccounts> touches;
  alignas(64) std::atomic<uint64_t> lost_heap_events;
  std::atomic<uint64_t> lost_messages;
  std::atomic<bool> has_lost_marks;
  /// By pid modulo the size: 0, or the stamp of the first release that was lost since the recorder
  /// last looked, with the bit width of the largest such block in place of the kind.
  std::array<std::atomic<uint64_t>, kDoubtSlots> doubts;
  std::array<LastFrame, kLastFrameSlots> last_frames;
  std::array<ObstacleReport, kObstacleCount> obstacles;
  alignas(64) Trial trial;
};

enum class Channel : uint32_t {
  kNone = 0,
  kHeap = 0x70616568,
  kMessages = 0x7367736d,
  kNursery = 0x7372756e
};

struct alignas(64) ChunkState {
  std::atomic<Channel> channel;  ///< Set last by the thread, and cleared by the recorder.
  std::atomic<uint32_t> used_words;
  std::atomic<uint32_t> closed;
  std::atomic<uint32_t> pid;  ///< In the recorder's namespace, as is `tid`.
  std::atomic<uint32_t> tid;
  std::atomic<uint64_t> sequence;  ///< Orders the chunks of a thread.
  std::atomic<uint64_t> image;     ///< Rises when the process calls exec.
};

/// Finds the parts of the shared memory.
struct SharedMemory {
  static constexpr size_t bytes(size_t chunk_count) {
    return sizeof(Header) + chunk_count * (sizeof(ChunkState) + kChunkBytes);
  }
  ChunkState& state(size_t index) const { return reinterpret_cast<ChunkState*>(header + 1)[index]; }
  uint64_t* words(size_t index) const {
    return reinterpret_cast<uint64_t*>(&state(chunk_count)) + index * kChunkWords;
  }

  Header* header = nullptr;
  size_t chunk_count = 0;
};

/// An event on Channel::kHeap is a stamp and then the words listed here. An extent is
/// `size << kOriginBits | origin`, where origin 0 is unknown.
enum class HeapEvent : uint8_t {
  kAllocate = 1,  ///< address, extent
  kFree,          ///< address
  kMap,           ///< address, extent
  kUnmap,         ///< address, size
  kName,          ///< address, extent
  kUnname,        ///< address
  kThreadLocal,   ///< address, extent
  kOrigin,        ///< id, OriginKind, count, then that many return addresses or words of a name
  kStart,         ///< (none) A new program image.
  kForking,       ///< token
  kForked,        ///< token, or 0 if the parent gave none
  kThread,        ///< thread pointer
  kThreadExit,    ///< (none)
  kPause,         ///< 1 to pause, 0 to resume
  kAbandon,       ///< (none) The agent no longer follows this heap, so no block has a name.
  kNursery,       ///< sequence. The process's nursery is the one with this ChunkState::sequence.
  kCount,         ///< count, extent. That many blocks, of that size in all, went to the nursery.
  kSurvive,       ///< address, extent, sequence. The block has left that nursery alive.
  kBequeath,      ///< address, extent, token. The block is in the nursery at that fork.
  // The recorder adds these itself, and most of kSurvive.
  kGone,         ///< (none) The process has ended.
  kDoubtBegins,  ///< bit width. From here to its end, releases of such blocks may be missing.
  kDoubtEnds,    ///< (none)
};

enum class OriginKind : uint8_t { kHeap = 0, kMapping, kAnnotated, kThreadLocal };

inline constexpr unsigned kOriginBits = 23;
inline constexpr unsigned kKindBits = 8;
/// As the bit width in a doubt: anything may be wrong, mappings and annotations too.
inline constexpr uint8_t kDoubtAll = 65;

constexpr uint64_t extent(uint64_t size, uint32_t origin) {
  return std::min(size, ~uint64_t{0} >> kOriginBits) << kOriginBits | origin;
}

/// `ticks` count from Settings::first_tick.
constexpr uint64_t stamp(uint64_t ticks, HeapEvent kind) {
  return ticks << kKindBits | static_cast<uint8_t>(kind);
}

/// The clock of heap events. An `ordered` reading waits for earlier loads, which costs more but
/// puts it after whatever another thread did to hand a block over.
inline uint64_t read_ticks(bool cycles, bool ordered) {
  if (!cycles) return monotonic_ns();
  if (ordered) arch::wait_for_loads();
  return arch::read_cycles();
}

/// A message on Channel::kMessages is the word `size_bytes << 32 | kind` and then its bytes,
/// padded to whole words.
inline constexpr size_t kMaxMessageBytes = (kChunkWords - 1) * sizeof(uint64_t);
inline constexpr uint32_t kMappingMessage = 1;
inline constexpr uint32_t kMarkMessage = 2;
/// Kinds from here on belong to agent/ticks.
inline constexpr uint32_t kFirstSamplingMessage = 16;

/// For kBegin, followed by the region's name.
struct MarkMessage {
  enum class Kind : uint64_t { kBegin, kEnd, kWork, kCpuClock };

  uint64_t time_ns = 0;
  uint64_t value = 0;  ///< The amount of work, or what the clock read.
  Kind kind = Kind::kBegin;
};

/// Followed by the path, which is empty if the range was unmapped.
struct MappingMessage {
  uint64_t time_ns = 0;
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t file_offset = 0;
  uint64_t device = 0;  ///< major << 32 | minor
  uint64_t inode = 0;
  uint32_t protection = 0;
  uint32_t shared = 0;
};

}  // namespace memprof::wire
