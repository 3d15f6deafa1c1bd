#include "analysis/code/loops.h"

#include <algorithm>

#include "arch/architecture.h"

namespace memprof::analysis {
namespace {

/// A function with more is an interpreter or a parser, whose branches make no loops to speak of.
constexpr size_t kMostLoops = 512;

std::vector<Loop> find_loops(const arch::Architecture& architecture, const FunctionCode& code) {
  using Kind = arch::Instruction::Kind;
  const std::vector<arch::Instruction> all = architecture.decode_all(code.bytes, code.start);
  std::map<uint64_t, const arch::Instruction*> last_branches;  // By target.
  for (const arch::Instruction& one : all) {
    const auto target = static_cast<uint64_t>(one.target.value);
    if (one.jumps_directly() && target >= code.start && target <= one.address) {
      last_branches[target] = &one;
    }
  }
  std::vector<Loop> loops;
  if (last_branches.size() > kMostLoops) return loops;
  for (const auto& [start, branch] : last_branches) {
    Loop loop = {.start = start, .end = branch->end(), .line = code.line_at(branch->address)};
    auto one = std::ranges::lower_bound(all, start, {}, &arch::Instruction::address);
    for (; one != all.end() && loop.contains(one->address); ++one) {
      ++loop.instructions;
      loop.has_calls |= one->kind == Kind::kCall;
      loop.has_prefetch |= one->kind == Kind::kPrefetch;
    }
    loops.push_back(loop);
  }
  std::ranges::stable_sort(loops, {}, &Loop::instructions);
  return loops;
}

}  // namespace

CodeAddress CodeAddress::of(profile::View& view, size_t sample) {
  const spaces::Region& region = *view.code_regions()[sample];
  return {view.profile().module_of(region), view.batch()[Column::kIp][sample] - region.bias};
}

std::vector<const Loop*> Loops::around(CodeAddress code) {
  const FunctionCode* function =
      code.module != nullptr ? code.module->code_at(code.address) : nullptr;
  const arch::Architecture* architecture = arch::for_name(machine_.architecture);
  if (function == nullptr || architecture == nullptr) return {};
  const auto [known, is_new] = by_function_.try_emplace(function);
  if (is_new) known->second = find_loops(*architecture, *function);
  std::vector<const Loop*> nest;
  for (const Loop& loop : known->second) {
    if (loop.contains(code.address)) nest.push_back(&loop);
  }
  return nest;
}

}  // namespace memprof::analysis
