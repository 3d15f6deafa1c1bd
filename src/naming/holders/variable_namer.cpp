#include "naming/holders/variable_namer.h"

#include <algorithm>

#include "naming/containers.h"
#include "naming/user_code.h"

namespace memprof::naming {
namespace {

constexpr uint64_t kLargestSearchedBytes = 128 << 10;
constexpr uint64_t kSearchedBytes = 1 << 20;
/// How many calls may be looked into, over all stacks.
constexpr size_t kMostSearchedCalls = 20'000;

bool is_main(std::string_view function) {
  return function == "main" || function.ends_with("::main") || function == "MAIN__" ||
         function == "main.main";
}

/// Whether it is part of a general allocator that was linked into the program, or of Go's.
bool is_allocator_frame(const Frame& frame) {
  const auto in_file = [&](const char* word) { return frame.file.find(word) != std::string::npos; };
  const auto in_name = [&](const char* word) { return frame.function.starts_with(word); };
  return frame.function == "malloc" || frame.function == "calloc" || frame.function == "realloc" ||
         std::ranges::any_of(std::array{"jemalloc", "mimalloc", "tcmalloc", "snmalloc", "rpmalloc"},
                             in_file) ||
         std::ranges::any_of(
             std::array{"je_", "_rjem_", "mi_", "_mi_", "tcmalloc::", "runtime.sys"}, in_name);
}

/// Whether it outlasts the calls that use it, as far as its own declaration tells.
bool is_lasting(const Holder& holder) {
  return holder.anchor == Holder::Anchor::kGlobal ||
         (holder.anchor == Holder::Anchor::kLocal && is_main(holder.scope));
}

/// What the name is worth when it comes from an instruction.
int strength_of(const Holder& holder) {
  if (holder.has_member() || holder.anchor == Holder::Anchor::kGlobal) return 3;
  return !holder.has_name() ? 0 : holder.is_alias ? 1 : 2;
}

/// A function's name for an object that it was handed says nothing of which object that is.
Variable as_seen_by_instruction(const Holder& holder, Language language) {
  Variable variable = holder.variable(language).value_or(Variable());
  if (holder.has_member() && (holder.is_alias || holder.root.empty()))
    return {.name = variable.name, .holds_bytes = variable.holds_bytes};
  return variable;
}

}  // namespace

HolderSearch* VariableNamer::search_at(ModuleAddress code) {
  binary::DebugInfo* info = source_.debug_info(code.module);
  if (info == nullptr) return nullptr;
  binary::ElfFile& elf = *source_.binaries().elf(code.module);
  const arch::Architecture* architecture = arch::for_elf(elf.machine());
  const auto function = elf.function_at(code.address);
  if (architecture == nullptr || !function || function->size() > kLargestSearchedBytes ||
      elf.is_folded(code.address))
    return nullptr;
  std::unique_ptr<HolderSearch>& search = searches_[{code.module, function->start}];
  if (search == nullptr && code_bytes_ < kSearchedBytes && !frames_at(code).front().file.empty()) {
    code_bytes_ += function->size();
    search = std::make_unique<HolderSearch>(
        *architecture, modules_.try_emplace(code.module, elf, *info).first->second, *function);
  }
  return search.get();
}

const std::vector<Frame>& VariableNamer::frames_at(ModuleAddress code) {
  const auto [entry, is_new] = frames_.try_emplace(code);
  if (is_new) entry->second = source_.frames_at(code);
  return entry->second;
}

const VariableNamer::Found& VariableNamer::by_instruction(ModuleAddress instruction) {
  const auto [entry, is_new] = by_instruction_.try_emplace(instruction);
  Found& found = entry->second;
  if (!is_new || is_runtime_library(source_.binaries().identity(instruction.module).path))
    return found;
  if (HolderSearch* search = search_at(instruction)) {
    found.holder = search->of_operand(instruction.address, found.is_indexed);
    found.language = language_of(frames_at(instruction).back().file);
  }
  return found;
}

VariableId VariableNamer::intern(Variable variable) {
  if (variable.name.empty()) return 0;
  const auto [entry, is_new] =
      ids_.try_emplace(variable, static_cast<VariableId>(variables_.size() + 1));
  if (is_new) variables_.push_back(std::move(variable));
  return entry->second;
}

// A lone struct is better known by its type than by one of the many pointers to it.
VariableId VariableNamer::of_instruction(ModuleAddress instruction) {
  const Found& found = by_instruction(instruction);
  const Holder& holder = found.holder;
  const bool holds_bytes = !holder.hops.empty() && holder.hops.back().holds_bytes;
  const bool is_array =
      found.is_indexed && (strength_of(holder) > 1 || !holder.hops.empty()) && !holds_bytes;
  if (!holder.is_container() && !is_array) return 0;
  return intern(as_seen_by_instruction(holder, found.language));
}

VariableNamer::Found VariableNamer::by_stack(Stack calls) {
  Found found;
  std::string callee;
  for (size_t index = 0; index < calls.size(); ++index) {
    const ModuleAddress call = calls[index];
    const std::vector<Frame>& frames = frames_at(call);
    const std::string inner = std::exchange(callee, frames.back().function);
    const bool is_library = is_runtime_library(source_.binaries().identity(call.module).path) ||
                            std::ranges::all_of(frames, [](const Frame& frame) {
                              return is_library_frame(frame) || is_library_name(frame.function);
                            });
    HolderSearch* search = is_library ? nullptr : search_at(call);
    const bool has_begun = found.holder.says_something();
    if (search == nullptr && !has_begun && (is_library || frames.front().file.empty())) continue;
    // A library passes on what a callback or a constructor made, in ways that are not followed.
    if (search == nullptr && is_library && !found.holder.has_member()) {
      found.holder = {};
      continue;
    }
    if (search == nullptr || by_calls_.size() > kMostSearchedCalls) break;
    // After a tail call, the arguments are those of another function.
    const std::string_view target = search->callee_at(call.address);
    if (found.holder.anchor == Holder::Anchor::kArgument && !target.empty() && target != inner)
      break;
    const auto [entry, is_new] =
        by_calls_.try_emplace({calls.begin(), calls.begin() + static_cast<ptrdiff_t>(index) + 1});
    if (is_new)
      entry->second = has_begun ? search->continued(call.address, found.holder)
                                : search->of_allocation(call.address, inner);
    if (!entry->second.says_something()) break;
    const Language language = language_of(frames.back().file);
    const bool is_news = entry->second.variable(language) != found.holder.variable(found.language);
    found = {entry->second, language, is_news ? static_cast<uint32_t>(index + 1) : found.calls};
    if (!found.holder.leads_outwards()) break;
  }
  return found;
}

void VariableNamer::describe(Site& site, Stack calls, std::span<const Use> uses) {
  site.feeds_allocator =
      site.kind == Site::Kind::kMapping && std::ranges::any_of(calls, [&](ModuleAddress call) {
        return std::ranges::any_of(frames_at(call), is_allocator_frame);
      });
  if (site.feeds_allocator) return;
  const Found found = by_stack(calls);
  const Holder& holder = found.holder;
  const Variable by_calls = holder.variable(found.language).value_or(Variable());
  Variable variable = by_calls;
  site.variable_calls = found.calls;

  // A local that no sampled instruction knows may have been a step on the block's way.
  bool is_confirmed = is_lasting(holder) && !holder.is_alias;
  std::map<std::pair<int, Variable>, uint64_t> votes;
  uint64_t whole_cost = 0;
  for (const Use& use : uses) {
    const Found& seen = by_instruction(use.instruction);
    is_confirmed |= !holder.root.empty() && seen.holder.root == holder.root &&
                    seen.holder.scope == holder.scope;
    whole_cost += use.cost;
    if (const int strength =
            strength_of(seen.holder) + (is_lasting(seen.holder) && !seen.holder.is_alias ? 1 : 0))
      votes[{strength, as_seen_by_instruction(seen.holder, seen.language)}] += use.cost;
  }
  is_confirmed |= is_lasting(holder) && holder.has_member();
  // What was stored somewhere in a container's element may belong to a member of that.
  const bool is_vague =
      holder.hops.size() > 1 && !holder.hops.back().is_typed && holder.is_container();
  variable.goes_by_path &= is_confirmed;
  if (is_vague || (!is_confirmed && !holder.has_member())) {
    const int own = by_calls.name.empty() ? 0 : std::clamp(strength_of(holder), 1, 2);
    std::pair<int, uint64_t> best = {own, UINT64_MAX};
    for (const auto& [vote, cost] : votes) {
      if (cost < whole_cost / 10 || std::pair(vote.first, cost) <= best) continue;
      best = {vote.first, cost};
      variable = vote.second;
    }
  }
  site.variable = intern(std::move(variable));
  described_[{calls.begin(), calls.end()}] = site.variable;
  if (!by_calls.name.empty()) outcomes_.try_emplace(by_calls, site.variable);
}

void VariableNamer::count_blocks(Stack calls, uint64_t blocks, uint64_t bytes) {
  VariableId id = 0;
  if (const auto known = described_.find({calls.begin(), calls.end()}); known != described_.end()) {
    id = known->second;
  } else {
    const Found found = by_stack(calls);
    const auto outcome = outcomes_.find(found.holder.variable(found.language).value_or(Variable()));
    if (outcome != outcomes_.end()) id = outcome->second;
  }
  if (id == 0) return;
  variables_[id - 1].blocks += blocks;
  variables_[id - 1].bytes += bytes;
}

}  // namespace memprof::naming
