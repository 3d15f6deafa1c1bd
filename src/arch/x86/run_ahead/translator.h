#pragma once

#include <cstddef>
#include <cstdint>

#include <Zydis/Decoder.h>

#include "arch/x86/run_ahead/instruction.h"

namespace memprof::run_ahead {

/// The entry points of Zydis. The agent loads that library privately, so they come as pointers.
struct ZydisCalls {
  decltype(&ZydisDecoderInit) init = nullptr;
  decltype(&ZydisDecoderDecodeFull) decode = nullptr;
};

/// Turns machine code into Instructions.
class Translator {
 public:
  explicit Translator(ZydisCalls zydis);

  /// What cannot be decoded becomes a kStop of one byte.
  Instruction translate(uint64_t ip, const uint8_t* code, size_t size) const;

 private:
  ZydisCalls zydis_;
  ZydisDecoder decoder_ = {};
};

}  // namespace memprof::run_ahead
