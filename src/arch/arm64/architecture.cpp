#include "arch/arm64/architecture.h"

#include <aarch64/decoder-aarch64.h>
#include <aarch64/disasm-aarch64.h>
#include <elf.h>

#include <numeric>

#include <fmt/core.h>

#include "arch/arm64/word.h"
#include "arch/arm64/word_move.h"

namespace memprof::arch::arm64 {
namespace {

using FlowKind = Instruction::Kind;

void go_to(Instruction& out, FlowKind kind, int64_t words) {
  out.kind = kind;
  out.target = immediate(static_cast<int64_t>(out.address + kWordBytes * words));
}

void decode_hint(Word word, Instruction& out) {
  const uint32_t number = word.bits(11, 5);
  // Pointer authentication signs and checks x30, or in a PLT x17.
  if (number == 7 || number / 8 == 3) {
    write(out, register_or_sp(kLinkRegister));
  } else if (number / 8 == 1) {
    write(out, register_or_sp(17));
  } else {
    out.kind = FlowKind::kNothing;
  }
}

void decode_branch_or_system(Word word, Instruction& out) {
  constexpr uint8_t kAlways = 14;
  constexpr uint16_t kUsualZeroedBytes = 64;
  if (word.matches(0x7c000000, 0x14000000)) {
    go_to(out, word.bit(31) ? FlowKind::kCall : FlowKind::kJump, word.signed_bits(25, 0));
  } else if (word.matches(0x7c000000, 0x34000000)) {  // cbz, tbz and their opposites
    go_to(out, FlowKind::kBranch, word.signed_bits(word.bit(25) ? 18 : 23, 5));
  } else if (word.matches(0xff000000, 0x54000000)) {
    const uint8_t condition = word.value & 15;
    go_to(out, condition < kAlways ? FlowKind::kBranch : FlowKind::kJump, word.signed_bits(23, 5));
    if (condition < kAlways) out.condition = condition;
  } else if (word.matches(0xfe000000, 0xd6000000)) {
    const uint32_t operation = word.bits(23, 21);
    out.kind = operation == 0   ? FlowKind::kJump
               : operation == 1 ? FlowKind::kCall
                                : FlowKind::kReturn;
    out.target = register_or_sp(word.rn());
  } else if (word.matches(0xffe0001f, 0xd4000001)) {  // svc
    write(out, register_or_sp(0));
  } else if (word.matches(0xff000000, 0xd4000000)) {
    out.kind = FlowKind::kTrap;
  } else if (word.matches(0xfffff01f, 0xd503201f)) {
    decode_hint(word, out);
  } else if (word.matches(0xffffffe0, 0xd50b7420) || word.matches(0xffffffe0, 0xd50b7480)) {
    // dc zva and dc gzva, with which memset clears whole blocks.
    out.memory = {.width = kUsualZeroedBytes, .base = word.rd(), .stores = true};
  } else if (word.matches(0xffe00000, 0xd5200000)) {  // mrs
    write(out, register_or_zero(word.rd()));
  }
  if (out.kind == FlowKind::kCall) write(out, register_or_sp(kLinkRegister));
}

/// Whether a floating-point, SIMD or SVE instruction has a general register in bits 4:0.
bool has_general_result(Word word) {
  const uint32_t conversion = word.bits(18, 16);
  if (word.matches(0x5f20fc00, 0x1e200000) || word.matches(0x5f200000, 0x1e000000))
    return conversion != 2 && conversion != 3 && conversion != 7;
  return word.matches(0xbfe0ec00, 0x0e002c00) ||  // smov, umov
         word.matches(0xfffff000, 0x04bf5000) ||  // rdvl
         word.matches(0xff20e000, 0x0420e000) ||  // Counts of elements,
         word.matches(0xff3fc200, 0x25208000) ||  // and of active lanes.
         word.matches(0xff38f800, 0x25288800) ||
         word.matches(0xff2ee000, 0x0520a000);  // The last active lane.
}

std::optional<Instruction> decode_word(std::string_view code, uint64_t address, DecodeDepth depth) {
  const std::optional<Word> found = Word::at_start_of(code);
  if (!found) return std::nullopt;
  const Word word = *found;
  Instruction out = {.address = address, .length = kWordBytes};
  if (word.matches(0x1c000000, 0x14000000)) {
    decode_branch_or_system(word, out);
  } else if (word.matches(0xffff0000, 0)) {  // udf
    out.kind = FlowKind::kTrap;
  } else if (depth == DecodeDepth::kFlow) {
    return out;
  } else if (word.is_load_or_store()) {
    decode_load_or_store(word, out);
  } else if (word.matches(0x1c000000, 0x10000000)) {
    decode_with_immediate(word, out);
  } else if (word.matches(0x0e000000, 0x0a000000)) {
    decode_with_registers(word, out);
  } else if (word.is_sve() && word.bit(31)) {
    decode_sve_access(word, out);
  } else if (word.matches(0xffa0f000, 0x04205000)) {  // addvl, addpl
    write(out, register_or_sp(word.rd()));
  } else if (has_general_result(word)) {
    write(out, register_or_zero(word.rd()));
  }
  return out;
}

/// `flags` is the processor state, with N, Z, C and V in bits 31 to 28.
bool flags_satisfy(uint8_t condition, uint64_t flags) {
  const Word state = {static_cast<uint32_t>(flags)};
  const bool negative = state.bit(31);
  const bool zero = state.bit(30);
  const bool carry = state.bit(29);
  const bool overflow = state.bit(28);
  const std::array holds = {zero,
                            carry,
                            negative,
                            overflow,
                            carry && !zero,
                            negative == overflow,
                            !zero && negative == overflow};
  return holds.at(condition / 2) != (condition % 2 != 0);
}

/// VIXL gives a place as "#+0x10 (addr 0x4010)". This keeps the address.
std::string with_plain_address(std::string text) {
  constexpr std::string_view kOpening = " (addr ";
  const size_t opening = text.find(kOpening);
  const size_t offset = text.rfind('#', opening);
  if (opening == text.npos || offset == text.npos) return text;
  text.pop_back();
  return text.erase(offset, opening + kOpening.size() - offset);
}

std::vector<InstructionText> arm_syntax(std::string_view code, uint64_t address) {
  vixl::aarch64::Decoder decoder;
  vixl::aarch64::Disassembler disassembler;
  decoder.AppendVisitor(&disassembler);
  std::vector<InstructionText> lines;
  for (; const auto word = Word::at_start_of(code); code.remove_prefix(kWordBytes)) {
    const auto* raw = reinterpret_cast<const vixl::aarch64::Instruction*>(&word->value);
    disassembler.MapCodeAddress(static_cast<int64_t>(address), raw);
    decoder.Decode(raw);
    const std::string text = disassembler.GetOutput();
    const bool is_known = !text.starts_with("unallocated") && !text.starts_with("unimplemented");
    lines.push_back(
        {address, kWordBytes,
         is_known ? with_plain_address(text) : fmt::format(".inst {:#010x}", word->value)});
    address += kWordBytes;
  }
  if (!code.empty()) lines.push_back({address, static_cast<uint32_t>(code.size()), "(bad)"});
  return lines;
}

constexpr auto kInOrder = [] {
  std::array<uint8_t, 32> numbers = {};
  std::iota(numbers.begin(), numbers.end(), uint8_t{0});
  return numbers;
}();

}  // namespace

constinit const Architecture architecture = {
    .name = "aarch64",
    .elf_machine = EM_AARCH64,
    .abi = {.stack_pointer = kStackPointer,
            .frame_pointer = kFramePointer,
            .link_register = kLinkRegister,
            .arguments = std::span(kInOrder).first(9),
            .result_argument = 8,
            .results = {0, 1},
            .from_dwarf = kInOrder,
            .address_mask = (uint64_t{1} << 48) - 1,
            // The executable's block follows two words at the thread pointer.
            .tls_offset = [](uint64_t offset, uint64_t) { return offset - 16; }},
    .decode = decode_word,
    .condition_holds = flags_satisfy,
    .disassemble = arm_syntax,
    .word_move = word_move};

}  // namespace memprof::arch::arm64
