#include <map>
#include <string>

#include <gmock/gmock.h>

#include "arch/function.h"
#include "base/cursor.h"
#include "base/file.h"
#include "base/text.h"
#include "support/paths.h"

namespace memprof::arch {
namespace {

constexpr uint64_t kA64Start = 0x10000008;
constexpr uint32_t kHere = 0;  // Marks the sampled instruction.
constexpr uint32_t kNop = 0xd503201f;
constexpr Landing kSkid = {1, 2, 4};

std::string bytes_of_words(std::initializer_list<uint32_t> words) {
  std::string bytes;
  for (const uint32_t word : words) {
    if (word != kHere) append_bytes(bytes, word);
  }
  return bytes;
}

struct Charged {
  std::optional<Access> access;
  bool certain = false;

  uint64_t index() const { return (access.value().ip - kA64Start) / 4; }
};

Charged charge(std::initializer_list<uint32_t> words, Landing landing = {},
               uint64_t flags = Registers::kUnknownFlags) {
  const std::string bytes = bytes_of_words(words) + bytes_of_words({kNop});
  const uint64_t ip = kA64Start + 4 * (std::ranges::find(words, kHere) - words.begin());
  const Arrivals arrivals =
      Function(*for_name("aarch64"), bytes, kA64Start).arrivals_at(ip, landing).value();
  const auto [arrival, certain] = arrivals.choose(flags);
  if (arrival == nullptr || arrival->accesses.empty()) return {std::nullopt, certain};
  return {arrival->accesses[0], certain};
}

/// Each register holds its number, plus one, in thousands.
std::optional<uint64_t> in_thousands(const std::optional<Formula>& formula) {
  Registers registers;
  for (size_t i = 0; i < registers.general.size(); ++i) registers.general[i] = (i + 1) * 1000;
  return formula ? std::optional(formula->evaluate(registers, 0)) : std::nullopt;
}

// Each form was run on an emulator, where a page fault told its address and direction.
TEST(A64Function, AgreesWithTheFormsThatWereRun) {
  SKIP_WITHOUT_SHARED();
  const std::string table = read_file(test::shared_path("arm/a64-forms.tsv")).value();
  Registers before = {
      {0, 0x11, 0x10006000, 5, 0x12345678fffffffd, 0xffffffff00000006, 0x2a00000010006000}};
  before.general[31] = 0x10007000;
  std::map<std::string, int> outcomes;
  for (const std::string_view row : split(table, '\n')) {
    const std::vector<std::string_view> fields = split(row, '\t');
    if (fields.size() < 14 || fields[0] == "word") continue;
    SCOPED_TRACE(fields[1]);
    const auto number = [&](size_t field) { return *parse_unsigned(fields[field].substr(2), 16); };
    const auto word = static_cast<uint32_t>(*parse_unsigned(fields[0], 16));
    const Charged charged = charge({word, kHere});
    ASSERT_TRUE(charged.access);
    const Access& access = *charged.access;
    if (fields[3] == "-") {
      ++outcomes["no fault"];
      continue;
    }
    EXPECT_EQ(access.operation == Operation::kLoad, fields[2] == "read");
    if (!access.before) {
      EXPECT_EQ(access.base.value().evaluate(before, 0), before.general[2]);
      ++outcomes["base only"];
      continue;
    }
    EXPECT_EQ(access.before->evaluate(before, 0), number(3));
    Registers after;
    for (size_t i = 0; i < 7; ++i) after.general[i] = number(5 + i);
    after.general[31] = number(12);
    ASSERT_EQ(access.exact.has_value(), !fields[4].ends_with("lost"));
    if (access.exact) {
      EXPECT_EQ(access.exact->evaluate(after, 0), number(3));
    }
    ++outcomes[access.exact ? "exact" : "lost"];
  }
  EXPECT_EQ(outcomes, (std::map<std::string, int>{
                          {"base only", 3}, {"exact", 56}, {"lost", 4}, {"no fault", 5}}));
}

TEST(A64Function, RecomputesAnOverwrittenAddress) {
  // adrp x0, .+0x2000; ldr x0, [x0, #16]
  EXPECT_EQ(in_thousands(charge({0xd0000000, 0xf9400800, kHere}).access->exact), 0x10002010);
  // add x0, x1, w2, sxtw #3; ldr x0, [x0, #16]
  const Formula sum = charge({0x8b22cc20, 0xf9400800, kHere}).access->exact.value();
  EXPECT_EQ(sum.evaluate({{0, 5000, 0x1ffffffff}}, 0), 5000 - 8 + 16);
  // ldr w3, [x2, x3, lsl #2]
  const Access indexed = *charge({0xb8637843, kHere}).access;
  EXPECT_FALSE(indexed.exact);
  EXPECT_EQ(in_thousands(indexed.base), 3000);
}

TEST(A64Function, AChaseGivesItsNextLinkOrItsOwn) {
  constexpr uint32_t kLoad = 0xf9400800;  // ldr x0, [x0, #16]
  constexpr uint32_t kLoop = 0xb5ffffe0;  // cbnz x0, .-4
  const Access after = *charge({kLoad, kHere, kLoop}).access;
  EXPECT_FALSE(after.exact);
  EXPECT_EQ(in_thousands(after.next), 1016);
  EXPECT_FALSE(charge({kHere, kLoad, kLoop}).access);

  const Charged on = charge({kHere, kLoad, kLoop}, kOnTheAccess);
  EXPECT_TRUE(on.certain);
  EXPECT_EQ(in_thousands(on.access->exact), 1016);
  EXPECT_FALSE(charge({kLoad, kHere, kLoop}, kOnTheAccess).access);
}

TEST(A64Function, WhereInterruptsLandOnOrAfterALoadTwoInARowAreInDoubt) {
  constexpr uint32_t kLoad = 0xf9400041;  // ldr x1, [x2]
  EXPECT_TRUE(charge({kNop, kHere, kLoad}, {0, 1, 1}).certain);
  EXPECT_TRUE(charge({kLoad, kHere, kNop}, {0, 1, 1}).certain);
  for (const uint8_t usual : {uint8_t{0}, uint8_t{1}}) {
    const Charged charged = charge({kLoad, kHere, kLoad}, {0, usual, 1});
    EXPECT_FALSE(charged.certain);
    EXPECT_EQ(charged.index(), 1 - usual);
  }
}

TEST(A64Function, ASkidIsWalkedBackAndMarked) {
  constexpr uint32_t kLoad = 0xf9400041;   // ldr x1, [x2]
  constexpr uint32_t kMoves = 0x91002042;  // add x2, x2, #8
  const Charged near = charge({kLoad, kNop, kNop, kHere}, kSkid);
  EXPECT_FALSE(near.certain);
  EXPECT_EQ(in_thousands(near.access->exact), 3000);
  EXPECT_FALSE(charge({kLoad, kMoves, kHere}, kSkid).access->exact);
  EXPECT_FALSE(charge({kLoad, kNop, kNop, kNop, kNop, kHere}, kSkid).access);
  // Round a loop, by cbnz x1, .-8; but not through a call.
  EXPECT_EQ(charge({kHere, kNop, kLoad, 0xb5ffffc1}, kSkid).index(), 1);
  EXPECT_FALSE(charge({kLoad, 0x94000100, kHere}, kSkid).access);
}

TEST(A64Function, FlagsTellHowAJumpTargetWasReached) {
  constexpr uint64_t kZero = 1 << 30;
  // b.eq .+8; ldr x1, [x2]
  const std::initializer_list<uint32_t> code = {0x54000040, 0xf9400041, kHere};
  EXPECT_TRUE(charge(code, {}, 0).certain);
  EXPECT_FALSE(charge(code, {}, kZero).certain);
  EXPECT_FALSE(charge(code).certain);
}

TEST(A64Function, DisassemblesWithPlainAddresses) {
  std::vector<std::string> lines;
  const std::string code = bytes_of_words({0xf9400800, 0xb5ffffe0, 0xd0000000, 0xf8e10043}) + "x";
  for (const InstructionText& one : for_name("aarch64")->disassemble(code, kA64Start))
    lines.push_back(one.text);
  EXPECT_THAT(lines, testing::ElementsAre("ldr x0, [x0, #16]", "cbnz x0, 0x10000008",
                                          "adrp x0, 0x10002000", "ldaddal x1, x3, [x2]", "(bad)"));
}

}  // namespace
}  // namespace memprof::arch
