#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "base/clock.h"
#include "base/error.h"
#include "formats/memprof/file.h"
#include "fuzz/targets.h"
#include "record/sources/agent_reader.h"

namespace memprof::fuzz {
namespace {

/// What the program or the recorder does next, and the numbers that it takes.
enum RingStep : uint8_t {
  kWriteHeap = 1,  ///< chunk, words...
  kWriteMessage,   ///< chunk, kind, words... A first word of 0 becomes the time.
  kScribble,       ///< index of a word in the header or the chunks' states, value
  kDrain,          ///< the ticks to advance to
  kReclaim,        ///< a bit for each tid that is alive
  kTouch,          ///< pid, address
  kLose,           ///< slot, doubt
};

class RingRig {
 public:
  RingRig() {
    messages_.keep_samples_from(0);
    for (size_t i = 0; i < kChunks; ++i) new (&shared_.state(i)) wire::ChunkState{};
  }

  void take(const Step& step) {
    std::vector<uint64_t> numbers = step.numbers(step.kind == kWriteMessage ? 3 : 2);
    const uint64_t first = numbers[0];
    const uint64_t second = numbers[1];
    if (step.kind == kWriteHeap) {
      write(first, wire::Channel::kHeap, std::span(numbers).subspan(1));
    } else if (step.kind == kWriteMessage) {
      numbers[1] += (numbers.size() - 2) * sizeof(uint64_t) << 32;
      if (numbers[2] == 0) numbers[2] = monotonic_ns();
      write(first, wire::Channel::kMessages, std::span(numbers).subspan(1));
    } else if (step.kind == kScribble) {
      auto* const words = static_cast<uint64_t*>(memory_.get());
      words[first % (shared_.words(0) - words)] = second;
    } else if (step.kind == kDrain) {
      reader_.drain([] { return kNowTicks; }, delivery_);
      if (delivery_.heap.damaged) heaps_.give_up();
      for (record::HeapRun& run : std::exchange(delivery_.heap.runs, {}))
        heaps_.add(std::move(run));
      heaps_.advance(first);
    } else if (step.kind == kReclaim) {
      reader_.reclaim([&](uint32_t, uint32_t tid) { return first >> tid % 64 & 1; }, kNowTicks,
                      delivery_.heap);
    } else if (step.kind == kTouch) {
      touch({.pid = first, .tid = first, .flags = kHasAddress, .addr = second});
    } else if (step.kind == kLose) {
      ++shared_.header->lost_heap_events;
      shared_.header->doubts[first % wire::kDoubtSlots] = second;
    }
  }

  Fd finish() {
    Fd file = memory_file();
    formats::MemprofWriter writer(file.get(), "input");
    Run run = {.lost_heap_events = reader_.lost_heap_events(), .heap_tracked = true};
    messages_.describe(run, reader_.lost_messages());
    writer.write_run(run);
    for (const Observation& seen : delivery_.observations) {
      if (const auto* raw = std::get_if<RawSample>(&seen)) batch_.push(raw->sample, raw->callers);
      if (const auto* task = std::get_if<TaskEvent>(&seen)) writer.write_processes({task, 1}, {});
      if (const auto* map = std::get_if<Mapping>(&seen)) writer.write_processes({}, {map, 1});
    }
    Names names;
    for (const record::BlockOrigin& origin : heaps_.origins()) {
      const auto id = static_cast<SiteId>(names.sites.size() + 1);
      names.sites.push_back({id, origin.kind, {}, origin.name, {}, 0, origin.blocks, origin.bytes});
    }
    writer.write_names(names);
    writer.write_samples(batch_);
    writer.finish();
    return file;
  }

 private:
  static constexpr size_t kChunks = 64;
  static constexpr uint64_t kNowTicks = 1000;

  /// As the agent would, if nothing had been scribbled.
  void write(uint64_t chunk, wire::Channel channel, std::span<const uint64_t> words) {
    const auto index = static_cast<uint32_t>(chunk % kChunks);
    wire::ChunkState& state = shared_.state(index);
    if (state.channel == wire::Channel::kNone) {
      new (&state) wire::ChunkState{channel, 0, 0, 1 + index % 4, 1 + index, ++sequence_};
      shared_.header->claimed[0] |= uint64_t{1} << index;
    }
    if (state.used_words + words.size() > wire::kChunkWords) return;
    std::ranges::copy(words, shared_.words(index) + state.used_words);
    state.used_words += static_cast<uint32_t>(words.size());
  }

  void touch(Sample sample) {
    if (const auto block = heaps_.block_at(static_cast<uint32_t>(sample.pid), sample.addr)) {
      sample.block_offset = sample.addr - block->start;
      if (block->origin >= heaps_.origins().size() || sample.block_offset >= block->size) {
        throw std::logic_error("the block has no origin, or does not hold the address");
      }
      sample.site = block->origin + 1;
      sample.block_size = block->size;
      sample.block_serial = block->serial;
    }
    batch_.push(sample);
  }

  std::unique_ptr<void, decltype(&std::free)> memory_{
      std::aligned_alloc(64, wire::SharedMemory::bytes(kChunks)), std::free};
  wire::SharedMemory shared_ = {new (memory_.get()) wire::Header{}, kChunks};
  record::HeapHistory heaps_;
  record::AgentMessages messages_{true};
  record::AgentReader reader_{shared_, messages_};
  record::Delivery delivery_;
  Batch batch_;
  uint64_t sequence_ = 0;
};

}  // namespace

void agent_ring(std::string_view bytes, uint64_t question) {
  RingRig rig;
  for (const Step& step : steps_of(bytes)) rig.take(step);
  ask(profile_of(formats::open_memprof_file(rig.finish(), "input")), question);
}

}  // namespace memprof::fuzz
