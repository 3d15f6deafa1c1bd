#include "arch/x86/instruction.h"

#include <algorithm>
#include <span>

#include <Zydis/Zydis.h>

namespace memprof::decode {
namespace {

using Flow = X86Instruction::Flow;
using Operands = std::span<const ZydisDecodedOperand>;

const ZydisDecoder& long_mode_decoder() {
  static const ZydisDecoder decoder = [] {
    ZydisDecoder made;
    ZydisDecoderInit(&made, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return made;
  }();
  return decoder;
}

/// The number of the general register that holds `name`, or -1.
int general_number(ZydisRegister name) {
  const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
  return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15 ? whole - ZYDIS_REGISTER_RAX
                                                                    : -1;
}

X86Instruction control_flow(const ZydisDecodedInstruction& raw, uint64_t address) {
  X86Instruction out = {.address = address, .length = raw.length};
  if (raw.meta.category == ZYDIS_CATEGORY_COND_BR) {
    out.flow = Flow::kBranch;
    if ((raw.opcode & 0xf0) == 0x70 || (raw.opcode & 0xf0) == 0x80)
      out.condition = raw.opcode & 0xf;
  } else if (raw.meta.category == ZYDIS_CATEGORY_UNCOND_BR) {
    out.flow = Flow::kJump;
  } else if (raw.meta.category == ZYDIS_CATEGORY_CALL) {
    out.flow = Flow::kCall;
  } else if (raw.meta.category == ZYDIS_CATEGORY_RET || raw.mnemonic == ZYDIS_MNEMONIC_UD2) {
    out.flow = Flow::kStop;
  }
  if ((out.flow == Flow::kBranch || out.flow == Flow::kJump) && raw.raw.imm[0].is_relative != 0) {
    out.target = out.end() + raw.raw.imm[0].value.u;
  }
  return out;
}

/// Whether the instruction names memory without waiting for it.
bool only_names_memory(const ZydisDecodedInstruction& raw) {
  switch (raw.meta.category) {
    case ZYDIS_CATEGORY_NOP:
    case ZYDIS_CATEGORY_WIDENOP:
    case ZYDIS_CATEGORY_PREFETCH:
    case ZYDIS_CATEGORY_PREFETCHWT1:
      return true;
    default:
      return false;
  }
}

Formula operand_formula(const ZydisDecodedInstruction& raw, const ZydisDecodedOperandMem& memory,
                        uint64_t next_ip) {
  Formula formula = {.constant = static_cast<uint64_t>(memory.disp.value),
                     .narrow = raw.address_width == 32};
  if (memory.base == ZYDIS_REGISTER_RIP) {
    formula.constant += next_ip;
    formula.bias_weight = 1;
  }
  if (const int base = general_number(memory.base); base >= 0) formula.weights[base] += 1;
  if (const int index = general_number(memory.index); index >= 0) {
    formula.weights[index] += std::max<uint64_t>(memory.scale, 1);
  }
  return formula;
}

/// The part of an address that names its object when one of its two registers is lost.
std::optional<Formula> surviving_base(Formula formula, const ZydisDecodedOperandMem& memory,
                                      uint16_t written) {
  bool any_left = false;
  for (size_t i = 0; i < formula.weights.size(); ++i) {
    // A scaled register is an index, never a pointer.
    if ((written >> i & 1) != 0 || formula.weights[i] > 1) formula.weights[i] = 0;
    any_left = any_left || formula.weights[i] != 0;
  }
  if (!any_left && memory.base != ZYDIS_REGISTER_NONE) return std::nullopt;
  if (any_left && memory.disp.value < 0) formula.constant = 0;
  return formula;
}

Operation operation_of(const ZydisDecodedOperand& operand) {
  const bool reads = (operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0;
  const bool writes = (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
  return !writes ? Operation::kLoad : reads ? Operation::kLoadStore : Operation::kStore;
}

Access describe_access(const ZydisDecodedInstruction& raw, const ZydisDecodedOperand& operand,
                       const X86Instruction& instruction) {
  const ZydisDecodedOperandMem& memory = operand.mem;
  Access access = {.ip = instruction.address,
                   .operation = operation_of(operand),
                   .width = operand.size / 8U,
                   .locked = (raw.attributes & ZYDIS_ATTRIB_HAS_LOCK) != 0 ||
                             raw.mnemonic == ZYDIS_MNEMONIC_XCHG,
                   .thread_relative = memory.segment == ZYDIS_REGISTER_FS,
                   .own_frame = memory.base == ZYDIS_REGISTER_RSP};
  if (memory.segment == ZYDIS_REGISTER_GS) return access;

  Formula formula = operand_formula(raw, memory, instruction.end());
  if (memory.type == ZYDIS_MEMOP_TYPE_VSIB) {
    if (memory.base != ZYDIS_REGISTER_NONE) access.base = formula;
    return access;
  }
  access.before = formula;
  const bool hidden = operand.visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN;
  uint16_t lost = instruction.written;
  if (raw.meta.category == ZYDIS_CATEGORY_STRINGOP) {
    lost = 0;
    formula.constant -= access.width;
  } else if (raw.mnemonic == ZYDIS_MNEMONIC_LEAVE) {
    lost = 0;
    formula = {.constant = uint64_t{0} - access.width};
    formula.weights[Registers::kStackPointer] = 1;
  } else if (access.own_frame && raw.meta.category == ZYDIS_CATEGORY_PUSH) {
    lost = 0;
    if (!hidden) formula.constant += access.width;
  } else if (access.own_frame && raw.meta.category == ZYDIS_CATEGORY_POP) {
    lost = 0;
    if (hidden) formula.constant -= access.width;
  }
  for (size_t i = 0; i < formula.weights.size(); ++i) {
    if (formula.weights[i] == 0 || (lost >> i & 1) == 0) continue;
    access.base = surviving_base(formula, memory, lost);
    return access;
  }
  access.exact = formula;
  return access;
}

void find_accesses(const ZydisDecodedInstruction& raw, Operands operands, X86Instruction& out) {
  if (only_names_memory(raw)) return;
  for (const ZydisDecodedOperand& operand : operands) {
    if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY || operand.mem.type == ZYDIS_MEMOP_TYPE_AGEN ||
        operand.mem.type == ZYDIS_MEMOP_TYPE_MIB) {
      continue;
    }
    if (!out.access) {
      out.access = describe_access(raw, operand, out);
    } else if (raw.meta.category == ZYDIS_CATEGORY_STRINGOP) {
      out.second_access = describe_access(raw, operand, out);
    }
  }
}

void find_assignment(const ZydisDecodedInstruction& raw, Operands operands, X86Instruction& out) {
  if (raw.operand_count_visible != 2 || raw.operand_width != 64 ||
      operands[0].type != ZYDIS_OPERAND_TYPE_REGISTER) {
    return;
  }
  const int destination = general_number(operands[0].reg.value);
  const ZydisDecodedOperand& source = operands[1];
  const bool immediate = source.type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
  const int from =
      source.type == ZYDIS_OPERAND_TYPE_REGISTER ? general_number(source.reg.value) : -1;
  if (destination < 0) return;
  Formula value;
  if (raw.mnemonic == ZYDIS_MNEMONIC_LEA && raw.address_width == 64) {
    value = operand_formula(raw, source.mem, out.end());
  } else if (raw.mnemonic == ZYDIS_MNEMONIC_SHL && immediate) {
    value.weights[destination] = uint64_t{1} << (source.imm.value.u & 63);
  } else if ((raw.mnemonic == ZYDIS_MNEMONIC_MOV || raw.mnemonic == ZYDIS_MNEMONIC_ADD) &&
             (immediate || from >= 0)) {
    if (immediate) value.constant = source.imm.value.u;
    if (from >= 0) value.weights[from] = 1;
    if (raw.mnemonic == ZYDIS_MNEMONIC_ADD) value.weights[destination] += 1;
  } else {
    return;
  }
  out.assigned = destination;
  out.value = value;
  out.sets_frame_pointer = raw.mnemonic == ZYDIS_MNEMONIC_MOV && from == Registers::kStackPointer &&
                           destination == Registers::kFramePointer;
}

}  // namespace

std::optional<X86Instruction> decode_x86_flow(std::string_view bytes, uint64_t address) {
  ZydisDecodedInstruction raw;
  if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&long_mode_decoder(), nullptr, bytes.data(),
                                                  bytes.size(), &raw))) {
    return std::nullopt;
  }
  return control_flow(raw, address);
}

std::optional<X86Instruction> decode_x86(std::string_view bytes, uint64_t address) {
  ZydisDecodedInstruction raw;
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> all;
  if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&long_mode_decoder(), bytes.data(), bytes.size(), &raw,
                                           all.data()))) {
    return std::nullopt;
  }
  const Operands operands(all.data(), raw.operand_count);
  X86Instruction out = control_flow(raw, address);
  out.repeats = raw.meta.category == ZYDIS_CATEGORY_STRINGOP &&
                (raw.attributes &
                 (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE)) != 0;
  // No CPU fuses a comparison of memory with an immediate in all its forms.
  out.fuses = (raw.mnemonic == ZYDIS_MNEMONIC_CMP || raw.mnemonic == ZYDIS_MNEMONIC_TEST) &&
              raw.raw.imm[0].size == 0;
  for (const ZydisDecodedOperand& operand : operands) {
    if (operand.type != ZYDIS_OPERAND_TYPE_REGISTER ||
        (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) == 0) {
      continue;
    }
    if (const int number = general_number(operand.reg.value); number >= 0) {
      out.written |= static_cast<uint16_t>(1U << number);
    }
  }
  find_accesses(raw, operands, out);
  find_assignment(raw, operands, out);
  return out;
}

bool x86_condition_holds(uint8_t condition, uint64_t flags) {
  const auto flag = [flags](int bit) { return (flags >> bit & 1) != 0; };
  const bool carry = flag(0);
  const bool zero = flag(6);
  const bool less = flag(7) != flag(11);
  const std::array<bool, 8> holds = {flag(11), carry,   zero, carry || zero,
                                     flag(7),  flag(2), less, less || zero};
  return holds[condition / 2 % 8] != (condition % 2 != 0);
}

}  // namespace memprof::decode
