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
  return_address &= arch::host().abi.address_mask;
  // A call may be the last instruction of its function.
  const CodeFacts* caller = code_.at(pid, return_address - 1);
  if (caller == nullptr) return false;
  path.callers.push_back(return_address);
  path.last = caller;
  return true;
}

UnwoundPath Unwinder::walk(uint32_t pid, const StackCopy& stack, uint64_t ip,
                           std::span<const uint64_t> chain) {
  const arch::Abi& abi = arch::host().abi;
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
  // With a link register, code that has no rule is trusted to keep the chain of records.
  const bool lacks_rule = abi.has_link_register() && path.last != nullptr && !path.last->rule;
  if (lacks_rule && path.callers.empty() && ip == stack.ip)
    return check(pid, ip, chain, &stack.registers);
  if (path.end != PathEnd::kBeyondCopy && (!lacks_rule || path.callers.empty())) return path;

  const uint64_t first_record = stack.registers.general[abi.frame_pointer];
  for (const uint64_t caller : chain_from(walker, first_record, walker.frame_pointer(), chain)) {
    const auto& rule = path.last->rule;
    const bool has_record = rule ? follows_frame_record(*rule, abi) : abi.has_link_register();
    if (!has_record || !extend(path, pid, caller)) break;
  }
  if (path.last->is_outermost()) path.end = PathEnd::kWhole;
  return path;
}

bool Unwinder::is_unchained(uint32_t pid, const CodeFacts& code, uint64_t link,
                            std::span<const uint64_t> chain) {
  if (code.rule && returns_through_register(*code.rule)) return true;
  // A prologue saves the register before it links its record. After a call, the register points
  // into the function itself.
  const CodeFacts* linked = code_.at(pid, link - 1);
  return linked != nullptr && !linked->is_in_function_of(code) && !code.is_outermost() &&
         (chain.empty() || (chain.front() & arch::host().abi.address_mask) != link);
}

UnwoundPath Unwinder::check(uint32_t pid, uint64_t ip, std::span<const uint64_t> callers,
                            const Registers* registers) {
  const arch::Abi& abi = arch::host().abi;
  UnwoundPath path = {.last = code_.at(pid, ip)};
  if (abi.has_link_register() && registers != nullptr && path.last != nullptr) {
    const uint64_t link = registers->general[abi.link_register] & abi.address_mask;
    if (is_unchained(pid, *path.last, link, callers)) extend(path, pid, link);
  }
  for (const uint64_t caller : callers) {
    if (path.callers.size() == wire::kMaxCallers || !extend(path, pid, caller)) break;
  }
  if (path.last == nullptr || !path.last->is_outermost()) path.end = PathEnd::kNoRule;
  if (path.callers.size() >= wire::kMaxCallers - 1) path.end = PathEnd::kTooDeep;
  return path;
}

}  // namespace memprof::record
