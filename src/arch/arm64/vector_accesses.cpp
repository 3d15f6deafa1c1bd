// Loads and stores of whole vectors and of their lanes: Advanced SIMD's structures, and SVE.

#include <array>

#include "arch/arm64/word.h"

namespace memprof::arch::arm64 {
namespace {

/// Samples do not tell the length of an SVE vector, nor which of its lanes are active.
constexpr uint16_t kShortestVectorBytes = 16;

uint32_t structure_bytes(Word word) {
  if (!word.bit(24)) {
    constexpr std::array<uint32_t, 16> kRegisters = {4, 0, 4, 0, 3, 0, 3, 1, 2, 0, 2};
    return kRegisters[word.bits(15, 12)] * (word.bit(30) ? 16 : 8);
  }
  const uint32_t lanes = 2 * word.bits(13, 13) + word.bits(21, 21) + 1;
  const uint32_t scale = word.bits(15, 14);
  return lanes << (scale == 3 ? word.bits(11, 10) : scale == 2 ? 2 + word.bits(10, 10) : scale);
}

/// How an SVE access forms its address.
struct SveAddress {
  enum class Form : uint8_t {
    kIndexed,      ///< base + (index << amount)
    kBytes,        ///< base + amount
    kVectors,      ///< base + amount vectors
    kVectorIndex,  ///< base + each lane of a vector
    kVectorBase,
  };

  Form form;
  int64_t amount = 0;
  bool prefetches = false;
};
using SveForm = SveAddress::Form;

SveAddress contiguous_load(Word word) {
  const uint32_t size = word.bits(24, 23);
  switch (word.bits(15, 13)) {
    case 1:
      return {SveForm::kBytes, word.signed_bits(19, 16) * (word.bit(21) ? 32 : 16)};
    case 2:
    case 3:  // Those that extend a sign count their sizes downwards.
      return {SveForm::kIndexed, word.bits(22, 21) >= size ? size : 3 - size};
    case 5:
    case 7:
      return {SveForm::kVectors, word.signed_bits(19, 16)};
    default:
      return {SveForm::kIndexed, size};
  }
}

/// ldr and str of a whole register.
SveAddress fill_or_spill(Word word) {
  return {SveForm::kVectors, 8 * word.signed_bits(21, 16) + word.bits(12, 10)};
}

/// Gathers, with which bit 30 clear shares its space with some loads and prefetches of one place.
SveAddress gather(Word word) {
  const bool is_narrow = !word.bit(30);
  const uint32_t size = word.bits(24, 23);
  if (is_narrow && size == 3 && !word.bit(15)) {
    return word.bit(22) ? SveAddress{SveForm::kVectors, word.signed_bits(21, 16), true}
                        : fill_or_spill(word);
  }
  if (is_narrow && word.bit(15) && word.bit(22)) {  // One element, for every lane.
    const uint32_t shift = word.bits(14, 13) >= size ? size : 3 - size;
    return {SveForm::kBytes, word.bits(21, 16) << shift};
  }
  if (!word.bit(15) || word.bit(22)) return {SveForm::kVectorIndex, 0, size == 0 && word.bit(21)};
  if (is_narrow && !word.bit(21) && word.bits(14, 13) == 2) return {SveForm::kIndexed, size, true};
  return {SveForm::kVectorBase, 0, !word.bit(21) && word.bits(14, 13) == 3};
}

SveAddress vector_store(Word word) {
  const uint32_t form = word.bits(15, 13);
  if (word.bits(24, 22) == 6 && (form == 0 || form == 2)) return fill_or_spill(word);
  if (form == 2 || form == 3) return {SveForm::kIndexed, word.bits(24, 23)};
  if (form == 7) return {SveForm::kVectors, word.signed_bits(19, 16)};
  return {form == 1 || (form == 5 && word.bit(22)) ? SveForm::kVectorBase : SveForm::kVectorIndex};
}

}  // namespace

void decode_structure_access(Word word, Instruction& out) {
  const uint32_t bytes = structure_bytes(word);
  out.memory.width = static_cast<uint16_t>(bytes);
  out.memory.loads = bytes != 0 && word.bit(22);
  out.memory.stores = bytes != 0 && !word.bit(22);
  if (!word.bit(23)) return;
  out.write_back = word.rm() == kStackPointer ? immediate(bytes) : register_or_sp(word.rm());
  write(out, register_or_sp(word.rn()));
}

void decode_sve_access(Word word, Instruction& out) {
  const uint32_t group = word.bits(30, 29);
  const auto [form, amount, prefetches] = group == 3   ? vector_store(word)
                                          : group == 1 ? contiguous_load(word)
                                                       : gather(word);
  if (prefetches) out.kind = Instruction::Kind::kPrefetch;
  MemoryOperand& memory = out.memory;
  memory = {.displacement = form == SveForm::kBytes ? amount : 0,
            .width = kShortestVectorBytes,
            .base = form == SveForm::kVectorBase ? kNoRegister : word.rn(),
            .scale = 1,
            .loads = group != 3 && !prefetches,
            .stores = group == 3,
            .has_unknown_index =
                form >= SveForm::kVectorIndex || (form == SveForm::kVectors && amount != 0)};
  if (form != SveForm::kIndexed || word.rm() == kStackPointer) return;
  memory.index = word.rm();
  memory.scale = static_cast<uint8_t>(1U << amount);
}

}  // namespace memprof::arch::arm64
