#include "arch/x86/architecture.h"

#include <Zydis/Zydis.h>
#include <elf.h>

#include "arch/x86/decoder.h"
#include "arch/x86/run_ahead/arithmetic.h"
#include "arch/x86/word_move.h"

namespace memprof::arch::x86 {
namespace {

using Portable = arch::Instruction;

arch::Operand constant_operand(int64_t value) {
  return {arch::Operand::Kind::kImmediate, value};
}

arch::Operand portable_operand(const Decoded& decoded, Operand operand) {
  if (operand.kind == Operand::Kind::kMemory) return {arch::Operand::Kind::kMemory};
  if (operand.kind == Operand::Kind::kImmediate) {
    return constant_operand(static_cast<int64_t>(decoded.immediate));
  }
  if (operand.kind != Operand::Kind::kGeneral || operand.bytes < 4) return {};
  return {arch::Operand::Kind::kRegister, operand.number};
}

/// Returns the kind, and rewrites idioms as the plain operations that they stand for.
Portable::Kind simplify(const Decoded& decoded, Portable& out) {
  using Kind = Portable::Kind;
  switch (decoded.meaning) {
    case Action::kClear:
      out.source = constant_operand(0);
      [[fallthrough]];
    case Action::kMove:
    case Action::kMoveSigned:
      return Kind::kMove;
    case Action::kMoveIf:
      return Kind::kConditionalMove;
    case Action::kLoadAddress:
      return Kind::kLoadAddress;
    case Action::kIncrement:
    case Action::kDecrement:
      out.source = constant_operand(decoded.meaning == Action::kIncrement ? 1 : -1);
      [[fallthrough]];
    case Action::kAdd:
      return Kind::kAdd;
    case Action::kSubtract:
      return Kind::kSubtract;
    case Action::kAnd:
      return Kind::kAnd;
    case Action::kPrefetch:
      return Kind::kPrefetch;
    case Action::kPush:
      return Kind::kPush;
    case Action::kPop:
      return Kind::kPop;
    case Action::kNegate:
      out.factor = -1;
      return Kind::kMultiply;
    case Action::kShiftLeft:
    case Action::kMultiply:
      if (!out.source.is_immediate()) return Kind::kOther;
      out.factor = decoded.meaning == Action::kMultiply ? out.source.value
                                                        : int64_t{1} << (out.source.value & 63);
      out.source = portable_operand(decoded, decoded.left);
      return Kind::kMultiply;
    default:
      const bool fills = decoded.is_string && out.memory.stores && !out.second_memory.loads;
      return fills ? Kind::kFill : decoded.flow;
  }
}

std::optional<Portable> decode_portably(std::string_view code, uint64_t address,
                                        DecodeDepth depth) {
  static const Decoder decoder(
      {ZydisDecoderInit, ZydisDecoderDecodeInstruction, ZydisDecoderDecodeOperands});
  const auto decoded =
      decoder.decode(address, code.data(), code.size(), depth == DecodeDepth::kAll);
  if (!decoded) return std::nullopt;

  const Action meaning = decoded->meaning;
  const bool shows_memory = decoded->memory.width != 0 || decoded->memory.is_accessed() ||
                            meaning == Action::kLoadAddress;
  Portable out = {.address = address,
                  .length = decoded->length,
                  .kind = decoded->flow,
                  .condition = meaning == Action::kJumpIf ? decoded->condition : kAnyFlags,
                  .is_wide = decoded->is_wide && meaning != Action::kMoveSigned,
                  .is_locked = decoded->is_locked,
                  .repeats = decoded->repeats,
                  .written = decoded->written_general,
                  .target = portable_operand(*decoded, decoded->target),
                  .left = portable_operand(*decoded, decoded->target),
                  .source = portable_operand(*decoded, decoded->right),
                  .memory = shows_memory ? decoded->memory : decoded->implied[0],
                  .second_memory = decoded->implied[shows_memory ? 0 : 1]};
  // The operand of xabort is a number, and no place to go.
  if (out.jumps_directly() && !decoded->is_relative) out.target = {};
  if (depth == DecodeDepth::kFlow) return out;

  // No CPU fuses a comparison of memory with an immediate in all its forms.
  out.fuses =
      (meaning == Action::kCompare || meaning == Action::kTest) && !out.source.is_immediate();
  const bool is_plain = out.source.is_register() || out.source.is_immediate();
  out.is_sum = out.is_wide && out.target.is_register() &&
               (((meaning == Action::kMove || meaning == Action::kAdd) && is_plain) ||
                (meaning == Action::kShiftLeft && out.source.is_immediate()) ||
                (meaning == Action::kLoadAddress && !out.memory.is_narrow));
  out.kind = simplify(*decoded, out);
  return out;
}

std::vector<InstructionText> intel_syntax(std::string_view code, uint64_t address) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  ZydisFormatter formatter;
  ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
  ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
  for (const ZydisFormatterProperty padding :
       {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_FORMATTER_PROP_DISP_PADDING,
        ZYDIS_FORMATTER_PROP_IMM_PADDING}) {
    ZydisFormatterSetProperty(&formatter, padding, ZYDIS_PADDING_DISABLED);
  }
  std::vector<InstructionText> lines;
  ZydisDecodedInstruction raw;
  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
  std::array<char, 256> text = {};
  for (size_t at = 0; at < code.size(); at += lines.back().length) {
    const bool is_valid = ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, &code[at], code.size() - at,
                                                              &raw, operands)) &&
                          ZYAN_SUCCESS(ZydisFormatterFormatInstruction(
                              &formatter, &raw, operands, raw.operand_count_visible, text.data(),
                              text.size(), address + at, nullptr));
    lines.push_back({address + at, is_valid ? raw.length : 1U, is_valid ? text.data() : "(bad)"});
  }
  return lines;
}

constexpr std::array<uint8_t, 6> kArguments = {kRdi, kRsi, kRdx, kRcx, 8, 9};
// From the psABI's "DWARF Register Number Mapping".
constexpr std::array<uint8_t, 16> kFromDwarf = {kRax, kRdx, kRcx, kRbx, kRsi, kRdi, kRbp, kRsp,
                                                8,    9,    10,   11,   12,   13,   14,   15};

}  // namespace

constinit const Architecture architecture = {
    .name = "x86_64",
    .elf_machine = EM_X86_64,
    .abi = {.stack_pointer = kRsp,
            .frame_pointer = kRbp,
            .arguments = kArguments,
            .results = {kRax, kRdx},
            .from_dwarf = kFromDwarf,
            .return_address_bytes = 8,
            .red_zone_bytes = 128,
            // The executable's block ends at the thread pointer.
            .tls_offset = [](uint64_t offset,
                             uint64_t block_bytes) { return block_bytes + offset; }},
    .decode = decode_portably,
    .condition_holds =
        [](uint8_t condition, uint64_t flags) {
          return condition_holds(condition, flags & kStatusFlags);
        },
    .disassemble = intel_syntax,
    .word_move = word_move};

}  // namespace memprof::arch::x86
