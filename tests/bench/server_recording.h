#pragma once

#include <string>
#include <vector>

#include "model/recording.h"

namespace memprof::bench {

struct Shape {
  uint64_t samples = 0;
  uint64_t threads = 0;
  uint64_t mappings = 0;  ///< Anonymous ones and data files, made throughout the run.
  uint64_t blocks = 0;    ///< Live heap blocks.
  uint32_t pid = 0;
  std::vector<std::string> binaries;  ///< Real ELF files, the program first.
};

/// Load-latency samples of an imagined server. Each comes from one of some thousands of
/// instructions in the binaries' real functions, of which a few are hot, and reads a real global, a
/// heap block, a mapping or a stack. A chunk is made when it is read, and is the same each time.
class ServerRecording final : public Recording {
 public:
  explicit ServerRecording(Shape shape);

  size_t chunk_count() const override;
  void read_chunk(size_t index, ColumnSet columns, Batch& batch) const override;

 private:
  class Dice;
  enum class Target : uint8_t { kGlobal, kContendedGlobal, kHeap, kMapping, kStack };

  /// A symbol as it is loaded.
  struct Extent {
    uint64_t start;
    uint64_t size;
  };
  struct Instruction {
    uint64_t ip;
    Target target;
    uint64_t object;  ///< Picks the global, the allocation site or the stack slot.
    uint64_t field;
    uint64_t miss_percent;
  };

  void add_binary(const std::string& path, uint64_t base, Names& names);
  void add_threads();
  void add_heap(Names& names);
  void add_mappings();
  void add_instructions();
  void map(uint64_t time_ns, uint64_t start, uint64_t bytes, const std::string& path);
  Sample make_sample(uint64_t number, Dice& dice) const;
  void aim(const Instruction& instruction, Dice& dice, Sample& sample) const;

  Shape shape_;
  std::vector<Extent> functions_;
  std::vector<Extent> globals_;
  std::vector<uint64_t> pools_;  ///< Where the blocks of each allocation site start.
  std::vector<Instruction> instructions_;
};

}  // namespace memprof::bench
