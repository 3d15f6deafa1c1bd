// Call paths of hardware samples, from ring to sink. The code lies in this program and is never
// run; the stacks are made up to fit it.

#include <unistd.h>

#include "arch/architecture.h"
#include "base/cursor.h"
#include "hardware/memory_sink.h"
#include "hardware/rig.h"
#include "record/sources/perf_source.h"
#include "record/stream/stream.h"
#include "system/processes.h"

#ifdef __x86_64__

asm(R"(
  .pushsection .text
  .macro begin_function name
  .type \name, @function
\name:
  .cfi_startproc
  .endm
  .macro end_function name
  .cfi_endproc
  .size \name, . - \name
  .endm

  begin_function path_root
  .cfi_undefined %rip
  call path_framed
back_in_root:
  hlt
  end_function path_root

  begin_function path_framed
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  call path_middle
back_in_framed:
  hlt
  end_function path_framed

  begin_function path_middle
  sub $24, %rsp
  .cfi_def_cfa_offset 32
middle_access:
  mov (%rdi), %rax
  call path_leaf
back_in_middle:
  hlt
  end_function path_middle

  begin_function path_leaf
leaf_access:
  mov (%rdi), %rax
  push %rbx
  .cfi_def_cfa_offset 16
leaf_after_push:
  hlt
  end_function path_leaf
  .popsection
)");
extern "C" const char back_in_root[], back_in_framed[], back_in_middle[], middle_access[],
    leaf_access[], leaf_after_push[];

namespace memprof::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

uint64_t code_at(const char* label) {
  return reinterpret_cast<uintptr_t>(label);
}

class HardwarePaths : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override { SKIP_WITHOUT_SHARED(); }

  /// The stack when the leaf has pushed a register. The data in it looks like return addresses.
  const std::vector<uint64_t> words = {code_at(back_in_root),
                                       code_at(back_in_middle),
                                       code_at(back_in_root),
                                       0,
                                       0,
                                       code_at(back_in_framed),
                                       0,
                                       code_at(back_in_root)};
  static constexpr uint64_t kStack = 0x7000'0000;
  static constexpr uint64_t kFrameRecord = kStack + 6 * sizeof(uint64_t);

  struct Happening {
    const char* access = leaf_access;
    const char* interrupt = leaf_after_push;
    size_t top_word = 0;  ///< Where the stack pointer is.
    std::optional<uint32_t> stack_bytes;
    std::vector<uint64_t> chain = {0x1234};
  };

  /// Returns whether the path is whole.
  bool sample(const Happening& what) {
    FakeKernel kernel({shared_path(std::string("sysfs/") + GetParam())});
    record::PerfSource source(kernel, {.callers = true, .stack_bytes = what.stack_bytes},
                              {{::getpid()}});
    memprof::Run run;
    source.describe(run);
    record::Stream stream({}, {}, run, sink);
    source.start();
    for (const Mapping& mapping : system::read_mappings(::getpid(), 0)) {
      if (mapping.start <= code_at(leaf_access) && code_at(leaf_access) < mapping.end) {
        kernel.happen(mapping);
      }
    }
    StackCopy stack;
    stack.registers.general[arch::host().abi.stack_pointer] = kStack + 8 * what.top_word;
    stack.registers.general[arch::host().abi.frame_pointer] = kFrameRecord;
    for (const uint64_t word : std::span(words).subspan(what.top_word))
      append_bytes(stack.bytes, word);
    const auto pid = static_cast<uint64_t>(::getpid());
    kernel.happen({.time_ns = 1,
                   .pid = pid,
                   .tid = pid,
                   .cpu = 0,
                   .ip = code_at(what.access),
                   .addr = 0x600000,
                   .data_src = kRamLoad,
                   .latency = 300,
                   .skid_ip = code_at(what.interrupt)},
                  what.chain, stack);
    record::Delivery delivery;
    source.drain(delivery);
    stream.take(delivery, 1);
    stream.finish();
    EXPECT_EQ(sink.samples.at(0).addr, 0x600000U);
    EXPECT_EQ(sink.samples.at(0).latency, 300U);
    return (sink.samples.at(0).flags & kCutPath) == 0;
  }

  MemorySink sink;
};

TEST_P(HardwarePaths, AreUnwoundFromTheInterrupt) {
  EXPECT_TRUE(sample({}));
  EXPECT_THAT(sink.callers,
              ElementsAre(code_at(back_in_middle), code_at(back_in_framed), code_at(back_in_root)));
}

TEST_P(HardwarePaths, AreUnwoundFromTheAccessIfTheRegistersAreFromThere) {
  EXPECT_TRUE(sample({.access = middle_access, .interrupt = leaf_after_push, .top_word = 2}));
  EXPECT_THAT(sink.callers, ElementsAre(code_at(back_in_framed), code_at(back_in_root)));
}

TEST_P(HardwarePaths, LeaveOutWhatWasCalledAfterTheAccess) {
  EXPECT_TRUE(sample({.access = middle_access}));
  EXPECT_THAT(sink.callers, ElementsAre(code_at(back_in_framed), code_at(back_in_root)));
}

TEST_P(HardwarePaths, AreCutIfTheFunctionHasReturned) {
  EXPECT_FALSE(sample({.interrupt = back_in_middle, .top_word = 2}));
  EXPECT_THAT(sink.callers, IsEmpty());
  EXPECT_THAT(sink.run.notes, Contains(HasSubstr("had returned")));
}

TEST_P(HardwarePaths, EndWithTheCopy) {
  EXPECT_FALSE(sample({.stack_bytes = 32, .chain = {code_at(back_in_root)}}));
  EXPECT_THAT(sink.callers, ElementsAre(code_at(back_in_middle)));
  EXPECT_THAT(sink.run.notes, Contains(HasSubstr("--stack-bytes")));
}

TEST_P(HardwarePaths, GoOnBeyondTheCopyThroughFramePointers) {
  EXPECT_TRUE(sample({.stack_bytes = 48, .chain = {code_at(back_in_root)}}));
  EXPECT_THAT(sink.callers,
              ElementsAre(code_at(back_in_middle), code_at(back_in_framed), code_at(back_in_root)));
}

INSTANTIATE_TEST_SUITE_P(PebsAndIbs, HardwarePaths, testing::Values("skylake", "zen4"));

}  // namespace
}  // namespace memprof::test

#endif
