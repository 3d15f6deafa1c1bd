#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "naming/frame_source.h"
#include "naming/holders/variable_namer.h"
#include "naming/user_code.h"

namespace memprof::naming {

/// Names allocation sites after the first frame of their stacks that is the user's own code.
class SiteTable {
 public:
  using Stack = std::span<const ModuleAddress>;
  /// Gives the type that is allocated by the calls of a stack, which ends with the user's own.
  using TypeFinder = std::function<TypeId(Stack)>;

  SiteTable(const FrameSource& source, const std::vector<std::string>& wrappers)
      : source_(source), wrappers_(wrappers) {}

  // As in Namer.
  SiteId add(Site::Kind kind, Stack stack, std::string name);
  SiteId thread_local_site(std::optional<ModuleId> module);
  void count_blocks(Site::Kind kind, Stack stack, const std::string& name, uint64_t blocks,
                    uint64_t bytes);
  void forget_counts() { counted_.clear(); }
  std::optional<size_t> last_needed_frame(Stack stack);
  void touch_block(SiteId site, ModuleAddress instruction, uint64_t cost) {
    use_costs_[{site, {instruction.module, instruction.address}}] += cost;
  }

  /// The calls whose debug information would make the names better.
  std::vector<ModuleAddress> naming_calls();
  /// The sites that were added since the last call.
  std::vector<Site> take_new();
  /// Every site, named afresh. Of those that share a name, the first has the totals of all.
  std::vector<Site> finish(const TypeFinder& find_type);
  /// Gives the sites that `finish` returned their stacks, and returns the calls that those refer
  /// to.
  std::vector<StackCall> add_stacks(std::span<Site> sites) const;
  /// Gives those sites their variables, the costliest first.
  void add_variables(VariableNamer& variables, std::span<Site> sites) const;
  void count_by_variable(VariableNamer& variables) const;

 private:
  struct Entry {
    Site site;
    std::vector<ModuleAddress> calls;  ///< An address within each call, innermost first.
  };
  /// What one call of a stack can offer as a name.
  struct Caller {
    Frame frame;
    bool is_users = false;
    Definition definition;  ///< Of its function, if the frame has no file.
  };

  static Entry make_entry(Site::Kind kind, Stack stack, std::string name);
  const Caller& caller_at(ModuleAddress call);
  bool is_part_of_wrapper(ModuleAddress call, ModuleAddress outer);
  /// Whether this one of the calls can name a site.
  bool is_own_call(Stack calls, size_t index);
  /// Sets the entry's frame and module, and returns its calls up to the one that gave them.
  Stack name(Entry& entry);
  void add_totals();

  const FrameSource& source_;
  AllocationWrappers wrappers_;
  std::vector<Entry> entries_;
  std::vector<Entry> counted_;
  size_t taken_ = 0;
  std::map<std::optional<ModuleId>, SiteId> thread_locals_;
  std::map<ModuleAddress, Caller> callers_;
  HashMap<std::pair<SiteId, std::pair<ModuleId, uint64_t>>, uint64_t>
      use_costs_;  ///< By instruction.
};

}  // namespace memprof::naming
