#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "naming/frame_source.h"
#include "naming/typing/pointer_flow.h"

namespace memprof::naming {

/// Gives types to symbols, instructions and allocations, and gathers those types for a recording.
/// Equal types are one, whichever unit or binary they come from.
class Typer {
 public:
  explicit Typer(const FrameSource& source) : source_(source) {}

  TypeId type_of(ModuleId module, const Symbol& symbol);
  /// Fills in what the instruction accesses. Ask about the costliest functions first, and about
  /// one function at a time: only so much code is analysed.
  void describe(ModuleId module, CodePoint& point);
  /// What these calls allocate. They are a stack, innermost first, that ends in the user's code.
  TypeId allocated_by(std::span<const ModuleAddress> calls);

  bool is_struct(TypeId id) const { return id != 0 && !types_[id - 1].members.empty(); }
  std::vector<Type> take_types() { return std::move(types_); }

 private:
  ModuleTypes* types_of(ModuleId module);
  const PointerFlow* flow_at(ModuleAddress code);
  TypeId allocated_at(ModuleAddress call, bool is_direct);
  TypeId publish(ModuleId module, TypeId id, int depth = 0);
  TypeId intern(Type type);

  const FrameSource& source_;
  std::map<ModuleId, ModuleTypes> modules_;
  std::unique_ptr<PointerFlow> flow_;  ///< Of the function that was last asked about.
  ModuleAddress flow_start_;
  uint64_t code_bytes_analysed_ = 0;
  std::map<std::pair<ModuleAddress, bool>, TypeId> allocated_;
  HashMap<std::pair<ModuleId, TypeId>, TypeId> published_;
  HashMap<std::string, std::vector<TypeId>> by_name_;
  std::vector<Type> types_;
};

}  // namespace memprof::naming
