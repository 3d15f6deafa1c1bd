#include "record/paths/call_paths.h"

#include <algorithm>

#include <fmt/core.h>

#include "agent/wire/messages.h"
#include "base/share.h"
#include "base/text.h"

namespace memprof::record {

void CallPaths::settle(RawSample& raw, const Event& event) {
  if (event.has_callers) {
    keep_whole_path(raw, event);
  } else if (raw.stack || !raw.callers.empty()) {
    keep_way_out_of_library(raw);
  }
  raw.stack.reset();
}

UnwoundPath CallPaths::user_path(const RawSample& raw, uint64_t ip,
                                 std::span<const uint64_t> chain) {
  const auto pid = static_cast<uint32_t>(raw.sample.pid);
  if (!raw.stack) return unwinder_.check(pid, ip, chain, raw.registers.get());
  UnwoundPath path = unwinder_.walk(pid, *raw.stack, raw.stack->ip, chain);
  if (ip == raw.stack->ip) return path;

  // Hardware interrupts the thread some instructions after the access. The registers are those of
  // the interrupt, but on newer Intel CPUs those of the access.
  if (path.end == UnwoundPath::End::kNoRule) {
    UnwoundPath from_access = unwinder_.walk(pid, *raw.stack, ip, {});
    if (from_access.end == UnwoundPath::End::kWhole) return from_access;
  }
  const CodeFacts* sampled = unwinder_.code_at(pid, ip);
  const auto is_sampled_function = [&](uint64_t address) {
    const CodeFacts* code = unwinder_.code_at(pid, address);
    return sampled != nullptr && code != nullptr && code->is_in_function_of(*sampled);
  };
  if (is_sampled_function(raw.stack->ip)) return path;
  const auto own = std::ranges::find_if(
      path.callers, [&](uint64_t caller) { return is_sampled_function(caller - 1); });
  if (own == path.callers.end()) return {.end = UnwoundPath::End::kOverrun};
  path.callers.erase(path.callers.begin(), own + 1);
  return path;
}

void CallPaths::keep_whole_path(RawSample& raw, const Event& event) {
  Sample& sample = raw.sample;
  if ((sample.flags & kGuestMode) != 0) return;
  std::span<const uint64_t> chain = raw.callers;
  uint64_t ip = sample.ip;
  if ((sample.flags & kKernelMode) != 0) {
    // The kernel walks its own frames. The first address in the program is where it was entered.
    const auto entry = std::ranges::find_if_not(chain, spaces::is_kernel_address);
    if (entry == chain.end()) return;
    ip = *entry;
    chain = {entry + 1, chain.end()};
  }
  const UnwoundPath path = user_path(raw, ip, chain);
  raw.callers.resize(raw.callers.size() - chain.size());
  // The agent stands between the program and some of its calls, and starts its threads.
  std::ranges::copy_if(path.callers, std::back_inserter(raw.callers), [&](uint64_t caller) {
    return !unwinder_.code_at(static_cast<uint32_t>(sample.pid), caller - 1)->is_agent;
  });

  if (path.end != UnwoundPath::End::kWhole) sample.flags |= kCutPath;
  if (event.role != Event::Role::kCost) return;
  ++paths_;
  if (path.end != UnwoundPath::End::kWhole) ++cut_[path.end];
  if (path.end == UnwoundPath::End::kNoRule) {
    ++without_rule_[path.last != nullptr ? path.last->module : std::nullopt];
  }
}

void CallPaths::keep_way_out_of_library(RawSample& raw) {
  const auto pid = static_cast<uint32_t>(raw.sample.pid);
  const auto is_library = [&](uint64_t address) {
    const CodeFacts* code = unwinder_.code_at(pid, address);
    return code != nullptr && code->is_library;
  };
  if (!is_library(raw.sample.ip)) return raw.callers.clear();
  raw.callers = user_path(raw, raw.sample.ip, raw.callers).callers;
  // A library's template may have the user's code inlined, so the frames on the way are kept too.
  const auto way_out =
      std::ranges::find_if(raw.callers, [&](uint64_t caller) { return !is_library(caller - 1); });
  if (way_out != raw.callers.end()) raw.callers.erase(way_out + 1, raw.callers.end());
}

std::string CallPaths::why_cut(UnwoundPath::End end) const {
  using enum UnwoundPath::End;
  if (end == kBeyondCopy) {
    return "their stacks are larger than the part that is copied; copy more with --stack-bytes, or "
           "use --source signal";
  }
  if (end == kTooDeep) return fmt::format("they have over {} callers", wire::kMaxCallers);
  if (end == kOverrun) return "the function had returned when the hardware's interrupt came";
  const auto module = std::ranges::max_element(without_rule_, {}, [](const auto& one) {
                        return one.second;
                      })->first;
  if (!module) return "they reach generated code that keeps no frame pointer";
  return fmt::format(
      "they reach code in {} whose frames could not be unwound; build it with "
      "-fasynchronous-unwind-tables, and give assembly .cfi directives",
      base_name(processes_.binaries().identity(*module).path));
}

void CallPaths::describe(Run& run) const {
  for (const auto& [end, count] : cut_) {
    if (100 * count < paths_) continue;
    run.notes.push_back(fmt::format("{} of the call paths ({}) are cut short, because {}",
                                    format_percent(share_of(count, paths_)), format_count(count),
                                    why_cut(end)));
  }
}

}  // namespace memprof::record
