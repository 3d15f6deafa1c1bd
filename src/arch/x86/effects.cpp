#include "arch/x86/effects.h"

#include <Zydis/Zydis.h>

#include <array>
#include <span>

namespace memprof::decode {
namespace {

/// Decodes one instruction after another.
struct CodeReader {
  ZydisDecoder decoder = {};
  ZydisDecodedInstruction instruction = {};
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operands = {};

  CodeReader() { ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64); }

  bool read(std::string_view code) {
    return ZYAN_SUCCESS(
        ZydisDecoderDecodeFull(&decoder, code.data(), code.size(), &instruction, operands.data()));
  }
};

int enclosing_register(ZydisRegister name) {
  const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
  return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15 ? whole - ZYDIS_REGISTER_RAX
                                                                    : kNoRegister;
}

MemoryOperand effect_memory(const ZydisDecodedOperand& operand, uint64_t next_address) {
  const auto& memory = operand.mem;
  const uint64_t origin = memory.base == ZYDIS_REGISTER_RIP ? next_address : 0;
  return {.base = enclosing_register(memory.base),
          .index = enclosing_register(memory.index),
          .scale = memory.scale,
          .displacement = static_cast<int64_t>(origin + memory.disp.value),
          .width = operand.size / 8U,
          .is_thread_local = memory.segment == ZYDIS_REGISTER_FS,
          .has_unknown_index = memory.type == ZYDIS_MEMOP_TYPE_VSIB,
          .is_written = (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0};
}

EffectOperand effect_operand(const ZydisDecodedOperand& operand, uint64_t next_address) {
  using Kind = EffectOperand::Kind;
  if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) return {Kind::kMemory};
  if (operand.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
    const uint64_t origin = operand.imm.is_relative != 0 ? next_address : 0;
    return {Kind::kImmediate, static_cast<int64_t>(origin + operand.imm.value.u)};
  }
  const bool is_whole = operand.type == ZYDIS_OPERAND_TYPE_REGISTER && operand.size >= 32;
  const int number = is_whole ? enclosing_register(operand.reg.value) : kNoRegister;
  return number != kNoRegister ? EffectOperand{Kind::kRegister, number} : EffectOperand();
}

Effect::Kind kind_by_category(const ZydisDecodedInstruction& instruction) {
  switch (instruction.meta.category) {
    case ZYDIS_CATEGORY_CMOV:
      return Effect::Kind::kConditionalMove;
    case ZYDIS_CATEGORY_CALL:
      return Effect::Kind::kCall;
    case ZYDIS_CATEGORY_UNCOND_BR:
      return Effect::Kind::kJump;
    case ZYDIS_CATEGORY_COND_BR:
      return Effect::Kind::kBranch;
    case ZYDIS_CATEGORY_RET:
      return Effect::Kind::kReturn;
    case ZYDIS_CATEGORY_NOP:
    case ZYDIS_CATEGORY_WIDENOP:
      return Effect::Kind::kNothing;
    default:
      return Effect::Kind::kOther;
  }
}

/// Sets the kind, and rewrites idioms as the plain operations that they stand for.
Effect::Kind simplify(const CodeReader& reader, Effect& effect) {
  using Kind = Effect::Kind;
  const auto constant = [](int64_t value) {
    return EffectOperand{EffectOperand::Kind::kImmediate, value};
  };
  const ZydisMnemonic mnemonic = reader.instruction.mnemonic;
  switch (mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_CDQE:
    case ZYDIS_MNEMONIC_MOVSXD:
      return Kind::kMove;
    case ZYDIS_MNEMONIC_LEA:
      return Kind::kLoadAddress;
    case ZYDIS_MNEMONIC_ADD:
      return Kind::kAdd;
    case ZYDIS_MNEMONIC_SUB:
      return Kind::kSubtract;
    case ZYDIS_MNEMONIC_AND:
      return Kind::kAnd;
    case ZYDIS_MNEMONIC_PUSH:
      return Kind::kPush;
    case ZYDIS_MNEMONIC_POP:
      return Kind::kPop;
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_INT3:
      return Kind::kTrap;
    case ZYDIS_MNEMONIC_INC:
    case ZYDIS_MNEMONIC_DEC:
      effect.source = constant(mnemonic == ZYDIS_MNEMONIC_INC ? 1 : -1);
      return Kind::kAdd;
    case ZYDIS_MNEMONIC_XOR:
      if (effect.source.kind != EffectOperand::Kind::kRegister ||
          effect.target.kind != effect.source.kind || effect.target.value != effect.source.value) {
        return Kind::kOther;
      }
      effect.source = constant(0);
      return Kind::kMove;
    case ZYDIS_MNEMONIC_NEG:
      effect.factor = -1;
      effect.source = effect.target;
      return Kind::kMultiply;
    case ZYDIS_MNEMONIC_SHL:
      if (effect.source.kind != EffectOperand::Kind::kImmediate) return Kind::kOther;
      effect.factor = int64_t{1} << (effect.source.value & 63);
      effect.source = effect.target;
      return Kind::kMultiply;
    case ZYDIS_MNEMONIC_IMUL:
      if (reader.instruction.operand_count_visible != 3) return Kind::kOther;
      effect.factor = reader.operands[2].imm.value.s;
      return Kind::kMultiply;
    default:
      return kind_by_category(reader.instruction);
  }
}

Effect effect_of(const CodeReader& reader, uint64_t address) {
  const ZydisDecodedInstruction& instruction = reader.instruction;
  const uint64_t next_address = address + instruction.length;
  Effect effect{.address = address, .length = instruction.length};
  const std::span operands(reader.operands.data(), instruction.operand_count);
  const bool fills = instruction.mnemonic == ZYDIS_MNEMONIC_STOSB ||
                     instruction.mnemonic == ZYDIS_MNEMONIC_STOSD ||
                     instruction.mnemonic == ZYDIS_MNEMONIC_STOSQ;
  for (const ZydisDecodedOperand& operand : operands) {
    if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY &&
        (fills || operand.visibility != ZYDIS_OPERAND_VISIBILITY_HIDDEN)) {
      effect.has_memory = true;
      effect.memory = effect_memory(operand, next_address);
      if (fills) effect.memory.has_unknown_index = true;
      if (fills) effect.memory.scale = static_cast<int>(effect.memory.width);
    } else if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER &&
               (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0) {
      const int number = enclosing_register(operand.reg.value);
      if (number != kNoRegister) effect.clobbered |= static_cast<uint16_t>(1U << number);
    }
  }
  if (!operands.empty()) effect.target = effect_operand(operands[0], next_address);
  if (operands.size() > 1) effect.source = effect_operand(operands[1], next_address);
  effect.is_wide = instruction.operand_width == 64 && instruction.mnemonic != ZYDIS_MNEMONIC_MOVSXD;
  effect.kind = simplify(reader, effect);
  return effect;
}

}  // namespace

std::vector<Effect> decode_effects(std::string_view code, uint64_t address) {
  std::vector<Effect> effects;
  CodeReader reader;
  for (size_t at = 0; at < code.size() && reader.read(code.substr(at));
       at += effects.back().length) {
    effects.push_back(effect_of(reader, address + at));
  }
  return effects;
}

std::vector<InstructionText> disassemble(std::string_view code, uint64_t address) {
  ZydisFormatter formatter;
  ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
  ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
  for (const ZydisFormatterProperty padding :
       {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_FORMATTER_PROP_DISP_PADDING,
        ZYDIS_FORMATTER_PROP_IMM_PADDING}) {
    ZydisFormatterSetProperty(&formatter, padding, ZYDIS_PADDING_DISABLED);
  }
  std::vector<InstructionText> lines;
  CodeReader reader;
  std::array<char, 256> text = {};
  for (size_t at = 0; at < code.size(); at += lines.back().length) {
    if (reader.read(code.substr(at)) && ZYAN_SUCCESS(ZydisFormatterFormatInstruction(
                                            &formatter, &reader.instruction, reader.operands.data(),
                                            reader.instruction.operand_count_visible, text.data(),
                                            text.size(), address + at, nullptr))) {
      lines.push_back({address + at, reader.instruction.length, text.data()});
    } else {
      lines.push_back({address + at, 1, "(bad)"});
    }
  }
  return lines;
}

}  // namespace memprof::decode
