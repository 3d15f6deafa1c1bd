// Loads and stores of one register or a pair, and atomic operations.

#include "arch/arm64/word.h"

namespace memprof::arch::arm64 {
namespace {

constexpr Operand kInMemory = {Operand::Kind::kMemory};
constexpr uint32_t kTagGranuleBytes = 16;

void set_access(Instruction& out, uint32_t bytes, bool loads, bool stores) {
  out.memory.width = static_cast<uint16_t>(bytes);
  out.memory.loads = loads;
  out.memory.stores = stores;
}

/// A plain load or store of the register in bits 4:0. Bit 26 makes that a vector register.
void transfer(Word word, Instruction& out, uint32_t bytes, bool loads) {
  set_access(out, bytes, loads, !loads);
  const Operand data = word.bit(26) ? Operand() : register_or_zero(word.rd());
  out.kind = Instruction::Kind::kMove;
  out.is_wide = bytes == 8 && !word.bit(26);
  out.target = loads ? write(out, data) : kInMemory;
  out.source = loads ? kInMemory : data;
}

void transfer_pair(Word word, Instruction& out, uint32_t bytes, bool loads) {
  transfer(word, out, bytes, loads);
  out.memory.width = static_cast<uint16_t>(2 * bytes);
  if (word.bit(26)) return;
  out.second = register_or_zero(word.ra());
  if (loads) write(out, out.second);
}

void prefetch_line(Instruction& out) {
  out.kind = Instruction::Kind::kPrefetch;
  set_access(out, 1, false, false);
}

/// In `mode`, 1 adds the offset to the base after the access, and 3 before it.
void add_offset(Instruction& out, int64_t offset, uint32_t mode) {
  if (mode != 1) out.memory.displacement = offset;
  if (mode % 2 == 0) return;
  out.write_back = immediate(offset);
  write(out, register_or_sp(out.memory.base));
}

/// The forms whose size is in bits 31:30 and whose direction is in 23:22. Returns the size.
uint32_t single_register(Word word, Instruction& out) {
  const uint32_t bytes = word.bit(26) && word.bit(23) ? 16 : 1U << word.bits(31, 30);
  if (word.bit(26)) {
    transfer(word, out, bytes, word.bit(22));
  } else if (bytes == 8 && word.bit(23)) {
    prefetch_line(out);
  } else {
    transfer(word, out, bytes, word.bits(23, 22) != 0);
  }
  return bytes;
}

void register_offset(Word word, Instruction& out) {
  const uint32_t bytes = single_register(word, out);
  if (word.rm() == kStackPointer) return;
  out.memory.index = word.rm();
  out.memory.scale = static_cast<uint8_t>(word.bit(12) ? bytes : 1);
  out.extension = extension_of(word.bits(15, 13));
}

void register_pair(Word word, Instruction& out) {
  const uint32_t size = word.bits(31, 30);
  const bool with_tag = !word.bit(26) && size == 1 && !word.bit(22);  // stgp
  const uint32_t bytes = word.bit(26) ? 4U << size : with_tag || size >= 2 ? 8 : 4;
  transfer_pair(word, out, bytes, word.bit(22));
  add_offset(out, word.signed_bits(21, 15) * (with_tag ? kTagGranuleBytes : bytes),
             word.bits(24, 23));
}

void literal(Word word, Instruction& out) {
  out.memory = {.displacement = static_cast<int64_t>(out.address + 4 * word.signed_bits(23, 5)),
                .is_in_module = true};
  const uint32_t size = word.bits(31, 30);
  if (size == 3) return prefetch_line(out);
  transfer(word, out, word.bit(26) ? 4U << size : size == 1 ? 8 : 4, true);
}

void exclusive_or_ordered(Word word, Instruction& out) {
  const uint32_t bytes = 1U << word.bits(31, 30);
  const bool is_exclusive = !word.bit(23);
  out.is_locked = is_exclusive || word.bit(21);
  if (word.bit(21) && !(is_exclusive && word.bit(31))) {  // cas, and casp for a pair
    set_access(out, is_exclusive ? 8 * bytes : bytes, true, true);
    write(out, register_or_zero(word.rm()));
    if (is_exclusive) write(out, register_or_zero(word.rm() | 1));
    return;
  }
  (word.bit(21) ? transfer_pair : transfer)(word, out, bytes, word.bit(22));
  if (is_exclusive && !word.bit(22)) write(out, register_or_zero(word.rm()));  // Its status.
}

void atomic_operation(Word word, Instruction& out) {
  const uint32_t bytes = 1U << word.bits(31, 30);
  const uint32_t operation = word.bits(15, 12);
  if (operation == 12) return transfer(word, out, bytes, true);  // ldapr
  if (operation > 8) {                                           // ld64b and st64b, for devices
    set_access(out, 64, operation == 13, operation != 13);
    out.written = operation == 13 ? 0xffU << word.rd() : 0;
    write(out, register_or_zero(word.rm()));
    return;
  }
  set_access(out, bytes, true, true);
  out.is_locked = true;
  write(out, register_or_zero(word.rd()));
}

void memory_tags(Word word, Instruction& out) {
  const uint32_t mode = word.bits(11, 10);
  const bool loads = mode == 0 && word.bit(22);
  set_access(out, mode != 0 && word.bit(23) ? 2 * kTagGranuleBytes : kTagGranuleBytes, loads,
             !loads);
  if (loads) write(out, register_or_zero(word.rd()));
  add_offset(out, word.signed_bits(20, 12) * kTagGranuleBytes, mode);
}

/// Each core has its own way to keep their progress in the registers, so they give no address.
void copy_or_set(Word word, Instruction& out) {
  const bool copies = word.bits(23, 22) != 3;
  out.memory = {.base = word.rd(), .has_unknown_base = true};
  set_access(out, 1, copies, true);
  out.repeats = true;
  write(out, register_or_zero(word.rd()));
  write(out, register_or_zero(word.rn()));
  if (copies) write(out, register_or_zero(word.rm()));
}

}  // namespace

void decode_load_or_store(Word word, Instruction& out) {
  out.memory.base = word.rn();
  if (word.matches(0x3b000000, 0x39000000)) {
    out.memory.displacement = int64_t{word.bits(21, 10)} * single_register(word, out);
  } else if (word.matches(0x3b200000, 0x38000000) || word.matches(0x3f200c00, 0x19000000)) {
    single_register(word, out);
    add_offset(out, word.signed_bits(20, 12), word.bits(11, 10));
  } else if (word.matches(0x3b200c00, 0x38200800)) {
    register_offset(word, out);
  } else if (word.matches(0x3a000000, 0x28000000)) {
    register_pair(word, out);
  } else if (word.matches(0x3b000000, 0x18000000)) {
    literal(word, out);
  } else if (word.matches(0x3f000000, 0x08000000)) {
    exclusive_or_ordered(word, out);
  } else if (word.matches(0x3f200c00, 0x38200000)) {
    atomic_operation(word, out);
  } else if (word.matches(0xff200400, 0xf8200400)) {  // ldraa, ldrab
    transfer(word, out, 8, true);
    add_offset(out, 8 * (512 * word.signed_bits(22, 22) + word.bits(20, 12)), word.bit(11) ? 3 : 0);
  } else if (word.matches(0xbe000000, 0x0c000000)) {
    decode_structure_access(word, out);
  } else if (word.matches(0xff200000, 0xd9200000)) {
    memory_tags(word, out);
  } else if (word.matches(0x3b200c00, 0x19000400)) {
    copy_or_set(word, out);
  } else {
    out.memory = {};
  }
}

}  // namespace memprof::arch::arm64
