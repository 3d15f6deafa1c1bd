#include <string>

#include <gtest/gtest.h>

#include "arch/function.h"
#include "base/text.h"

namespace memprof::arch {
namespace {

constexpr uint64_t kStart = 0x1000;
constexpr uint64_t kBias = 0x500000;
constexpr uint64_t kZeroFlag = 1 << 6;
// Each register holds its number, plus one, in millions.
constexpr uint64_t kRax = 1'000'000;
constexpr uint64_t kRdx = 3'000'000;
constexpr uint64_t kRbx = 4'000'000;
constexpr uint64_t kRsp = 5'000'000;
constexpr uint64_t kRsi = 7'000'000;
constexpr uint64_t kRdi = 8'000'000;

struct Sampled {
  std::vector<Access> accesses;
  bool certain = false;

  const Access& access() const { return accesses.at(0); }
};

/// What a sample makes of hexadecimal code, in which ^ marks the sampled IP.
Sampled sample(std::string_view code, uint64_t flags = 0) {
  std::string bytes;
  uint64_t ip = 0;
  for (const std::string_view word : split(code, ' ')) {
    if (word == "^") {
      ip = kStart + bytes.size();
    } else {
      bytes += static_cast<char>(*parse_unsigned(word, 16));
    }
  }
  const Arrivals arrivals =
      Function(*for_name("x86_64"), bytes + "\x90\xc3", kStart).arrivals_at(ip).value();
  const auto [arrival, certain] = arrivals.choose(flags);
  return {arrival != nullptr ? arrival->accesses : std::vector<Access>(), certain};
}

std::optional<uint64_t> value_of(const std::optional<Formula>& formula) {
  Registers registers;
  for (size_t i = 0; i < registers.general.size(); ++i) registers.general[i] = (i + 1) * 1'000'000;
  return formula ? std::optional(formula->evaluate(registers, kBias)) : std::nullopt;
}

TEST(X86Function, ChargesTheInstructionBeforeTheSample) {
  const Sampled load = sample("8b 4c 97 08 ^");  // mov ecx,[rdi+rdx*4+8]
  EXPECT_TRUE(load.certain);
  EXPECT_EQ(load.access().ip, kStart);
  EXPECT_EQ(load.access().operation, Operation::kLoad);
  EXPECT_EQ(load.access().width, 4);
  EXPECT_EQ(value_of(load.access().exact), kRdi + kRdx * 4 + 8);
  EXPECT_EQ(value_of(sample("48 89 05 10 00 00 00 ^").access().exact), kBias + kStart + 7 + 0x10);
}

TEST(X86Function, NamingMemoryIsNoAccess) {
  for (const char* code : {"48 8d 07 ^", "0f 1f 00 ^", "48 01 d8 ^", "ff 17 ^", "^ 8b 07"}) {
    EXPECT_TRUE(sample(code).accesses.empty()) << code;
  }
}

TEST(X86Function, AStallAtAPrefetchBelongsToItsAddress) {
  for (const char* code : {"0f 18 4f 40 ^", "0f 0d 4f 40 ^"}) {  // prefetcht0, prefetchw [rdi+64]
    EXPECT_EQ(sample(code).access().operation, Operation::kPrefetch);
    EXPECT_EQ(sample(code).access().ip, kStart);
    EXPECT_EQ(value_of(sample(code).access().exact), kRdi + 64);
  }
}

TEST(X86Function, KnowsStoresAndLocks) {
  EXPECT_EQ(sample("0f 11 07 ^").access().operation, Operation::kStore);  // movups [rdi],xmm0
  EXPECT_EQ(sample("01 07 ^").access().operation, Operation::kLoadStore);
  EXPECT_FALSE(sample("01 07 ^").access().locked);
  EXPECT_TRUE(sample("f0 01 07 ^").access().locked);
  EXPECT_TRUE(sample("87 07 ^").access().locked);  // xchg [rdi],eax
}

TEST(X86Function, AllowsForTheMovedStackPointer) {
  EXPECT_EQ(value_of(sample("53 ^").access().exact), kRsp);
  EXPECT_EQ(value_of(sample("5b ^").access().exact), kRsp - 8);
  EXPECT_EQ(value_of(sample("ff 74 24 10 ^").access().exact), kRsp + 8 + 0x10);  // push [rsp+16]
  EXPECT_TRUE(sample("55 48 89 e5 8b 45 f8 ^").access().own_frame);
  EXPECT_FALSE(sample("55 8b 45 f8 ^").access().own_frame);
}

TEST(X86Function, AStringCopyIsInterruptedInPlace) {
  const Sampled copy = sample("8b 03 ^ f3 a4");
  ASSERT_EQ(copy.accesses.size(), 2);
  EXPECT_EQ(value_of(copy.accesses[0].exact), kRdi);
  EXPECT_EQ(value_of(copy.accesses[1].exact), kRsi);
}

TEST(X86Function, TheOperationChoosesBetweenTwoAccesses) {
  const auto address = [](std::string_view code, Operation operation) {
    const auto access = Function(*for_name("x86_64"), code, kStart).access_at(kStart, operation);
    return access ? value_of(access->before) : std::nullopt;
  };
  EXPECT_EQ(address("\xff\x70\x08", Operation::kLoad), kRax + 8);  // push [rax+8]
  EXPECT_EQ(address("\xff\x70\x08", Operation::kStore), kRsp - 8);
  EXPECT_EQ(address("\xff\x70\x08", Operation::kUnknown), std::nullopt);
  EXPECT_EQ(address("\x8f\x40\x08", Operation::kLoad), kRsp);  // pop [rax+8]
  EXPECT_EQ(address("\xa4", Operation::kLoad), kRsi);          // movsb
  EXPECT_EQ(address("\xa4", Operation::kStore), kRdi);
  EXPECT_EQ(address("\xa6", Operation::kLoad), std::nullopt);  // cmpsb loads twice.
  EXPECT_EQ(address("\x01\x07", Operation::kStore), kRdi);     // add [rdi],eax

  // A timer's sample is of the access that can keep the core waiting.
  EXPECT_EQ(value_of(sample("ff 70 08 ^").access().exact), kRax + 8);
  EXPECT_EQ(sample("8f 40 08 ^").accesses.size(), 1);
  EXPECT_EQ(sample("8f 40 08 ^").access().operation, Operation::kStore);
}

TEST(X86Function, ThreadLocalsAndGathersGiveWhatTheyCan) {
  const Sampled local = sample("64 8b 04 25 f8 ff ff ff ^");  // mov eax,fs:[-8]
  EXPECT_TRUE(local.access().thread_relative);
  EXPECT_EQ(value_of(local.access().exact), uint64_t{0} - 8);
  const Sampled gather = sample("c4 e2 6d 90 04 8f ^");  // vpgatherdd ymm0,[rdi+ymm1*4],ymm2
  EXPECT_FALSE(gather.access().exact);
  EXPECT_EQ(value_of(gather.access().base), kRdi);
}

TEST(X86Function, RecomputesAnOverwrittenAddressFromWhatSurvives) {
  // mov rax,rdx; shl rax,3; add rax,rbx; mov rax,[rax+8]
  EXPECT_EQ(value_of(sample("48 89 d0 48 c1 e0 03 48 01 d8 48 8b 40 08 ^").access().exact),
            kRdx * 8 + kRbx + 8);
  // mov rax,rdx; inc rdx; mov rax,[rax]: the copy has changed too.
  EXPECT_FALSE(sample("48 89 d0 48 ff c2 48 8b 00 ^").access().exact);

  const Sampled indexed = sample("48 8b 04 c7 ^");  // mov rax,[rdi+rax*8]
  EXPECT_FALSE(indexed.access().exact);
  EXPECT_EQ(value_of(indexed.access().base), kRdi);
  EXPECT_EQ(value_of(indexed.access().before), kRdi + kRax * 8);
}

TEST(X86Function, AChaseInALoopGivesItsNextLink) {
  EXPECT_EQ(value_of(sample("48 8b 40 08 ^ 48 85 c0 75 f7").access().next), kRax + 8);
  EXPECT_FALSE(sample("48 8b 40 08 ^ 48 89 d8 75 f7").access().next);
  EXPECT_FALSE(sample("48 8b 40 08 ^").access().next);
}

TEST(X86Function, FlagsTellHowAJumpTargetWasReached) {
  const char* loop = "8b 07 ^ ff c9 75 fc";  // mov eax,[rdi]; again: dec ecx; jnz again
  EXPECT_TRUE(sample(loop).accesses.empty());
  EXPECT_EQ(sample(loop, kZeroFlag).accesses.size(), 1);

  const Sampled either = sample("74 02 8b 07 ^", kZeroFlag);  // jz over; mov eax,[rdi]; over:
  EXPECT_EQ(either.accesses.size(), 1);
  EXPECT_FALSE(either.certain);
  EXPECT_TRUE(sample("8b 07 eb 10 ^").accesses.empty());
}

TEST(X86Function, AComparisonIsChargedWhetherOrNotItFusedWithItsBranch) {
  // cmp [rdi],eax; jne ...
  EXPECT_EQ(value_of(sample("39 07 ^ 75 10").access().exact), kRdi);
  EXPECT_EQ(value_of(sample("39 07 75 10 ^", kZeroFlag).access().exact), kRdi);
  EXPECT_EQ(value_of(sample("39 07 75 01 c3 ^").access().exact), kRdi);
}

}  // namespace
}  // namespace memprof::arch
