#include "binary/catalog.h"

#include <algorithm>
#include <cctype>

#include "base/parallel.h"
#include "binary/languages/go.h"

namespace memprof::binary {
namespace {

constexpr uint64_t kScanBudgetBytes = 2ULL << 30;

std::optional<uint64_t> operand_of(Dwarf_Attribute& location, const Dwarf_Op& operation) {
  Dwarf_Attribute indexed;
  if (dwarf_getlocation_attr(&location, &operation, &indexed) != 0) return operation.number;
  uint64_t value = 0;
  if (dwarf_formaddr(&indexed, &value) != 0 && dwarf_formudata(&indexed, &value) != 0)
    return std::nullopt;
  return value;
}

bool is_in_cpp(const Die& die) {
  const uint64_t language = die.unit().number(DW_AT_language).value_or(DW_LANG_C);
  return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
         language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
}

/// Whether `name` is a whole word of a symbol such as "count.0", "main::count" or "__m_MOD_count".
bool has_word(std::string_view symbol, std::string_view name) {
  const auto is_letter = [&](size_t at) {
    return at < symbol.size() &&
           (std::isalnum(static_cast<unsigned char>(symbol[at])) != 0 || symbol[at] == '_');
  };
  const size_t at = name.empty() ? std::string_view::npos : symbol.rfind(name);
  return at != std::string_view::npos && !is_letter(at + name.size()) &&
         (!is_letter(at - 1) || symbol.substr(0, at).ends_with("_MOD_"));
}

/// A variable that the linker dropped keeps a small address (see live_code.h), which a live one may
/// have too. Among thread-locals, whose addresses start at 0, that is the rule.
bool is_variable_of(const Symbol& symbol, const Die& variable) {
  Dwarf_Word size = 0;
  const Die type = variable.type();
  if (!type || dwarf_aggregate_size(type.raw(), &size) != 0) size = 0;
  if (has_word(symbol.name, variable.name())) return size <= symbol.size;
  return symbol.kind == Symbol::Kind::kObject && size == symbol.size;  // An alias.
}

bool have_same_members(const Die& one, const Die& other) {
  const auto members = [](const Die& record) {
    std::vector<std::string_view> names;
    for (const Die& child : record.children()) {
      if (child.tag() == DW_TAG_member && !child.has_own(DW_AT_declaration) &&
          !child.has_own(DW_AT_artificial)) {
        names.push_back(child.name());
      }
    }
    return names;
  };
  return one.number(DW_AT_byte_size) == other.number(DW_AT_byte_size) &&
         members(one) == members(other);
}

}  // namespace

void Catalog::Findings::add_variable(const Die& variable) {
  if (!variable.has_own(DW_AT_location)) {
    if (variable.has_own(DW_AT_declaration)) declared.push_back(variable);
    return;
  }
  auto location = variable.attribute(DW_AT_location);
  // A look at the first byte spares libdw from parsing, and keeping, every local's location.
  Dwarf_Block block;
  if (!location || dwarf_formblock(&*location, &block) != 0 || block.length < 2 ||
      (block.data[0] >= DW_OP_reg0 && block.data[0] <= DW_OP_bregx)) {
    return;
  }
  Dwarf_Op* operations = nullptr;
  size_t count = 0;
  if (dwarf_getlocation(&*location, &operations, &count) != 0 || count == 0) return;
  const uint8_t last = operations[count - 1].atom;
  const bool is_thread_local =
      count == 2 && (last == DW_OP_form_tls_address || last == DW_OP_GNU_push_tls_address);
  const bool is_global =
      count == 1 && (last == DW_OP_addr || last == DW_OP_addrx || last == DW_OP_GNU_addr_index);
  // In split DWARF, GCC gives a thread-local an address where an offset belongs.
  if (is_thread_local) declared.push_back(variable);
  const auto address = operand_of(*location, operations[0]);
  if (!address || (!is_thread_local && !is_global)) return;
  if (is_global && is_tombstone(*address)) return;
  defined.emplace_back(
      Place(is_global ? Symbol::Kind::kObject : Symbol::Kind::kThreadLocal, *address), variable);
}

void Catalog::Findings::scan(const Die& scope, bool is_standard, int depth) {
  if (depth > kMaxDieDepth) return;
  for (const Die& child : scope.children()) {
    const int tag = child.tag();
    if (const auto place = depth == 0 ? go::descriptor_of(child) : std::nullopt)
      go_types.emplace_back(*place, child);
    if (tag == DW_TAG_variable) {
      add_variable(child);
    } else if (tag == DW_TAG_namespace || tag == DW_TAG_module) {
      scan(child, is_standard || child.name() == "std", depth + 1);
    } else if (child.is_record()) {
      if (!child.has_own(DW_AT_declaration) && !child.name().empty()) records.push_back(child);
      // Most of a C++ unit is the members of the standard library's classes.
      if (!is_standard) scan(child, false, depth + 1);
    } else if ((tag == DW_TAG_subprogram && !child.has_own(DW_AT_declaration)) ||
               tag == DW_TAG_lexical_block) {
      scan(child, is_standard, depth + 1);
    }
  }
}

void Catalog::scan_units(std::vector<size_t> units) {
  std::erase_if(units, [&](size_t unit) { return !scanned_.insert(unit).second; });
  std::vector<Findings> all(units.size());
  parallel_for(units.size(), std::min(worker_count(), units.size()),
               [&](size_t /*worker*/, size_t index) {
                 all[index].scan(index_.contents_of(units[index]), false, 0);
               });
  for (const size_t unit : units) bytes_scanned_ += index_.contents_of(unit).unit_bytes();
  for (const Findings& findings : all) {
    for (const auto& [place, variable] : findings.defined) variables_[place].push_back(variable);
    for (const Die& one : findings.declared) declared_variables_[one.name()].push_back(one);
    go_types_.insert(findings.go_types.begin(), findings.go_types.end());
    for (const Die& record : findings.records) records_[record.name()].push_back(record);
  }
}

void Catalog::scan_hit_units() {
  while (next_hit_unit_ < index_.units_read().size() && scan_more_units()) {
  }
}

// Batches grow, so that what is found early costs little, and a long search uses every CPU.
bool Catalog::scan_more_units() {
  if (bytes_scanned_ >= kScanBudgetBytes) return false;
  const size_t most = std::clamp<size_t>(scanned_.size(), 1, 16 * worker_count());
  const std::vector<size_t>& hit = index_.units_read();
  std::vector<size_t> batch;
  while (batch.size() < most && next_hit_unit_ < hit.size()) batch.push_back(hit[next_hit_unit_++]);
  if (batch.empty()) {
    while (batch.size() < most && next_unit_ < index_.unit_count()) batch.push_back(next_unit_++);
  }
  if (batch.empty()) return false;
  scan_units(std::move(batch));
  return true;
}

Die Catalog::search(const std::function<Die()>& look) {
  Die found = look();
  while (!found && scan_more_units()) found = look();
  return found;
}

Die Catalog::variable(const Symbol& symbol) {
  size_t next = 0;
  const Die defined = search([&] {
    const auto found = variables_.find({symbol.kind, symbol.start});
    for (; found != variables_.end() && next < found->second.size(); ++next) {
      if (is_variable_of(symbol, found->second[next])) return found->second[next];
    }
    return Die();
  });
  return defined ? defined : declared_variable(symbol.name);
}

Die Catalog::declared_variable(std::string_view name) {
  scan_hit_units();
  const auto found = declared_variables_.find(name.substr(name.rfind(':') + 1));
  if (found == declared_variables_.end()) return {};
  for (const Die& candidate : found->second) {
    if (index_.qualified_name(candidate) == name) return candidate;
  }
  return {};
}

Die Catalog::go_type(uint64_t address, uint64_t offset) {
  return search([&] {
    const auto found = go_types_.find(go_types_.contains(offset) ? offset : address);
    return found != go_types_.end() ? found->second : Die();
  });
}

Die Catalog::definition(const Die& declaration) {
  const std::string& name = index_.qualified_name(declaration);
  const bool is_private = name.find("(anonymous namespace)") != std::string::npos;
  if (is_private) return find_definition(declaration, true);
  const auto [slot, is_new] = definitions_.try_emplace(name);
  if (is_new) slot.value() = find_definition(declaration, false);
  return slot->second;
}

Die Catalog::find_definition(const Die& declaration, bool is_private) {
  const std::string& name = index_.qualified_name(declaration);
  const auto defines = [&](const Die& record) {
    return index_.qualified_name(record) == name &&
           (!is_private || record.unit().key() == declaration.unit().key());
  };
  // C has no rule that a name means one type in all units. C++ has, but programs break it.
  scan_hit_units();
  for (const bool may_differ = !is_in_cpp(declaration); may_differ && scan_more_units();) {
  }
  size_t next = 0;
  const auto look = [&] {
    const auto found = records_.find(declaration.name());
    for (; found != records_.end() && next < found->second.size(); ++next) {
      if (defines(found->second[next])) return found->second[next];
    }
    return Die();
  };
  const Die first = is_private ? look() : search(look);
  if (!first || name.starts_with("std::")) return first;
  const auto differs = [&](const Die& other) {
    return !have_same_members(other, first) && defines(other);
  };
  return std::ranges::any_of(records_[declaration.name()], differs) ? Die() : first;
}

}  // namespace memprof::binary
