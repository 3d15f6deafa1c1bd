#include "probe/random_code.h"

#ifdef __x86_64__

#include <Zydis/Zydis.h>

#include <random>

namespace memprof::test {
namespace {

#define M(name) ZYDIS_MNEMONIC_##name

/// Operands are spelt with a letter each: r register, m memory, x either, n a narrower either,
/// i immediate, s small immediate, c cl, v xmm, w xmm or memory, V ymm, W ymm or memory, a address.
struct Form {
  std::vector<ZydisMnemonic> mnemonics;
  std::vector<const char*> operands;
};

std::vector<Form> forms_to_draw(bool opaque) {
  std::vector<Form> forms = {
      {{M(MOV), M(ADD), M(ADC), M(SUB), M(SBB), M(AND), M(OR), M(XOR), M(CMP), M(TEST)},
       {"xr", "rx", "xi"}},
      {{M(INC), M(DEC), M(NEG), M(NOT), M(MUL), M(IMUL)}, {"x"}},
      {{M(SHL), M(SHR), M(SAR), M(ROL), M(ROR)}, {"xs", "xc"}},
      {{M(MOVZX), M(MOVSX), M(MOVSXD)}, {"rn"}},
      {{M(IMUL), M(POPCNT), M(CMOVZ), M(CMOVNBE), M(CMOVL), M(CMOVS)}, {"rx", "rxi"}},
      {{M(SETO), M(SETB), M(SETNZ), M(SETBE), M(SETP), M(SETNL), M(SETLE)}, {"x"}},
      {{M(XCHG), M(XADD), M(CMPXCHG)}, {"xr"}},
      {{M(LEA)}, {"ra"}},
      {{M(BT)}, {"rr", "rs"}},
      {{M(CBW), M(CWDE), M(CDQE), M(CWD), M(CDQ), M(CQO), M(NOP)}, {""}},
      {{M(MOVUPS), M(MOVDQU), M(MOVQ), M(MOVD)}, {"vw", "wv", "vr", "rv"}},
      {{M(PUNPCKLQDQ), M(MOVLHPS), M(MOVHPS)}, {"vv", "vm"}},
  };
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")) {
    forms.push_back({{M(SHLX), M(SHRX), M(SARX), M(BZHI), M(ANDN), M(RORX)}, {"rxr", "rxs"}});
    forms.push_back({{M(LZCNT), M(TZCNT), M(BLSR), M(MOVBE), M(BSWAP)}, {"rx", "xr", "r"}});
    forms.push_back({{M(VMOVDQU), M(VMOVQ), M(VZEROUPPER)}, {"VW", "WV", "vw", "rv", ""}});
  }
  if (opaque) {
    forms.push_back({{M(BSF), M(BSR), M(BTS), M(RCL), M(SHLD), M(CMC)}, {"rr", "xs", "xrs", ""}});
    forms.push_back({{M(PXOR), M(ADDSD), M(UCOMISD), M(PMOVMSKB), M(CVTSI2SD), M(MOVHPS), M(MOVSS)},
                     {"vv", "rv", "vr", "mv"}});
  }
  return forms;
}

#undef M

class Generator {
 public:
  Generator(uint64_t seed, bool opaque) : random_(seed), forms_(forms_to_draw(opaque)) {}

  std::vector<uint8_t> piece() {
    std::vector<uint8_t> body = instruction();
    const auto size = static_cast<uint8_t>(body.size());
    const auto low = static_cast<uint8_t>(below(3));  // rax, rcx or rdx
    switch (below(40)) {
      case 0:  // cmp rax, rcx; jcc over it
        return join({0x48, 0x39, 0xc8, static_cast<uint8_t>(0x70 + below(16)), size}, body, {});
      case 1:  // push, pop
        return join({static_cast<uint8_t>(0x50 + low)}, body, {0x5e});
      case 2:  // call it; jmp over it; ret
        return join({0xe8, 2, 0, 0, 0, 0xeb, static_cast<uint8_t>(size + 1)}, body, {0xc3});
      case 3:  // push rbp; mov rbp, rsp; push rax; leave
        return {0x55, 0x48, 0x89, 0xe5, 0x50, 0xc9};
      case 4:  // or rcx, 1; mov rdx, rcx; shr rdx, 1; div rcx
        return {0x48, 0x83, 0xc9, 1, 0x48, 0x89, 0xca, 0x48, 0xd1, 0xea, 0x48, 0xf7, 0xf1};
      case 5:  // or ecx, 2; and ecx, -2; cdq; idiv ecx
        return {0x83, 0xc9, 2, 0x83, 0xe1, 0xfe, 0x99, 0xf7, 0xf9};
      case 6:  // mov rsi, rbx; lea rdi, [rbx + n]; and ecx, 15; rep movsq or rep stosq
        return {0x48,
                0x89,
                0xde,
                0x48,
                0x8d,
                0x7b,
                static_cast<uint8_t>(below(128)),
                0x83,
                0xe1,
                15,
                0xf3,
                0x48,
                static_cast<uint8_t>(low == 0 ? 0xab : 0xa5)};
      case 7:  // movzx esi, sil; mov rsi, [rbx + rsi]
        return {0x40, 0x0f, 0xb6, 0xf6, 0x48, 0x8b, 0x34, 0x33};
      default:
        return body;
    }
  }

 private:
  static std::vector<uint8_t> join(std::vector<uint8_t> head, const std::vector<uint8_t>& body,
                                   const std::vector<uint8_t>& tail) {
    head.insert(head.end(), body.begin(), body.end());
    head.insert(head.end(), tail.begin(), tail.end());
    return head;
  }

  unsigned below(size_t limit) { return static_cast<unsigned>(random_() % limit); }

  ZydisRegister general(unsigned bytes) {
    unsigned number = 0;
    do {
      number = below(16);
    } while (number == 3 || number == 4);
    if (bytes == 1) {
      if (number < 3) return ZydisRegister(ZYDIS_REGISTER_AL + number + 4 * below(2));
      return ZydisRegister(ZYDIS_REGISTER_SPL + number - 4);
    }
    const ZydisRegister first = bytes == 2   ? ZYDIS_REGISTER_AX
                                : bytes == 4 ? ZYDIS_REGISTER_EAX
                                             : ZYDIS_REGISTER_RAX;
    return ZydisRegister(first + number);
  }

  ZydisEncoderOperand operand(char letter, unsigned bytes) {
    ZydisEncoderOperand out = {};
    if (letter == 'n') bytes = 1U << below(3);
    if (letter == 'w') bytes = 4U << below(3);
    if (letter == 'W') bytes = 32;
    const bool either = letter == 'x' || letter == 'n' || letter == 'w' || letter == 'W';
    if (letter == 'm' || letter == 'a' || (either && below(3) == 0)) {
      out.type = ZYDIS_OPERAND_TYPE_MEMORY;
      out.mem = {.base = ZYDIS_REGISTER_RBX, .displacement = below(96), .size = ZyanU16(bytes)};
      if (letter == 'a') out.mem = {general(8), general(8), ZyanU8(1 << below(4)), -77, 8};
    } else if (letter == 'i' || letter == 's') {
      out.type = ZYDIS_OPERAND_TYPE_IMMEDIATE;
      out.imm.s = letter == 's' ? below(66) : static_cast<int64_t>(random_()) >> below(64);
    } else {
      out.type = ZYDIS_OPERAND_TYPE_REGISTER;
      out.reg.value = general(bytes);
      if (letter == 'c') out.reg.value = ZYDIS_REGISTER_CL;
      if (letter == 'v' || letter == 'w')
        out.reg.value = ZydisRegister(ZYDIS_REGISTER_XMM0 + below(4));
      if (letter == 'V' || letter == 'W')
        out.reg.value = ZydisRegister(ZYDIS_REGISTER_YMM0 + below(4));
    }
    return out;
  }

  /// Draws operands until the encoder finds that they suit the mnemonic.
  std::vector<uint8_t> instruction() {
    constexpr int kEncodings = ZYDIS_ENCODABLE_ENCODING_LEGACY | ZYDIS_ENCODABLE_ENCODING_VEX;
    const Form& form = forms_[below(forms_.size())];
    ZydisEncoderRequest request = {.machine_mode = ZYDIS_MACHINE_MODE_LONG_64};
    // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): it is a set of flags.
    request.allowed_encodings = ZydisEncodableEncoding(kEncodings);
    request.mnemonic = form.mnemonics[below(form.mnemonics.size())];
    while (true) {
      const unsigned bytes = 1U << below(4);
      if (request.mnemonic == ZYDIS_MNEMONIC_BSWAP && bytes < 4) continue;  // Undefined.
      request.operand_count = 0;
      for (const char* letter = form.operands[below(form.operands.size())]; *letter; ++letter) {
        request.operands[request.operand_count++] = operand(*letter, bytes);
      }
      uint8_t code[ZYDIS_MAX_INSTRUCTION_LENGTH];
      ZyanUSize size = sizeof code;
      if (ZYAN_SUCCESS(ZydisEncoderEncodeInstruction(&request, code, &size))) {
        return {code, code + size};
      }
    }
  }

  std::mt19937_64 random_;
  std::vector<Form> forms_;
};

}  // namespace

std::vector<uint8_t> random_code(uint64_t seed, unsigned pieces, bool opaque) {
  Generator generator(seed, opaque);
  std::vector<uint8_t> code;
  for (unsigned i = 0; i < pieces; ++i) {
    for (const uint8_t byte : generator.piece()) code.push_back(byte);
  }
  return code;
}

}  // namespace memprof::test

#endif
