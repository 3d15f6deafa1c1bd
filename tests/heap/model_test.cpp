// The recorder's heaps against a naive model, and its reader against damaged memory.

#include <algorithm>
#include <cstdlib>
#include <map>
#include <random>

#include <gtest/gtest.h>

#include "record/sources/agent_reader.h"
#include "record/sources/nursery_sweep.h"

namespace memprof::record {
namespace {

using wire::HeapEvent;

/// The serial of the block that owns each 16 bytes, or 0.
struct NaiveHeap {
  static constexpr uint64_t kCells = 1 << 15;
  std::vector<uint64_t> heap = std::vector<uint64_t>(kCells);
  std::vector<uint64_t> mapped = heap;
  std::vector<std::pair<uint64_t, uint64_t>> live;  ///< First cells and lengths.
};

/// Random events of a few processes with a few threads each, and the heaps that they should make.
class RandomProgram {
 public:
  explicit RandomProgram(uint64_t seed) : random_(seed) {
    models[1];
    emit(1, HeapEvent::kOrigin, {1, 0, 1, 0x1234});
  }

  void step() {
    const uint32_t pid = 1 + below(models.size());
    NaiveHeap& model = models[pid];
    const uint64_t choice = below(10000);
    const uint64_t cell = below(NaiveHeap::kCells - 64);
    if (choice < 2 && models.size() < 4) {
      const auto child = static_cast<uint32_t>(models.size() + 1);
      emit(pid, HeapEvent::kForking, {child});
      emit(child, HeapEvent::kForked, {child});
      models[child] = model;
    } else if (choice < 200) {
      const uint64_t cells = 1 + below(64);
      const bool maps = choice % 2 == 0;
      emit(pid, maps ? HeapEvent::kMap : HeapEvent::kUnmap,
           {cell * 16, maps ? extent(cells) : cells * 16});
      std::fill_n(&model.mapped[cell], cells, maps ? ++serial_ : 0);
    } else if (choice < (ticks % 60000 < 40000 ? 8000 : 1000) || model.live.empty()) {
      const uint64_t cells = 1 + below(3);
      if (std::count(&model.heap[cell], &model.heap[cell + cells], 0) != ssize_t(cells)) return;
      emit(pid, HeapEvent::kAllocate, {cell * 16, extent(cells)});
      std::fill_n(&model.heap[cell], cells, ++serial_);
      model.live.emplace_back(cell, cells);
    } else {
      std::swap(model.live[below(model.live.size())], model.live.back());
      const auto [first, cells] = model.live.back();
      model.live.pop_back();
      emit(pid, HeapEvent::kFree, {first * 16});
      std::fill_n(&model.heap[first], cells, 0);
    }
  }

  /// Hands over each thread's events, which interleave in time.
  void flush(HeapHistory& history) {
    for (auto& [thread, words] : std::exchange(pending_, {})) {
      history.add({thread.first, thread.second, 0, ticks, std::move(words)});
    }
  }

  uint32_t below(size_t limit) { return static_cast<uint32_t>(random_() % limit); }

  std::map<uint32_t, NaiveHeap> models;
  uint64_t ticks = 0;

 private:
  static uint64_t extent(uint64_t cells) { return cells * 16 << wire::kOriginBits | 1; }

  void emit(uint32_t pid, HeapEvent kind, std::initializer_list<uint64_t> words) {
    std::vector<uint64_t>& out = pending_[{pid, below(3)}];
    out.push_back(wire::stamp(++ticks, kind));
    out.insert(out.end(), words);
  }

  std::mt19937_64 random_;
  std::map<std::pair<uint32_t, uint32_t>, std::vector<uint64_t>> pending_;
  uint64_t serial_ = 0;
};

TEST(HeapHistory, AgreesWithANaiveModel) {
  for (uint64_t seed = 1; seed <= 3; ++seed) {
    RandomProgram program(seed);
    HeapHistory history;
    for (int round = 0; round < 150; ++round) {
      for (uint32_t steps = program.below(2000); steps > 0; --steps) program.step();
      program.flush(history);
      history.advance(program.ticks);
      for (const auto& [pid, model] : program.models) {
        for (uint32_t looks = program.below(40); looks > 0; --looks) {
          const uint64_t address = program.below(NaiveHeap::kCells * 16);
          const uint64_t owner = model.heap[address / 16];
          ASSERT_EQ(history.block_at(pid, address).value_or(Block{}).serial,
                    owner != 0 ? owner : model.mapped[address / 16])
              << "seed " << seed << ", round " << round;
        }
      }
    }
    EXPECT_EQ(program.models.size(), 4);
  }
}

TEST(ProcessHeap, NamesNestAndEndWithTheirMemory) {
  ProcessHeap heap;
  const auto serial_at = [&](uint64_t a) { return heap.block_at(a, 0).value_or(Block{}).serial; };
  heap.map({0, 10000, 1});
  heap.allocate({1000, 1000, 2});
  heap.name({1000, 1000, 3});
  heap.name({1000, 100, 4});
  heap.name({1100, 100, 5});
  EXPECT_EQ(serial_at(1050), 4);
  heap.name({1050, 100, 6});
  EXPECT_EQ(serial_at(1000), 3);
  EXPECT_EQ(serial_at(1100), 6);
  heap.unname(1000);
  EXPECT_EQ(serial_at(1100), 2);
  heap.name({1100, 8, 7});
  heap.release(1000);
  EXPECT_EQ(serial_at(1100), 1);
}

TEST(ProcessHeap, ABlockInDoubtHidesTheMappingBeneath) {
  ProcessHeap heap;
  heap.map({0, 10000, 1});
  heap.allocate({0, 100, 2});
  heap.allocate({100, 128, 3});
  EXPECT_FALSE(heap.block_at(0, 7));
  heap.doubt(7, 4);
  heap.allocate({300, 100, 4});
  ProcessHeap child = heap.fork();
  EXPECT_FALSE(child.block_at(0, 0));
  for (const uint64_t address : {100, 300, 5000}) EXPECT_TRUE(child.block_at(address, 0));
}

TEST(ProcessHeap, FindsBlocksOfEverySizeAcrossTheEndsOfStretches) {
  std::mt19937_64 random(3);
  ProcessHeap heap;
  std::vector<Block> blocks;
  for (uint64_t start = 8, serial = 1; serial <= 2000; ++serial) {
    blocks.push_back({start, 1 + (random() % 9000 >> random() % 9), serial, OriginId(serial % 5)});
    heap.allocate(blocks.back());
    start += blocks.back().size + 1;
  }
  const ProcessHeap child = heap.fork();
  for (const Block& block : blocks) {
    heap.release(block.start);
    EXPECT_FALSE(heap.block_at(block.start, 0));
    EXPECT_FALSE(child.block_at(block.start + block.size, 0));
    const Block found = child.block_at(block.start + block.size - 1, 0).value_or(Block{});
    EXPECT_EQ(std::tie(found.start, found.size, found.serial, found.origin),
              std::tie(block.start, block.size, block.serial, block.origin));
  }
}

TEST(Nursery, GivesUpAtTheSecondSweepWhatHasStayed) {
  const auto nursery = std::make_unique<wire::Nursery>();
  std::mt19937_64 random(5);
  for (int round = 0; round < 20; ++round) {
    const uint64_t address = random() >> 16 & ~uint64_t{7};
    const uint64_t extent = wire::extent(random() % 4096, random() % wire::kMaxOrigins);
    nursery->slot_of(address) = wire::Nursery::entry_of(address, extent);
    EXPECT_TRUE(sweep(*nursery, 9, 100).empty());
    // Another block like it, at the same address, starts afresh.
    nursery->slot_of(address) = wire::Nursery::entry_of(address, extent);
    EXPECT_TRUE(sweep(*nursery, 9, 200).empty());
    EXPECT_EQ(sweep(*nursery, 9, 300),
              (std::vector<uint64_t>{wire::stamp(300, HeapEvent::kSurvive), address, extent, 9}));
    EXPECT_EQ(nursery->slot_of(address), 0);
  }
}

TEST(HeapHistory, IgnoresTheNurseryOfAProgramThatHasCalledExec) {
  const uint64_t extent = wire::extent(16, 1);
  HeapHistory history;
  history.add(
      {.pid = 1,
       .last_ticks = 9,
       .words = {wire::stamp(1, HeapEvent::kOrigin), 1, 0, 1, 0x1234,
                 wire::stamp(2, HeapEvent::kNursery), 7, wire::stamp(3, HeapEvent::kSurvive), 0x100,
                 extent, 7, wire::stamp(4, HeapEvent::kStart), wire::stamp(5, HeapEvent::kSurvive),
                 0x200, extent, 7}});
  history.advance(3);
  EXPECT_TRUE(history.block_at(1, 0x100));
  history.advance(9);
  EXPECT_FALSE(history.block_at(1, 0x200));
  EXPECT_FALSE(history.has_given_up());
}

TEST(AgentReader, SurvivesAnyDamage) {
  constexpr size_t kChunks = 64;
  const std::unique_ptr<void, decltype(&std::free)> memory(
      std::aligned_alloc(64, wire::SharedMemory::bytes(kChunks)), std::free);
  std::mt19937_64 random(7);
  int given_up = 0;
  for (int round = 0; round < 500; ++round) {
    const wire::SharedMemory shared = {new (memory.get()) wire::Header{}, kChunks};
    HeapHistory history;
    AgentMessages messages(false);
    AgentReader reader(shared, messages);
    shared.header->claimed[0] = 3;
    for (size_t chunk = 0; chunk < 2; ++chunk) {
      const auto channel = chunk == 0 ? wire::Channel::kHeap : wire::Channel::kMessages;
      new (&shared.state(chunk)) wire::ChunkState{channel, 60, 0, 1, 1};
      for (uint64_t i = 0; i < 60; i += 3) {
        const uint64_t sound[] = {
            chunk == 0 ? wire::stamp(i, HeapEvent::kAllocate) : uint64_t{16} << 32, i * 100,
            64 << wire::kOriginBits};
        std::ranges::copy(sound, shared.words(chunk) + i);
      }
      for (int hits = round % 4; hits > 0; --hits) {
        shared.words(chunk)[random() % 60] = random() >> random() % 64;
      }
    }
    if (round % 8 == 7) reinterpret_cast<uint8_t*>(&shared.state(0))[random() % 32] ^= 0x40;
    Delivery out;
    reader.drain([] { return 1000; }, out);
    if (out.heap.damaged) history.give_up();
    for (HeapRun& run : out.heap.runs) history.add(std::move(run));
    history.advance(UINT64_MAX);
    EXPECT_FALSE(history.block_at(1, 0)) << "no origin was defined";
    EXPECT_TRUE(round % 4 != 0 || !history.has_given_up());
    given_up += history.has_given_up() ? 1 : 0;
  }
  EXPECT_GT(given_up, 100);
}

}  // namespace
}  // namespace memprof::record
