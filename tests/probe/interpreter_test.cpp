#include "arch/x86/run_ahead/interpreter.h"

#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <random>

#include <gtest/gtest.h>

#include "probe/plain_memory.h"
#include "probe/random_code.h"

namespace memprof::arch::x86 {
namespace {

constexpr uint64_t kPageBytes = 4096;

class RunAhead : public testing::Test {
 protected:
  static constexpr size_t kCodeBytes = 2 * kPageBytes;

  ~RunAhead() override {
    ::munmap(code, kCodeBytes);
    std::free(storage);
  }

  /// Interprets `bytes`, and says whether their end was reached.
  bool interpret(const std::vector<uint8_t>& bytes, Registers registers = {},
                 std::span<const uint64_t> xmm = {}) {
    std::memcpy(code, bytes.data(), bytes.size());
    code[bytes.size()] = 0xc3;
    registers.general[kRsp] = reinterpret_cast<uint64_t>(&stack[32]);
    const auto start = reinterpret_cast<uint64_t>(code);
    interpreter.start(start, registers, reinterpret_cast<uint64_t>(stack), xmm);
    while (interpreter.ip() != start + bytes.size()) {
      if (interpreter.step() == nullptr) return false;
    }
    return true;
  }

  uint8_t* code = static_cast<uint8_t*>(::mmap(
      nullptr, kCodeBytes, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  uint64_t stack[64] = {};
  test::PlainMemory memory;
  void* storage = std::calloc(1, sizeof(Interpreter));
  Interpreter& interpreter = *new (storage) Interpreter(
      {ZydisDecoderInit, ZydisDecoderDecodeInstruction, ZydisDecoderDecodeOperands}, memory);
};

TEST_F(RunAhead, FloatingPointPoisonsItsResultAndTheRunGoesOn) {
  // addsd xmm0, xmm1; cvttsd2si rax, xmm0; mov rdx, [rax]; mov ecx, 7
  ASSERT_TRUE(interpret(
      {0xf2, 0x0f, 0x58, 0xc1, 0xf2, 0x48, 0x0f, 0x2c, 0xc0, 0x48, 0x8b, 0x10, 0xb9, 7, 0, 0, 0}));
  EXPECT_FALSE(interpreter.general(kRdx).known);
  EXPECT_TRUE(interpreter.general(kRcx).known);
  EXPECT_EQ(interpreter.general(kRcx).bits, 7);
}

TEST_F(RunAhead, EndsWhereItCannotKnowWhatFollows) {
  EXPECT_FALSE(interpret({0x66, 0x0f, 0x2e, 0xc1, 0x74, 0x00}));  // ucomisd; je
  EXPECT_FALSE(interpret({0x0f, 0x05}));                          // syscall
  EXPECT_FALSE(interpret({0x48, 0xf7, 0xf1}));                    // div by zero
  EXPECT_FALSE(interpret({0xff, 0xe0}));                          // jmp to 0
  EXPECT_FALSE(interpret({0x50, 0xeb, 0xfd}));                    // push for ever
}

TEST_F(RunAhead, ReadsThreadLocals) {
  stack[5] = 42;
  ASSERT_TRUE(interpret({0x64, 0x48, 0x8b, 0x04, 0x25, 40, 0, 0, 0}));  // mov rax, fs:[40]
  EXPECT_EQ(interpreter.general(kRax).bits, 42);
}

#ifdef __x86_64__

struct CpuState {
  std::array<uint64_t, 16> general;
  uint64_t flags;
  uint64_t xmm[8];
};

extern "C" void run_on_cpu(CpuState* state, const void* code);
asm(R"(
    .pushsection .text
run_on_cpu:
    .irp r, rbx, rbp, r12, r13, r14, r15, rdi, rsi
    push %\r
    .endr
    .irp n, 0, 1, 2, 3
    movups 136 + 16 * \n(%rdi), %xmm\n
    .endr
    push 128(%rdi)
    popf
    .set slot, 0
    .irp r, rax, rcx, rdx, rbx, rsi, rbp, rsi, rsi, r8, r9, r10, r11, r12, r13, r14, r15
    mov slot(%rdi), %\r
    .set slot, slot + 8
    .endr
    mov 48(%rdi), %rsi
    mov 56(%rdi), %rdi
    call *(%rsp)
    xchg %rdi, 8(%rsp)
    .set slot, 0
    .irp r, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
    mov %\r, slot(%rdi)
    .set slot, slot + 8
    .endr
    pushf
    pop 128(%rdi)
    .irp n, 0, 1, 2, 3
    movups %xmm\n, 136 + 16 * \n(%rdi)
    .endr
    pop %rsi
    pop 56(%rdi)
    .irp r, r15, r14, r13, r12, rbp, rbx
    pop %\r
    .endr
    ret
    .popsection
)");

class AgainstTheCpu : public RunAhead {
 protected:
  /// Checks that all that the interpreter claims to know is true. Returns the share that it knew.
  double compare(unsigned seed, bool opaque) {
    std::mt19937_64 random(seed);
    const auto edgy = [&] {
      const uint64_t near_power = (uint64_t{1} << random() % 64) - random() % 2;
      return std::array{random(), near_power, -near_power, random() % 3}[random() % 4];
    };
    uint64_t scratch[test::kScratchBytes / 8];
    CpuState cpu;
    for (uint64_t& word : scratch) word = edgy();
    for (uint64_t& word : cpu.general) word = edgy();
    for (uint64_t& word : cpu.xmm) word = edgy();
    cpu.general[kRbx] = reinterpret_cast<uint64_t>(scratch);
    cpu.flags = random() & kStatusFlags;

    const std::vector before(std::begin(scratch), std::end(scratch));
    Registers registers = {.flags = cpu.flags};
    std::ranges::copy(cpu.general, registers.general.begin());
    if (!interpret(test::random_code(seed, 1 + seed % 24, opaque), registers, cpu.xmm)) return 0;
    EXPECT_TRUE(std::ranges::equal(before, scratch)) << "a store reached memory";
    std::vector<Value> stored;
    for (uint64_t& word : scratch) {
      stored.push_back(interpreter.load(reinterpret_cast<uint64_t>(&word), 8));
    }
    run_on_cpu(&cpu, code);

    const auto check = [&](const char* what, unsigned number, Value predicted, uint64_t real) {
      if (predicted.known && predicted.bits != real) {
        ADD_FAILURE() << "seed " << seed << ": " << what << " " << number << std::hex << " is "
                      << real << ", not " << predicted.bits;
      }
      return predicted.known;
    };
    for (unsigned i = 0; i < stored.size(); ++i) check("word", i, stored[i], scratch[i]);
    for (unsigned i = 0; i < 8; ++i) check("lane", i, interpreter.lane(i / 2, i % 2), cpu.xmm[i]);
    for (const Flag flag : {kCarry, kParity, kZero, kSign, kOverflow}) {
      check("flag", flag, interpreter.flag(flag), (cpu.flags & flag) != 0);
    }
    double known = 0;
    for (unsigned i = 0; i < 16; ++i) {
      if (i != kRsp) known += check("register", i, interpreter.general(i), cpu.general[i]);
    }
    return known / 15;
  }

  double mean_known(bool opaque) {
    constexpr unsigned kSequences = 8000;
    double known = 0;
    for (unsigned seed = 0; seed < kSequences && !HasFailure(); ++seed)
      known += compare(seed, opaque);
    return known / kSequences;
  }
};

// Every sequence lies at the same address, so these also show that changed code is noticed.
TEST_F(AgainstTheCpu, ComputesRandomIntegerCode) {
  EXPECT_GT(mean_known(false), 0.9);
}

TEST_F(AgainstTheCpu, IsNeverWrongAmongInstructionsThatItDoesNotCompute) {
  EXPECT_GT(mean_known(true), 0.7);
}

#else

TEST(AgainstTheCpu, ComputesRandomIntegerCode) {
  GTEST_SKIP() << "this CPU does not run x86-64 code";
}

#endif

}  // namespace
}  // namespace memprof::arch::x86
