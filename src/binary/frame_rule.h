#pragma once

#include <cstdint>
#include <vector>

namespace memprof::binary {

/// How to find the caller's registers at one instruction. Registers have their DWARF numbers.
struct FrameRule {
  struct Operation {
    uint8_t code = 0;  ///< DW_OP_*
    uint64_t first = 0;
    uint64_t second = 0;
  };
  using Expression = std::vector<Operation>;

  struct Saved {
    uint32_t number = 0;
    /// Where the value is kept, or the value itself if it ends with DW_OP_stack_value.
    Expression place;
  };

  Expression top;                ///< The stack pointer before the call, which DWARF calls the CFA.
  std::vector<Saved> saved;      ///< The other registers are as the caller left them.
  Expression return_address;     ///< A place too. Empty in the outermost function of a thread.
  bool is_signal_frame = false;  ///< The "caller" was interrupted, and made no call.
};

}  // namespace memprof::binary
