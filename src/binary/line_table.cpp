#include "binary/line_table.h"

#include <gelf.h>

#include <algorithm>
#include <string_view>

#include "base/cursor.h"

namespace memprof::binary {
namespace {

/// libdw has inflated the section by now.
std::string_view line_section(const Die& unit) {
  Elf* elf = dwarf_getelf(dwarf_cu_getdwarf(unit.raw()->cu));
  size_t names = 0;
  if (elf_getshdrstrndx(elf, &names) != 0) return {};
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header = {};
    gelf_getshdr(section, &header);
    const char* name = elf_strptr(elf, names, header.sh_name);
    if (name == nullptr || !std::string_view(name).ends_with("debug_line")) continue;
    if (std::string_view(name).starts_with(".gnu.debuglto")) continue;
    const Elf_Data* data = elf_getdata(section, nullptr);
    if (data != nullptr && data->d_buf != nullptr)
      return {static_cast<const char*>(data->d_buf), data->d_size};
  }
  return {};
}

/// A signed number comes back in two's complement.
uint64_t read_leb128(Cursor& bytes, bool is_signed = false) {
  uint64_t value = 0;
  for (uint64_t weight = 1;;) {
    const auto byte = bytes.read<uint8_t>();
    value += (byte & 0x7fU) * weight;
    weight <<= 7;
    if ((byte & 0x80) == 0) return is_signed && (byte & 0x40) != 0 ? value - weight : value;
  }
}

/// The parts of a table's header that its program depends on.
struct LineProgram {
  uint8_t instruction_bytes = 0;
  int8_t line_base = 0;
  uint8_t line_range = 0;
  uint8_t opcode_base = 0;
  std::string_view operand_counts;  ///< Of the standard opcodes, from opcode 1.
  std::string_view code;
};

LineProgram read_line_program(Cursor section) {
  uint64_t length = section.read<uint32_t>();
  const bool is_64_bit = length == UINT32_MAX;
  if (is_64_bit) length = section.read<uint64_t>();
  Cursor table(section.take(length));
  const auto version = table.read<uint16_t>();
  if (version >= 5) table.take(2);  // The sizes of an address and a segment selector.
  Cursor header(table.take(is_64_bit ? table.read<uint64_t>() : table.read<uint32_t>()));
  LineProgram program = {.instruction_bytes = header.read<uint8_t>(), .code = table.rest()};
  header.take(version >= 4 ? 2 : 1);  // Operations for each instruction, and default_is_stmt.
  program.line_base = header.read<int8_t>();
  program.line_range = header.read<uint8_t>();
  program.opcode_base = header.read<uint8_t>();
  if (program.line_range == 0 || program.opcode_base == 0) fail("the header is malformed");
  program.operand_counts = header.take(program.opcode_base - 1);
  return program;
}

using SequenceVisitor = std::function<void(std::vector<LineTable::Row>& rows, uint64_t end)>;

void run_line_program(const LineProgram& program, const SequenceVisitor& visit) {
  constexpr LineTable::Row kInitial = {.file = 1, .line = 1};
  LineTable::Row row = kInitial;
  std::vector<LineTable::Row> rows;
  const auto advance = [&](uint64_t steps) { row.address += steps * program.instruction_bytes; };
  const auto emit = [&] {
    // Of several rows at one address, the last describes the instruction.
    if (!rows.empty() && rows.back().address == row.address) rows.pop_back();
    rows.push_back(row);
  };
  for (Cursor code(program.code); !code.empty();) {
    const auto opcode = code.read<uint8_t>();
    if (opcode >= program.opcode_base) {
      const int special = opcode - program.opcode_base;
      advance(special / program.line_range);
      row.line += program.line_base + special % program.line_range;
      emit();
      continue;
    }
    switch (opcode) {
      case 0: {
        Cursor extended(code.take(read_leb128(code)));
        const int kind = extended.empty() ? 0 : extended.read<uint8_t>();
        if (kind == DW_LNE_set_address) {
          row.address =
              extended.rest().size() == 4 ? extended.read<uint32_t>() : extended.read<uint64_t>();
        } else if (kind == DW_LNE_end_sequence) {
          if (!rows.empty()) visit(rows, row.address);
          rows.clear();
          row = kInitial;
        }
        break;
      }
      case DW_LNS_copy:
        emit();
        break;
      case DW_LNS_advance_pc:
        advance(read_leb128(code));
        break;
      case DW_LNS_advance_line:
        row.line += static_cast<uint32_t>(read_leb128(code, true));
        break;
      case DW_LNS_set_file:
        row.file = static_cast<uint32_t>(read_leb128(code));
        break;
      case DW_LNS_const_add_pc:
        advance((255 - program.opcode_base) / program.line_range);
        break;
      case DW_LNS_fixed_advance_pc:
        row.address += code.read<uint16_t>();
        break;
      default:
        for (auto left = static_cast<uint8_t>(program.operand_counts[opcode - 1]); left > 0; --left)
          read_leb128(code);
    }
  }
}

}  // namespace

LineTable::LineTable(const Die& unit, const std::function<bool(AddressRange)>& is_live) {
  const auto offset = unit.number(DW_AT_stmt_list);
  if (!offset) return;
  const auto keep_if_live = [&](std::vector<Row>& rows, uint64_t end) {
    const AddressRange code = {rows.front().address, end};
    if (!is_live(code)) return;
    if (!std::ranges::is_sorted(rows, {}, &Row::address))
      std::ranges::stable_sort(rows, {}, &Row::address);
    sequences_.add(code, std::move(rows));
  };
  try {
    Cursor section(line_section(unit));
    section.take(*offset);
    run_line_program(read_line_program(section), keep_if_live);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): code past the fault has no lines.
  }
  sequences_.seal();
}

std::span<const LineTable::Row> LineTable::rows_from(uint64_t address) const {
  const auto* sequence = sequences_.find(address);
  if (sequence == nullptr) return {};
  const std::vector<Row>& rows = sequence->value;
  return {std::ranges::upper_bound(rows, address, {}, &Row::address) - 1, rows.end()};
}

}  // namespace memprof::binary
