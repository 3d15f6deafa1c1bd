#include "agent/core/chunk_writer.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "agent/core/process.h"

namespace memprof::agent {
namespace {

/// A backlog may mean that the recorder was killed. If so, every process stops writing.
void check_on_recorder() {
  if (!process.in_other_namespace && system_call(SYS_kill, settings().recorder_pid, 0) == -ESRCH) {
    process.shared.header->finished.store(1);
  }
}

/// This process has unmapped the chunks from here on.
constinit std::atomic<size_t> chunk_limit = wire::kMaxChunks;

/// The index of a chunk that is now the caller's, or SharedMemory::chunk_count.
size_t claim_chunk() {
  const wire::SharedMemory& shared = process.shared;
  for (size_t word = 0; word < std::min(shared.chunk_count, chunk_limit.load()) / 64; ++word) {
    std::atomic<uint64_t>& claimed = shared.header->claimed[word];
    for (uint64_t bits = claimed.load(std::memory_order_relaxed); ~bits != 0;) {
      const int bit = std::countr_one(bits);
      if (!claimed.compare_exchange_weak(bits, bits | uint64_t{1} << bit)) continue;
      // Either `keep_chunks` sees this claim, or this sees its new limit.
      if (word >= chunk_limit.load() / 64) {
        claimed.fetch_and(~(uint64_t{1} << bit));
        return shared.chunk_count;
      }
      if (bit == 63) check_on_recorder();
      return word * 64 + bit;
    }
  }
  return shared.chunk_count;
}

/// Whether one of this process's threads may yet write to a chunk.
bool may_be_ours(size_t index) {
  if ((process.shared.header->claimed[index / 64].load() >> index % 64 & 1) == 0) return false;
  const wire::ChunkState& state = process.shared.state(index);
  return state.channel == wire::Channel::kNone || (state.pid == process.pid && state.closed == 0);
}

void unmap_whole_pages(const void* start, const void* end) {
  const uint64_t page = arch::page_bytes();
  const uint64_t from = (reinterpret_cast<uintptr_t>(start) + page - 1) & -page;
  const uint64_t to = reinterpret_cast<uintptr_t>(end) & -page;
  if (from < to) system_call(SYS_munmap, from, to - from);
}

/// Tells the recorder whose a claimed chunk is, and returns its place in the order of chunks.
uint64_t announce_chunk(wire::ChunkState& state, wire::Channel channel, uint32_t tid) {
  const uint64_t sequence = process.shared.header->sequence.fetch_add(1);
  state.used_words.store(0, std::memory_order_relaxed);
  state.closed.store(0, std::memory_order_relaxed);
  state.pid.store(process.pid, std::memory_order_relaxed);
  state.tid.store(tid, std::memory_order_relaxed);
  state.image.store(process.image, std::memory_order_relaxed);
  state.sequence.store(sequence, std::memory_order_relaxed);
  state.channel.store(channel, std::memory_order_release);
  return sequence;
}

bool write_message(ChunkWriter& ring, uint32_t tid, uint32_t kind, std::span<const std::byte> head,
                   std::span<const std::byte> tail) {
  const size_t bytes = head.size() + tail.size();
  if (bytes > wire::kMaxMessageBytes || tid == 0) return false;
  const size_t words = 1 + (bytes + 7) / 8;
  uint64_t* out = ring.reserve(words, wire::Channel::kMessages, tid);
  if (out == nullptr) return false;
  out[0] = uint64_t{bytes} << 32 | kind;
  auto* payload = reinterpret_cast<std::byte*>(out + 1);
  if (!head.empty()) std::memcpy(payload, head.data(), head.size());
  if (!tail.empty()) std::memcpy(payload + head.size(), tail.data(), tail.size());
  ring.commit(words);
  return true;
}

}  // namespace

void keep_chunks(size_t count) {
  const wire::SharedMemory& shared = process.shared;
  count = count / 64 * 64;
  size_t end = chunk_limit.load();
  while (count < end && !chunk_limit.compare_exchange_weak(end, count)) {
  }
  end = std::min(end, shared.chunk_count);
  bool is_strange_nursery = false;
  for (size_t start = count, index = count; index <= end; ++index) {
    // A nursery's first chunk speaks for the others.
    if (index < end && index % wire::Nursery::kChunks == 0) {
      is_strange_nursery =
          shared.state(index).channel == wire::Channel::kNursery && !may_be_ours(index);
    }
    if (index < end && (is_strange_nursery || !may_be_ours(index))) continue;
    unmap_whole_pages(shared.words(start), shared.words(index));
    unmap_whole_pages(&shared.state(start), &shared.state(index));
    start = index + 1;
  }
}

std::span<uint64_t> claim_nursery(uint64_t& sequence) {
  const wire::SharedMemory& shared = process.shared;
  const size_t words = std::min(shared.chunk_count, chunk_limit.load()) / 64;
  // The lower half is left for rings.
  for (size_t word = (words + 1) / 2; word < words; ++word) {
    std::atomic<uint64_t>& claimed = shared.header->claimed[word];
    uint64_t none = 0;
    if (claimed.load() != 0 || !claimed.compare_exchange_strong(none, ~uint64_t{0})) continue;
    if (word >= chunk_limit.load() / 64) {
      claimed = 0;
      break;
    }
    const size_t first = word * wire::Nursery::kChunks;
    const std::span memory(shared.words(first), wire::Nursery::kChunks * wire::kChunkWords);
    std::ranges::fill(memory, 0);
    sequence = announce_chunk(shared.state(first), wire::Channel::kNursery, 0);
    return memory;
  }
  return {};
}

void ChunkWriter::close() {
  if (state_ != nullptr) state_->closed.store(1, std::memory_order_release);
  state_ = nullptr;
  room_ = 0;
}

bool ChunkWriter::renew(wire::Channel channel, uint32_t tid) {
  close();
  const wire::SharedMemory& shared = process.shared;
  if (!is_active()) {
    process.own->mode.store(Mode::kOff);
    return false;
  }
  const uint64_t drains = shared.header->drains.load();
  if (drains == full_at_drain_) return false;
  const size_t index = claim_chunk();
  if (index == shared.chunk_count) {
    full_at_drain_ = drains;
    check_on_recorder();
    return false;
  }
  state_ = &shared.state(index);
  next_ = shared.words(index);
  room_ = wire::kChunkWords;
  announce_chunk(*state_, channel, tid);
  return true;
}

bool send(uint32_t kind, std::span<const std::byte> head, std::span<const std::byte> tail) {
  if (!is_active()) return false;
  Thread* thread = thread_if_met();
  bool sent = false;
  if (thread != nullptr && !thread->sending) {
    thread->sending = true;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    sent = write_message(thread->messages, thread->tid, kind, head, tail);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    thread->sending = false;
  } else {
    ChunkWriter once;
    sent = write_message(once, find_tid(), kind, head, tail);
    once.close();
  }
  if (!sent) process.shared.header->lost_messages.fetch_add(1, std::memory_order_relaxed);
  return sent;
}

void send_mapping(const wire::MappingMessage& mapping, std::string_view path) {
  send(wire::kMappingMessage, std::as_bytes(std::span(&mapping, 1)),
       std::as_bytes(std::span(path)));
}

}  // namespace memprof::agent
