#include "agent/probe/tracer.h"

#include <cstdlib>
#include <memory>
#include <numeric>
#include <random>
#include <vector>

#include <gmock/gmock.h>

#include "probe/plain_memory.h"
#include "record/timer/access_traces.h"

namespace memprof::test {
namespace {

TEST(AccessTraces, AddsUpProbesAndKeepsWhatWasSampled) {
  record::AccessTraces traces;
  const auto probe = [&](uint64_t ip, uint32_t size_class, uint64_t strided, int64_t stride) {
    traces.add({.pid = 5,
                .ip = ip,
                .size_class = size_class,
                .executions = 11,
                .repeats = 10,
                .steps = 40,
                .strided = strided,
                .stride = stride});
  };
  probe(0x100, 20, 6, -64);
  probe(0x100, 20, 10, 8);
  probe(0x100, 20, 6, -64);
  probe(0x100, 0, 1, 4096);
  probe(0x200, 20, 10, 8);
  traces.note_sample({.pid = 5, .flags = kExactIp, .ip = 0x100});
  traces.note_sample({.pid = 6, .flags = kExactIp, .ip = 0x200});
  traces.close(6);
  EXPECT_THAT(traces.take_closed(), testing::IsEmpty());
  traces.close_all();
  EXPECT_THAT(
      traces.take_closed(),
      testing::UnorderedElementsAre(
          AccessTrace{.pid = 5,
                      .ip = 0x100,
                      .size_class = 20,
                      .executions = 33,
                      .repeats = 30,
                      .steps = 120,
                      .strided = 12,
                      .stride = -64},
          AccessTrace{.pid = 5, .ip = 0x100, .executions = 11, .repeats = 10, .steps = 40}));
}

#ifdef __x86_64__

// Endless loops over the table at rdi. The access of interest comes first in each.
extern "C" const char trace_chase[], trace_list[], trace_spilled_chase[], trace_slow_chase[],
    trace_gather[], trace_scatter[], trace_column[], trace_branches[], trace_sum[],
    trace_prefetch[];
asm(R"(
    .pushsection .text
    .intel_syntax noprefix
    .macro next_random_index
    imul rsi, rsi, 1103515245
    add rsi, 12345
    mov rax, rsi
    shr rax, 45
    .endm
trace_chase:
    mov rdi, [rdi]
    jmp trace_chase
trace_list:
    add rdx, [rdi + 8]
    mov rdi, [rdi]
    jmp trace_list
trace_spilled_chase:
    mov rax, [rdi]
    mov [rsp - 8], rax
    xor eax, eax
    mov rdi, [rsp - 8]
    jmp trace_spilled_chase
trace_slow_chase:
    mov rdi, [rdi]
    .rept 4
    imul rdi, rdi, 1
    .endr
    jmp trace_slow_chase
trace_gather:
    add rdx, [rdi + rax * 8]
    next_random_index
    jmp trace_gather
trace_scatter:
    mov [rdi + rax * 8], rdx
    next_random_index
    jmp trace_scatter
trace_prefetch:
    prefetcht0 [rdi + rax * 8]
    next_random_index
    jmp trace_prefetch
trace_column:
    add rdx, [rdi]
    add rdi, 1000
    jmp trace_column
trace_branches:
    mov rax, [rdi]
    add rdi, 64
    test eax, 64
    jz trace_branches
    jmp trace_branches
trace_sum:
    addsd xmm0, [rdi]
    add rdi, 8
    jmp trace_sum
    .att_syntax
    .popsection
)");

class Traced : public testing::Test {
 protected:
  static constexpr unsigned kExecutions = 1001;
  static constexpr double kRepeats = kExecutions - 1;

  /// The first word of each line points at another line, in one random cycle.
  Traced() {
    std::vector<size_t> order(table.size() / 8 - 1);
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), std::minstd_rand());
    for (size_t i = 0; i < order.size(); ++i) {
      table[order[i] * 8] = reinterpret_cast<uint64_t>(&table[order[(i + 1) % order.size()] * 8]);
    }
  }
  ~Traced() override { std::free(storage); }

  wire::TracedAccess trace(const char* loop) {
    const auto ip = reinterpret_cast<uint64_t>(loop);
    Registers registers;
    registers.general[arch::x86::kRdi] = reinterpret_cast<uint64_t>(table.data());
    registers.general[arch::x86::kRsp] = reinterpret_cast<uint64_t>(&table.back());
    interpreter.start(ip, registers, 0);
    tracer->begin_run();
    for (unsigned executions = 0; executions < kExecutions;) {
      const arch::Step& step = *interpreter.step();
      tracer->follow(step, interpreter);
      executions += step.ip == ip ? 1 : 0;
    }
    return tracer->take_traces().front();
  }

  std::vector<uint64_t> table = std::vector<uint64_t>(1 << 19);
  PlainMemory memory;
  void* storage = std::calloc(1, sizeof(arch::Interpreter));
  arch::Interpreter& interpreter = *new (storage) arch::Interpreter(
      {ZydisDecoderInit, ZydisDecoderDecodeInstruction, ZydisDecoderDecodeOperands}, memory);
  std::unique_ptr<agent::sampling::Tracer> tracer = std::make_unique<agent::sampling::Tracer>();
};

TEST_F(Traced, AChaseHopsAndTakesTheTimeOfItsChain) {
  const wire::TracedAccess chase = trace(trace_chase);
  EXPECT_EQ(chase.executions, kExecutions);
  EXPECT_EQ(chase.new_lines, kExecutions);
  EXPECT_EQ(chase.loop_lines, kRepeats);
  EXPECT_EQ(chase.hops, kRepeats);
  EXPECT_EQ(chase.steps, 2 * kRepeats);
  EXPECT_LE(chase.strided, 1);
  EXPECT_NEAR(chase.core_cycles / kRepeats, 4, 0.1);
  EXPECT_NEAR(trace(trace_slow_chase).core_cycles / kRepeats, 4 + 4 * 3, 0.1);

  const wire::TracedAccess spilled = trace(trace_spilled_chase);
  EXPECT_EQ(spilled.hops, kRepeats);
  EXPECT_NEAR(spilled.core_cycles / kRepeats, 8, 0.1);
}

TEST_F(Traced, TheValueBesideALinkHopsWithIt) {
  EXPECT_NEAR(trace(trace_list).hops, kRepeats, 3);
}

TEST_F(Traced, IndependentAccessesOverlapAndDoNotHop) {
  for (const char* loop : {trace_gather, trace_scatter, trace_prefetch}) {
    const wire::TracedAccess access = trace(loop);
    EXPECT_GT(access.new_lines, 0.95 * kExecutions);
    EXPECT_EQ(access.hops, 0);
    EXPECT_LE(access.strided, 2);
    EXPECT_NEAR(access.core_cycles / kRepeats, 4, 0.1);  // That of the random numbers.
  }
}

TEST_F(Traced, ASweepHasItsStrideAndItsShareOfNewLines) {
  const wire::TracedAccess column = trace(trace_column);
  EXPECT_EQ(column.stride, 1000);
  EXPECT_EQ(column.strided, kRepeats);
  EXPECT_NEAR(column.core_cycles / kRepeats, 1, 0.1);

  const wire::TracedAccess sum = trace(trace_sum);
  EXPECT_EQ(sum.stride, 8);
  EXPECT_NEAR(sum.new_lines, kExecutions / 8.0, 2);
  EXPECT_NEAR(sum.core_cycles / kRepeats, 4, 0.1);
  EXPECT_EQ(sum.mispredictions, 0);
}

TEST_F(Traced, ABranchOnRandomDataIsMispredictedHalfTheTime) {
  // Each pass over other data teaches the predictor what an earlier probe would have.
  std::minstd_rand random;
  wire::TracedAccess branches;
  for (int pass = 0; pass < 4; ++pass) {
    for (uint64_t& word : std::span(table).first(8 * kExecutions)) word = random() >> 8;
    branches = trace(trace_branches);
  }
  EXPECT_NEAR(branches.mispredictions / kRepeats, 0.5, 0.1);
  EXPECT_NEAR(branches.core_cycles / kRepeats, 12, 3);
}

#endif

}  // namespace
}  // namespace memprof::test
