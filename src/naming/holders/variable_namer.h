#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "naming/frame_source.h"
#include "naming/holders/holder_search.h"

namespace memprof::naming {

/// Finds the variables that hold blocks, and gathers them for a recording. A site's comes from the
/// code that allocates, outwards along its stack; the instructions that touched its blocks may
/// then know better.
class VariableNamer {
 public:
  using Stack = std::span<const ModuleAddress>;
  /// The cost that an instruction had in the blocks of a site.
  struct Use {
    ModuleAddress instruction;
    uint64_t cost = 0;
  };

  explicit VariableNamer(const FrameSource& source) : source_(source) {}

  /// Where the pointer that an instruction follows came from, if that tells more than its type.
  VariableId of_instruction(ModuleAddress instruction);
  /// Sets the site's variable. `calls` is its whole stack, innermost first.
  void describe(Site& site, Stack calls, std::span<const Use> uses);
  /// Adds to the totals of the variable that holds the blocks of a stack, if samples touched it.
  void count_blocks(Stack calls, uint64_t blocks, uint64_t bytes);

  std::vector<Variable> take_variables() { return std::move(variables_); }

 private:
  struct Found {
    Holder holder;
    Language language = Language::kC;
    uint32_t calls = 0;
    bool is_indexed = false;
  };

  /// Null if the code cannot be analysed, or too much has been.
  HolderSearch* search_at(ModuleAddress code);
  const std::vector<Frame>& frames_at(ModuleAddress code);
  const Found& by_instruction(ModuleAddress instruction);
  Found by_stack(Stack calls);
  VariableId intern(Variable variable);

  const FrameSource& source_;
  std::map<ModuleId, ModuleTypes> modules_;
  std::map<ModuleAddress, std::unique_ptr<HolderSearch>> searches_;  ///< By function.
  uint64_t code_bytes_ = 0;
  std::map<ModuleAddress, std::vector<Frame>> frames_;
  std::map<ModuleAddress, Found> by_instruction_;
  std::map<std::vector<ModuleAddress>, Holder> by_calls_;
  std::map<Variable, VariableId> ids_;
  std::map<Variable, VariableId> outcomes_;  ///< What each variable of a stack came to be called.
  std::map<std::vector<ModuleAddress>, VariableId> described_;
  std::vector<Variable> variables_;
};

}  // namespace memprof::naming
