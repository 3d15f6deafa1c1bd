#pragma once

// What the rest of memprof may know about the code of a program. A file or a recording may come
// from another kind of CPU than this one, so an Architecture is chosen at run time. To add one,
// fill in this struct under arch/NAME and list it in architecture.cpp.

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "arch/instruction.h"

namespace memprof::arch {

/// The conventions of compiled code on Linux.
struct Abi {
  uint8_t stack_pointer = 0;
  uint8_t frame_pointer = 0;
  uint8_t link_register = kNoRegister;  ///< Where a call puts its return address, if in no slot.
  std::span<const uint8_t> arguments;   ///< The first integer or pointer arguments.
  size_t result_argument = 0;           ///< The one that says where to make a large result.
  std::array<uint8_t, 2> results = {};
  std::span<const uint8_t> from_dwarf;   ///< The register that each DWARF number stands for.
  int64_t return_address_bytes = 0;      ///< What a call pushes.
  uint64_t red_zone_bytes = 0;           ///< Below the stack pointer, and still the function's own.
  uint64_t address_mask = ~uint64_t{0};  ///< A pointer's other bits are a tag or a signature.
  /// Turns an offset from the thread pointer into one within the executable's own thread-local
  /// block. The result is `block_bytes` or more if it is outside.
  uint64_t (*tls_offset)(uint64_t from_thread_pointer, uint64_t block_bytes) = nullptr;

  bool has_link_register() const { return link_register != kNoRegister; }
};

enum class DecodeDepth : uint8_t {
  kFlow,  ///< Only the length, and where execution goes next. Several times faster.
  kAll,
};

struct InstructionText {
  uint64_t address = 0;
  uint32_t length = 0;
  std::string text;
};

/// How an instruction moves 64-bit words into, among or out of the vector registers. Compilers copy
/// small structs that way, with the pointers in them.
struct WordMove {
  static constexpr size_t kVectorRegisters = 32;

  struct Word {
    enum class Kind : uint8_t { kNone, kGeneral, kVector, kMemory };

    Kind kind = Kind::kNone;
    uint8_t number = 0;  ///< Of the register.
    uint8_t lane = 0;    ///< Which word of the vector or of the memory operand.
  };

  using Words = std::array<Word, 4>;

  /// All are read before any is written. A word that comes from nowhere is no pointer.
  Words from;
  Words to;
};

struct Architecture {
  std::string_view name;  ///< As uname gives it.
  uint16_t elf_machine = 0;
  Abi abi;
  /// The first instruction of `code`, which lies at `address`. Nothing if it is invalid.
  std::optional<Instruction> (*decode)(std::string_view code, uint64_t address,
                                       DecodeDepth) = nullptr;
  /// Whether a branch with that condition is taken, given Registers::flags.
  bool (*condition_holds)(uint8_t condition, uint64_t flags) = nullptr;
  /// All of `code` as text. Bytes that start no instruction are "(bad)".
  std::vector<InstructionText> (*disassemble)(std::string_view code, uint64_t address) = nullptr;
  /// For the first instruction of `code`. Nothing if it has no vector operand.
  std::optional<WordMove> (*word_move)(std::string_view code) = nullptr;

  /// `code` up to its end or its first invalid instruction.
  std::vector<Instruction> decode_all(std::string_view code, uint64_t address) const;
};

// Each gives null for a CPU whose code is not decoded.
const Architecture* for_elf(uint16_t machine);
const Architecture* for_name(std::string_view name);

const Architecture& host();

}  // namespace memprof::arch
