#include "arch/x86/word_move.h"

#include <Zydis/Zydis.h>

#include <algorithm>

namespace memprof::arch::x86 {
namespace {

using Word = WordMove::Word;

Word word_of(const ZydisDecodedOperand& operand, uint8_t lane) {
  if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) return {Word::Kind::kMemory, 0, lane};
  if (operand.type != ZYDIS_OPERAND_TYPE_REGISTER) return {};
  const auto number = static_cast<uint8_t>(ZydisRegisterGetId(operand.reg.value));
  switch (ZydisRegisterGetClass(operand.reg.value)) {
    case ZYDIS_REGCLASS_GPR64:
      return {Word::Kind::kGeneral, number};
    case ZYDIS_REGCLASS_XMM:
    case ZYDIS_REGCLASS_YMM:
    case ZYDIS_REGCLASS_ZMM:
      return {Word::Kind::kVector, number, lane};
    default:
      return {};
  }
}

/// The target's two words. The older forms have two operands, of which `left` is the target.
WordMove::Words sources(std::string_view mnemonic, const ZydisDecodedOperand& left,
                        const ZydisDecodedOperand& right, uint8_t lane) {
  if (mnemonic.starts_with('v')) mnemonic.remove_prefix(1);
  if (mnemonic == "movq") return {word_of(right, 0)};
  if (mnemonic == "pextrq") return {word_of(right, lane)};
  if (mnemonic == "movddup" || mnemonic == "pbroadcastq")
    return {word_of(right, 0), word_of(right, 0)};
  if (mnemonic == "pinsrq" && lane == 0) return {word_of(right, 0), word_of(left, 1)};
  if (mnemonic == "movhps" && right.type != ZYDIS_OPERAND_TYPE_MEMORY) return {word_of(right, 1)};
  if (mnemonic == "pinsrq" || mnemonic == "punpcklqdq" || mnemonic == "movlhps" ||
      mnemonic == "movhps")
    return {word_of(left, 0), word_of(right, 0)};
  if (mnemonic == "movups" || mnemonic == "movaps" || mnemonic.starts_with("movdq"))
    return {word_of(right, 0), word_of(right, 1)};
  return {};
}

}  // namespace

std::optional<WordMove> word_move(std::string_view code) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  ZydisDecodedInstruction raw;
  ZydisDecodedOperand all[ZYDIS_MAX_OPERAND_COUNT];
  if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.data(), code.size(), &raw, all)))
    return std::nullopt;
  std::span<const ZydisDecodedOperand> operands(all, raw.operand_count_visible);
  const auto is_vector = [](const auto& one) {
    return word_of(one, 0).kind == Word::Kind::kVector;
  };
  if (std::ranges::none_of(operands, is_vector) ||
      (operands[0].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) == 0) {
    return std::nullopt;
  }
  uint8_t lane = 0;
  if (operands.back().type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
    lane = operands.back().imm.value.u & 1;
    operands = operands.first(operands.size() - 1);
  }
  if (operands.size() < 2) return std::nullopt;
  const ZydisDecodedOperand& target = operands[0];
  const bool has_two_words = is_vector(target) || target.size > 64;
  return WordMove{sources(ZydisMnemonicGetString(raw.mnemonic), operands[operands.size() - 2],
                          operands.back(), lane),
                  {word_of(target, 0), has_two_words ? word_of(target, 1) : Word()}};
}

}  // namespace memprof::arch::x86
