#include "naming/site_table.h"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace memprof::naming {
namespace {

/// Calls beyond this much memory keep their addresses only, so that a recording stays quick to
/// open.
constexpr size_t kMaxStackNameBytes = 16 << 20;

/// Sites that are equal in this are one place in the program, whatever their stacks.
auto name_of_site(const Site& site) {
  const bool by_name = site.kind == Site::Kind::kAnnotated;
  const Frame frame = by_name ? Frame() : site.frame;
  const bool by_symbol = !by_name && frame.file.empty();
  return std::tuple(site.kind, site.name, frame.function, frame.file, frame.line,
                    by_symbol ? site.module.path : "", by_symbol ? site.definition : Definition());
}

}  // namespace

SiteTable::Entry SiteTable::make_entry(Site::Kind kind, Stack stack, std::string name) {
  Entry entry{.site = {.kind = kind, .name = std::move(name)}};
  for (const ModuleAddress& frame : stack) entry.calls.push_back({frame.module, frame.address - 1});
  return entry;
}

SiteId SiteTable::add(Site::Kind kind, Stack stack, std::string name) {
  Site& site = entries_.emplace_back(make_entry(kind, stack, std::move(name))).site;
  return site.id = static_cast<SiteId>(entries_.size());
}

SiteId SiteTable::thread_local_site(std::optional<ModuleId> module) {
  SiteId& id = thread_locals_[module];
  if (id == 0) {
    id = add(Site::Kind::kThreadLocal, {}, {});
    if (module) entries_.back().site.module = source_.binaries().identity(*module);
  }
  return id;
}

void SiteTable::count_blocks(Site::Kind kind, Stack stack, const std::string& name, uint64_t blocks,
                             uint64_t bytes) {
  Site& site = counted_.emplace_back(make_entry(kind, stack, name)).site;
  site.blocks = blocks;
  site.bytes = bytes;
}

const SiteTable::Caller& SiteTable::caller_at(ModuleAddress call) {
  const auto [slot, is_new] = callers_.try_emplace(call);
  Caller& caller = slot->second;
  if (!is_new) return caller;
  const std::vector<Frame> frames = source_.frames_at(call);
  const auto own =
      std::ranges::find_if(frames, [&](auto& frame) { return !wrappers_.hides(frame); });
  // Folded code may be running as any of its functions, so only its caller tells which.
  binary::ElfFile* elf = source_.binaries().elf(call.module);
  caller.is_users = own != frames.end() && (elf == nullptr || !elf->is_folded(call.address)) &&
                    !is_runtime_library(source_.binaries().identity(call.module).path);
  caller.frame = caller.is_users ? *own : frames.back();
  if (caller.frame.file.empty()) {
    const auto symbol =
        source_.binaries().symbol_at(call.module, Symbol::Kind::kFunction, call.address);
    if (symbol) caller.definition = symbol->definition;
  }
  return caller;
}

// A stripped library names its wrapper, but not the static function behind it.
bool SiteTable::is_part_of_wrapper(ModuleAddress call, ModuleAddress outer) {
  const std::string& function = caller_at(call).frame.function;
  const bool is_nameless = function.empty() || function.find("+0x") != std::string::npos;
  return is_nameless && outer.module == call.module && !caller_at(outer).is_users &&
         !is_standard_name(caller_at(outer).frame.function);
}

bool SiteTable::is_own_call(Stack calls, size_t index) {
  const ModuleAddress call = calls[index];
  if (is_runtime_library(source_.binaries().identity(call.module).path)) return false;
  return caller_at(call).is_users &&
         (index + 1 == calls.size() || !is_part_of_wrapper(call, calls[index + 1]));
}

std::optional<size_t> SiteTable::last_needed_frame(Stack stack) {
  const std::vector<ModuleAddress> calls = make_entry({}, stack, {}).calls;
  for (size_t index = 0; index + 1 < calls.size(); ++index) {
    if (!is_own_call(calls, index)) continue;
    // Debug information is read at the finish, and may then put the call in a library's header.
    binary::ElfFile* elf = source_.binaries().elf(calls[index].module);
    if (elf == nullptr || !elf->has_debug_info()) return index;
  }
  return std::nullopt;
}

SiteTable::Stack SiteTable::name(Entry& entry) {
  const auto& calls = entry.calls;
  if (calls.empty()) return {};
  const auto path_of = [&](ModuleAddress call) -> const std::string& {
    return source_.binaries().identity(call.module).path;
  };
  auto chosen = std::ranges::find_if(
      calls, [&](const ModuleAddress& call) { return is_own_call(calls, &call - calls.data()); });
  // With no frame of the user's own, the outermost in their binaries says most.
  if (chosen == calls.end()) {
    const auto last = std::find_if_not(calls.rbegin(), calls.rend(), [&](ModuleAddress call) {
      return is_runtime_library(path_of(call));
    });
    chosen = last != calls.rend() ? std::prev(last.base()) : calls.begin();
  }
  entry.site.frame = caller_at(*chosen).frame;
  entry.site.definition = caller_at(*chosen).definition;
  entry.site.module = source_.binaries().identity(chosen->module);
  return {calls.begin(), std::next(chosen)};
}

std::vector<ModuleAddress> SiteTable::naming_calls() {
  std::vector<ModuleAddress> calls;
  for (Entry& entry : entries_) {
    for (const ModuleAddress call : name(entry)) {
      if (!is_runtime_library(source_.binaries().identity(call.module).path)) {
        calls.push_back(call);
      }
    }
  }
  return calls;
}

std::vector<Site> SiteTable::take_new() {
  std::vector<Site> sites;
  for (; taken_ < entries_.size(); ++taken_) {
    name(entries_[taken_]);
    sites.push_back(entries_[taken_].site);
  }
  return sites;
}

void SiteTable::add_totals() {
  std::map<decltype(name_of_site(Site())), Site*> first_by_name;
  for (Entry& entry : entries_) {
    entry.site.blocks = entry.site.bytes = 0;
    first_by_name.try_emplace(name_of_site(entry.site), &entry.site);
  }
  for (Entry& counted : counted_) {
    name(counted);
    if (const auto found = first_by_name.find(name_of_site(counted.site));
        found != first_by_name.end()) {
      found->second->blocks += counted.site.blocks;
      found->second->bytes += counted.site.bytes;
      counted.site.id = found->second->id;
    }
  }
  std::erase_if(counted_, [](const Entry& counted) { return counted.site.id == 0; });
}

std::vector<Site> SiteTable::finish(const TypeFinder& find_type) {
  callers_.clear();
  for (Entry& entry : entries_) {
    const Stack calls = name(entry);
    if (entry.site.kind != Site::Kind::kAnnotated) entry.site.type = find_type(calls);
  }
  add_totals();
  taken_ = entries_.size();
  std::vector<Site> sites;
  sites.reserve(entries_.size());
  for (const Entry& entry : entries_) sites.push_back(entry.site);
  return sites;
}

void SiteTable::add_variables(VariableNamer& variables, std::span<Site> sites) const {
  std::vector<std::vector<VariableNamer::Use>> uses(sites.size());
  std::vector<uint64_t> costs(sites.size());
  for (const auto& [use, cost] : use_costs_) {
    uses[use.first - 1].push_back({{use.second.first, use.second.second}, cost});
    costs[use.first - 1] += cost;
  }
  std::vector<size_t> order(sites.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t index) { return costs[index]; });
  for (const size_t index : order) {
    const Site::Kind kind = sites[index].kind;
    if (kind == Site::Kind::kHeap || kind == Site::Kind::kMapping)
      variables.describe(sites[index], entries_[index].calls, uses[index]);
  }
}

void SiteTable::count_by_variable(VariableNamer& variables) const {
  for (const Entry& counted : counted_)
    variables.count_blocks(counted.calls, counted.site.blocks, counted.site.bytes);
}

std::vector<StackCall> SiteTable::add_stacks(std::span<Site> sites) const {
  std::vector<StackCall> calls;
  HashMap<std::pair<ModuleId, uint64_t>, uint32_t> indices;
  size_t name_bytes = 0;
  for (Site& site : sites) {
    for (const ModuleAddress call : entries_[site.id - 1].calls) {
      const auto [index, is_new] = indices.try_emplace({call.module, call.address}, calls.size());
      site.stack.push_back(index->second);
      if (!is_new) continue;
      calls.push_back({source_.binaries().identity(call.module).path, call.address});
      if (name_bytes > kMaxStackNameBytes) continue;
      calls.back().frames = source_.frames_at(call);
      for (const Frame& frame : calls.back().frames) {
        name_bytes += sizeof(Frame) + frame.function.size() + frame.file.size();
      }
    }
  }
  return calls;
}

}  // namespace memprof::naming
