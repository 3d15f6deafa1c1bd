#pragma once

// x86-64 code reduced to what an analysis that follows pointers must know, and as text.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace memprof::decode {

/// Registers are numbered as in Registers::general.
inline constexpr int kNoRegister = -1;

/// base + index * scale + displacement. One that is relative to rip has been made absolute.
struct MemoryOperand {
  int base = kNoRegister;
  int index = kNoRegister;
  int scale = 1;
  int64_t displacement = 0;
  uint32_t width = 0;
  bool is_thread_local = false;    ///< Relative to fs.
  bool has_unknown_index = false;  ///< A gather, or a repeated store.
  bool is_written = false;
};

struct EffectOperand {
  enum class Kind : uint8_t { kOther, kRegister, kImmediate, kMemory };

  Kind kind = Kind::kOther;
  int64_t value = 0;  ///< The register's number, or the immediate.
};

struct Effect {
  enum class Kind : uint8_t {
    kOther,  ///< Does no more than `clobbered` and `memory` say.
    kNothing,
    kMove,
    kConditionalMove,
    kLoadAddress,
    kAdd,
    kSubtract,
    kMultiply,  ///< target = source * factor
    kAnd,
    kPush,
    kPop,
    kCall,
    kJump,    ///< To `target`, if that is an immediate.
    kBranch,  ///< To `target`, or on.
    kReturn,
    kTrap,
  };

  uint64_t address = 0;
  uint32_t length = 0;
  Kind kind = Kind::kOther;
  bool is_wide = false;  ///< It works on 64 bits, so it can carry a pointer.
  bool has_memory = false;
  uint16_t clobbered = 0;  ///< A bit for each register that it writes.
  EffectOperand target;
  EffectOperand source;
  int64_t factor = 1;
  MemoryOperand memory;  ///< The explicit one, or that of `stos`.
};

/// Decodes `code`, which starts at `address`, up to its end or the first invalid instruction.
std::vector<Effect> decode_effects(std::string_view code, uint64_t address);

struct InstructionText {
  uint64_t address = 0;
  uint32_t length = 0;
  std::string text;
};

/// All of `code` in Intel's syntax. A byte that starts no instruction is "(bad)".
std::vector<InstructionText> disassemble(std::string_view code, uint64_t address);

}  // namespace memprof::decode
