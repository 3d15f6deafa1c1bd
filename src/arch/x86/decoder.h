#pragma once

// The one place where Zydis's view of an instruction becomes memprof's. The interpreter runs the
// result, and architecture.cpp restates it as an arch::Instruction. The agent decodes in a signal
// handler, so nothing here allocates or needs the C++ library.

#include <Zydis/Decoder.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "arch/x86/instruction.h"

namespace memprof::arch::x86 {

/// The entry points of Zydis. The agent loads that library privately, so they come as pointers.
struct DecoderLibrary {
  decltype(&ZydisDecoderInit) init = nullptr;
  decltype(&ZydisDecoderDecodeInstruction) decode = nullptr;
  decltype(&ZydisDecoderDecodeOperands) decode_operands = nullptr;

  /// `find` gives the address of the library's function of a name.
  template <class Find>
  void find_calls(Find find) {
    init = reinterpret_cast<decltype(init)>(find("ZydisDecoderInit"));
    decode = reinterpret_cast<decltype(decode)>(find("ZydisDecoderDecodeInstruction"));
    decode_operands =
        reinterpret_cast<decltype(decode_operands)>(find("ZydisDecoderDecodeOperands"));
  }
  bool is_loaded() const {
    return init != nullptr && decode != nullptr && decode_operands != nullptr;
  }
};

/// An Instruction with the facts that the interpreter has no need to keep.
struct Decoded : Instruction {
  /// What it does. `action` is kOpaque or kStop instead if the interpreter cannot run this form.
  Action meaning = Action::kStop;
  arch::Instruction::Kind flow = arch::Instruction::Kind::kOther;
  bool is_relative = false;  ///< `immediate` is the target of a direct branch or call.
  bool is_wide = false;
  bool is_string = false;
  std::array<MemoryOperand, 2> implied;  ///< Those other than `memory`.
};

class Decoder {
 public:
  explicit Decoder(DecoderLibrary library);

  /// Nothing if the bytes are no instruction. Without operands, it gives only the length, `flow`,
  /// the condition and a direct target.
  std::optional<Decoded> decode(uint64_t ip, const void* code, size_t size,
                                bool with_operands = true) const;

 private:
  DecoderLibrary library_;
  ZydisDecoder decoder_ = {};
};

}  // namespace memprof::arch::x86
