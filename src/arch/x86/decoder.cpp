#include "arch/x86/decoder.h"

#include <algorithm>
#include <array>
#include <span>

namespace memprof::arch::x86 {
namespace {

using OperandKind = Operand::Kind;

struct MnemonicAction {
  ZydisMnemonic mnemonic;
  Action action;
};

constexpr MnemonicAction kMnemonicActions[] = {
    {ZYDIS_MNEMONIC_NOP, Action::kNothing},
    {ZYDIS_MNEMONIC_ENDBR64, Action::kNothing},
    {ZYDIS_MNEMONIC_PAUSE, Action::kNothing},
    {ZYDIS_MNEMONIC_LFENCE, Action::kNothing},
    {ZYDIS_MNEMONIC_SFENCE, Action::kNothing},
    {ZYDIS_MNEMONIC_MFENCE, Action::kNothing},
    {ZYDIS_MNEMONIC_MOV, Action::kMove},
    {ZYDIS_MNEMONIC_MOVZX, Action::kMove},
    {ZYDIS_MNEMONIC_MOVNTI, Action::kMove},
    {ZYDIS_MNEMONIC_MOVSX, Action::kMoveSigned},
    {ZYDIS_MNEMONIC_MOVSXD, Action::kMoveSigned},
    {ZYDIS_MNEMONIC_CBW, Action::kMoveSigned},
    {ZYDIS_MNEMONIC_CWDE, Action::kMoveSigned},
    {ZYDIS_MNEMONIC_CDQE, Action::kMoveSigned},
    {ZYDIS_MNEMONIC_CWD, Action::kSpreadSign},
    {ZYDIS_MNEMONIC_CDQ, Action::kSpreadSign},
    {ZYDIS_MNEMONIC_CQO, Action::kSpreadSign},
    {ZYDIS_MNEMONIC_LEA, Action::kLoadAddress},
    {ZYDIS_MNEMONIC_XCHG, Action::kExchange},
    {ZYDIS_MNEMONIC_XADD, Action::kExchangeAdd},
    {ZYDIS_MNEMONIC_CMPXCHG, Action::kCompareExchange},
    {ZYDIS_MNEMONIC_CMP, Action::kCompare},
    {ZYDIS_MNEMONIC_TEST, Action::kTest},
    {ZYDIS_MNEMONIC_BT, Action::kBitTest},
    {ZYDIS_MNEMONIC_MUL, Action::kMultiplyWide},
    {ZYDIS_MNEMONIC_DIV, Action::kDivide},
    {ZYDIS_MNEMONIC_IDIV, Action::kDivideSigned},
    {ZYDIS_MNEMONIC_PUSH, Action::kPush},
    {ZYDIS_MNEMONIC_POP, Action::kPop},
    {ZYDIS_MNEMONIC_LEAVE, Action::kLeave},
    {ZYDIS_MNEMONIC_JMP, Action::kJump},
    {ZYDIS_MNEMONIC_CALL, Action::kCall},
    {ZYDIS_MNEMONIC_RET, Action::kReturn},
    {ZYDIS_MNEMONIC_MOVSB, Action::kCopyString},
    {ZYDIS_MNEMONIC_MOVSQ, Action::kCopyString},
    {ZYDIS_MNEMONIC_STOSB, Action::kFillString},
    {ZYDIS_MNEMONIC_STOSQ, Action::kFillString},
    {ZYDIS_MNEMONIC_MOVD, Action::kVectorMove},
    {ZYDIS_MNEMONIC_MOVQ, Action::kVectorMove},
    {ZYDIS_MNEMONIC_MOVAPS, Action::kVectorMove},
    {ZYDIS_MNEMONIC_MOVUPS, Action::kVectorMove},
    {ZYDIS_MNEMONIC_MOVAPD, Action::kVectorMove},
    {ZYDIS_MNEMONIC_MOVUPD, Action::kVectorMove},
    {ZYDIS_MNEMONIC_MOVDQA, Action::kVectorMove},
    {ZYDIS_MNEMONIC_MOVDQU, Action::kVectorMove},
    {ZYDIS_MNEMONIC_VMOVD, Action::kVectorMove},
    {ZYDIS_MNEMONIC_VMOVQ, Action::kVectorMove},
    {ZYDIS_MNEMONIC_VMOVAPS, Action::kVectorMove},
    {ZYDIS_MNEMONIC_VMOVUPS, Action::kVectorMove},
    {ZYDIS_MNEMONIC_VMOVDQA, Action::kVectorMove},
    {ZYDIS_MNEMONIC_VMOVDQU, Action::kVectorMove},
    {ZYDIS_MNEMONIC_VMOVDQA64, Action::kVectorMove},
    {ZYDIS_MNEMONIC_VMOVDQU64, Action::kVectorMove},
    {ZYDIS_MNEMONIC_VZEROUPPER, Action::kClearUpperLanes},
    {ZYDIS_MNEMONIC_PXOR, Action::kVectorClear},
    {ZYDIS_MNEMONIC_XORPS, Action::kVectorClear},
    {ZYDIS_MNEMONIC_VPXOR, Action::kVectorClear},
    {ZYDIS_MNEMONIC_VXORPS, Action::kVectorClear},
    {ZYDIS_MNEMONIC_PUNPCKLQDQ, Action::kVectorPair},
    {ZYDIS_MNEMONIC_VPUNPCKLQDQ, Action::kVectorPair},
    {ZYDIS_MNEMONIC_MOVLHPS, Action::kVectorPair},
    {ZYDIS_MNEMONIC_MOVHPS, Action::kVectorPair},
    {ZYDIS_MNEMONIC_ADD, Action::kAdd},
    {ZYDIS_MNEMONIC_ADC, Action::kAddWithCarry},
    {ZYDIS_MNEMONIC_SUB, Action::kSubtract},
    {ZYDIS_MNEMONIC_SBB, Action::kSubtractWithBorrow},
    {ZYDIS_MNEMONIC_AND, Action::kAnd},
    {ZYDIS_MNEMONIC_ANDN, Action::kAndNot},
    {ZYDIS_MNEMONIC_OR, Action::kOr},
    {ZYDIS_MNEMONIC_XOR, Action::kXor},
    {ZYDIS_MNEMONIC_IMUL, Action::kMultiply},
    {ZYDIS_MNEMONIC_SHL, Action::kShiftLeft},
    {ZYDIS_MNEMONIC_SHLX, Action::kShiftLeft},
    {ZYDIS_MNEMONIC_SHR, Action::kShiftRight},
    {ZYDIS_MNEMONIC_SHRX, Action::kShiftRight},
    {ZYDIS_MNEMONIC_SAR, Action::kShiftRightSigned},
    {ZYDIS_MNEMONIC_SARX, Action::kShiftRightSigned},
    {ZYDIS_MNEMONIC_ROL, Action::kRotateLeft},
    {ZYDIS_MNEMONIC_ROR, Action::kRotateRight},
    {ZYDIS_MNEMONIC_RORX, Action::kRotateRight},
    {ZYDIS_MNEMONIC_BZHI, Action::kZeroHighBits},
    {ZYDIS_MNEMONIC_INC, Action::kIncrement},
    {ZYDIS_MNEMONIC_DEC, Action::kDecrement},
    {ZYDIS_MNEMONIC_NEG, Action::kNegate},
    {ZYDIS_MNEMONIC_NOT, Action::kNot},
    {ZYDIS_MNEMONIC_BSWAP, Action::kSwapBytes},
    {ZYDIS_MNEMONIC_MOVBE, Action::kSwapBytes},
    {ZYDIS_MNEMONIC_POPCNT, Action::kCountOnes},
    {ZYDIS_MNEMONIC_LZCNT, Action::kCountLeadingZeros},
    {ZYDIS_MNEMONIC_TZCNT, Action::kCountTrailingZeros},
    {ZYDIS_MNEMONIC_BSF, Action::kLowestBit},
    {ZYDIS_MNEMONIC_BSR, Action::kHighestBit},
    {ZYDIS_MNEMONIC_BLSR, Action::kResetLowestBit},
    {ZYDIS_MNEMONIC_UD0, Action::kStop},
    {ZYDIS_MNEMONIC_UD1, Action::kStop},
    {ZYDIS_MNEMONIC_UD2, Action::kStop},
    {ZYDIS_MNEMONIC_HLT, Action::kStop},
    {ZYDIS_MNEMONIC_STD, Action::kStop},
    {ZYDIS_MNEMONIC_POPF, Action::kStop},
    {ZYDIS_MNEMONIC_POPFQ, Action::kStop},
    {ZYDIS_MNEMONIC_XBEGIN, Action::kStop},
    {ZYDIS_MNEMONIC_WRFSBASE, Action::kStop},
    {ZYDIS_MNEMONIC_FXRSTOR, Action::kStop},
    {ZYDIS_MNEMONIC_FXRSTOR64, Action::kStop},
    {ZYDIS_MNEMONIC_XRSTOR, Action::kStop},
    {ZYDIS_MNEMONIC_XRSTOR64, Action::kStop},
    {ZYDIS_MNEMONIC_FXSAVE, Action::kStop},
    {ZYDIS_MNEMONIC_FXSAVE64, Action::kStop},
    {ZYDIS_MNEMONIC_XSAVE, Action::kStop},
    {ZYDIS_MNEMONIC_XSAVE64, Action::kStop},
    {ZYDIS_MNEMONIC_XSAVEC, Action::kStop},
    {ZYDIS_MNEMONIC_XSAVEC64, Action::kStop},
};

constexpr auto kActionOfMnemonic = [] {
  std::array<Action, ZYDIS_MNEMONIC_MAX_VALUE + 1> actions = {};
  actions.fill(Action::kOpaque);
  for (const auto& [mnemonic, action] : kMnemonicActions) actions[mnemonic] = action;
  return actions;
}();

/// kNone for registers that are not tracked.
Operand register_operand(ZydisRegister name) {
  struct Bank {
    ZydisRegister first, last;
    Operand operand;
  };
  static constexpr Bank kBanks[] = {
      {ZYDIS_REGISTER_RAX, ZYDIS_REGISTER_R15, {OperandKind::kGeneral, 0, 8}},
      {ZYDIS_REGISTER_EAX, ZYDIS_REGISTER_R15D, {OperandKind::kGeneral, 0, 4}},
      {ZYDIS_REGISTER_AX, ZYDIS_REGISTER_R15W, {OperandKind::kGeneral, 0, 2}},
      {ZYDIS_REGISTER_AL, ZYDIS_REGISTER_BL, {OperandKind::kGeneral, 0, 1}},
      {ZYDIS_REGISTER_AH, ZYDIS_REGISTER_BH, {OperandKind::kHighByte, 0, 1}},
      {ZYDIS_REGISTER_SPL, ZYDIS_REGISTER_R15B, {OperandKind::kGeneral, kRsp, 1}},
      {ZYDIS_REGISTER_XMM0, ZYDIS_REGISTER_XMM31, {OperandKind::kVector, 0, 16}},
      {ZYDIS_REGISTER_YMM0, ZYDIS_REGISTER_YMM31, {OperandKind::kVector, 0, 32}},
      {ZYDIS_REGISTER_ZMM0, ZYDIS_REGISTER_ZMM31, {OperandKind::kVector, 0, 64}},
  };
  for (const auto& [first, last, operand] : kBanks) {
    if (name < first || name > last) continue;
    return {operand.kind, static_cast<uint8_t>(operand.number + name - first), operand.bytes};
  }
  return {};
}

bool is_masked(const ZydisDecodedInstruction& decoded) {
  return decoded.avx.mask.reg > ZYDIS_REGISTER_K0 && decoded.avx.mask.reg <= ZYDIS_REGISTER_K7;
}

uint8_t general_number(ZydisRegister name) {
  const Operand operand = register_operand(name);
  return operand.kind == OperandKind::kGeneral ? operand.number : kNoRegister;
}

/// Describes how a string or stack instruction moves the base of `memory`.
void note_step(const ZydisDecodedInstruction& decoded, MemoryOperand& memory) {
  const ZydisInstructionCategory category = decoded.meta.category;
  const bool pushes = category == ZYDIS_CATEGORY_PUSH && memory.base == kRsp;
  const bool pops = category == ZYDIS_CATEGORY_POP && memory.base == kRsp;
  const bool leaves = decoded.mnemonic == ZYDIS_MNEMONIC_LEAVE;
  if (!pushes && !pops && !leaves && category != ZYDIS_CATEGORY_STRINGOP) return;
  memory.moved_base = leaves ? uint8_t{kRsp} : memory.base;
  memory.step = static_cast<int8_t>(pushes ? -memory.width : memory.width);
  // The store of a push or a pop is addressed with the stack pointer already moved.
  if (memory.stores && (pushes || pops)) memory.displacement += memory.step;
}

MemoryOperand memory_operand(const ZydisDecodedInstruction& decoded,
                             const ZydisDecodedOperand& operand, uint64_t next_ip) {
  const auto& address = operand.mem;
  const bool from_ip = address.base == ZYDIS_REGISTER_RIP || address.base == ZYDIS_REGISTER_EIP;
  MemoryOperand memory = {
      .displacement = static_cast<int64_t>(address.disp.value + (from_ip ? next_ip : 0)),
      .base = general_number(address.base),
      .index = general_number(address.index),
      .scale = address.scale,
      .is_implied = operand.visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN,
      .is_in_module = from_ip,
      .is_narrow = decoded.address_width == 32};
  if (address.type == ZYDIS_MEMOP_TYPE_AGEN || address.type == ZYDIS_MEMOP_TYPE_MIB) return memory;

  memory.width = operand.size / 8;
  memory.loads = (operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0;
  memory.stores = (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
  memory.is_thread_relative = address.segment == ZYDIS_REGISTER_FS;
  memory.has_unknown_base = address.segment == ZYDIS_REGISTER_GS;
  memory.has_unknown_index = address.type == ZYDIS_MEMOP_TYPE_VSIB;
  note_step(decoded, memory);
  return memory;
}

Operand lower_operand(const ZydisDecodedInstruction& decoded, const ZydisDecodedOperand& operand,
                      Decoded& out) {
  switch (operand.type) {
    case ZYDIS_OPERAND_TYPE_REGISTER: {
      Operand result = register_operand(operand.reg.value);
      if (result.kind == OperandKind::kVector)
        result.bytes = static_cast<uint8_t>(operand.size / 8);
      return result;
    }
    case ZYDIS_OPERAND_TYPE_MEMORY:
      out.memory = memory_operand(decoded, operand, out.end());
      return {OperandKind::kMemory, 0, out.memory_bytes()};
    case ZYDIS_OPERAND_TYPE_IMMEDIATE:
      out.immediate = operand.imm.value.u + (operand.imm.is_relative ? out.end() : 0);
      return {OperandKind::kImmediate, 0, 8};
    default:
      return {};
  }
}

/// Fills in what is read and written, and the implied memory operands. False if the instruction
/// changes something that the interpreter cannot mark as unknown: the IP, or implied memory.
bool note_effects(const ZydisDecodedInstruction& decoded,
                  std::span<const ZydisDecodedOperand> operands, Decoded& out) {
  if (const ZydisAccessedFlags* flags = decoded.cpu_flags) {
    out.written_flags =
        (flags->modified | flags->set_0 | flags->set_1 | flags->undefined) & kStatusFlags;
    out.reads_flags = (flags->tested & kStatusFlags) != 0;
  }
  if (decoded.mnemonic == ZYDIS_MNEMONIC_VZEROALL) out.written_vectors = 0xffff;
  bool jumps = false;
  size_t implied = 0;
  for (const ZydisDecodedOperand& operand : operands) {
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY &&
        operand.visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN && implied < out.implied.size()) {
      out.implied[implied++] = memory_operand(decoded, operand, out.end());
    }
    if (operand.type != ZYDIS_OPERAND_TYPE_REGISTER) continue;
    const Operand named = register_operand(operand.reg.value);
    // A register that is written only on a condition passes its old value on.
    if ((operand.actions & (ZYDIS_OPERAND_ACTION_MASK_READ | ZYDIS_OPERAND_ACTION_CONDWRITE)) !=
            0 &&
        out.meaning != Action::kClear && out.meaning != Action::kVectorClear) {
      if (named.kind == OperandKind::kVector) {
        out.reads_target |= named.number == out.target.number;
        out.reads_left |= named.number == out.left.number;
      } else if (named.kind != OperandKind::kNone) {
        out.read_general |= static_cast<uint16_t>(1U << named.number);
      }
    }
    if ((operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) == 0) continue;
    jumps |= operand.reg.value == ZYDIS_REGISTER_RIP;
    if (named.kind == OperandKind::kVector) {
      out.written_vectors |= 1U << named.number;
    } else if (named.kind != OperandKind::kNone) {
      out.written_general |= static_cast<uint16_t>(1U << named.number);
    }
  }
  return !jumps && implied == 0;
}

arch::Instruction::Kind flow_of(const ZydisDecodedInstruction& decoded) {
  using Kind = arch::Instruction::Kind;
  switch (decoded.meta.category) {
    case ZYDIS_CATEGORY_COND_BR:
      return Kind::kBranch;
    case ZYDIS_CATEGORY_UNCOND_BR:
      return Kind::kJump;
    case ZYDIS_CATEGORY_CALL:
      return Kind::kCall;
    case ZYDIS_CATEGORY_RET:
      return Kind::kReturn;
    case ZYDIS_CATEGORY_NOP:
    case ZYDIS_CATEGORY_WIDENOP:
      return Kind::kNothing;
    default:
      const bool traps = decoded.mnemonic == ZYDIS_MNEMONIC_UD2 ||
                         decoded.mnemonic == ZYDIS_MNEMONIC_HLT ||
                         decoded.mnemonic == ZYDIS_MNEMONIC_INT3;
      return traps ? Kind::kTrap : Kind::kOther;
  }
}

Action action_of(const ZydisDecodedInstruction& decoded) {
  if (decoded.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR) return Action::kStop;
  if (decoded.attributes & ZYDIS_ATTRIB_IS_PRIVILEGED) return Action::kStop;
  switch (decoded.meta.category) {
    case ZYDIS_CATEGORY_CMOV:
      return Action::kMoveIf;
    case ZYDIS_CATEGORY_SETCC:
      return Action::kSetIf;
    case ZYDIS_CATEGORY_COND_BR:  // But for loop, jrcxz and xbegin.
      return decoded.opcode >= 0x70 && decoded.opcode <= 0x8f ? Action::kJumpIf : Action::kStop;
    case ZYDIS_CATEGORY_PREFETCH:
    case ZYDIS_CATEGORY_PREFETCHWT1:
      return Action::kPrefetch;
    case ZYDIS_CATEGORY_SYSCALL:
    case ZYDIS_CATEGORY_INTERRUPT:
    case ZYDIS_CATEGORY_IO:
      return Action::kStop;
    default:
      return kActionOfMnemonic[decoded.mnemonic];
  }
}

constexpr ZydisMnemonic kFloatDivisions[] = {
    ZYDIS_MNEMONIC_DIVSS,   ZYDIS_MNEMONIC_DIVSD,   ZYDIS_MNEMONIC_DIVPS,   ZYDIS_MNEMONIC_DIVPD,
    ZYDIS_MNEMONIC_VDIVSS,  ZYDIS_MNEMONIC_VDIVSD,  ZYDIS_MNEMONIC_VDIVPS,  ZYDIS_MNEMONIC_VDIVPD,
    ZYDIS_MNEMONIC_SQRTSS,  ZYDIS_MNEMONIC_SQRTSD,  ZYDIS_MNEMONIC_SQRTPS,  ZYDIS_MNEMONIC_SQRTPD,
    ZYDIS_MNEMONIC_VSQRTSS, ZYDIS_MNEMONIC_VSQRTSD, ZYDIS_MNEMONIC_VSQRTPS, ZYDIS_MNEMONIC_VSQRTPD};

uint8_t latency_of(const ZydisDecodedInstruction& decoded, const ZydisDecodedOperand& first,
                   Action meaning) {
  constexpr uint8_t kDivisionCycles = 15;
  switch (meaning) {
    case Action::kMove:  // Between registers, a move is only a renaming.
    case Action::kVectorMove:
    case Action::kClear:
    case Action::kVectorClear:
    case Action::kPush:
    case Action::kPop:
      return 0;
    case Action::kMultiply:
    case Action::kMultiplyWide:
    case Action::kMultiplyWideSigned:
      return 3;
    case Action::kDivide:
    case Action::kDivideSigned:
      return kDivisionCycles;
    case Action::kOpaque:
      break;
    default:
      return 1;
  }
  if (std::ranges::count(kFloatDivisions, decoded.mnemonic) != 0) return kDivisionCycles;
  const ZydisInstructionCategory category = decoded.meta.category;
  if (category == ZYDIS_CATEGORY_DATAXFER || category == ZYDIS_CATEGORY_LOGICAL_FP) return 1;
  const bool is_float =
      decoded.operand_count != 0 && (first.element_type == ZYDIS_ELEMENT_TYPE_FLOAT32 ||
                                     first.element_type == ZYDIS_ELEMENT_TYPE_FLOAT64);
  return is_float || category == ZYDIS_CATEGORY_CONVERT || category == ZYDIS_CATEGORY_AES ? 4 : 1;
}

/// Some forms of a mnemonic need another action than the rest.
Action refine(const Instruction& instruction, unsigned operand_count) {
  const bool same_register =
      instruction.left == instruction.right && instruction.left.kind != OperandKind::kMemory;
  switch (instruction.action) {
    case Action::kXor:
    case Action::kSubtract:
      return same_register ? Action::kClear : instruction.action;
    case Action::kVectorClear:
      return same_register ? Action::kVectorClear : Action::kOpaque;
    case Action::kVectorPair:
      return instruction.memory.stores ? Action::kOpaque : Action::kVectorPair;
    case Action::kMultiply:
      return operand_count == 1 ? Action::kMultiplyWideSigned : Action::kMultiply;
    default:
      return instruction.action;
  }
}

}  // namespace

Decoder::Decoder(DecoderLibrary library) : library_(library) {
  library_.init(&decoder_, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
}

std::optional<Decoded> Decoder::decode(uint64_t ip, const void* code, size_t size,
                                       bool with_operands) const {
  ZydisDecoderContext context;
  ZydisDecodedInstruction decoded;
  if (!ZYAN_SUCCESS(library_.decode(&decoder_, &context, code, size, &decoded)))
    return std::nullopt;
  Decoded out;
  out.ip = ip;
  out.length = decoded.length;
  out.meaning = out.action = action_of(decoded);
  out.flow = flow_of(decoded);
  if (out.action == Action::kNothing) return out;
  out.condition = decoded.opcode & 15;
  out.is_relative = decoded.raw.imm[0].is_relative != 0;
  if (out.is_relative) {
    out.target = {OperandKind::kImmediate, 0, 8};
    out.immediate = out.end() + decoded.raw.imm[0].value.u;
  }
  if (!with_operands) return out;

  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
  if (!ZYAN_SUCCESS(library_.decode_operands(&decoder_, &context, &decoded, operands,
                                             decoded.operand_count))) {
    return std::nullopt;
  }
  constexpr auto kRepeats = ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE;
  out.is_string = decoded.meta.category == ZYDIS_CATEGORY_STRINGOP;
  out.repeats = out.is_string && (decoded.attributes & kRepeats) != 0;
  out.is_wide = decoded.operand_width == 64;

  // cdqe and cqo show no operands, and are treated as if they did.
  const bool extends = out.action == Action::kMoveSigned || out.action == Action::kSpreadSign;
  bool can_run = !is_masked(decoded);
  unsigned count = 0;
  for (const auto& operand : std::span(operands, extends ? 2 : decoded.operand_count_visible)) {
    if (operand.encoding == ZYDIS_OPERAND_ENCODING_MASK) continue;
    const Operand next = lower_operand(decoded, operand, out);
    can_run &= next.kind != OperandKind::kNone;
    if (count++ == 0) out.target = out.right = next;
    out.left = out.right;
    out.right = next;
  }
  if (out.action == Action::kPrefetch) out.memory.loads = false;
  if (out.action == Action::kCopyString || out.action == Action::kFillString) {
    out.target.bytes = decoded.operand_width / 8;
    can_run = decoded.address_width == 64 && !(decoded.attributes & ZYDIS_ATTRIB_HAS_SEGMENT);
  }
  const bool uses_stack = out.action >= Action::kPush && out.action <= Action::kReturn;
  if (uses_stack && decoded.operand_width == 16) can_run = false;
  if (out.action == Action::kPop && out.memory.stores) can_run = false;

  out.is_locked = (decoded.attributes & ZYDIS_ATTRIB_HAS_LOCK) != 0 ||
                  (out.action == Action::kExchange && out.memory.stores);
  out.meaning = refine(out, count);
  out.latency_cycles = latency_of(decoded, operands[0], out.meaning);
  out.action = can_run || out.action == Action::kStop ? out.meaning : Action::kOpaque;
  const bool can_skip = note_effects(decoded, std::span(operands, decoded.operand_count), out);
  if (out.action == Action::kOpaque && !can_skip) out.action = Action::kStop;
  return out;
}

}  // namespace memprof::arch::x86
