#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "arch/architecture.h"
#include "naming/typing/module_types.h"

namespace memprof::naming {

/// What is known just before an instruction.
struct FlowState {
  std::array<FlowValue, Registers::kCount> registers;
  /// Pointers that were spilled, by their offset from the frame's base, in no order.
  std::vector<std::pair<int64_t, FlowValue>> slots;

  const FlowValue* slot_at(int64_t offset) const;
};

/// What an instruction's memory operand points into.
struct TypedOperand {
  TypedOffset place;
  std::string_view variable;  ///< If it is a variable on the stack.
  /// As in CodePoint.
  Operation second_operation = {};
  TypeId second_type = 0;
};

/// One function's instructions and variables, and what each instruction does to a FlowState.
class FunctionModel {
 public:
  /// From DWARF: this register holds this pointer.
  struct Hint {
    int number = 0;
    FlowValue value;

    bool operator==(const Hint&) const = default;
  };

  FunctionModel(const arch::Architecture& architecture, ModuleTypes& types,
                binary::AddressRange code);

  const arch::Abi& abi() const { return abi_; }
  ModuleTypes& types() const { return types_; }
  const binary::FunctionFacts& facts() const { return facts_; }
  const std::vector<arch::Instruction>& instructions() const { return instructions_; }
  const std::vector<Hint>& hints(size_t index) const { return hints_[index]; }
  /// The instruction that contains `address`.
  std::optional<size_t> index_at(uint64_t address) const;
  /// Where a jump or a branch leads, if that is known and within the function.
  std::optional<size_t> jump_target(size_t index) const;
  bool falls_through(size_t index) const;
  /// What DWARF says of a call; nothing much if it is none.
  binary::CallFacts call_facts(size_t index) const;

  FlowState entry_state() const;
  /// Adds what DWARF says holds just before the instruction.
  void apply_hints(size_t index, FlowState& state) const;
  void execute(size_t index, FlowState& state) const;
  TypedOperand operand(size_t index, const FlowState& state) const;
  FlowValue operand_address(size_t index, const FlowState& state) const;
  size_t first_at_or_after(uint64_t address) const;

 private:
  void add_hints(const binary::VariablePlace& place);
  void look_up_callees();
  void add_hindsight(size_t index);
  TypedOperand stack_variable(uint64_t pc, const FlowValue& address, const FlowState& state) const;
  TypedOperand stack_operand(const arch::Instruction& instruction, const FlowValue& address,
                             const FlowState& state) const;
  TypedOperand named_operand(size_t index, const FlowState& state) const;
  TypedOperand word(Type::Kind kind, const std::string& name) const;
  /// Memory is read `shift` bytes into the operand.
  FlowValue read(size_t index, const arch::Operand& operand, const FlowState& state,
                 int64_t shift = 0) const;
  FlowValue result(size_t index, const FlowState& state) const;

  const arch::Abi& abi_;
  ModuleTypes& types_;
  binary::FunctionFacts facts_;
  std::vector<arch::Instruction> instructions_;
  std::vector<std::vector<Hint>> hints_;
  /// Hints that DWARF gives only some instructions later. They serve where nothing else does.
  std::vector<std::vector<Hint>> hindsight_;
  std::vector<const binary::VariablePlace*> in_memory_;  ///< Those of inner scopes first.
};

}  // namespace memprof::naming
