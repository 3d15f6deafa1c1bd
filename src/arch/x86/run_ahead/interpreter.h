#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "arch/memory.h"
#include "arch/x86/run_ahead/arithmetic.h"
#include "arch/x86/run_ahead/instruction_cache.h"
#include "arch/x86/run_ahead/store_buffer.h"
#include "model/registers.h"

namespace memprof::arch::x86 {

/// Works out what an interrupted x86-64 thread will do next, without doing it.
///
/// Integer instructions, branches and vector copies are computed. Any other result is unknown, and
/// so is all that follows from it. A run ends at a branch that depends on an unknown, or at a
/// system call. A store to an unknown address is dropped, and other threads' stores are not
/// foreseen, so a run is a prediction.
///
/// It is safe in a signal handler: it neither allocates nor throws. It is large (2 MiB, touched as
/// needed), and must be constructed in zeroed memory.
class Interpreter {
 public:
  Interpreter(DecoderLibrary library, Memory& memory) : memory_(memory), instructions_(library) {}

  /// Begins a run. `xmm` has two words for each vector register that is known, from xmm0 on.
  void start(uint64_t ip, const Registers& registers, uint64_t thread_pointer,
             std::span<const uint64_t> xmm = {});

  /// Runs one instruction, and returns it. Null if the run has ended. Valid until the next call.
  const Instruction* step();

  /// Whether the instruction that ends at `ip` may be a load that overwrites its own address.
  bool follows_overwriting_load(uint64_t ip);

  uint64_t ip() const { return ip_; }
  /// The address of the memory operand of the last instruction that `uses_address`.
  Value address() const { return address_; }
  Value general(unsigned number, unsigned bytes = 8) const {
    return {general_[number] & mask_of(bytes), (unknown_bytes_[number] & ((1U << bytes) - 1)) == 0};
  }
  Value flag(Flag which) const { return {(flags_ & which) != 0, (unknown_flags_ & which) == 0}; }
  /// Eight bytes of a vector register.
  Value lane(unsigned number, unsigned index) const {
    return {vectors_[number][index], (known_lanes_[number] >> index & 1) != 0};
  }
  /// Memory as the run sees it.
  Value load(uint64_t address, unsigned bytes);

 private:
  static constexpr unsigned kLanes = 8;
  using Lanes = std::array<Value, kLanes>;

  bool execute(const Instruction& instruction);
  bool branch(const Instruction& instruction);
  void calculate(const Instruction& instruction, Action action, bool keep_result);
  void exchange(const Instruction& instruction);
  void multiply_wide(const Instruction& instruction);
  bool divide(const Instruction& instruction);
  bool repeat_string(const Instruction& instruction);
  void move_vector(const Instruction& instruction);
  void forget_results(const Instruction& instruction);

  Value address_of(const Instruction& instruction) const;
  Value condition(const Instruction& instruction) const;
  Value read(const Instruction& instruction, Operand operand);
  Lanes read_lanes(const Instruction& instruction, Operand operand);
  void write(Operand operand, Value value);
  void set_general(unsigned number, Value value, unsigned bytes = 8);
  void set_flags(const Instruction& instruction, const Computed& computed);
  void store(Value address, unsigned bytes, Value value);
  void push(Value value);
  Value pop();

  Memory& memory_;
  uint64_t ip_ = 0;
  uint64_t thread_pointer_ = 0;
  Value address_;
  uint16_t flags_ = 0;
  uint16_t unknown_flags_ = 0;
  bool backwards_ = false;  ///< The direction flag.
  std::array<uint64_t, 16> general_ = {};
  std::array<uint8_t, 16> unknown_bytes_ = {};
  std::array<uint8_t, 32> known_lanes_ = {};
  std::array<std::array<uint64_t, kLanes>, 32> vectors_ = {};
  StoreBuffer stores_;
  InstructionCache instructions_;
};

}  // namespace memprof::arch::x86
