#include "arch/x86/run_ahead/instruction_cache.h"

#include <algorithm>
#include <cstring>

namespace memprof::arch::x86 {
namespace {

using CodeBytes = std::array<uint8_t, 16>;

/// Returns how many bytes could be read.
size_t fetch_code(uint64_t ip, Memory& memory, CodeBytes& code) {
  constexpr uint64_t kPageBytes = 4096;
  const size_t head = std::min<size_t>(code.size(), kPageBytes - ip % kPageBytes);
  if (!memory.fetch(ip, code.data(), head)) return 0;
  if (head == code.size()) return head;
  return memory.fetch(ip + head, code.data() + head, code.size() - head) ? code.size() : head;
}

uint32_t checksum_of(const CodeBytes& code) {
  uint64_t words[2];
  std::memcpy(words, code.data(), sizeof words);
  constexpr uint64_t kOdd = 0x9e3779b97f4a7c15;
  const uint64_t mixed = words[0] * kOdd + words[1];
  return static_cast<uint32_t>((mixed ^ mixed >> 32) * kOdd >> 32);
}

}  // namespace

const Instruction* InstructionCache::find(uint64_t ip, Memory& memory) {
  uint16_t& slot = index_[(ip + (ip >> 16) * 0x9e37) % index_.size()];
  last_ = entries_[last_ + 1].instruction.ip == ip ? last_ + 1 : slot;
  const bool present = last_ != 0 && entries_[last_].instruction.ip == ip;
  if (present && entries_[last_].checked_in_run == run_) return &entries_[last_].instruction;

  CodeBytes code = {};
  const size_t size = fetch_code(ip, memory, code);
  if (size == 0) return nullptr;
  if (!present) {
    used_ = used_ % kCapacity + 1;
    last_ = slot = static_cast<uint16_t>(used_);
  }
  Entry& entry = entries_[last_];
  const uint32_t checksum = checksum_of(code);
  if (!present || entry.checksum != checksum) {
    const std::optional<Instruction> decoded = decoder_.decode(ip, code.data(), size);
    entry.instruction = decoded.value_or(Instruction{.ip = ip, .length = 1});
    entry.checksum = checksum;
  }
  entry.checked_in_run = run_;
  return &entry.instruction;
}

}  // namespace memprof::arch::x86
