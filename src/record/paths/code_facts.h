#pragma once

#include <deque>
#include <optional>

#include "binary/address_range.h"
#include "binary/frame_rule.h"
#include "record/attribution/live_processes.h"

namespace memprof::record {

/// What a walk up a stack must know about one address.
struct CodeFacts {
  std::optional<naming::ModuleId> module;
  uint64_t function = 0;  ///< Its start in the module, or 0 if that is unknown.
  std::optional<binary::FrameRule> rule;
  bool is_library = false;  ///< By its binary or its symbol, without asking DWARF.
  bool is_agent = false;

  bool is_outermost() const { return rule && rule->return_address.empty(); }
  bool is_in_function_of(const CodeFacts& other) const {
    return module == other.module && function == other.function;
  }
};

/// Looks each address up once.
class CodeFactsCache {
 public:
  explicit CodeFactsCache(LiveProcesses& processes);

  /// Null if no code is mapped there. The facts last as long as the cache.
  const CodeFacts* at(uint32_t pid, uint64_t address);

 private:
  CodeFacts look_up(naming::ModuleAddress code);

  LiveProcesses& processes_;
  CodeFacts generated_;  ///< Of all code that no binary describes.
  std::deque<CodeFacts> facts_;
  HashMap<std::pair<naming::ModuleId, uint64_t>, const CodeFacts*> known_;
};

}  // namespace memprof::record
