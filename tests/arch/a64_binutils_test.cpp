// binutils is the judge of the A64 decoder: what its text says of each instruction must be what the
// decoder finds in the word.

#include <algorithm>
#include <filesystem>
#include <random>
#include <string>
#include <vector>

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "arch/architecture.h"
#include "base/cursor.h"
#include "base/text.h"
#include "support/compile.h"

namespace memprof::arch {
namespace {

constexpr const char* kObjdump = "aarch64-linux-gnu-objdump";
constexpr const char* kArmLibc = "/usr/aarch64-linux-gnu/lib/libc.so.6";

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

bool starts_with_any(std::string_view name, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](auto start) { return name.starts_with(start); });
}

uint8_t number_of(std::string_view name) {
  if (name == "sp" || name == "wsp") return 31;
  if (!name.starts_with('x') && !name.starts_with('w')) return kNoRegister;
  return static_cast<uint8_t>(parse_unsigned(name.substr(1)).value_or(kNoRegister));
}

RegisterSet set_of(std::string_view name) {
  return number_of(name) != kNoRegister ? 1U << number_of(name) : 0;
}

int64_t amount_in(std::string_view text) {
  return std::stoll(std::string(text.substr(text.find('#') + 1)), nullptr, 0);
}

uint32_t bytes_of(char letter) {
  return letter == 'w' ? 4 : letter == 'x' ? 8 : 1U << std::string_view("bhsdq").find(letter);
}

std::vector<std::string_view> operands_in(std::string_view text) {
  std::vector<std::string_view> operands;
  for (const std::string_view one : split(text, ',')) {
    if (!trim(one).empty()) operands.push_back(trim(one));
  }
  return operands;
}

/// One line of objdump's listing.
struct Listed {
  uint64_t address = 0;
  uint32_t word = 0;
  std::string_view name;
  std::string_view text;

  size_t bracket() const { return std::min({text.find("[x"), text.find("[sp"), text.find("[z")}); }
  bool prefetches() const { return name.starts_with("prf"); }
  bool is_literal() const {
    return bracket() == text.npos && is_among(name, {"ldr", "ldrsw", "prfm"});
  }
  bool zeroes() const {
    return name == "dc" && (text.starts_with("zva") || text.starts_with("gzva"));
  }
  bool accesses() const {
    return (bracket() != text.npos && name != "adr") || is_literal() || zeroes();
  }
  bool is_sve() const { return (word >> 25 & 15) == 2; }
  bool is_atomic() const {
    return starts_with_any(name, {"cas", "swp"}) ||
           (starts_with_any(name, {"ld", "st"}) &&
            starts_with_any(name.substr(2),
                            {"add", "clr", "eor", "set", "smax", "smin", "umax", "umin"}));
  }
  bool has_status() const { return starts_with_any(name, {"stx", "stlx"}); }
  uint64_t place() const {
    const std::string_view before = text.substr(0, text.find(" <"));
    return std::stoull(std::string(before.substr(before.rfind(' ') + 1)), nullptr, 16);
  }
};

/// Of a list such as {v0.4s-v3.4s}, or {v0.s, v1.s}[1].
uint32_t list_bytes(const Listed& line) {
  const std::string_view list = line.text.substr(1, line.text.find('}') - 1);
  const auto first = std::stoul(std::string(list.substr(1)));
  const auto last = std::stoul(std::string(list.substr(list.rfind('v') + 1)));
  const std::string_view lanes =
      list.substr(list.rfind('.') + 1, list.size() - list.rfind('.') - 2);
  const uint64_t each = lanes.empty() || line.name.ends_with('r') ? 1 : *parse_unsigned(lanes);
  return static_cast<uint32_t>(((last - first) % 32 + 1) * each * bytes_of(list.back()));
}

uint32_t listed_width(const Listed& line, std::span<const std::string_view> data) {
  if (line.prefetches() || line.is_sve()) return line.is_sve() ? 16 : 1;
  if (line.zeroes()) return 64;
  if (line.text.starts_with('{')) return list_bytes(line);
  if (line.name.ends_with('g') || line.name.ends_with("gm"))
    return line.name.ends_with("2g") ? 32 : 16;
  if (line.has_status()) data = data.subspan(1);
  const size_t count = line.is_atomic() ? (data.size() + 1) / 2 : data.size();
  const bool is_part =
      line.name != "ldrab" && (line.name.ends_with('b') || line.name.ends_with('h'));
  const char letter = line.name.ends_with("sw") ? 'w' : is_part ? line.name.back() : data[0][0];
  return static_cast<uint32_t>(count * bytes_of(letter));
}

void add_listed_address(const Listed& line, Instruction& out) {
  const size_t end = line.text.rfind(']');
  const auto parts = operands_in(line.text.substr(line.bracket() + 1, end - line.bracket() - 1));
  MemoryOperand& memory = out.memory;
  memory.base = number_of(parts[0]);
  if (parts[0][0] == 'z' || (parts.size() > 1 && parts[1][0] == 'z') || parts.back() == "mul vl") {
    memory.has_unknown_index = true;
  } else if (parts.size() > 1 && parts[1][0] == '#') {
    memory.displacement = amount_in(parts[1]);
  } else if (parts.size() > 1 && (memory.index = number_of(parts[1])) != kNoRegister) {
    const std::string_view how = parts.back();
    memory.scale = static_cast<uint8_t>(how.find('#') != how.npos ? 1 << amount_in(how) : 1);
    if (how.starts_with("uxtw")) out.extension = Extension::kUnsigned;
    if (how.starts_with("sxtw")) out.extension = Extension::kSigned;
  }
  const std::string_view after = line.text.substr(end + 1);
  if (after.empty()) return;
  out.written |= 1U << memory.base;
  out.write_back = after == "!" ? Operand{Operand::Kind::kImmediate, memory.displacement}
                   : after[2] == '#'
                       ? Operand{Operand::Kind::kImmediate, amount_in(after)}
                       : Operand{Operand::Kind::kRegister, number_of(after.substr(2))};
}

Instruction listed_access(const Listed& line) {
  Instruction out;
  auto data = operands_in(line.text.substr(0, line.bracket()));
  if (line.is_literal()) {
    out.memory.displacement = static_cast<int64_t>(line.place());
    data.resize(1);
  } else if (line.zeroes()) {
    out.memory.base = static_cast<uint8_t>(line.word & 31);
  } else {
    add_listed_address(line, out);
  }
  out.memory.width = static_cast<uint16_t>(listed_width(line, data));
  out.memory.loads = line.name.starts_with("ld") || line.is_atomic();
  out.memory.stores = line.name.starts_with("st") || line.is_atomic() || line.zeroes();
  for (size_t i = 0; i < data.size(); ++i) {
    const bool is_result = line.name.starts_with("cas") ? 2 * i < data.size()
                           : line.is_atomic()           ? i == 1
                           : line.has_status()          ? i == 0
                                                        : out.memory.loads;
    if (is_result) out.written |= set_of(data[i]);
  }
  return out;
}

Instruction listed_other(const Listed& line) {
  Instruction out;
  const bool branches =
      line.name == "b" || starts_with_any(line.name, {"b.", "bc.", "cb", "tbz", "tbnz"});
  if (branches || line.name == "bl") {
    out.kind = Instruction::Kind::kJump;
    out.target = {Operand::Kind::kImmediate, static_cast<int64_t>(line.place())};
  }
  if (starts_with_any(line.name, {"bl", "paciasp", "autiasp", "xpaclri"})) {
    out.written = set_of("x30");
  } else if (line.name == "svc") {
    out.written = set_of("x0");
  } else if (!branches &&
             !is_among(line.name, {"cmp", "cmn", "cmpp", "tst", "ccmp", "ccmn", "rmif"}) &&
             !starts_with_any(line.name, {"br", "ret", "setf", "cterm"})) {
    out.written = set_of(line.text.substr(0, line.text.find(',')));
  }
  return out;
}

std::string summary_of(const Instruction& one, bool accesses) {
  const bool goes = one.kind >= Instruction::Kind::kBranch && one.target.is_immediate();
  std::string text =
      fmt::format("writes {:x}, goes to {:x}", one.written, goes ? one.target.value : 0);
  if (!accesses) return text;
  const MemoryOperand& memory = one.memory;
  return text + fmt::format(
                    ", load {} store {} of {} at r{} + r{} * {} (extension {}, unknown {}) + {}, "
                    "then {} {}",
                    bool{memory.loads}, bool{memory.stores}, memory.width, memory.base,
                    memory.index, memory.index != kNoRegister ? memory.scale : 0,
                    static_cast<int>(one.extension), bool{memory.has_unknown_index},
                    memory.displacement, static_cast<int>(one.write_back.kind),
                    one.write_back.value);
}

/// Expects agreement on each line, and returns how many are accesses.
size_t compare_with_listing(const std::string& listing) {
  const Architecture& architecture = *for_name("aarch64");
  size_t accesses = 0;
  size_t faults = 0;
  for (const std::string_view row : split(listing, '\n')) {
    const std::vector<std::string_view> fields = split(row, '\t');
    if (fields.size() < 3 || !fields[0].ends_with(':')) continue;
    const Listed line = {*parse_unsigned(trim(fields[0].substr(0, fields[0].size() - 1)), 16),
                         static_cast<uint32_t>(*parse_unsigned(trim(fields[1]), 16)), fields[2],
                         fields.size() > 3 ? trim(fields[3].substr(0, fields[3].find("//"))) : ""};
    // Copies and fills give no address. The matrix extension and accesses to devices are rare.
    const bool is_matrix = (line.word >> 25 & 15) == 0 && line.word >> 31 != 0;
    if (is_matrix || starts_with_any(line.name, {".inst", "cpy", "set", "ld64b", "st64b"}))
      continue;
    std::string bytes;
    append_bytes(bytes, line.word);
    const Instruction found = architecture.decode(bytes, line.address, DecodeDepth::kAll).value();
    const std::string actual =
        summary_of(found, found.memory.is_accessed() || found.kind == Instruction::Kind::kPrefetch);
    const std::string expected =
        summary_of(line.accesses() ? listed_access(line) : listed_other(line), line.accesses());
    accesses += line.accesses() ? 1 : 0;
    EXPECT_EQ(actual, expected) << row;
    if (actual != expected && ++faults == 20) break;
  }
  return accesses;
}

TEST(A64AgainstBinutils, EveryInstructionOfLibc) {
  SKIP_WITHOUT_PROGRAM(kObjdump);
  if (!std::filesystem::exists(kArmLibc)) GTEST_SKIP() << "libc6-arm64-cross is not installed";
  const test::TempDir folder;
  const size_t accesses =
      compare_with_listing(test::must_run(fmt::format("{} -d {}", kObjdump, kArmLibc), folder));
  EXPECT_GT(accesses, 50'000);
  RecordProperty("accesses", std::to_string(accesses));
}

TEST(A64AgainstBinutils, RandomWords) {
  SKIP_WITHOUT_PROGRAM(kObjdump);
  std::mt19937 random;
  std::string words;
  for (int i = 0; i < 100'000; ++i) append_bytes(words, static_cast<uint32_t>(random()));
  const test::TempDir folder;
  folder.write("words", words);
  const std::string command = fmt::format("{} -D -b binary -m aarch64 words", kObjdump);
  EXPECT_GT(compare_with_listing(test::must_run(command, folder)), 10'000);

  // Data among the code must upset nothing.
  const Architecture& architecture = *for_name("aarch64");
  EXPECT_EQ(architecture.disassemble(words, 0).size(), words.size() / 4);
  for (size_t at = 0; at < words.size(); at += 4) architecture.word_move(words.substr(at, 4));
}

}  // namespace
}  // namespace memprof::arch
