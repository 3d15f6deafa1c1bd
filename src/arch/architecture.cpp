#include "arch/architecture.h"

#include <algorithm>

#include "arch/arm64/architecture.h"
#include "arch/x86/architecture.h"

namespace memprof::arch {
namespace {

template <class Key>
const Architecture* architecture_with(Key Architecture::* member, Key key) {
  static constexpr std::array kAll = {&x86::architecture, &arm64::architecture};
  const auto* found = std::ranges::find(kAll, key, member);
  return found != kAll.end() ? *found : nullptr;
}

}  // namespace

std::vector<Instruction> Architecture::decode_all(std::string_view code, uint64_t address) const {
  std::vector<Instruction> all;
  while (const auto next = decode(code, address, DecodeDepth::kAll)) {
    all.push_back(*next);
    code.remove_prefix(next->length);
    address = next->end();
  }
  return all;
}

const Architecture* for_elf(uint16_t machine) {
  return architecture_with(&Architecture::elf_machine, machine);
}

const Architecture* for_name(std::string_view name) {
  return architecture_with(&Architecture::name, name);
}

const Architecture& host() {
#ifdef __x86_64__
  return x86::architecture;
#else
  return arm64::architecture;
#endif
}

}  // namespace memprof::arch
