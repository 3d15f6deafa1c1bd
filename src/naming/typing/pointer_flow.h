#pragma once

// Follows pointers forwards through a function, so that an instruction's operand has a type even
// where the optimiser left no variable:
//
//     mov rax, [rdi+8]     DWARF: rdi is a Book*, whose member at 8 is an Order*
//     add rax, 24          rax = Order + 24
//   loop:
//     add rdx, [rax]       Order + 24 + 256n, which is Order::price
//     add rax, 256
//     jne loop

#include <functional>
#include <optional>
#include <vector>

#include "naming/typing/function_model.h"

namespace memprof::naming {

class PointerFlow {
 public:
  /// Analyses the function that has this code.
  PointerFlow(const arch::Architecture& architecture, ModuleTypes& types,
              binary::AddressRange code);

  const FunctionModel& model() const { return model_; }
  /// Calls `visit` with each instruction's index, and what holds just before it.
  void for_each_state(const std::function<void(size_t, const FlowState&)>& visit) const;

  /// What the instruction at `address` accesses.
  TypedOperand operand_at(uint64_t address) const;

  /// The type of the block that the call at `address` returns, from the variable, the member or
  /// the constructor that receives it. A struct must also agree with the size that was asked for.
  /// `is_direct` says that the callee is the allocator itself, which adds no header.
  TypeId allocated_at(uint64_t address, bool is_direct) const;

 private:
  struct Block {
    size_t first = 0;
    size_t end = 0;
    bool has_known_entry = false;
    int visits = 0;
    std::optional<FlowState> state;  ///< At its start; nothing until a path reaches it.
  };

  void find_blocks();
  void solve();
  size_t block_of(size_t index) const;
  /// Says whether `into` changed.
  bool merge(std::optional<FlowState>& into, const FlowState& from) const;
  FlowState state_before(size_t index) const;
  std::vector<TypeId> receivers(size_t call, FlowState state) const;

  FunctionModel model_;
  std::vector<Block> blocks_;
};

}  // namespace memprof::naming
