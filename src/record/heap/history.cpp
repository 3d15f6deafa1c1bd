#include "record/heap/history.h"

#include <algorithm>
#include <cstring>
#include <tuple>

#include "arch/host.h"

namespace memprof::record {
namespace {

/// Forks that failed, or whose child died at once, are never claimed.
constexpr size_t kMaxUnclaimedForks = 4096;
/// No address, even with a tag in its top byte, is so high that a size could wrap around.
constexpr uint64_t kMaxBlockStart = ~uint64_t{0} - (~uint64_t{0} >> wire::kOriginBits) - 1;

static_assert(static_cast<int>(wire::OriginKind::kMapping) ==
                  static_cast<int>(Site::Kind::kMapping) &&
              static_cast<int>(wire::OriginKind::kThreadLocal) ==
                  static_cast<int>(Site::Kind::kThreadLocal));

wire::HeapEvent kind_of_stamp(uint64_t stamp) {
  return static_cast<wire::HeapEvent>(stamp & 0xff);
}

/// The words of an event with its stamp, at the least. More than any run has, if it is unknown.
size_t words_in(wire::HeapEvent kind) {
  switch (kind) {
    case wire::HeapEvent::kStart:
    case wire::HeapEvent::kThreadExit:
    case wire::HeapEvent::kAbandon:
    case wire::HeapEvent::kGone:
    case wire::HeapEvent::kDoubtEnds:
      return 1;
    case wire::HeapEvent::kFree:
    case wire::HeapEvent::kUnname:
    case wire::HeapEvent::kForking:
    case wire::HeapEvent::kForked:
    case wire::HeapEvent::kThread:
    case wire::HeapEvent::kPause:
    case wire::HeapEvent::kNursery:
    case wire::HeapEvent::kDoubtBegins:
      return 2;
    case wire::HeapEvent::kAllocate:
    case wire::HeapEvent::kMap:
    case wire::HeapEvent::kUnmap:
    case wire::HeapEvent::kName:
    case wire::HeapEvent::kThreadLocal:
    case wire::HeapEvent::kCount:
      return 3;
    case wire::HeapEvent::kSurvive:
    case wire::HeapEvent::kBequeath:
    case wire::HeapEvent::kOrigin:
      return 4;
  }
  return SIZE_MAX;
}

}  // namespace

bool HeapHistory::Head::is_before(const Head& other) const {
  if (ticks != other.ticks) [[likely]] {
    return ticks < other.ticks;
  }
  return std::tie(waiting->run.sequence, waiting->arrival) <
         std::tie(other.waiting->run.sequence, other.waiting->arrival);
}

void HeapHistory::add(HeapRun run) {
  if (run.words.empty() || given_up_) return;
  const uint64_t ticks = run.words[0] >> wire::kKindBits;
  if (ticks > run.last_ticks) return give_up();
  heads_.push_back({ticks, std::make_unique<Waiting>(Waiting{std::move(run), 0, ++arrivals_})});
  for (size_t i = heads_.size() - 1; i > 0 && heads_[i].is_before(heads_[(i - 1) / 2]);) {
    std::swap(heads_[i], heads_[(i - 1) / 2]);
    i = (i - 1) / 2;
  }
}

// Unlike a pop and a push, this stops after a level or two when a few threads take turns.
void HeapHistory::sink_first() {
  for (size_t i = 0, child = 1; child < heads_.size(); i = child, child = 2 * i + 1) {
    if (child + 1 < heads_.size() && heads_[child + 1].is_before(heads_[child])) ++child;
    if (!heads_[child].is_before(heads_[i])) return;
    std::swap(heads_[i], heads_[child]);
  }
}

void HeapHistory::advance(uint64_t ticks) {
  while (!heads_.empty() && heads_[0].ticks <= ticks) {
    Waiting& first = *heads_[0].waiting;
    uint64_t until = std::min(ticks, first.run.last_ticks);
    for (size_t i = 1; i < std::min<size_t>(heads_.size(), 3); ++i) {
      until = std::min(until, heads_[i].ticks);
    }
    std::span<const uint64_t> rest = std::span(first.run.words).subspan(first.position);
    do {
      const size_t length = apply(first.run, rest);
      if (length == 0) return give_up();
      rest = rest.subspan(length);
    } while (!rest.empty() && rest[0] >> wire::kKindBits < until);

    if (rest.empty()) {
      std::swap(heads_.front(), heads_.back());
      heads_.pop_back();
    } else {
      first.position = first.run.words.size() - rest.size();
      heads_[0].ticks = rest[0] >> wire::kKindBits;
      if (heads_[0].ticks > first.run.last_ticks) return give_up();
    }
    sink_first();
  }
}

inline Block HeapHistory::count_blocks(uint64_t start, uint64_t extent, uint64_t count) {
  const uint64_t size = extent >> wire::kOriginBits;
  const uint64_t wire_id = extent - (size << wire::kOriginBits);
  const OriginId id = wire_id < origin_by_wire_id_.size() ? origin_by_wire_id_[wire_id] : kNoOrigin;
  if (id != kNoOrigin && count != 0) {
    origins_[id].blocks += count;
    origins_[id].bytes += size;
  }
  return {std::min(start, kMaxBlockStart), size, ++serial_, id};
}

inline ProcessHeap& HeapHistory::process(uint32_t pid) {
  if (last_process_ == nullptr || last_pid_ != pid) [[unlikely]] {
    std::unique_ptr<ProcessHeap>& found = processes_[pid];
    if (found == nullptr) found = std::make_unique<ProcessHeap>();
    last_pid_ = pid;
    last_process_ = found.get();
  }
  return *last_process_;
}

inline size_t HeapHistory::apply(const HeapRun& run, std::span<const uint64_t> words) {
  const wire::HeapEvent kind = kind_of_stamp(words[0]);
  if (kind == wire::HeapEvent::kAllocate && words.size() >= 3) {
    const Block block = count_blocks(arch::without_tag(words[1]), words[2], 1);
    if (block.size != 0) process(run.pid).allocate(block);
    return 3;
  }
  if (kind == wire::HeapEvent::kFree && words.size() >= 2) {
    process(run.pid).release(arch::without_tag(words[1]));
    return 2;
  }
  return apply_rare(run, words);
}

size_t HeapHistory::apply_rare(const HeapRun& run, std::span<const uint64_t> words) {
  const wire::HeapEvent kind = kind_of_stamp(words[0]);
  if (words.size() < words_in(kind)) return 0;
  switch (kind) {
    case wire::HeapEvent::kMap:
    case wire::HeapEvent::kName:
    case wire::HeapEvent::kThreadLocal: {
      const Block block = count_blocks(arch::without_tag(words[1]), words[2], 1);
      if (block.size == 0) break;
      if (kind == wire::HeapEvent::kMap) process(run.pid).map(block);
      if (kind == wire::HeapEvent::kName) process(run.pid).name(block);
      if (kind == wire::HeapEvent::kThreadLocal) process(run.pid).add_thread_local(run.tid, block);
      break;
    }
    case wire::HeapEvent::kNursery:
      process(run.pid).nursery = words[1];
      break;
    case wire::HeapEvent::kCount:
      count_blocks(0, words[2], words[1]);
      skipped_blocks_ += words[1];
      break;
    case wire::HeapEvent::kSurvive: {
      // A nursery outlives the program that filled it, when that calls exec or ends.
      const ProcessHeap* heap = find(run.pid);
      if (heap == nullptr || heap->nursery != words[3]) break;
      const Block block = count_blocks(words[1], words[2], 0);
      if (block.size != 0) process(run.pid).allocate(block);
      ++survivors_;
      break;
    }
    case wire::HeapEvent::kBequeath: {
      const Block block = count_blocks(words[1], words[2], 0);
      const auto child = forks_.find(words[3]);
      if (child != forks_.end() && block.size != 0) child->second.allocate(block);
      break;
    }
    case wire::HeapEvent::kUnmap:
      process(run.pid).unmap(words[1], words[1] + words[2]);
      break;
    case wire::HeapEvent::kUnname:
      process(run.pid).unname(arch::without_tag(words[1]));
      break;
    case wire::HeapEvent::kOrigin:
      return define_origin(run.pid, words);
    case wire::HeapEvent::kStart:
    case wire::HeapEvent::kGone:
      reset(run.pid);
      break;
    case wire::HeapEvent::kForking:
      begin_fork(run.pid, words[1]);
      break;
    case wire::HeapEvent::kForked: {
      auto fork = forks_.extract(words[1]);
      process(run.pid) = fork ? std::move(fork.mapped()) : ProcessHeap();
      break;
    }
    case wire::HeapEvent::kThread:
      process(run.pid).start_thread(run.tid, words[1]);
      break;
    case wire::HeapEvent::kThreadExit:
      process(run.pid).end_thread(run.tid);
      break;
    case wire::HeapEvent::kPause:
      process(run.pid).paused = words[1] != 0;
      break;
    case wire::HeapEvent::kAbandon:
      // Other threads may yet report a few blocks. The end of a pause may go unreported.
      process(run.pid).doubt(wire::kDoubtAll, UINT64_MAX);
      process(run.pid).paused = false;
      break;
    case wire::HeapEvent::kDoubtBegins: {
      Doubt& doubt = doubts_[run.pid % wire::kDoubtSlots];
      doubt = {doubt.open + 1, std::max(doubt.width, static_cast<uint8_t>(words[1]))};
      break;
    }
    case wire::HeapEvent::kDoubtEnds:
      end_doubt(run.pid);
      break;
    case wire::HeapEvent::kAllocate:
    case wire::HeapEvent::kFree:
      return 0;
  }
  return words_in(kind);
}

size_t HeapHistory::define_origin(uint32_t pid, std::span<const uint64_t> words) {
  const uint64_t wire_id = words[1];
  const uint64_t count = words[3];
  if (wire_id == 0 || wire_id >> wire::kOriginBits != 0 || origins_.size() >> wire::kOriginBits ||
      words[2] > static_cast<uint64_t>(wire::OriginKind::kThreadLocal) ||
      count > std::min(wire::kMaxFrames, words.size() - 4)) {
    return 0;
  }
  BlockOrigin origin = {.kind = static_cast<Site::Kind>(words[2]),
                        .pid = pid,
                        .wire_id = static_cast<uint32_t>(wire_id)};
  if (origin.kind == Site::Kind::kAnnotated) {
    const auto* text = reinterpret_cast<const char*>(words.data() + 4);
    origin.name.assign(text, ::strnlen(text, count * sizeof(uint64_t)));
  } else {
    if (count == 0) return 0;
    origin.stack.assign(words.data() + 4, words.data() + 4 + count);
  }
  if (wire_id >= origin_by_wire_id_.size()) origin_by_wire_id_.resize(wire_id + 1, kNoOrigin);
  origin_by_wire_id_[wire_id] = static_cast<OriginId>(origins_.size());
  origins_.push_back(std::move(origin));
  return 4 + count;
}

void HeapHistory::begin_fork(uint32_t pid, uint64_t token) {
  ProcessHeap& child = forks_[token] = process(pid).fork();
  const Doubt& doubt = doubts_[pid % wire::kDoubtSlots];
  if (doubt.open != 0) child.doubt(doubt.width, serial_ + 1);
  if (forks_.size() > kMaxUnclaimedForks) forks_.erase(forks_.begin());
}

void HeapHistory::end_doubt(uint32_t pid) {
  Doubt& doubt = doubts_[pid % wire::kDoubtSlots];
  if (doubt.open == 0) return;
  if (--doubt.open != 0) return;
  for (const auto& [other, heap] : processes_) {
    if ((other - pid) % wire::kDoubtSlots == 0) heap->doubt(doubt.width, serial_ + 1);
  }
  doubt = {};
}

void HeapHistory::reset(uint32_t pid) {
  processes_.erase(pid);
  last_process_ = nullptr;
}

void HeapHistory::give_up() {
  given_up_ = true;
  heads_.clear();
  processes_.clear();
  forks_.clear();
  last_process_ = nullptr;
}

std::optional<Block> HeapHistory::block_at(uint32_t pid, uint64_t address) {
  const auto found = processes_.find(pid);
  if (found == processes_.end()) return std::nullopt;
  return found->second->block_at(address, doubts_[pid % wire::kDoubtSlots].width);
}

const ProcessHeap* HeapHistory::find(uint32_t pid) const {
  const auto found = processes_.find(pid);
  return found == processes_.end() ? nullptr : found->second.get();
}

}  // namespace memprof::record
