// Just enough of .eh_frame for a FrameRule. The formats are those of the Linux Standard Base
// ("Exception Frames") and of DWARF 5, section 6.4. These tables are the ones that the program's
// own exceptions rely on, and are trusted as far as they are.

#include "agent/unwind/frame_rule.h"

#include <dwarf.h>
#include <link.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "agent/core/symbols.h"
#include "arch/host.h"

namespace memprof::agent {
namespace {

struct TableReader {
  template <class T>
  T fixed() {
    T value;
    std::memcpy(&value, at, sizeof(T));
    at += sizeof(T);
    return value;
  }
  uint64_t leb(bool is_signed = false) {
    uint64_t value = 0;
    unsigned shift = 0;
    uint8_t byte = 0x80;
    for (; (byte & 0x80) != 0 && shift < 64; shift += 7) {
      byte = *at++;
      value |= uint64_t{byte & 0x7fU} << shift;
    }
    return is_signed && (byte & 0x40) != 0 && shift < 64 ? value | ~uint64_t{0} << shift : value;
  }
  /// A number in one of the DW_EH_PE formats, without the base that it is relative to.
  uint64_t encoded(uint8_t encoding) {
    switch (encoding & 7) {
      case DW_EH_PE_uleb128:
        return leb();
      case DW_EH_PE_udata2:
        return fixed<uint16_t>();
      case DW_EH_PE_udata4:
        return fixed<uint32_t>();
      default:
        return fixed<uint64_t>();
    }
  }
  void skip_block() {
    const uint64_t bytes = leb();
    at += bytes;
  }
  /// Reads an entry's length, and returns its end.
  const uint8_t* entry_end() {
    const auto length = fixed<uint32_t>();
    return at + length;
  }

  const uint8_t* at;
};

/// What the entries of several functions have in common.
struct CommonEntry {
  uint64_t code_factor = 0;
  uint64_t data_factor = 0;  ///< Negative, in two's complement.
  uint8_t address_encoding = DW_EH_PE_absptr;
  const uint8_t* program = nullptr;
  const uint8_t* end = nullptr;
};

std::optional<CommonEntry> read_common_entry(TableReader reader) {
  CommonEntry common;
  common.end = reader.entry_end();
  reader.at += 5;  // The id and the version.
  const auto* letters = reinterpret_cast<const char*>(reader.at);
  if (letters[0] != 'z') return std::nullopt;
  reader.at += std::strlen(letters) + 1;
  common.code_factor = reader.leb();
  common.data_factor = reader.leb(true);
  if (reader.leb() != arch::kDwarfReturnAddress) return std::nullopt;
  const uint64_t extra_bytes = reader.leb();
  common.program = reader.at + extra_bytes;
  while (*++letters != 0) {
    const auto encoding = reader.fixed<uint8_t>();
    if (*letters == 'R') {
      common.address_encoding = encoding;
    } else if (*letters == 'P') {
      reader.encoded(encoding);
    } else if (*letters != 'L') {
      return std::nullopt;  // Such as a signal frame.
    }
  }
  return common;
}

/// Runs call frame instructions up to one address.
class RuleMachine {
 public:
  RuleMachine(const CommonEntry& common, uint64_t distance) : common_(common), left_(distance) {}

  bool run(TableReader reader, const uint8_t* end) {
    while (reader.at < end && !arrived_) {
      if (!execute(reader)) return false;
    }
    return true;
  }

  FrameRule rule() const {
    if ((row_.base != arch::kDwarfStackPointer && row_.base != arch::kDwarfFramePointer) ||
        row_.return_depth != 8 || row_.offset == 0 || row_.offset % 8 != 0 ||
        row_.offset > FrameRule::kMaxTopOffset || row_.bp_depth > FrameRule::kMaxBpDepth ||
        row_.bp_depth % 8 != 0) {
      return {};
    }
    if (row_.base == arch::kDwarfStackPointer) return FrameRule::of(0, row_.offset, row_.bp_depth);
    // Unoptimised code has a frame pointer, and keeps hardly anything in registers.
    return FrameRule::of(FrameRule::kFromBp | (saves_late_register_ ? 0 : FrameRule::kLikelyLayer),
                         row_.offset, row_.bp_depth);
  }

 private:
  static constexpr uint64_t kElsewhere = ~uint64_t{0};
  struct Row {
    uint64_t base = kElsewhere;
    uint64_t offset = 0;
    uint64_t bp_depth = 0;
    uint64_t return_depth = kElsewhere;
  };

  void advance(uint64_t units) {
    arrived_ = units * common_.code_factor > left_;
    left_ -= units * common_.code_factor;
  }
  void place(uint64_t reg, uint64_t depth) {
    if (reg == arch::kDwarfLateRegister) saves_late_register_ = true;
    if (reg == arch::kDwarfFramePointer) row_.bp_depth = depth;
    if (reg == arch::kDwarfReturnAddress) row_.return_depth = depth;
  }
  void save(uint64_t reg, uint64_t factored) { place(reg, -(factored * common_.data_factor)); }
  void restore(uint64_t reg) { place(reg, reg == arch::kDwarfReturnAddress ? 8 : 0); }

  bool execute(TableReader& reader) {
    const auto code = reader.fixed<uint8_t>();
    const uint8_t operand = code & 0x3f;
    switch (code >= 0x40 ? code & 0xc0 : code) {
      case DW_CFA_nop:
        break;
      case DW_CFA_advance_loc:
        advance(operand);
        break;
      case DW_CFA_advance_loc1:
        advance(reader.fixed<uint8_t>());
        break;
      case DW_CFA_advance_loc2:
        advance(reader.fixed<uint16_t>());
        break;
      case DW_CFA_advance_loc4:
        advance(reader.fixed<uint32_t>());
        break;
      case DW_CFA_offset:
        save(operand, reader.leb());
        break;
      case DW_CFA_restore:
        restore(operand);
        break;
      case DW_CFA_def_cfa_offset:
        row_.offset = reader.leb();
        break;
      case DW_CFA_def_cfa_offset_sf:
        row_.offset = reader.leb(true) * common_.data_factor;
        break;
      case DW_CFA_def_cfa_expression:
        row_.base = kElsewhere;
        reader.skip_block();
        break;
      case DW_CFA_remember_state:
        if (remembered_ == std::size(memory_)) return false;
        memory_[remembered_++] = row_;
        break;
      case DW_CFA_restore_state:
        if (remembered_ == 0) return false;
        row_ = memory_[--remembered_];
        break;
      default:
        return execute_on_register(code, reader.leb(), reader);
    }
    return true;
  }

  bool execute_on_register(uint8_t code, uint64_t reg, TableReader& reader) {
    switch (code) {
      case DW_CFA_GNU_args_size:
        break;
      case DW_CFA_def_cfa:
        row_.offset = reader.leb();
        [[fallthrough]];
      case DW_CFA_def_cfa_register:
        row_.base = reg;
        break;
      case DW_CFA_offset_extended:
      case DW_CFA_offset_extended_sf:
        save(reg, reader.leb(code == DW_CFA_offset_extended_sf));
        break;
      case DW_CFA_restore_extended:
      case DW_CFA_same_value:
        restore(reg);
        break;
      case DW_CFA_register:
        reader.leb();
        [[fallthrough]];
      case DW_CFA_undefined:
        place(reg, kElsewhere);
        break;
      case DW_CFA_expression:
      case DW_CFA_val_expression:
        reader.skip_block();
        place(reg, kElsewhere);
        break;
      default:
        return false;
    }
    return true;
  }

  const CommonEntry& common_;
  uint64_t left_;
  bool arrived_ = false;
  bool saves_late_register_ = false;
  Row row_;
  Row memory_[4];
  size_t remembered_ = 0;
};

FrameRule rule_in_function(TableReader reader, uint64_t distance) {
  const uint8_t* end = reader.entry_end();
  const uint8_t* link = reader.at;
  const std::optional<CommonEntry> common = read_common_entry({link - reader.fixed<uint32_t>()});
  if (!common) return {};
  reader.encoded(common->address_encoding);
  if (distance >= reader.encoded(common->address_encoding)) return {};
  reader.skip_block();
  RuleMachine machine(*common, distance);
  return machine.run({common->program}, common->end) && machine.run(reader, end) ? machine.rule()
                                                                                 : FrameRule{};
}

}  // namespace

std::optional<FrameRule> find_frame_rule(uint64_t ip) {
  const ModuleAt found = module_at(ip);
  if (found.module == nullptr) return std::nullopt;
  // .eh_frame_hdr, in the one form that linkers write.
  constexpr uint8_t kForm[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                               DW_EH_PE_datarel | DW_EH_PE_sdata4};
  const auto* header = static_cast<const uint8_t*>(found.eh_frame_header);
  if (header == nullptr || std::memcmp(header, kForm, sizeof(kForm)) != 0) return FrameRule{};

  struct IndexRow {
    int32_t function;
    int32_t entry;
  };
  const std::span index(reinterpret_cast<const IndexRow*>(header + 12),
                        TableReader{header + 8}.fixed<uint32_t>());
  const auto offset = static_cast<int64_t>(ip - reinterpret_cast<uintptr_t>(header));
  const auto after = std::ranges::upper_bound(index, offset, {}, &IndexRow::function);
  if (after == index.begin()) return FrameRule{};
  FrameRule rule = rule_in_function({header + after[-1].entry}, offset - after[-1].function);
  for (const char* library : {"/libc.so", "/libstdc++.so", "/libc++"}) {
    if (!rule.ends_stack() && std::strstr(found.module->l_name, library) != nullptr) {
      rule.bits |= FrameRule::kLikelyLayer;
    }
  }
  return rule;
}

}  // namespace memprof::agent
