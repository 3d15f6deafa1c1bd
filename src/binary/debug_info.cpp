#include "binary/debug_info.h"

#include <filesystem>

#include "binary/dwarf_index.h"

namespace memprof::binary {
namespace {

std::string full_path(const Die& unit, const char* file) {
  if (file == nullptr) return {};
  const std::string_view folder = unit.text(DW_AT_comp_dir);
  // libdw has already put the folder in front of some files, even where the folder is relative.
  const bool is_joined =
      !folder.empty() && std::string_view(file).starts_with(std::string(folder) + "/");
  return (std::filesystem::path(is_joined ? "" : folder) / file).lexically_normal().string();
}

Frame line_at(const Die& unit, uint64_t address) {
  Dwarf_Line* row = dwarf_getsrc_die(unit.raw(), address);
  int line = 0;
  if (row == nullptr || dwarf_lineno(row, &line) != 0) return {};
  return {{}, full_path(unit, dwarf_linesrc(row, nullptr, nullptr)), static_cast<uint32_t>(line)};
}

Frame call_site_of(const Die& unit, const Die& inlined) {
  Dwarf_Files* files = nullptr;
  const auto file = inlined.number(DW_AT_call_file);
  if (!file || dwarf_getsrcfiles(unit.raw(), &files, nullptr) != 0) return {};
  return {{},
          full_path(unit, dwarf_filesrc(files, *file, nullptr, nullptr)),
          static_cast<uint32_t>(inlined.number(DW_AT_call_line).value_or(0))};
}

}  // namespace

DebugInfo::DebugInfo(std::unique_ptr<DwarfIndex> index) : index_(std::move(index)) {}
DebugInfo::~DebugInfo() = default;

std::vector<Frame> DebugInfo::frames_at(uint64_t address) {
  const Die unit = index_->unit_at(address);
  if (!unit) return {};
  std::vector<Frame> frames = {line_at(unit, address)};
  const std::vector<Die> scopes = index_->scopes_at(address);
  for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope) {
    if (scope->tag() == DW_TAG_lexical_block) continue;
    frames.back().function = index_->qualified_name(*scope);
    if (scope->tag() == DW_TAG_inlined_subroutine) frames.push_back(call_site_of(unit, *scope));
  }
  return frames;
}

uint64_t DebugInfo::bytes_read() const {
  return index_->bytes_read();
}

}  // namespace memprof::binary
