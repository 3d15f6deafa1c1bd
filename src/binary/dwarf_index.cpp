#include "binary/dwarf_index.h"

#include <ranges>

#include "binary/demangle.h"

namespace memprof::binary {
namespace {

constexpr size_t kMaxNameBytes = 1 << 14;

/// Nearly all functions are directly in a unit or a namespace. The rest, such as GCC's lambdas,
/// take a `thorough` walk over every entry.
void list_functions(const Die& scope, bool thorough, int depth, const LiveCode& is_live,
                    RangeTable<Die>& table) {
  for (const Die& child : scope.children()) {
    const int tag = child.tag();
    if (tag == DW_TAG_subprogram) {
      for (const AddressRange& range : child.ranges()) {
        if (is_live(range)) table.add(range, child);
      }
    }
    const bool may_nest =
        tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block || child.is_record();
    if (depth < kMaxDieDepth &&
        (tag == DW_TAG_namespace || tag == DW_TAG_module || (thorough && may_nest))) {
      list_functions(child, thorough, depth + 1, is_live, table);
    }
  }
}

bool is_lambda(const Die& record) {
  return std::ranges::any_of(
      record.children(), [](const Die& member) { return member.name().starts_with("operator()"); });
}

}  // namespace

std::unique_ptr<DwarfIndex> DwarfIndex::open(Elf* main, Elf* alt, FunctionFinder functions) {
  const auto begin = [](Elf* elf) {
    return Handle(elf != nullptr ? dwarf_begin_elf(elf, DWARF_C_READ, nullptr) : nullptr,
                  dwarf_end);
  };
  std::unique_ptr<DwarfIndex> index(new DwarfIndex(begin(alt), begin(main)));
  if (!index->main_ || (alt != nullptr && !index->alt_)) return nullptr;
  if (alt != nullptr) dwarf_setalt(index->main_.get(), index->alt_.get());
  index->functions_ = std::move(functions);
  index->list_units();
  return index;
}

// .debug_aranges would be quicker, but Clang does not write it.
void DwarfIndex::list_units() {
  for (Dwarf* file : {main_.get(), alt_.get()}) {
    Dwarf_Die root;
    for (Dwarf_CU* unit = nullptr;
         dwarf_get_units(file, unit, &unit, nullptr, nullptr, &root, nullptr) == 0;) {
      const Die die(root);
      if (!die) continue;
      units_.push_back(die);
      const std::vector<AddressRange> ranges = die.stated_ranges();
      const LiveCode is_live(ranges, functions_);
      for (const AddressRange& range : ranges) {
        if (is_live(range)) unit_ranges_.add(range, die);
      }
    }
  }
  unit_ranges_.seal();
}

Die DwarfIndex::unit_at(uint64_t address) const {
  const auto* entry = unit_ranges_.find(address);
  if (entry == nullptr) return {};
  return may_read_units_ || scopes_.contains(entry->value.key()) ? entry->value : Die();
}

Die DwarfIndex::function_at(const Die& unit, uint64_t address) {
  const auto [slot, is_new] = scopes_.try_emplace(unit.key());
  Scopes& scopes = slot->second;
  const auto list = [&](bool thorough) {
    scopes = {.is_thorough = thorough};
    list_functions(unit.split_unit(), thorough, 0, LiveCode(unit.stated_ranges(), functions_),
                   scopes.table);
    scopes.table.seal();
  };
  if (is_new) {
    bytes_read_ += units_read_.emplace_back(unit.split_unit()).unit_bytes();
    list(false);
  }
  if (!scopes.is_thorough && scopes.table.find(address) == nullptr) list(true);
  const auto* entry = scopes.table.find(address);
  return entry != nullptr ? entry->value : Die();
}

Die DwarfIndex::block_at(const Die& scope, uint64_t address) {
  const auto [slot, is_new] = scopes_.try_emplace(scope.key());
  RangeTable<Die>& table = slot->second.table;
  if (is_new) {
    for (std::vector<Die> pending = scope.children(); !pending.empty();) {
      const Die child = pending.back();
      pending.pop_back();
      if (child.tag() != DW_TAG_inlined_subroutine && child.tag() != DW_TAG_lexical_block) continue;
      const std::vector<AddressRange> ranges = child.ranges();
      for (const AddressRange& range : ranges) table.add(range, child);
      if (ranges.empty()) std::ranges::copy(child.children(), std::back_inserter(pending));
    }
    table.seal();
  }
  const auto* entry = table.find(address);
  return entry != nullptr ? entry->value : Die();
}

std::vector<Die> DwarfIndex::scopes_at(uint64_t address) {
  std::vector<Die> scopes;
  const Die unit = unit_at(address);
  if (!unit) return scopes;
  for (Die scope = function_at(unit, address); scope && scopes.size() < kMaxDieDepth;
       scope = block_at(scope, address)) {
    scopes.push_back(scope);
  }
  return scopes;
}

std::span<const LineTable::Row> DwarfIndex::lines_from(const Die& unit, uint64_t address) {
  auto table = lines_.find(unit.key());
  if (table == lines_.end())
    table = lines_.try_emplace(unit.key(), unit, LiveCode(unit.stated_ranges(), functions_)).first;
  return table->second.rows_from(address);
}

const std::vector<Die>& DwarfIndex::children(const Die& parent) {
  const auto [slot, is_new] = children_.try_emplace(parent.key());
  if (is_new) slot->second = parent.children();
  return slot->second;
}

std::vector<Die> DwarfIndex::ancestors(const Die& die) {
  std::vector<Die> path;
  for (Die scope = die.unit(); scope.key() != die.key() && path.size() < kMaxDieDepth;) {
    path.push_back(scope);
    const std::vector<Die>& inner = children(scope);
    const auto after = std::ranges::upper_bound(inner, die.key(), {}, &Die::key);
    if (after == inner.begin()) return {};
    scope = *std::prev(after);
  }
  return path;
}

const std::string& DwarfIndex::qualified_name(const Die& die, int depth) {
  const Die declaration = die.declaration();
  const auto [slot, is_new] = names_.try_emplace(declaration.key());
  std::string& name = slot->second;
  if (!is_new || !declaration || depth > kMaxDieDepth) return name;

  if (die.tag() == DW_TAG_subprogram || die.tag() == DW_TAG_inlined_subroutine) {
    const std::string_view linkage = die.text(DW_AT_linkage_name);
    if (linkage.starts_with("_Z")) return name = demangle(linkage);
  }
  std::string own(declaration.name().substr(0, kMaxNameBytes));
  if (own.empty() && die.tag() == DW_TAG_namespace) own = "(anonymous namespace)";
  if (own.empty()) own = is_lambda(declaration) ? "{lambda}" : "{unnamed}";
  const std::vector<Die> around = ancestors(declaration);
  for (const Die& scope : std::views::reverse(around)) {
    // A type that is local to a function goes by its own name; a lambda has none.
    const bool is_owner = scope.tag() == DW_TAG_subprogram && declaration.name().empty();
    if (scope.tag() == DW_TAG_namespace || scope.is_record() || is_owner) {
      return name = qualified_name(scope, depth + 1).substr(0, kMaxNameBytes) + "::" + own;
    }
    if (scope.tag() == DW_TAG_subprogram) break;
  }
  return name = own;
}

}  // namespace memprof::binary
