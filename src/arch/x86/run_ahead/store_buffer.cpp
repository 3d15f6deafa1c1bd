#include "arch/x86/run_ahead/store_buffer.h"

#include <algorithm>

namespace memprof::arch::x86 {
namespace {

/// Widens each of eight bits to a byte.
constexpr uint64_t bits_of_bytes(uint64_t byte_mask) {
  constexpr uint64_t kOnes = 0x0101010101010101;
  return (((byte_mask * kOnes & 0x8040201008040201) + 0x7f * kOnes) >> 7 & kOnes) * 0xff;
}

/// Calls `visit(word, offset in it, mask of its bytes, bytes before)` for the one or two words
/// that an access covers.
template <class Visit>
void for_each_word(uint64_t address, unsigned bytes, Visit visit) {
  const unsigned offset = address % 8;
  const unsigned head = std::min(bytes, 8 - offset);
  visit(address / 8, offset, static_cast<uint8_t>(((1U << head) - 1) << offset), 0U);
  if (head == bytes) return;
  visit(address / 8 + 1, 0U, static_cast<uint8_t>((1U << (bytes - head)) - 1), head);
}

}  // namespace

void StoreBuffer::clear() {
  ++run_;
  used_ = 0;
  lines_.reset();
}

uint32_t StoreBuffer::slot_of(uint64_t word) const {
  // The words of a cache line stay together.
  uint32_t slot = (word + (word / 8 * 0x9e3779b97f4a7c15 >> 40)) % kSlots;
  while (slots_[slot].run == run_ && slots_[slot].word != word) slot = (slot + 1) % kSlots;
  return slot;
}

void StoreBuffer::store(uint64_t address, unsigned bytes, Value value) {
  if (full()) return;
  for_each_word(address, bytes, [&](uint64_t word, unsigned offset, uint8_t mask, unsigned before) {
    Slot& slot = slots_[slot_of(word)];
    if (slot.run != run_) {
      slot = {.word = word, .run = run_};
      ++used_;
      lines_[word / 8 % lines_.size()] = true;
    }
    const uint64_t replaced = bits_of_bytes(mask);
    slot.bits = (slot.bits & ~replaced) | (value.bits >> 8 * before << 8 * offset & replaced);
    slot.written |= mask;
    slot.unknown = value.known ? slot.unknown & ~mask : slot.unknown | mask;
  });
}

Value StoreBuffer::overlay(uint64_t address, unsigned bytes, Value in_memory) const {
  if (!lines_[address / 64 % lines_.size()] && address % 64 + bytes <= 64) return in_memory;
  Value result = {in_memory.bits, true};
  for_each_word(address, bytes, [&](uint64_t word, unsigned offset, uint8_t mask, unsigned before) {
    const Slot& slot = slots_[slot_of(word)];
    const uint8_t written = slot.run == run_ ? slot.written & mask : 0;
    if (written != mask) result.known &= in_memory.known;
    if (written == 0) return;
    const uint64_t replaced = bits_of_bytes(written) >> 8 * offset << 8 * before;
    result.bits = (result.bits & ~replaced) | (slot.bits >> 8 * offset << 8 * before & replaced);
    result.known &= (slot.unknown & written) == 0;
  });
  return result;
}

}  // namespace memprof::arch::x86
