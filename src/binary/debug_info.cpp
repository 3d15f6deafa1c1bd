#include "binary/debug_info.h"

#include <filesystem>
#include <ranges>

#include <fmt/core.h>

#include "binary/languages/go.h"
#include "binary/type_reader.h"

namespace memprof::binary {

struct DebugInfo::State {
  std::unique_ptr<DwarfIndex> index;
  Catalog catalog;
  TypeReader types;
  HashMap<const LineTable::File*, std::string> paths;

  explicit State(std::unique_ptr<DwarfIndex> opened)
      : index(std::move(opened)), catalog(*index), types(*index, catalog) {}

  Frame line_at(const Die& unit, uint64_t address) {
    const auto rows = index->lines_of(unit).rows_from(address);
    return rows.empty() ? Frame() : Frame{{}, file_in(unit, rows.front().file), rows.front().line};
  }

  /// The file that an attribute such as DW_AT_call_file names.
  std::string file_in(const Die& unit, std::optional<uint64_t> number) {
    const LineTable::File* file = number ? index->lines_of(unit).file(*number) : nullptr;
    if (file == nullptr) return {};
    const auto [slot, is_new] = paths.try_emplace(file);
    if (!is_new) return slot->second;
    const std::string folder(index->folder_of(unit));
    const std::filesystem::path path = std::filesystem::path(file->folder) / file->name;
    // The table may repeat the unit's folder, even where that is relative.
    const bool is_joined = path.native().starts_with(folder + "/");
    return slot.value() =
               (std::filesystem::path(is_joined ? "" : folder) / path).lexically_normal();
  }

  Frame call_site_of(const Die& unit, const Die& inlined) {
    return {{},
            file_in(unit, inlined.number(DW_AT_call_file)),
            static_cast<uint32_t>(inlined.number(DW_AT_call_line).value_or(0))};
  }

  TypeId type_of(const Die& variable) {
    return types.read(variable.type(), fmt::format("typeof({})", variable.name()));
  }
};

DebugInfo::DebugInfo(std::unique_ptr<DwarfIndex> index)
    : state_(std::make_unique<State>(std::move(index))) {}

DebugInfo::~DebugInfo() = default;

std::vector<Frame> DebugInfo::frames_at(uint64_t address) {
  const Die unit = state_->index->unit_at(address);
  if (!unit) return {};
  std::vector<Frame> frames = {state_->line_at(unit, address)};
  const std::vector<Die> scopes = state_->index->scopes_at(address);
  for (const Die& scope : std::views::reverse(scopes)) {
    if (scope.tag() == DW_TAG_lexical_block) continue;
    frames.back().function = state_->index->qualified_name(scope);
    if (scope.tag() == DW_TAG_inlined_subroutine) {
      frames.push_back(state_->call_site_of(unit, scope));
    }
  }
  return frames;
}

std::vector<uint64_t> DebugInfo::line_starts(AddressRange function) {
  const Die unit = state_->index->unit_at(function.start);
  if (!unit) return {};
  std::vector<uint64_t> starts = {function.start};
  for (const LineTable::Row& row : state_->index->lines_of(unit).rows_from(function.start)) {
    if (row.address >= function.end) break;
    if (row.address > starts.back()) starts.push_back(row.address);
  }
  return starts;
}

std::string DebugInfo::file_of(const Symbol& symbol) {
  Die die;
  if (symbol.kind != Symbol::Kind::kFunction) {
    die = state_->catalog.variable(symbol);
  } else if (const auto scopes = state_->index->scopes_at(symbol.start); !scopes.empty()) {
    die = scopes.front();
  }
  const auto file = die.attribute(DW_AT_decl_file);
  // After link-time optimisation, the attribute and its table of files are in another unit.
  Dwarf_Die unit = {};
  if (!file || dwarf_cu_die(file->cu, &unit, nullptr, nullptr, nullptr, nullptr, nullptr,
                            nullptr) == nullptr) {
    return {};
  }
  return state_->file_in(Die(unit), die.number(DW_AT_decl_file));
}

void DebugInfo::read_ahead(std::span<const uint64_t> addresses, uint64_t most_bytes) {
  state_->index->read_ahead(addresses, most_bytes);
}

std::optional<MissingNames> DebugInfo::missing_at(uint64_t address) const {
  return state_->index->missing_at(address);
}

uint64_t DebugInfo::bytes_read() const {
  return state_->index->bytes_read();
}

void DebugInfo::allow_new_units(bool allowed) {
  state_->index->allow_new_units(allowed);
}

const Names& DebugInfo::types() const {
  return state_->types.names();
}

TypeId DebugInfo::add_type(Type type) {
  return state_->types.add(std::move(type));
}

TypeId DebugInfo::pointee(TypeId pointer) {
  return state_->types.pointee(pointer);
}

TypeId DebugInfo::entries_below(TypeId control) const {
  return state_->types.entries_below(control);
}

TypeId DebugInfo::type_of(const Symbol& symbol) {
  // What the compiler makes, such as a "vtable for X", has no entry to search for.
  if (symbol.name.find(" for ") != std::string::npos || symbol.name.starts_with("CSWTCH."))
    return 0;
  return state_->type_of(state_->catalog.variable(symbol));
}

TypeId DebugInfo::declared_type(std::string_view name) {
  return state_->type_of(state_->catalog.declared_variable(name));
}

FunctionFacts DebugInfo::function_facts(uint64_t address) {
  const std::vector<Die> scopes = state_->index->scopes_at(address);
  if (scopes.empty()) return {};
  return read_function_facts(scopes.front(), *state_->index, state_->types);
}

std::vector<Declaration> DebugInfo::declarations_at(uint64_t address) {
  const Die unit = state_->index->unit_at(address);
  if (!unit) return {};
  return read_declarations(address, state_->line_at(unit, address).line, *state_->index,
                           state_->types);
}

CallFacts DebugInfo::call_facts(uint64_t address) {
  const std::vector<Die> scopes = state_->index->scopes_at(address);
  return scopes.empty() ? CallFacts()
                        : read_call_facts(scopes.front(), *state_->index, state_->types);
}

TypeId DebugInfo::go_result(std::string_view helper, uint64_t descriptor, uint64_t first) {
  const Die type = state_->catalog.go_type(descriptor, descriptor - first);
  return state_->types.read(go::target_of_result(helper, type));
}

// The outermost counts: at link time GCC folds the innermost ones for types of equal size. The
// search ends at the user's own allocator, whose block may be a pool.
TypeId DebugInfo::allocator_type(uint64_t address) {
  TypeId found = 0;
  const std::vector<Die> scopes = state_->index->scopes_at(address);
  for (const Die& scope : std::views::reverse(scopes)) {
    if (scope.tag() == DW_TAG_lexical_block) continue;
    const std::string& name = state_->index->qualified_name(scope);
    if (!name.starts_with("std::") && !name.starts_with("__gnu_cxx::")) break;
    if (scope.name().find("allocate") == std::string_view::npos) continue;
    if (const TypeId type = pointee(state_->types.read(scope.type()))) found = type;
  }
  return found;
}

}  // namespace memprof::binary
