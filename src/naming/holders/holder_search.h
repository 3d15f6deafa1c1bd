#pragma once

#include <map>

#include "naming/holders/holder.h"
#include "naming/holders/route_flow.h"

namespace memprof::naming {

/// Finds, within one function, what holds a pointer. Each address is within an instruction of it.
class HolderSearch {
 public:
  HolderSearch(const arch::Architecture& architecture, ModuleTypes& types,
               binary::AddressRange code)
      : types_(types), flow_(architecture, types, code) {}

  /// What held the pointer that the instruction follows. `is_indexed` tells whether it moved on.
  Holder of_operand(uint64_t address, bool& is_indexed);
  /// What comes to hold the block that a call of `callee` allocates: a function of a library, of
  /// which only the name is known.
  Holder of_allocation(uint64_t address, std::string_view callee);
  /// The same, where the callee has left it with `inner`, which leads outwards.
  Holder continued(uint64_t address, const Holder& inner);
  /// Empty unless the call is a direct one.
  std::string_view callee_at(uint64_t address) const;

 private:
  struct Receivers;

  Holder of_piece(RouteFlow::Piece piece);
  Holder of_global(const Trail& address);
  Holder of_route(uint32_t route);
  Holder of_result(size_t call, size_t word);
  /// The word at an address, just before an instruction.
  Holder at(size_t index, const Trail& address, TypedOffset place);
  Holder at_argument(size_t call, const Trails& trails, size_t number, int64_t offset = 0);
  Holder inlined_container(size_t call, const Trails& trails);
  /// The variable that the call's line declares. Unless the call `is_result`, no struct will do.
  Holder declared_at(size_t call, bool is_result);

  /// Where a block goes after a call, which leaves it in a result or in these slots of the frame.
  Holder follow(size_t call, size_t word, std::span<const int64_t> slots, Holder owner = {});
  void note_receivers(size_t index, uint32_t block, Trails& trails, Receivers& found);

  ModuleTypes& types_;
  RouteFlow flow_;
  std::map<std::pair<size_t, size_t>, Holder> results_;
  int nesting_ = 0;
};

}  // namespace memprof::naming
