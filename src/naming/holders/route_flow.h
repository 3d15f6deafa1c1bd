#pragma once

// Follows where each pointer of a function came from, as PointerFlow follows what it points to:
//
//     mov rax, [rdi+8]        rax is what the first argument's object holds at 8
//     mov rax, [rax+rsi*8]    and now what an element of that array holds

#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "naming/typing/pointer_flow.h"

namespace memprof::naming {

/// An address: the pointer that a route leads to, and a distance from it.
struct Trail {
  /// Routes that every function has. The offset is from the frame's base, or an address.
  enum : uint32_t { kUnknown, kNull, kFrame, kImage };

  uint32_t route = kUnknown;
  int64_t offset = 0;
  bool is_indexed = false;  ///< An unknown amount has been added.
  bool is_beyond = false;   ///< Links may have been followed from there.

  auto operator<=>(const Trail&) const = default;
};

struct Route {
  enum class Kind : uint8_t { kFixed, kArgument, kResult, kVariable, kLoad };

  Kind kind = Kind::kFixed;
  size_t number = 0;  ///< Which argument, which word of the result, or the offset in the variable.
  size_t call = 0;    ///< The index of the instruction that gave the result.
  const binary::VariablePlace* variable = nullptr;  ///< Also an argument's, if it has one.
  Trail from;                                       ///< The address that was loaded.
  TypedOffset place;                                ///< What is at that address.
  bool is_pointer = false;                          ///< It is known not to be a number.
  TypeId pointee = 0;
  TypeId node = 0;  ///< What it, or a pointer that was loaded through it, has been cast to.
};

struct Trails {
  std::array<Trail, Registers::kCount> registers;
  std::map<std::pair<uint8_t, uint8_t>, Trail> lanes;  ///< Of vector registers.
  std::map<int64_t, Trail> slots;                      ///< By offset from the frame's base.
};

class RouteFlow {
 public:
  struct Store {
    Trail address;
    TypedOffset place;
    Trail value;
  };
  /// A variable of the program's own, and an offset in it.
  using Piece = std::pair<const binary::VariablePlace*, uint64_t>;

  RouteFlow(const arch::Architecture& architecture, ModuleTypes& types, binary::AddressRange code);

  const FunctionModel& model() const { return flow_.model(); }
  /// The reference lasts until the next call that is not const.
  const Route& route(uint32_t id) const { return routes_[id]; }
  uint32_t result_of(size_t call, size_t word);
  /// Whether `route` is `ancestor`, or was loaded through it.
  bool descends(uint32_t route, uint32_t ancestor) const;
  /// Whether a variable only refers to data, and does not own it.
  bool is_alias(const binary::VariablePlace& variable) const;

  Trails before(size_t index);
  /// Adds what DWARF says holds just before the instruction.
  void apply_hints(size_t index, Trails& trails);
  std::vector<Store> execute(size_t index, Trails& trails);

  /// The program's own variables that registers hold, or point to, just before the instruction.
  const std::vector<const binary::VariablePlace*>& in_registers(size_t index) const {
    return steps_[index].variables;
  }
  /// The outermost at that offset from the frame's base. Its place is null if there is none.
  Piece in_frame(size_t index, int64_t offset) const;
  /// The address that a variable's place gives: its own if it is in memory, or else its value.
  Trail trail_of(const binary::VariablePlace& variable, size_t index, const Trails& trails) const;
  Trail address_of(size_t index, const Trails& trails) const;
  /// What lies at an address: by the types along its route, or else as `followed` says.
  TypedOffset place_at(const Trail& address, const FlowValue& followed);
  const FlowValue& followed_operand(size_t index) const { return steps_[index].address; }
  FlowValue followed_argument(size_t call, size_t number) const;
  /// Empty unless it is a direct call or jump to a function that has a symbol.
  const std::string& callee(size_t index) const { return steps_[index].callee; }

 private:
  /// What does not depend on the trails.
  struct Step {
    FlowValue address;
    arch::RegisterSet pointers = 0;
    std::array<std::optional<int64_t>, 2> frame;  ///< The stack and frame pointers.
    std::optional<arch::WordMove> word_move;
    std::string callee;
    std::vector<FlowValue> arguments;
    std::vector<const binary::VariablePlace*> variables;
  };

  void note_variables();
  bool is_declared(const binary::VariablePlace& variable, size_t index) const;
  bool extends(TypeId derived, TypeId base);
  void note_cast(uint32_t route, TypeId type);
  TypeId pointee_of(uint32_t route);
  Trails entry_trails();
  void solve();
  bool merge(Trails& into, const Trails& from);
  Trail join(const Trail& a, const Trail& b);
  Trail sum(size_t index, const Trail& a, int a_register, const Trail& b, int b_register) const;
  uint32_t intern(Route route);
  Trail variable_trail(Piece piece);
  Trail loaded(Trail from, TypedOffset place);
  Trail load(size_t index, int64_t shift, const Trails& trails);
  Trail read(size_t index, const arch::Operand& operand, const Trails& trails, int64_t shift = 0);
  Trail result(size_t index, const Trails& trails);
  void store(size_t index, int64_t shift, uint32_t width, const Trail& value, Trails& trails,
             std::vector<Store>& stores);
  void move_words(size_t index, Trails& trails, std::vector<Store>& stores);
  void call(size_t index, Trails& trails);

  ModuleTypes& types_;
  PointerFlow flow_;
  std::vector<Step> steps_;
  std::vector<const binary::VariablePlace*> in_memory_;
  std::vector<Route> routes_ = std::vector<Route>(Trail::kImage + 1);
  std::map<std::tuple<Route::Kind, size_t, size_t, std::string_view, Trail, TypeId, uint32_t>,
           uint32_t>
      route_ids_;
  /// By instruction, its line in each function around it, outermost first.
  mutable std::map<size_t, std::vector<uint32_t>> lines_;
  std::map<size_t, Trails> entries_;  ///< For each instruction that something jumps to.
};

}  // namespace memprof::naming
