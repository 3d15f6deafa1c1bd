#include "record/sources/agent_reader.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "record/sources/nursery_sweep.h"

namespace memprof::record {
namespace {

/// How far another CPU's clock may be ahead before a stamp counts as damage: a second or so.
constexpr uint64_t kClockSlackTicks = uint64_t{1} << 31;
/// More losses than any run could have mean that the counter was overwritten.
constexpr uint64_t kMaxPlausibleLosses = uint64_t{1} << 44;

/// A heap event that the recorder adds to the agent's.
HeapRun own_event(uint32_t pid, std::vector<uint64_t> words) {
  return {.pid = pid, .last_ticks = UINT64_MAX, .words = std::move(words)};
}

}  // namespace

AgentReader::AgentReader(wire::SharedMemory shared, AgentMessages& messages)
    : shared_(shared), cookie_(shared.header->settings.cookie), messages_(messages) {}

void AgentReader::drain(const std::function<uint64_t()>& read_ticks, Delivery& out) {
  wire::Header& header = *shared_.header;
  if (header.settings.cookie != cookie_) is_damaged_ = true;
  take_losses(read_ticks, out.heap);
  fresh_.clear();
  for (size_t word = 0; word < shared_.chunk_count / 64; ++word) {
    for (uint64_t bits = header.claimed[word].load(); bits != 0; bits &= bits - 1) {
      inspect(word * 64 + std::countr_zero(bits));
    }
  }
  std::ranges::sort(fresh_, {}, [&](const Fresh& fresh) { return cursors_[fresh.index].sequence; });
  const uint64_t last_ticks = read_ticks() + kClockSlackTicks;
  for (const Fresh& fresh : fresh_) take(fresh, last_ticks, out);
  header.drains.fetch_add(1);
  out.heap.damaged = is_damaged_;
}

void AgentReader::inspect(size_t index) {
  if (index >= cursors_.size()) cursors_.resize(index + 1);
  Cursor& cursor = cursors_[index];
  const wire::ChunkState& state = shared_.state(index);
  const wire::Channel channel = state.channel.load();
  if (cursor.channel == wire::Channel::kNone) {
    if (channel == wire::Channel::kNone) return;  // Claimed a moment ago.
    cursor = {channel, state.pid, state.tid, 0, state.sequence, state.image};
  }
  if (cursor.channel == wire::Channel::kNursery && index % wire::Nursery::kChunks == 0) {
    if (cursor.is_orphan) give_back(index, wire::Nursery::kChunks);
    return;
  }
  // In this order: once a chunk is closed, its length is final.
  const uint32_t closed = state.closed.load();
  const uint32_t used = state.used_words.load();
  if (channel != cursor.channel || closed > 1 || used < cursor.read_words ||
      used > wire::kChunkWords ||
      (channel != wire::Channel::kHeap && channel != wire::Channel::kMessages)) {
    is_damaged_ = true;
    fresh_.push_back({index, cursor.read_words, true});
  } else if (used != cursor.read_words || closed != 0 || cursor.is_orphan) {
    fresh_.push_back({index, used, closed != 0 || cursor.is_orphan});
  }
}

void AgentReader::take(const Fresh& fresh, uint64_t last_ticks, Delivery& out) {
  Cursor& cursor = cursors_[fresh.index];
  const uint64_t* chunk = shared_.words(fresh.index);
  std::vector<uint64_t> words(chunk + cursor.read_words, chunk + fresh.used_words);
  cursor.read_words = fresh.used_words;
  if (cursor.channel == wire::Channel::kHeap) {
    has_heap_events_ |= !words.empty();
    heap_pids_.insert(cursor.pid);
    out.heap.runs.push_back(
        {cursor.pid, cursor.tid, cursor.sequence, last_ticks, std::move(words)});
  } else {
    deliver(cursor, words, out.observations);
    if (cursor.thread_died) messages_.on_thread_gone(cursor.pid, cursor.tid, out.observations);
  }
  if (fresh.is_last) give_back(fresh.index, 1);
}

void AgentReader::give_back(size_t first, size_t count) {
  cursors_[first] = {};
  shared_.state(first).channel.store(wire::Channel::kNone);
  shared_.header->claimed[first / 64].fetch_and(~(~uint64_t{0} >> (64 - count) << first % 64));
}

void AgentReader::sweep_nurseries(const std::function<uint64_t()>& read_ticks, HeapNews& out) {
  for (size_t index = 0; index < cursors_.size(); index += wire::Nursery::kChunks) {
    const Cursor& cursor = cursors_[index];
    if (cursor.channel != wire::Channel::kNursery) continue;
    auto& nursery = *reinterpret_cast<wire::Nursery*>(shared_.words(index));
    out.runs.push_back(own_event(cursor.pid, sweep(nursery, cursor.sequence, read_ticks())));
  }
}

void AgentReader::deliver(const Cursor& from, std::span<const uint64_t> words,
                          std::vector<Observation>& out) {
  while (!words.empty()) {
    const size_t bytes = words[0] >> 32;
    const size_t length = 1 + (bytes + 7) / 8;
    if (length > words.size()) {
      is_damaged_ = true;
      return;
    }
    const std::string_view body(reinterpret_cast<const char*>(words.data() + 1), bytes);
    messages_.on_message({from.pid, from.tid, static_cast<uint32_t>(words[0]), body}, out);
    words = words.subspan(length);
  }
}

void AgentReader::take_losses(const std::function<uint64_t()>& read_ticks, HeapNews& out) {
  wire::Header& header = *shared_.header;
  const auto follow = [&](uint64_t& known, uint64_t counted) {
    const bool is_plausible = counted >= known && counted <= kMaxPlausibleLosses;
    if (is_plausible) known = counted;
    is_damaged_ |= !is_plausible;
  };
  follow(lost_heap_events_, header.lost_heap_events.load());
  follow(lost_messages_, header.lost_messages.load());
  if (lost_heap_events_ == 0) return;
  for (uint32_t slot = 0; slot < wire::kDoubtSlots; ++slot) {
    if (header.doubts[slot].load() == 0) continue;
    // A release that is lost after this exchange opens a new span of doubt.
    const uint64_t doubt = header.doubts[slot].exchange(0);
    const uint64_t now = read_ticks();
    const uint64_t first = std::min(doubt >> wire::kKindBits, now);
    out.runs.push_back(
        own_event(slot, {wire::stamp(first, wire::HeapEvent::kDoubtBegins), doubt & 0xff,
                         wire::stamp(now, wire::HeapEvent::kDoubtEnds)}));
  }
}

void AgentReader::reclaim(const std::function<bool(uint32_t, uint32_t)>& is_alive,
                          uint64_t now_ticks, HeapNews& out) {
  HashMap<uint32_t, uint64_t> newest_image;
  for (const Cursor& cursor : cursors_) {
    newest_image[cursor.pid] = std::max(newest_image[cursor.pid], cursor.image);
  }
  for (Cursor& cursor : cursors_) {
    if (cursor.channel == wire::Channel::kNone) continue;
    const bool is_replaced = cursor.image < newest_image[cursor.pid];
    cursor.thread_died = !is_replaced && !is_alive(cursor.pid, cursor.tid);
    cursor.is_orphan = is_replaced || cursor.thread_died;
  }
  std::erase_if(heap_pids_, [&](uint32_t pid) {
    if (is_alive(pid, 0)) return false;
    out.runs.push_back(own_event(pid, {wire::stamp(now_ticks, wire::HeapEvent::kGone)}));
    return true;
  });
}

}  // namespace memprof::record
