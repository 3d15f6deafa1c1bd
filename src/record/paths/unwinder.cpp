#include "record/paths/unwinder.h"

#include "agent/wire/messages.h"
#include "record/paths/frame_walker.h"

namespace memprof::record {
namespace {

using PathEnd = UnwoundPath::End;

/// The part of the kernel's chain that starts at the frame record at `wanted`. The kernel began at
/// `record`, which optimised code may have filled with anything.
std::span<const uint64_t> chain_from(const FrameWalker& walker, uint64_t record,
                                     std::optional<uint64_t> wanted,
                                     std::span<const uint64_t> chain) {
  for (; !chain.empty() && record != wanted; chain = chain.subspan(1)) {
    const auto outer = walker.word_at(record);
    if (!outer) return {};
    record = *outer;
  }
  return chain;
}

}  // namespace

bool Unwinder::extend(UnwoundPath& path, uint32_t pid, uint64_t return_address) {
  // A call may be the last instruction of its function.
  const CodeFacts* caller = code_.at(pid, return_address - 1);
  if (caller == nullptr) return false;
  path.callers.push_back(return_address);
  path.last = caller;
  return true;
}

UnwoundPath Unwinder::walk(uint32_t pid, const StackCopy& stack, uint64_t ip,
                           std::span<const uint64_t> chain) {
  const arch::Abi& abi = arch::host()->abi;
  FrameWalker walker(abi, stack, ip);
  UnwoundPath path = {.last = code_.at(pid, ip)};
  while (path.end == PathEnd::kWhole && (path.last == nullptr || !path.last->is_outermost())) {
    const binary::FrameRule* rule = path.last && path.last->rule ? &*path.last->rule : nullptr;
    const auto step = rule != nullptr ? walker.step(*rule) : FrameWalker::Step::kFailed;
    if (step != FrameWalker::Step::kDone) {
      path.end = step == FrameWalker::Step::kBeyondCopy ? PathEnd::kBeyondCopy : PathEnd::kNoRule;
    } else if (path.callers.size() == wire::kMaxCallers) {
      path.end = PathEnd::kTooDeep;
    } else if (!extend(path, pid, walker.ip() + (rule->is_signal_frame ? 1 : 0))) {
      path.end = PathEnd::kNoRule;
    }
  }
  if (path.end != PathEnd::kBeyondCopy) return path;

  const uint64_t first_record = stack.registers.general[abi.frame_pointer];
  for (const uint64_t caller : chain_from(walker, first_record, walker.frame_pointer(), chain)) {
    const auto& rule = path.last->rule;
    if (!rule || !follows_frame_record(*rule, abi) || !extend(path, pid, caller)) break;
  }
  if (path.last->is_outermost()) path.end = PathEnd::kWhole;
  return path;
}

UnwoundPath Unwinder::check(uint32_t pid, uint64_t ip, std::span<const uint64_t> callers) {
  UnwoundPath path = {.last = code_.at(pid, ip)};
  for (const uint64_t caller : callers) {
    if (!extend(path, pid, caller)) break;
  }
  // Where no rules are read, a chain of frame records that holds up to its end is whole.
  const bool is_whole = arch::host() != nullptr ? path.last != nullptr && path.last->is_outermost()
                                                : path.callers.size() == callers.size();
  if (!is_whole) path.end = PathEnd::kNoRule;
  if (path.callers.size() >= wire::kMaxCallers - 1) path.end = PathEnd::kTooDeep;
  return path;
}

}  // namespace memprof::record
