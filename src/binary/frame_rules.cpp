#include "binary/frame_rules.h"

#include <dwarf.h>

#include <array>
#include <cstdlib>
#include <memory>
#include <span>
#include <utility>

#include "model/registers.h"

namespace memprof::binary {
namespace {

FrameRule::Expression copy_expression(const Dwarf_Op* operations, size_t count) {
  FrameRule::Expression expression;
  expression.reserve(count);
  for (const Dwarf_Op& one : std::span(operations, count)) {
    expression.push_back({one.atom, one.number, one.number2});
  }
  return expression;
}

std::optional<FrameRule> rule_in(Dwarf_CFI* table, uint64_t address, bool has_link_register) {
  Dwarf_Frame* frame = nullptr;
  if (table == nullptr || dwarf_cfi_addrframe(table, address, &frame) != 0) return std::nullopt;
  const std::unique_ptr<Dwarf_Frame, void (*)(void*)> owner(frame, std::free);

  FrameRule rule;
  const int return_column = dwarf_frame_info(frame, nullptr, nullptr, &rule.is_signal_frame);
  Dwarf_Op* operations = nullptr;
  size_t count = 0;
  if (return_column < 0 || dwarf_frame_cfa(frame, &operations, &count) != 0) return std::nullopt;
  rule.top = copy_expression(operations, count);

  std::array<Dwarf_Op, 3> room = {};
  for (uint32_t number = 0; number < Registers::kCount; ++number) {
    if (dwarf_frame_register(frame, static_cast<int>(number), room.data(), &operations, &count) !=
        0)
      return std::nullopt;
    if (count != 0) rule.saved.push_back({number, copy_expression(operations, count)});
  }
  if (dwarf_frame_register(frame, return_column, room.data(), &operations, &count) != 0)
    return std::nullopt;
  rule.return_address = copy_expression(operations, count);
  // Null stands for "the same value": the return address is still in its register.
  if (operations == nullptr) {
    if (!has_link_register) return std::nullopt;
    rule.return_address = {{DW_OP_regx, static_cast<uint64_t>(return_column)}};
  }
  return rule;
}

}  // namespace

FrameRules::FrameRules(const ElfImage& binary, std::function<const ElfImage&()> debug_file)
    : exception_frames_(dwarf_getcfi_elf(binary.elf())),
      debug_file_(std::move(debug_file)),
      has_link_register_(binary.header().e_machine == EM_AARCH64) {}

FrameRules::~FrameRules() {
  dwarf_cfi_end(exception_frames_);
}

std::optional<FrameRule> FrameRules::at(uint64_t address) {
  if (auto rule = rule_in(exception_frames_, address, has_link_register_)) return rule;
  if (!dwarf_)
    dwarf_ = DwarfFile::open(DebugSections(debug_file_(), DebugSections::Use::kUnwinding));
  return *dwarf_ ? rule_in(dwarf_getcfi((*dwarf_)->dwarf()), address, has_link_register_)
                 : std::nullopt;
}

}  // namespace memprof::binary
