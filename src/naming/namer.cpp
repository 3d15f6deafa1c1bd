#include "naming/namer.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "base/prefetch.h"
#include "base/text.h"
#include "naming/hot_code.h"
#include "naming/missing_names.h"
#include "naming/site_table.h"
#include "naming/user_code.h"

namespace memprof::naming {
namespace {

/// Debug information that inflates in a few milliseconds is always read.
constexpr uint64_t kCheapInflateBytes = 512 << 10;
/// More than that must be earned: each sample in the module pays for this much,
constexpr uint64_t kInflateBytesPerSample = 1 << 20;
/// and the module must have this share of the cost, or allocate something that samples touched.
constexpr double kMinInflateShare = 0.005;

/// The DWARF units that may be read for sampled code,
constexpr uint64_t kCodeUnitBytes = 512 << 20;
constexpr uint64_t kWholeUnitBytes = uint64_t{64} << 30;
/// and then for each of the lines of callers and the sites.
constexpr uint64_t kCallUnitBytes = 64 << 20;
/// A little more may be read for the files of symbols, and then for the outer calls of stacks.
constexpr uint64_t kExtraUnitBytes = 2 << 20;

constexpr size_t kMaxQueued = 1024;
/// So many addresses without a symbol are kept, since a debug file may yet be fetched.
constexpr size_t kMaxRetried = 1024;

using SymbolPlace = std::pair<Symbol::Kind, uint64_t>;

/// What samples touched in one module.
struct TouchedModule {
  HashMap<uint64_t, uint64_t> code_costs;
  HashMap<uint64_t, uint64_t> call_costs;
  uint64_t samples = 0;
  uint64_t cost = 0;
  /// Addresses outside `symbols`, which wait so that no table is sorted while samples pour in.
  HashSet<SymbolPlace> pending;
  std::map<SymbolPlace, Symbol> symbols;
  std::vector<Symbol> fresh;
  bool is_announced = false;

  /// The symbols in groups that have one kind, name and list of parameters.
  std::vector<std::vector<Symbol*>> namesakes() {
    std::map<std::tuple<Symbol::Kind, std::string_view, std::string_view>, size_t> indices;
    std::vector<std::vector<Symbol*>> groups;
    for (auto& [place, symbol] : symbols) {
      const auto [index, is_new] = indices.try_emplace(
          {symbol.kind, symbol.name, symbol.definition.parameters}, groups.size());
      (is_new ? groups.emplace_back() : groups[index->second]).push_back(&symbol);
    }
    return groups;
  }

  const Symbol* known_symbol(SymbolPlace place) const {
    const auto after = symbols.upper_bound(place);
    if (after == symbols.begin()) return nullptr;
    const Symbol& symbol = std::prev(after)->second;
    return symbol.kind == place.first && place.second - symbol.start < symbol.size ? &symbol
                                                                                   : nullptr;
  }
};

/// Whether the symbol table takes them for different things, and not for clones of one function.
bool are_different(std::span<Symbol* const> namesakes) {
  return std::ranges::any_of(namesakes.subspan(1), [&](const Symbol* other) {
    return other->kind != Symbol::Kind::kFunction || other->definition != namesakes[0]->definition;
  });
}

/// Replaces the symbol table's idea of their files with DWARF's. It is all or none, since clones of
/// one function must keep equal definitions.
bool take_files_from(binary::DebugInfo& info, std::span<Symbol* const> namesakes) {
  std::vector<std::string> files;
  for (const Symbol* symbol : namesakes) {
    if (files.emplace_back(info.file_of(*symbol)).empty()) return false;
  }
  for (size_t i = 0; i < files.size(); ++i) {
    Definition& definition = namesakes[i]->definition;
    // A header's static variable exists once in each unit, so the unit's name says more.
    if (namesakes[i]->kind == Symbol::Kind::kFunction || definition.file.empty() ||
        base_name(definition.file) == base_name(files[i])) {
      definition = {definition.parameters, std::move(files[i])};
    }
  }
  return true;
}

}  // namespace

struct Namer::State {
  /// Addresses that are named or pending.
  struct Touched {
    ModuleId module = 0;
    Symbol::Kind kind = {};
    uint64_t start = 0;
    uint64_t size = 0;
  };

  Binaries& binaries;
  FrameSource source;
  SiteTable sites;
  std::vector<TouchedModule> modules;
  std::vector<Touched> recent_touches = std::vector<Touched>(1 << 12);
  /// Sampled instructions with their costs, and sampled globals. They are looked up many at a time,
  /// so that the cache misses overlap.
  std::vector<std::pair<ModuleAddress, uint64_t>> queued_code;
  std::vector<ModuleAddress> queued_data;
  uint64_t samples = 0;
  uint64_t cost = 0;

  State(Binaries& all, const std::vector<std::string>& wrappers)
      : binaries(all), source(all), sites(source, wrappers) {}

  TouchedModule& touched(ModuleId module) {
    if (module >= modules.size()) modules.resize(binaries.size());
    return modules[module];
  }

  Touched& recent_touch(ModuleAddress where) {
    return recent_touches[Hash{}(std::pair(where.module, where.address >> 6)) %
                          recent_touches.size()];
  }

  void touch(Symbol::Kind kind, ModuleAddress where) {
    constexpr size_t kMaxPending = 1 << 14;
    Touched& recent = recent_touch(where);
    if (recent.module == where.module && recent.kind == kind &&
        where.address - recent.start < recent.size)
      return;
    TouchedModule& module = touched(where.module);
    if (const Symbol* known = module.known_symbol({kind, where.address})) {
      recent = {where.module, kind, known->start, known->size};
      return;
    }
    recent = {where.module, kind, where.address, 1};
    if (binaries.is_jit(where.module) && kind != Symbol::Kind::kFunction) return;
    module.pending.insert({kind, where.address});
    if (module.pending.size() >= kMaxPending && !binaries.is_jit(where.module)) {
      look_up(where.module);
    }
  }

  void take_queued() {
    for (const auto& [instruction, its_cost] : queued_code) {
      TouchedModule& module = touched(instruction.module);
      ++module.samples;
      module.cost += its_cost;
      cost += its_cost;
      const auto [slot, is_new] = module.code_costs.try_emplace(instruction.address);
      slot.value() += its_cost;
      if (is_new) touch(Symbol::Kind::kFunction, instruction);
    }
    samples += queued_code.size();
    queued_code.clear();
    for (const ModuleAddress data : queued_data) prefetch(&recent_touch(data));
    for (const ModuleAddress data : queued_data) touch(Symbol::Kind::kObject, data);
    queued_data.clear();
  }

  void look_up(ModuleId id) {
    TouchedModule& module = modules[id];
    HashSet<SymbolPlace> unnamed;
    for (const SymbolPlace& place : module.pending) {
      if (module.known_symbol(place) != nullptr) continue;
      if (const auto symbol = binaries.symbol_at(id, place.first, place.second)) {
        module.symbols[{symbol->kind, symbol->start}] = *symbol;
        module.fresh.push_back(*symbol);
      } else if (binaries.is_jit(id) || unnamed.size() < kMaxRetried) {
        unnamed.insert(place);
      }
    }
    module.pending = std::move(unnamed);
  }

  /// Every module, in the order of their ids, with what is new in it.
  std::vector<Module> take_modules(Detail detail) {
    take_queued();
    modules.resize(binaries.size());
    binaries.refresh_jit_maps();
    std::vector<Module> parts(modules.size());
    for (ModuleId id = 0; id < modules.size(); ++id) {
      if (detail >= Detail::kSymbols) look_up(id);
      parts[id].file = binaries.identity(id);
      parts[id].symbols = std::exchange(modules[id].fresh, {});
      if (!std::exchange(modules[id].is_announced, true) && binaries.elf(id) != nullptr) {
        parts[id].segments = binaries.elf(id)->segments();
      }
    }
    return parts;
  }

  bool calls_from_user_code(ModuleId id) const {
    return !modules[id].call_costs.empty() && !is_system_library(binaries.identity(id).path);
  }

  HashSet<ModuleId> users_modules(std::span<const ModuleAddress> site_calls) const {
    HashSet<ModuleId> found;
    for (const ModuleAddress call : site_calls) found.insert(call.module);
    for (ModuleId id = 0; id < modules.size(); ++id) {
      if (calls_from_user_code(id)) found.insert(id);
    }
    return found;
  }

  bool is_costly(ModuleId id) const {
    return cost != 0 &&
           static_cast<double>(modules[id].cost) >= kMinInflateShare * static_cast<double>(cost);
  }

  void fetch_debug_files(const HashSet<ModuleId>& users) {
    for (ModuleId id = 0; id < modules.size(); ++id) {
      binary::ElfFile* elf = binaries.elf(id);
      if (elf == nullptr || !(users.contains(id) || is_costly(id)) || !elf->fetch_debug_info())
        continue;
      for (const auto& [place, symbol] : std::exchange(modules[id].symbols, {}))
        modules[id].pending.insert(place);
    }
  }

  void choose_debug_info(const HashSet<ModuleId>& users, Effort effort) {
    for (ModuleId id = 0; id < modules.size(); ++id) {
      const TouchedModule& module = modules[id];
      const bool is_users = users.contains(id);
      if (binaries.elf(id) == nullptr || (module.symbols.empty() && !is_users)) continue;
      const uint64_t bytes = binaries.elf(id)->compressed_debug_bytes();
      const bool is_earned =
          effort == Effort::kWhole ||
          bytes <= (is_users ? samples : module.samples) * kInflateBytesPerSample;
      if (bytes <= kCheapInflateBytes || ((is_users || is_costly(id)) && is_earned))
        source.allow_debug_info(id);
    }
  }

  /// The functions that have these costs, once `bytes` of their units are read, costliest first.
  std::vector<HotFunction> read_functions(HashMap<uint64_t, uint64_t> TouchedModule::* costs,
                                          uint64_t bytes) {
    std::vector<HotFunction> functions;
    for (ModuleId id = 0; id < modules.size(); ++id) {
      group_by_function(binaries, id, modules[id].*costs, functions);
    }
    std::ranges::stable_sort(functions, std::greater(), &HotFunction::cost);
    std::vector<ModuleAddress> code;
    code.reserve(functions.size());
    for (const HotFunction& function : functions)
      code.push_back({function.module, function.instructions.front()});
    source.read_ahead(code, bytes);
    return functions;
  }

  void add_missing(Detail detail, std::span<Module> parts) {
    for (ModuleId id = 0; id < modules.size() && detail >= Detail::kSymbols; ++id) {
      if (binaries.is_jit(id)) continue;
      add_missing_names(binaries.elf(id), modules[id].code_costs, cost, parts[id]);
      if (detail >= Detail::kLines) continue;
      std::erase_if(parts[id].missing, [](const MissingNames& missing) {
        return missing.cause == MissingNames::Cause::kUnread;
      });
    }
  }

  void add_typed_symbols(Typer& typer, std::span<Module> parts) {
    for (ModuleId id = 0; id < modules.size(); ++id) {
      for (auto& [place, symbol] : modules[id].symbols) {
        symbol.type = typer.type_of(id, symbol);
        if (symbol.type != 0) parts[id].symbols.push_back(symbol);
      }
    }
  }

  void add_variables(Names& names) {
    VariableNamer variables(source);
    sites.add_variables(variables, names.sites);
    for (ModuleId id = 0; id < modules.size(); ++id) {
      for (CodePoint& point : names.modules[id].points) {
        if (modules[id].code_costs.contains(point.address))
          point.holder = variables.of_instruction({id, point.address});
      }
    }
    sites.count_by_variable(variables);
    names.variables = variables.take_variables();
  }

  /// Finds the source files of symbols. Those that need one to be told apart come first, and are
  /// worth opening DWARF for at any level of detail, unless much of it must be inflated.
  void add_files(Detail detail, std::span<Module> parts) {
    std::vector<std::pair<ModuleId, std::vector<Symbol*>>> groups;
    for (ModuleId id = 0; id < modules.size(); ++id) {
      for (auto& group : modules[id].namesakes()) groups.emplace_back(id, std::move(group));
    }
    const auto is_ambiguous = [](const auto& entry) { return are_different(entry.second); };
    const auto plain = std::ranges::stable_partition(groups, is_ambiguous);
    if (detail < Detail::kLines) {
      groups.erase(plain.begin(), plain.end());
      for (const auto& [id, group] : groups) {
        binary::ElfFile* elf = binaries.elf(id);
        if (elf != nullptr && elf->compressed_debug_bytes() <= kCheapInflateBytes) {
          source.allow_debug_info(id);
        }
      }
    }
    source.grant_bytes(kExtraUnitBytes);
    for (const auto& [id, group] : groups) {
      // A variable that has no type was not found in DWARF, or was not looked for.
      const bool is_lone_and_untyped =
          group.size() == 1 && group[0]->kind != Symbol::Kind::kFunction && group[0]->type == 0;
      binary::DebugInfo* info = source.debug_info(id);
      if (info == nullptr || is_lone_and_untyped || !take_files_from(*info, group)) continue;
      for (const Symbol* symbol : group) parts[id].symbols.push_back(*symbol);
    }
  }
};

namespace {

Names without_empty_modules(Names names) {
  std::erase_if(names.modules, [](const Module& module) {
    return module.segments.empty() && module.symbols.empty() && module.points.empty() &&
           module.functions.empty() && module.missing.empty();
  });
  return names;
}

}  // namespace

Namer::Namer(Binaries& binaries, const std::vector<std::string>& wrappers)
    : state_(std::make_unique<State>(binaries, wrappers)) {}

Namer::~Namer() = default;

void Namer::touch_code(ModuleAddress instruction, uint64_t cost) {
  state_->queued_code.emplace_back(instruction, cost);
  if (state_->queued_code.size() == kMaxQueued) state_->take_queued();
}

void Namer::touch_call(ModuleAddress call, uint64_t cost) {
  const auto [slot, is_new] = state_->touched(call.module).call_costs.try_emplace(call.address);
  slot.value() += cost;
  if (is_new) touch_function(call);
}

void Namer::touch_function(ModuleAddress code) {
  state_->touch(Symbol::Kind::kFunction, code);
}

void Namer::touch_block(SiteId site, ModuleAddress instruction, uint64_t cost) {
  state_->sites.touch_block(site, instruction, cost);
}

void Namer::touch_data(ModuleAddress data) {
  state_->queued_data.push_back(data);
  if (state_->queued_data.size() == kMaxQueued) state_->take_queued();
}

void Namer::touch_thread_local(ModuleAddress offset_in_block) {
  state_->touch(Symbol::Kind::kThreadLocal, offset_in_block);
}

SiteId Namer::add_site(Site::Kind kind, std::span<const ModuleAddress> stack, std::string name) {
  return state_->sites.add(kind, stack, std::move(name));
}

SiteId Namer::thread_local_site(std::optional<ModuleId> module) {
  return state_->sites.thread_local_site(module);
}

void Namer::forget_counts() {
  state_->sites.forget_counts();
}

void Namer::count_blocks(Site::Kind kind, std::span<const ModuleAddress> stack,
                         const std::string& name, uint64_t blocks, uint64_t bytes) {
  state_->sites.count_blocks(kind, stack, name, blocks, bytes);
}

std::optional<size_t> Namer::last_needed_frame(std::span<const ModuleAddress> stack) {
  return state_->sites.last_needed_frame(stack);
}

Names Namer::take_symbols() {
  return without_empty_modules(
      {.modules = state_->take_modules(Detail::kSymbols), .sites = state_->sites.take_new()});
}

Names Namer::finish(Detail detail, Effort effort) {
  state_->take_queued();
  state_->modules.resize(state_->binaries.size());
  const std::vector<ModuleAddress> site_calls = state_->sites.naming_calls();
  const HashSet<ModuleId> users = state_->users_modules(site_calls);
  if (detail >= Detail::kSymbols) state_->fetch_debug_files(users);
  Names names{.modules = state_->take_modules(detail)};
  Typer typer(state_->source);
  if (detail >= Detail::kLines) {
    const bool is_whole = effort == Effort::kWhole;
    state_->choose_debug_info(users, effort);
    describe_hot_code(state_->read_functions(&TouchedModule::code_costs,
                                             is_whole ? kWholeUnitBytes : kCodeUnitBytes),
                      detail, state_->source, typer, names.modules);
    describe_calls(state_->read_functions(&TouchedModule::call_costs,
                                          is_whole ? kWholeUnitBytes : kCallUnitBytes),
                   detail, state_->source, names.modules);
  }
  state_->add_missing(detail, names.modules);
  const bool wants_types = detail >= Detail::kTypes;
  if (wants_types) state_->add_typed_symbols(typer, names.modules);
  state_->source.read_ahead(site_calls, kCallUnitBytes);
  names.sites = state_->sites.finish(
      [&](SiteTable::Stack calls) { return wants_types ? typer.allocated_by(calls) : 0; });
  if (wants_types) state_->add_variables(names);
  state_->add_files(detail, names.modules);
  state_->source.grant_bytes(kExtraUnitBytes);
  names.calls = state_->sites.add_stacks(names.sites);
  names.types = typer.take_types();
  return without_empty_modules(std::move(names));
}

}  // namespace memprof::naming
