#include "binary/line_table.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "base/cursor.h"

namespace memprof::binary {
namespace {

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
  std::string_view files;           ///< The rest of the header.
  std::string_view code;
  uint16_t version = 0;
  bool is_64_bit = false;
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
  program.files = header.rest();
  program.version = version;
  program.is_64_bit = is_64_bit;
  return program;
}

std::string_view read_terminated(Cursor& bytes) {
  const std::string_view text = bytes.take(bytes.rest().find('\0'));
  bytes.take(1);
  return text;
}

/// A folder or a file, and the number of the folder that it is in.
using ListedPath = std::pair<std::string_view, uint64_t>;

/// Before DWARF 5, the first entry is left out, and an empty name ends the list.
std::vector<ListedPath> read_old_paths(Cursor& bytes, bool are_files) {
  std::vector<ListedPath> paths(1);
  for (std::string_view name; !(name = read_terminated(bytes)).empty();) {
    paths.emplace_back(name, are_files ? read_leb128(bytes) : 0);
    for (int unused = 0; are_files && unused < 2; ++unused) read_leb128(bytes);
  }
  return paths;
}

/// One part of an entry, as text or as a number.
ListedPath read_path_part(Cursor& bytes, uint64_t form, bool is_64_bit,
                          const DebugSections& sections) {
  switch (form) {
    case DW_FORM_string:
      return {read_terminated(bytes), 0};
    case DW_FORM_strp:
    case DW_FORM_line_strp: {
      Cursor strings(sections[form == DW_FORM_strp ? ".debug_str" : ".debug_line_str"]);
      strings.take(is_64_bit ? bytes.read<uint64_t>() : bytes.read<uint32_t>());
      return {read_terminated(strings), 0};
    }
    case DW_FORM_udata:
      return {{}, read_leb128(bytes)};
    case DW_FORM_data1:
      return {{}, bytes.read<uint8_t>()};
    case DW_FORM_data2:
      return {{}, bytes.read<uint16_t>()};
    case DW_FORM_data4:
      return {{}, bytes.read<uint32_t>()};
    case DW_FORM_data8:
      return {{}, bytes.read<uint64_t>()};
    case DW_FORM_data16:
      return {bytes.take(16), 0};
    default:
      fail("a path has the form {}", form);
  }
}

std::vector<ListedPath> read_paths(Cursor& bytes, bool is_64_bit, const DebugSections& sections) {
  std::vector<std::array<uint64_t, 2>> format(bytes.read<uint8_t>());
  for (auto& part : format) part = {read_leb128(bytes), read_leb128(bytes)};
  std::vector<ListedPath> paths;
  for (uint64_t left = read_leb128(bytes); left > 0 && !format.empty(); --left) {
    ListedPath& path = paths.emplace_back();
    for (const auto& [content, form] : format) {
      const auto [text, number] = read_path_part(bytes, form, is_64_bit, sections);
      if (content == DW_LNCT_path) path.first = text;
      if (content == DW_LNCT_directory_index) path.second = number;
    }
  }
  return paths;
}

std::vector<LineTable::File> read_files(const LineProgram& program, const DebugSections& sections) {
  Cursor bytes(program.files);
  const auto read = [&](bool are_files) {
    return program.version >= 5 ? read_paths(bytes, program.is_64_bit, sections)
                                : read_old_paths(bytes, are_files);
  };
  const std::vector<ListedPath> folders = read(false);
  std::vector<LineTable::File> files;
  for (const auto& [name, folder] : read(true))
    files.push_back({folder < folders.size() ? folders[folder].first : "", name});
  return files;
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

LineTable::LineTable(const Die& unit, const DebugSections& sections,
                     const std::function<bool(AddressRange)>& is_live) {
  const auto offset = unit.number(DW_AT_stmt_list);
  if (!offset) return;
  const auto keep_if_live = [&](std::vector<Row>& rows, uint64_t end) {
    const AddressRange code = {rows.front().address, end};
    if (!is_live(code)) return;
    if (!std::ranges::is_sorted(rows, {}, &Row::address))
      std::ranges::stable_sort(rows, {}, &Row::address);
    sequences_.add(code, rows);
  };
  try {
    Cursor section(sections[".debug_line"]);
    section.take(*offset);
    const LineProgram program = read_line_program(section);
    files_ = read_files(program, sections);
    run_line_program(program, keep_if_live);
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
