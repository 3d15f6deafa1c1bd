#pragma once

// An instruction of any CPU, reduced to what finding a sample's address and following pointers
// need. Registers are numbered as in Registers::general.

#include <cstdint>

#include "model/data_source.h"
#include "model/registers.h"

namespace memprof::arch {

inline constexpr uint8_t kNoRegister = 0xff;

/// A bit for each register.
using RegisterSet = uint32_t;
static_assert(Registers::kCount <= 8 * sizeof(RegisterSet));

/// base + index * scale + displacement, with the registers as they are before the instruction.
struct MemoryOperand {
  int64_t displacement = 0;
  uint16_t width = 0;  ///< 0 if there is no operand, or its address is only computed.
  uint8_t base = kNoRegister;
  uint8_t index = kNoRegister;
  uint8_t scale = 0;
  /// Where the instruction moves its base by a known amount, as a push does: afterwards, the
  /// base's old value is this register minus `step`.
  uint8_t moved_base = kNoRegister;
  int8_t step = 0;
  bool loads : 1 = false;
  bool stores : 1 = false;
  bool is_implied : 1 = false;    ///< The assembly text does not show it.
  bool is_in_module : 1 = false;  ///< It is relative to the IP, which `displacement` includes.
  bool is_thread_relative : 1 = false;
  bool is_narrow : 1 = false;          ///< The sum is cut to 32 bits.
  bool has_unknown_index : 1 = false;  ///< A gather or a scatter.
  bool has_unknown_base : 1 = false;   ///< It adds a register that samples do not have.

  bool is_accessed() const { return loads || stores; }
  Operation operation() const {
    return !stores ? Operation::kLoad : loads ? Operation::kLoadStore : Operation::kStore;
  }
};

struct Operand {
  enum class Kind : uint8_t { kOther, kRegister, kImmediate, kMemory };

  Kind kind = Kind::kOther;  ///< A register of under 32 bits is kOther.
  int64_t value = 0;         ///< The register's number, or the immediate.

  bool is_register() const { return kind == Kind::kRegister; }
  bool is_immediate() const { return kind == Kind::kImmediate; }
};

/// How a register counts in a sum: whole, or by its low 32 bits.
enum class Extension : uint8_t { kNone, kUnsigned, kSigned };

/// The condition of a branch that does not depend on the flags alone. For any other, flipping the
/// lowest bit gives the opposite condition.
inline constexpr uint8_t kAnyFlags = 0xff;

struct Instruction {
  enum class Kind : uint8_t {
    kOther,  ///< Does no more than `written` and its memory operands say.
    kNothing,
    kMove,
    kConditionalMove,  ///< target = left or source
    kLoadAddress,
    kAdd,  ///< target = left + source * factor * multiplier
    kSubtract,
    kMultiply,  ///< target = source * factor
    kAnd,       ///< target = left & source
    kPrefetch,
    kFill,  ///< Stores to one element after another, from `memory` on.
    kPush,
    kPop,
    // From here on, the next instruction to run may be another than the one below.
    kBranch,  ///< To `target`, or on.
    kCall,
    kJump,
    kReturn,
    kTrap,
  };

  uint64_t address = 0;
  uint8_t length = 0;
  Kind kind = Kind::kOther;
  uint8_t condition = kAnyFlags;
  bool is_wide = false;  ///< It works on 64 bits, so it can carry a pointer.
  bool is_sum = false;   ///< A lost address may be recomputed through it, as `kind` describes.
  bool is_locked = false;
  bool repeats = false;  ///< An interrupt finds it part done, and it resumes.
  bool fuses = false;    ///< It may retire as one with a branch that follows.
  bool is_page = false;  ///< It loads the address of a global's page, to which another adds.
  Extension extension = Extension::kNone;  ///< Of the index of `memory`.
  RegisterSet written = 0;
  Operand target;
  Operand left;
  Operand source;
  Operand multiplier = {Operand::Kind::kImmediate, 1};
  int64_t factor = 1;
  /// Of a move that loads or stores a pair, what goes with the upper half of `memory`.
  Operand second;
  Operand write_back;  ///< What it adds to the base of `memory`, if anything.
  MemoryOperand memory;
  /// The source of a string copy, or the stack slot of `push [rax]`, `pop [rax]` or `call [rax]`.
  MemoryOperand second_memory;

  uint64_t end() const { return address + length; }
  bool is_pair() const { return second.kind != Operand::Kind::kOther; }
  bool writes_back() const { return write_back.kind != Operand::Kind::kOther; }
  /// The bytes of `memory` that go with one register.
  uint32_t element_bytes() const { return is_pair() ? memory.width / 2 : memory.width; }
  bool writes(uint64_t number) const {
    return number < Registers::kCount && (written >> number & 1) != 0;
  }
  /// Whether it is a jump or a branch to the address in `target`.
  bool jumps_directly() const {
    return (kind == Kind::kJump || kind == Kind::kBranch) && target.is_immediate();
  }
  /// Whether the instruction below can follow it, if only after a return.
  bool continues() const { return kind <= Kind::kCall; }
};

}  // namespace memprof::arch
