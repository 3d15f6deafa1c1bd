#include "arch/arm64/word_move.h"

#include "arch/arm64/architecture.h"
#include "arch/arm64/word.h"

namespace memprof::arch::arm64 {
namespace {

using Place = WordMove::Word;

Place lane_of(uint8_t number, uint32_t lane) {
  return {Place::Kind::kVector, number, static_cast<uint8_t>(lane)};
}

Place general_place(uint8_t number) {
  return number == kStackPointer ? Place() : Place{Place::Kind::kGeneral, number};
}

WordMove with_memory(Word word, const MemoryOperand& memory) {
  const bool is_pair = word.matches(0x3a000000, 0x28000000);
  const bool is_plain = word.is_load_or_store() && !word.matches(0xbe000000, 0x0c000000);
  const int words = is_plain ? memory.width / (is_pair ? 16 : 8) : 0;  // In each register.
  WordMove::Words lanes;
  WordMove::Words slots;
  for (int i = 0; i < (is_pair ? 4 : 2); ++i) {
    lanes[i] = lane_of(i < 2 ? word.rd() : word.ra(), i % 2);
    if (i % 2 < words)
      slots[i] = {Place::Kind::kMemory, 0, static_cast<uint8_t>(i / 2 * words + i % 2)};
  }
  return memory.loads ? WordMove{slots, lanes} : WordMove{lanes, slots};
}

/// The two words that an instruction puts in the vector register of bits 4:0.
WordMove::Words vector_result(Word word) {
  const Place general = general_place(word.rn());
  const auto inserted = [&](Place one, bool is_upper) -> WordMove::Words {
    return {is_upper ? lane_of(word.rd(), 0) : one, is_upper ? one : lane_of(word.rd(), 1)};
  };
  if (word.matches(0xfffffc00, 0x9e670000)) return {general};                        // fmov d, x
  if (word.matches(0xfffffc00, 0x9eaf0000)) return inserted(general, true);          // fmov v.d[1]
  if (word.matches(0xffeffc00, 0x4e081c00)) return inserted(general, word.bit(20));  // ins
  if (word.matches(0xfffffc00, 0x4e080c00)) return {general, general};               // dup
  if (word.matches(0xfffffc00, 0x1e604000)) return {lane_of(word.rn(), 0)};          // fmov d, d
  if (word.matches(0xffef8400, 0x6e080400))
    return inserted(lane_of(word.rn(), word.bit(14)), word.bit(20));
  const Place chosen = lane_of(word.rn(), word.bit(20));
  if (word.matches(0xffeffc00, 0x4e080400)) return {chosen, chosen};
  if (word.matches(0xffeffc00, 0x5e080400)) return {chosen};
  if (word.matches(0xffe0fc00, 0x4ea01c00) && word.rn() == word.rm())  // mov
    return {lane_of(word.rn(), 0), lane_of(word.rn(), 1)};
  return {};
}

}  // namespace

std::optional<WordMove> word_move(std::string_view code) {
  const std::optional<Word> word = Word::at_start_of(code);
  if (!word || !word->bit(26)) return std::nullopt;
  const Instruction decoded = *architecture.decode(code, 0, DecodeDepth::kAll);
  if (decoded.memory.is_accessed()) return with_memory(*word, decoded.memory);
  if (!word->is_simd_or_float() && !word->is_sve()) return std::nullopt;
  if (decoded.written == 0)
    return WordMove{vector_result(*word), {lane_of(word->rd(), 0), lane_of(word->rd(), 1)}};
  const bool takes_word = word->matches(0xfff7fc00, 0x9e660000) ||  // fmov x, d
                          word->matches(0xfffffc00, 0x9eae0000);    // fmov x, v.d[1]
  const bool takes_lane = word->matches(0xffeffc00, 0x4e083c00);    // umov
  if (!takes_word && !takes_lane) return std::nullopt;
  return WordMove{{lane_of(word->rn(), word->bit(takes_word ? 19 : 20))},
                  {general_place(word->rd())}};
}

}  // namespace memprof::arch::arm64
