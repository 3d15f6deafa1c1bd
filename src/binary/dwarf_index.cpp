#include "binary/dwarf_index.h"

#include <ranges>

#include "base/parallel.h"
#include "binary/demangle.h"

namespace memprof::binary {
namespace {

constexpr size_t kMaxNameBytes = 1 << 14;
/// What reading an entry brings into memory, on average, with its strings and places.
constexpr uint64_t kBytesAroundEntry = 4 << 10;

bool is_lambda(const Die& record) {
  return std::ranges::any_of(
      record.children(), [](const Die& member) { return member.name().starts_with("operator()"); });
}

}  // namespace

DwarfIndex::DwarfIndex(std::unique_ptr<DwarfFile> main, std::unique_ptr<DwarfFile> shared,
                       FilePlace binary, FunctionFinder functions)
    : shared_(std::move(shared)),
      main_(std::move(main)),
      split_units_(*main_, std::move(binary)),
      functions_(std::move(functions)) {
  if (shared_) dwarf_setalt(main_->dwarf(), shared_->dwarf());
  list_units();
}

// .debug_aranges would be quicker, but Clang does not write it.
void DwarfIndex::list_units() {
  for (const DwarfFile* file : {main_.get(), shared_.get()}) {
    Dwarf_Die root;
    for (Dwarf_CU* unit = nullptr;
         file != nullptr &&
         dwarf_get_units(file->dwarf(), unit, &unit, nullptr, nullptr, &root, nullptr) == 0;) {
      const Die die(root);
      if (!die) continue;
      const std::vector<AddressRange> ranges = die.stated_ranges();
      const LiveCode is_live(ranges, functions_);
      for (const AddressRange& range : ranges) {
        if (is_live(range)) unit_ranges_.add(range, units_.size());
      }
      unit_numbers_[unit] = units_.size();
      units_.push_back({die});
    }
  }
  unit_ranges_.seal();
}

Die DwarfIndex::contents_of(size_t number) {
  Unit& unit = units_[number];
  if (!unit.split && !split_file_name(unit.root).empty()) {
    unit.split = split_units_.open(unit.root);
    const std::scoped_lock lock(numbers_mutex_);
    if (unit.split->root) unit_numbers_[unit.split->root.raw()->cu] = number;
  }
  return unit.split && unit.split->root ? unit.split->root : unit.root;
}

DwarfIndex::Unit& DwarfIndex::unit_of(const Die& die) {
  const auto found = unit_numbers_.find(die.raw()->cu);
  return found != unit_numbers_.end() ? units_[found->second] : no_unit_;
}

// Nearly all functions are directly in a unit or a namespace. The rest, such as GCC's lambdas, take
// a thorough walk over every entry.
void DwarfIndex::list_functions(Unit& unit, const Die& scope, const LiveCode& is_live, int depth) {
  std::vector<Die> children = scope.children();
  for (const Die& child : children) {
    const int tag = child.tag();
    if (tag == DW_TAG_subprogram) {
      for (const AddressRange& range : child.ranges()) {
        if (is_live(range)) unit.functions.add(range, child);
      }
    }
    unit.has_types =
        unit.has_types || child.has_own(DW_AT_type) || tag == DW_TAG_base_type ||
        tag == DW_TAG_imported_unit ||
        (tag == DW_TAG_subprogram && child.has_own(DW_AT_abstract_origin) && child.type());
    const bool may_nest =
        tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block || child.is_record();
    if (depth < kMaxDieDepth &&
        (tag == DW_TAG_namespace || tag == DW_TAG_module || (unit.is_thorough && may_nest))) {
      list_functions(unit, child, is_live, depth + 1);
    }
  }
  children.shrink_to_fit();
  if (!unit.is_thorough) unit.outline.emplace_back(scope, std::move(children));
}

void DwarfIndex::list_functions(size_t number) {
  Unit& unit = units_[number];
  unit.functions = {};
  list_functions(unit, contents_of(number), LiveCode(unit.root.stated_ranges(), functions_), 0);
  unit.functions.seal();
}

const LineTable& DwarfIndex::lines_of(Unit& unit) {
  if (!unit.lines) {
    const bool is_shared =
        unit.root && shared_ && dwarf_cu_getdwarf(unit.root.raw()->cu) == shared_->dwarf();
    unit.lines.emplace(unit.root, (is_shared ? shared_ : main_)->sections(),
                       LiveCode(unit.root.stated_ranges(), functions_));
  }
  return *unit.lines;
}

const LineTable& DwarfIndex::lines_of(const Die& die) {
  return lines_of(unit_of(die));
}

std::string_view DwarfIndex::folder_of(const Die& die) {
  return unit_of(die).root.text(DW_AT_comp_dir);
}

// Once all units are listed, libdw lets threads read entries through one handle.
void DwarfIndex::read_units(std::span<const size_t> numbers) {
  parallel_for(numbers.size(), std::min(worker_count(), numbers.size()),
               [&](size_t /*worker*/, size_t index) {
                 list_functions(numbers[index]);
                 lines_of(units_[numbers[index]]);
               });
  for (const size_t number : numbers) {
    units_[number].is_read = true;
    units_read_.push_back(number);
    const uint64_t bytes = contents_of(number).unit_bytes();
    bytes_read_ += bytes;
    count_work(bytes);
    for (auto& [scope, children] : std::exchange(units_[number].outline, {}))
      children_.try_emplace(scope.key(), std::move(children));
  }
}

void DwarfIndex::count_work(uint64_t bytes) {
  constexpr uint64_t kMostTouchedBytes = 32 << 20;
  if ((bytes_touched_ += bytes) < kMostTouchedBytes) return;
  bytes_touched_ = 0;
  main_->sections().release_pages();
}

void DwarfIndex::read_ahead(std::span<const uint64_t> addresses, uint64_t most_bytes) {
  std::vector<size_t> wanted;
  HashSet<size_t> seen;
  for (const uint64_t address : addresses) {
    const auto* entry = unit_ranges_.find(address);
    if (entry != nullptr && !units_[entry->value].is_read && seen.insert(entry->value).second)
      wanted.push_back(entry->value);
  }
  // The size of a split unit is known only once it has been read.
  const size_t batch = 16 * worker_count();
  const uint64_t start = bytes_read_;
  for (size_t at = 0; at < wanted.size() && bytes_read_ - start < most_bytes; at += batch)
    read_units(std::span(wanted).subspan(at, std::min(batch, wanted.size() - at)));
}

Die DwarfIndex::unit_at(uint64_t address) const {
  const auto* entry = unit_ranges_.find(address);
  if (entry == nullptr) return {};
  const Unit& unit = units_[entry->value];
  return may_read_units_ || unit.is_read ? unit.root : Die();
}

std::optional<MissingNames> DwarfIndex::missing_at(uint64_t address) const {
  using enum MissingNames::Cause;
  const auto* entry = unit_ranges_.find(address);
  if (entry == nullptr) return {{kNotCompiledIn}};
  const Unit& unit = units_[entry->value];
  if (!unit.is_read) return {{kUnread}};
  if (unit.split && !unit.split->root)
    return {{kNoSplitFile, std::string(split_file_name(unit.root))}};
  if (unit.has_types || dwarf_srclang(unit.root.raw()) == DW_LANG_Mips_Assembler)
    return std::nullopt;
  return {{kLinesOnly}};
}

Die DwarfIndex::function_at(size_t number, uint64_t address) {
  Unit& unit = units_[number];
  if (!unit.is_read) read_units({&number, 1});
  if (unit.functions.find(address) == nullptr && !std::exchange(unit.is_thorough, true))
    list_functions(number);
  const auto* entry = unit.functions.find(address);
  return entry != nullptr ? entry->value : Die();
}

Die DwarfIndex::block_at(const Die& scope, uint64_t address) {
  const auto [slot, is_new] = blocks_.try_emplace(scope.key());
  RangeTable<Die>& table = slot->second;
  if (is_new) {
    count_work(kBytesAroundEntry);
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
  if (!unit_at(address)) return scopes;
  for (Die scope = function_at(unit_ranges_.find(address)->value, address);
       scope && scopes.size() < kMaxDieDepth; scope = block_at(scope, address)) {
    scopes.push_back(scope);
  }
  return scopes;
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
  count_work(kBytesAroundEntry);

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
