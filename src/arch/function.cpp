#include "arch/function.h"

#include <algorithm>
#include <iterator>

namespace memprof::arch {
namespace {

using InstructionKind = Instruction::Kind;

constexpr size_t kPrologueInstructions = 8;
constexpr size_t kLookBackInstructions = 12;
constexpr size_t kLoopInstructions = 64;

/// False if the sum has the register already, extended in another way.
bool add_term(Formula& sum, size_t number, uint64_t weight, Extension extension) {
  if (weight == 0) return true;
  if (sum.weights[number] != 0 && sum.extensions[number] != extension) return false;
  sum.weights[number] += weight;
  sum.extensions[number] = extension;
  return true;
}

bool add_multiple(Formula& sum, const Formula& term, uint64_t times) {
  for (size_t i = 0; i < sum.weights.size(); ++i) {
    if (!add_term(sum, i, term.weights[i] * times, term.extensions[i])) return false;
  }
  sum.constant += term.constant * times;
  sum.bias_weight += term.bias_weight * times;
  return true;
}

RegisterSet registers_in(const Formula& formula) {
  RegisterSet set = 0;
  for (size_t i = 0; i < formula.weights.size(); ++i) set |= formula.weights[i] != 0 ? 1U << i : 0;
  return set;
}

/// Nothing if one register is both its base and an extended index.
std::optional<Formula> formula_of(const MemoryOperand& memory, Extension extension) {
  Formula formula = {.constant = static_cast<uint64_t>(memory.displacement),
                     .bias_weight = memory.is_in_module ? 1U : 0U};
  if (memory.is_narrow) formula.mask = UINT32_MAX;
  if (memory.base != kNoRegister) formula.weights[memory.base] += 1;
  if (memory.index != kNoRegister && !add_term(formula, memory.index, memory.scale, extension))
    return std::nullopt;
  return formula;
}

/// What an instruction puts in its target, if that is a sum.
std::optional<Formula> sum_of(const Instruction& sum) {
  if (!sum.is_sum) return std::nullopt;
  if (sum.kind == InstructionKind::kLoadAddress) return formula_of(sum.memory, sum.extension);
  Formula value;
  if (sum.source.is_immediate()) value.constant = sum.source.value;
  if (sum.source.is_register()) value.weights[sum.source.value] = sum.factor;
  if (sum.kind == InstructionKind::kAdd) value.weights[sum.left.value] += 1;
  return value;
}

/// The part of an address that names its object when one of its two registers is lost.
std::optional<Formula> surviving_base(Formula formula, const MemoryOperand& memory,
                                      RegisterSet lost) {
  for (size_t i = 0; i < formula.weights.size(); ++i) {
    // A scaled or extended register is an index, never a pointer.
    if ((lost >> i & 1) != 0 || formula.weights[i] > 1 || formula.extensions[i] != Extension::kNone)
      formula.weights[i] = 0;
  }
  const bool any_left = registers_in(formula) != 0;
  if (!any_left && memory.base != kNoRegister) return std::nullopt;
  if (any_left && memory.displacement < 0) formula.constant = 0;
  return formula;
}

bool sets_frame_pointer(const Instruction& one, const Abi& abi) {
  if (!one.is_sum || one.target.value != abi.frame_pointer) return false;
  // Where a call pushes nothing, the frame record may lie anywhere in the frame.
  if (one.kind == InstructionKind::kLoadAddress)
    return abi.has_link_register() && one.memory.base == abi.stack_pointer;
  return one.kind == InstructionKind::kMove && one.source.is_register() &&
         one.source.value == abi.stack_pointer;
}

}  // namespace

Arrivals::Choice Arrivals::choose(uint64_t flags) const {
  Choice choice;
  for (const Arrival& way : ways) {
    if (way.condition != kAnyFlags && flags != Registers::kUnknownFlags &&
        !architecture->condition_holds(way.condition, flags)) {
      continue;
    }
    if (choice.arrival != nullptr) return {choice.arrival, false};
    choice = {&way, way.certain};
  }
  return choice;
}

Function::Function(const Architecture& architecture, std::string_view bytes, uint64_t start)
    : architecture_(&architecture), bytes_(bytes), start_(start) {
  for (size_t offset = 0; offset < bytes.size();) {
    const auto decoded =
        architecture.decode(bytes.substr(offset), start + offset, DecodeDepth::kFlow);
    if (!decoded) {
      ++offset;
      continue;
    }
    if (decoded->jumps_directly()) edges_.emplace_back(decoded->target.value, offsets_.size());
    offsets_.push_back(static_cast<uint32_t>(offset));
    offset += decoded->length;
  }
  std::ranges::sort(edges_);
  for (size_t i = 0; i < std::min(offsets_.size(), kPrologueInstructions); ++i) {
    has_frame_pointer_ |= sets_frame_pointer(instruction(i), architecture.abi);
  }
}

std::optional<Function> Function::around(const Architecture& architecture, std::string_view bytes,
                                         uint64_t start, uint64_t ip) {
  for (size_t skipped = 0; skipped < 16 && skipped < bytes.size(); ++skipped) {
    Function function(architecture, bytes.substr(skipped), start + skipped);
    if (function.index_of(ip)) return function;
  }
  return std::nullopt;
}

std::optional<size_t> Function::index_of(uint64_t ip) const {
  const auto found = std::ranges::lower_bound(offsets_, ip - start_);
  if (found == offsets_.end() || *found != ip - start_) return std::nullopt;
  return found - offsets_.begin();
}

Instruction Function::instruction(size_t index) const {
  return architecture_
      ->decode(bytes_.substr(offsets_[index]), start_ + offsets_[index], DecodeDepth::kAll)
      .value_or(Instruction{});
}

bool Function::is_target(size_t index) const {
  return std::ranges::binary_search(edges_, start_ + offsets_[index], {}, &Edge::first);
}

std::optional<Access> Function::access_at(uint64_t ip, Operation operation) const {
  const auto index = index_of(ip);
  const Instruction decoded = index ? instruction(*index) : Instruction();
  if (!decoded.memory.is_accessed()) return std::nullopt;
  if (!decoded.second_memory.is_accessed()) return describe(*index, decoded, decoded.memory);
  const bool is_first = decoded.memory.operation() == operation;
  if (is_first == (decoded.second_memory.operation() == operation)) return std::nullopt;
  return describe(*index, decoded, is_first ? decoded.memory : decoded.second_memory);
}

std::optional<Arrivals> Function::arrivals_at(uint64_t ip, Landing landing) const {
  const auto index = index_of(ip);
  if (!index) return std::nullopt;
  // A string instruction is interrupted in place, with its pointers at the next elements.
  const bool is_in_place = landing.farthest == 0 || instruction(*index).repeats;
  Arrival within;
  if (is_in_place || landing.nearest == 0) within.accesses = accesses_of(*index);
  for (Access& access : within.accesses) access.exact = access.before;
  if (is_in_place) return Arrivals{architecture_, {within}};

  std::vector<Arrival> ways =
      landing.farthest == 1 ? ways_to(*index) : past_accesses(*index, landing.farthest);
  if (!within.accesses.empty()) {
    // Time goes to an access rather than to what came before it, unless that is one too.
    std::erase_if(ways, [](const Arrival& way) { return way.accesses.empty(); });
    ways.insert(landing.usual == 0 ? ways.begin() : ways.end(), std::move(within));
  }
  return Arrivals{architecture_, std::move(ways)};
}

// A loop is entered far less often than it is repeated, so its closing branch comes first. Among
// the other ways, one that ends in an access is likelier to have kept the core waiting.
std::vector<Arrival> Function::ways_to(size_t index) const {
  std::vector<Arrival> ways;
  std::vector<Arrival> others;
  if (auto fallen = by_falling_into(index)) others.push_back(std::move(*fallen));
  const uint64_t ip = start_ + offsets_[index];
  for (const auto& [target, from] : std::ranges::equal_range(edges_, ip, {}, &Edge::first)) {
    const bool closes_loop = from >= index && from - index <= kLoopInstructions &&
                             instruction(from).kind == InstructionKind::kBranch;
    (closes_loop ? ways : others).push_back(by_branch(from, true));
  }
  std::ranges::stable_partition(others, [](const Arrival& way) { return !way.accesses.empty(); });
  std::ranges::move(others, std::back_inserter(ways));
  return ways;
}

std::vector<Arrival> Function::past_accesses(size_t index, size_t farthest) const {
  constexpr size_t kMostPlaces = 64;
  struct Place {
    size_t index;
    size_t distance;
    RegisterSet changed;  ///< From this instruction on.
  };
  std::vector<Arrival> ways;
  std::vector<Place> places = {{index, 0, 0}};
  // Breadth first, and round a loop before out of it, so that the likeliest way is the first.
  for (size_t next = 0; next < std::min(places.size(), kMostPlaces); ++next) {
    const Place place = places[next];
    const auto come_from = [&](size_t earlier) {
      if (std::vector<Access> accesses = accesses_of(earlier, place.changed); !accesses.empty()) {
        ways.push_back({.certain = false, .accesses = std::move(accesses)});
      } else if (place.distance + 1 < farthest) {
        places.push_back(
            {earlier, place.distance + 1, place.changed | instruction(earlier).written});
      }
    };
    const uint64_t ip = start_ + offsets_[place.index];
    for (const Edge& edge : std::ranges::equal_range(edges_, ip, {}, &Edge::first))
      come_from(edge.second);
    if (place.index != 0 && instruction(place.index - 1).kind < InstructionKind::kCall)
      come_from(place.index - 1);
  }
  return ways;
}

std::optional<Arrival> Function::by_falling_into(size_t index) const {
  if (index == 0) return Arrival{};
  const Instruction above = instruction(index - 1);
  if (above.end() != start_ + offsets_[index] || !above.continues()) return std::nullopt;
  if (above.kind == InstructionKind::kBranch) return by_branch(index - 1, false);
  if (above.kind == InstructionKind::kCall) return Arrival{};
  return Arrival{.accesses = accesses_of(index - 1)};
}

Arrival Function::by_branch(size_t index, bool taken) const {
  const Instruction branch = instruction(index);
  if (branch.condition == kAnyFlags) return {};
  Arrival arrival = {.condition = static_cast<uint8_t>(branch.condition ^ (taken ? 0 : 1))};
  if (index > 0 && instruction(index - 1).fuses) {
    arrival.accesses = accesses_of(index - 1);
    arrival.certain = false;
  }
  return arrival;
}

std::vector<Access> Function::accesses_of(size_t index, RegisterSet since) const {
  const Instruction decoded = instruction(index);
  const MemoryOperand& second = decoded.second_memory;
  if (!decoded.memory.is_accessed() && decoded.kind != InstructionKind::kPrefetch) return {};
  std::vector accesses = {describe(index, decoded, decoded.memory, since)};
  if (second.is_accessed() && second.base != architecture_->abi.stack_pointer) {
    accesses.push_back(describe(index, decoded, second, since));
  }
  return accesses;
}

Access Function::describe(size_t index, const Instruction& decoded, const MemoryOperand& memory,
                          RegisterSet since) const {
  const Abi& abi = architecture_->abi;
  Access access = {.ip = decoded.address,
                   .operation = decoded.kind == InstructionKind::kPrefetch ? Operation::kPrefetch
                                                                           : memory.operation(),
                   .width = memory.width,
                   .locked = decoded.is_locked,
                   .thread_relative = memory.is_thread_relative,
                   .own_frame = memory.base == abi.stack_pointer};
  std::optional<Formula> address = formula_of(memory, decoded.extension);
  if (memory.has_unknown_base || !address) return access;
  Formula& formula = *address;
  formula.mask &= abi.address_mask;
  if (memory.has_unknown_index) {
    if (memory.base != kNoRegister && (since >> memory.base & 1) == 0) access.base = formula;
    return access;
  }
  access.before = formula;
  access.own_frame |= has_frame_pointer_ && formula.weights[abi.frame_pointer] == 1;
  if (memory.moved_base != kNoRegister || decoded.writes_back()) {
    const Operand step = decoded.writes_back() ? decoded.write_back
                                               : Operand{Operand::Kind::kImmediate, memory.step};
    formula.weights[memory.base] -= 1;
    formula.weights[decoded.writes_back() ? memory.base : memory.moved_base] += 1;
    if (step.is_register()) formula.weights[step.value] -= 1;
    if (step.is_immediate()) formula.constant -= step.value;
    if (registers_in(formula) != 0 && (registers_in(formula) & since) == 0) access.exact = formula;
    return access;
  }
  const RegisterSet lost = decoded.written | since;
  if ((registers_in(formula) & lost) != 0) access.base = surviving_base(formula, memory, lost);
  access.exact = recompute(index, formula, lost);
  if (!access.exact && follows_links(index, registers_in(formula))) access.next = formula;
  return access;
}

/// Walks up the basic block, replacing each lost register by the sum that was assigned to it, until
/// only registers remain that nothing has changed since.
std::optional<Formula> Function::recompute(size_t index, Formula address,
                                           RegisterSet changed) const {
  Formula known = {.mask = address.mask};
  for (size_t steps = 0;; ++steps) {
    for (size_t i = 0; i < address.weights.size(); ++i) {
      if ((changed >> i & 1) == 0 &&
          !add_term(known, i, std::exchange(address.weights[i], 0), address.extensions[i]))
        return std::nullopt;
    }
    if (registers_in(address) == 0) {
      add_multiple(known, address, 1);
      return known;
    }
    if (index == 0 || steps == kLookBackInstructions || is_target(index)) return std::nullopt;
    const Instruction above = instruction(--index);
    if (above.kind > InstructionKind::kBranch) return std::nullopt;
    if ((above.written & registers_in(address)) != 0) {
      const std::optional<Formula> sum = sum_of(above);
      if (!sum || address.extensions[above.target.value] != Extension::kNone ||
          !add_multiple(address, *sum, std::exchange(address.weights[above.target.value], 0)))
        return std::nullopt;
    }
    changed |= above.written;
  }
}

/// Whether the load is in a short loop in which nothing else changes the registers of its address.
bool Function::follows_links(size_t index, RegisterSet needed) const {
  const auto leaves_them = [&](size_t other) {
    const Instruction decoded = instruction(other);
    return (decoded.written & needed) == 0 && decoded.kind != InstructionKind::kCall;
  };
  for (size_t last = index + 1; last < std::min(offsets_.size(), index + kLoopInstructions);
       ++last) {
    if (!leaves_them(last)) return false;
    const Instruction decoded = instruction(last);
    const auto target = static_cast<uint64_t>(decoded.target.value);
    if (decoded.jumps_directly() && target <= start_ + offsets_[index]) {
      auto first = index_of(target);
      if (!first || index - *first > kLoopInstructions) return false;
      while (*first < index && leaves_them(*first)) ++*first;
      return *first == index;
    }
    if (!decoded.continues()) return false;
  }
  return false;
}

}  // namespace memprof::arch
