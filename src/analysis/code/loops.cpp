#include "analysis/code/loops.h"

#include <algorithm>

#include "arch/architecture.h"

namespace memprof::analysis {
namespace {

/// A function with more is an interpreter or a parser, whose branches make no loops to speak of.
constexpr size_t kMostLoops = 512;

std::vector<Loop> find_loops(std::span<const arch::Instruction> all, const FunctionCode& code) {
  using Kind = arch::Instruction::Kind;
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

const Loops::Decoded& Loops::function_at(CodeAddress code) {
  const FunctionCode* function =
      code.module != nullptr ? code.module->code_at(code.address) : nullptr;
  const auto [known, is_new] = functions_.try_emplace(function);
  Decoded& decoded = known->second;
  const arch::Architecture* architecture = is_new ? arch::for_name(machine_.architecture) : nullptr;
  if (function != nullptr && architecture != nullptr) {
    decoded.instructions = architecture->decode_all(function->bytes, function->start);
    decoded.loops = find_loops(decoded.instructions, *function);
  }
  return decoded;
}

std::vector<const Loop*> Loops::around(CodeAddress code) {
  std::vector<const Loop*> nest;
  for (const Loop& loop : function_at(code).loops) {
    if (loop.contains(code.address)) nest.push_back(&loop);
  }
  return nest;
}

std::span<const arch::Instruction> Loops::neighbourhood(CodeAddress code) {
  const std::vector<arch::Instruction>& all = function_at(code).instructions;
  const std::vector<const Loop*> nest = around(code);
  if (nest.empty()) return all;
  return {std::ranges::lower_bound(all, nest[0]->start, {}, &arch::Instruction::address),
          nest[0]->instructions};
}

}  // namespace memprof::analysis
