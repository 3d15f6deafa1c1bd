#pragma once

#include <cstddef>
#include <cstdint>

#include <Zydis/Decoder.h>

#include "arch/x86/run_ahead/instruction.h"

namespace memprof::arch::x86 {

/// The entry points of Zydis. The agent loads that library privately, so they come as pointers.
struct DecoderLibrary {
  decltype(&ZydisDecoderInit) init = nullptr;
  decltype(&ZydisDecoderDecodeFull) decode = nullptr;

  /// `find` gives the address of the library's function of a name.
  template <class Find>
  void find_calls(Find find) {
    init = reinterpret_cast<decltype(init)>(find("ZydisDecoderInit"));
    decode = reinterpret_cast<decltype(decode)>(find("ZydisDecoderDecodeFull"));
  }
  bool is_loaded() const { return init != nullptr && decode != nullptr; }
};

/// Turns machine code into Instructions.
class Translator {
 public:
  explicit Translator(DecoderLibrary zydis);

  /// What cannot be decoded becomes a kStop of one byte.
  Instruction translate(uint64_t ip, const uint8_t* code, size_t size) const;

 private:
  DecoderLibrary zydis_;
  ZydisDecoder decoder_ = {};
};

}  // namespace memprof::arch::x86
