#include "agent/core/ring.h"

#include <bit>
#include <csignal>
#include <cstring>

#include "agent/core/process.h"

namespace memprof::agent {
namespace {

/// A backlog may mean that the recorder was killed. If so, every process stops writing.
void check_on_recorder() {
  const KeepErrno keep;
  if (!process.in_other_namespace && ::kill(static_cast<pid_t>(settings().recorder_pid), 0) != 0 &&
      errno == ESRCH) {
    process.shared.header->finished.store(1);
  }
}

/// The index of a chunk that is now the caller's, or Layout::chunk_count.
size_t claim_chunk() {
  const wire::Layout& shared = process.shared;
  for (size_t word = 0; word < shared.chunk_count / 64; ++word) {
    std::atomic<uint64_t>& claimed = shared.header->claimed[word];
    for (uint64_t bits = claimed.load(std::memory_order_relaxed); ~bits != 0;) {
      const int bit = std::countr_one(bits);
      if (!claimed.compare_exchange_weak(bits, bits | uint64_t{1} << bit)) continue;
      if (bit == 63) check_on_recorder();
      return word * 64 + bit;
    }
  }
  return shared.chunk_count;
}

bool write_message(Ring& ring, uint32_t tid, uint32_t kind, std::span<const std::byte> head,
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

void Ring::close() {
  if (state_ != nullptr) state_->closed.store(1, std::memory_order_release);
  state_ = nullptr;
  room_ = 0;
}

bool Ring::renew(wire::Channel channel, uint32_t tid) {
  close();
  const wire::Layout& shared = process.shared;
  if (!is_active()) {
    process.mode->store(Mode::kOff);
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
  state_->used_words.store(0, std::memory_order_relaxed);
  state_->closed.store(0, std::memory_order_relaxed);
  state_->pid.store(process.pid, std::memory_order_relaxed);
  state_->tid.store(tid, std::memory_order_relaxed);
  state_->image.store(process.image, std::memory_order_relaxed);
  state_->sequence.store(shared.header->sequence.fetch_add(1), std::memory_order_relaxed);
  state_->channel.store(channel, std::memory_order_release);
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
    Ring once;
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
