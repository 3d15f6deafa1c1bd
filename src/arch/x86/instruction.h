#pragma once

#include <algorithm>
#include <cstdint>

#include "arch/instruction.h"

// An x86-64 instruction, reduced to what the interpreter needs to run it quickly.

namespace memprof::arch::x86 {

/// The status flags that are tracked, at their places in rflags.
enum Flag : uint16_t {
  kCarry = 1 << 0,
  kParity = 1 << 2,
  kZero = 1 << 6,
  kSign = 1 << 7,
  kOverflow = 1 << 11,
  kStatusFlags = kCarry | kParity | kZero | kSign | kOverflow,
};

/// General registers, in the order of their encoding.
enum Gpr : uint8_t { kRax, kRcx, kRdx, kRbx, kRsp, kRbp, kRsi, kRdi };

enum class Action : uint8_t {
  kStop,    ///< Cannot be run past: a system call, a trap, a far jump.
  kOpaque,  ///< Not computed: all that it writes becomes unknown.
  kNothing,
  kPrefetch,
  kMove,  ///< Zero-extending.
  kMoveSigned,
  kMoveIf,
  kSetIf,
  kLoadAddress,
  kExchange,
  kExchangeAdd,
  kCompareExchange,
  kSpreadSign,  ///< cwd, cdq, cqo
  kClear,       ///< xor or sub of a register with itself, whatever it held.
  kCompare,
  kTest,
  kBitTest,
  kMultiplyWide,
  kMultiplyWideSigned,
  kDivide,
  kDivideSigned,
  kPush,
  kPop,
  kLeave,
  kJump,
  kJumpIf,
  kCall,
  kReturn,
  kCopyString,
  kFillString,
  kVectorMove,
  kVectorClear,
  kClearUpperLanes,
  kVectorPair,  ///< The low halves of two sources, side by side.
  // From here on: first operand = f(last two operands), which `compute` knows.
  kAdd,
  kAddWithCarry,
  kSubtract,
  kSubtractWithBorrow,
  kAnd,
  kAndNot,
  kOr,
  kXor,
  kMultiply,
  kShiftLeft,
  kShiftRight,
  kShiftRightSigned,
  kRotateLeft,
  kRotateRight,
  kZeroHighBits,
  // First operand = f(last operand).
  kIncrement,
  kDecrement,
  kNegate,
  kNot,
  kSwapBytes,
  kCountOnes,
  kCountLeadingZeros,
  kCountTrailingZeros,
  kLowestBit,
  kHighestBit,
  kResetLowestBit,
};

struct Operand {
  enum class Kind : uint8_t { kNone, kGeneral, kHighByte, kVector, kMemory, kImmediate };

  Kind kind = Kind::kNone;
  uint8_t number = 0;  ///< Of a register.
  uint8_t bytes = 0;

  bool operator==(const Operand&) const = default;
};

struct Instruction {
  uint64_t ip = 0;
  uint64_t immediate = 0;  ///< Or the target of a direct branch.
  MemoryOperand memory;    ///< The one that its assembly text shows.

  uint8_t length = 0;
  Action action = Action::kStop;
  uint8_t condition = 0;       ///< The low four bits of the opcode of jcc, setcc and cmovcc.
  uint8_t latency_cycles = 0;  ///< Roughly, and apart from its load.
  bool repeats : 1 = false;    ///< A string instruction with a repeat prefix.
  bool is_locked : 1 = false;
  bool reads_flags : 1 = false;
  bool reads_target : 1 = false;  ///< This and the next are set only for vector registers.
  bool reads_left : 1 = false;
  Operand target;  ///< The first operand.
  Operand left;    ///< The last but one, or the only one.
  Operand right;   ///< The last.

  // Bit sets.
  uint16_t read_general = 0;  ///< Apart from those of the address.
  uint16_t written_flags = 0;
  uint16_t written_general = 0;
  uint32_t written_vectors = 0;

  uint64_t end() const { return ip + length; }
  /// The part of the memory operand that the interpreter reads or writes.
  uint8_t memory_bytes() const {
    return static_cast<uint8_t>(std::clamp<int>(memory.width, 1, 64));
  }
  bool accesses_memory() const { return memory.is_accessed(); }
  bool uses_address() const { return accesses_memory() || action == Action::kPrefetch; }
  bool branches() const { return action >= Action::kJump && action <= Action::kReturn; }
  /// Whether it is a load whose address cannot be computed from the registers after it.
  bool overwrites_address() const {
    const auto written = [&](uint8_t r) { return r != kNoRegister && (written_general >> r & 1); };
    return memory.loads && (written(memory.base) || written(memory.index));
  }
};

}  // namespace memprof::arch::x86
