#include "arch/x86/function.h"

#include <algorithm>
#include <iterator>

namespace memprof::decode {
namespace {

constexpr size_t kPrologueInstructions = 8;
constexpr size_t kLookBackInstructions = 12;
constexpr size_t kLoopInstructions = 64;

void add_multiple(Formula& sum, const Formula& term, uint64_t times) {
  for (size_t i = 0; i < sum.weights.size(); ++i) sum.weights[i] += term.weights[i] * times;
  sum.constant += term.constant * times;
  sum.bias_weight += term.bias_weight * times;
}

uint16_t registers_in(const Formula& formula) {
  unsigned mask = 0;
  for (size_t i = 0; i < formula.weights.size(); ++i) mask |= formula.weights[i] != 0 ? 1U << i : 0;
  return static_cast<uint16_t>(mask);
}

}  // namespace

Arrivals::Choice Arrivals::choose(uint64_t flags) const {
  Choice choice;
  for (const Arrival& way : ways) {
    if (way.condition != X86Instruction::kAnyFlags && !x86_condition_holds(way.condition, flags)) {
      continue;
    }
    if (choice.arrival != nullptr) return {choice.arrival, false};
    choice = {&way, way.certain};
  }
  return choice;
}

X86Function::X86Function(std::string_view bytes, uint64_t start) : bytes_(bytes), start_(start) {
  for (size_t offset = 0; offset < bytes.size();) {
    const auto decoded = decode_x86_flow(bytes.substr(offset), start + offset);
    if (!decoded) {
      ++offset;
      continue;
    }
    if (decoded->target) edges_.emplace_back(*decoded->target, offsets_.size());
    offsets_.push_back(static_cast<uint32_t>(offset));
    offset += decoded->length;
  }
  std::ranges::sort(edges_);
  for (size_t i = 0; i < std::min(offsets_.size(), kPrologueInstructions); ++i) {
    has_frame_pointer_ = has_frame_pointer_ || instruction(i).sets_frame_pointer;
  }
}

std::optional<X86Function> X86Function::around(std::string_view bytes, uint64_t start,
                                               uint64_t ip) {
  for (size_t skipped = 0; skipped < 16 && skipped < bytes.size(); ++skipped) {
    X86Function function(bytes.substr(skipped), start + skipped);
    if (function.index_of(ip)) return function;
  }
  return std::nullopt;
}

std::optional<size_t> X86Function::index_of(uint64_t ip) const {
  const auto found = std::ranges::lower_bound(offsets_, ip - start_);
  if (found == offsets_.end() || *found != ip - start_) return std::nullopt;
  return found - offsets_.begin();
}

X86Instruction X86Function::instruction(size_t index) const {
  return decode_x86(bytes_.substr(offsets_[index]), start_ + offsets_[index])
      .value_or(X86Instruction{});
}

bool X86Function::is_target(size_t index) const {
  return std::ranges::binary_search(edges_, start_ + offsets_[index], {}, &Edge::first);
}

std::optional<Access> X86Function::access_at(uint64_t ip) const {
  const auto index = index_of(ip);
  if (!index) return std::nullopt;
  const std::vector<Access> accesses = accesses_of(*index);
  return accesses.size() == 1 ? std::optional(accesses.front()) : std::nullopt;
}

std::optional<Arrivals> X86Function::arrivals_at(uint64_t ip) const {
  const auto index = index_of(ip);
  if (!index) return std::nullopt;
  if (instruction(*index).repeats) {
    // It is interrupted in place, with its pointers at the next elements.
    Arrival within = {.accesses = accesses_of(*index)};
    for (Access& access : within.accesses) access.exact = access.before;
    return Arrivals{{within}};
  }

  // A loop is entered far less often than it is repeated, so its closing branch comes first.
  // Among the other ways, one that ends in an access is likelier to have kept the core waiting.
  Arrivals arrivals;
  std::vector<Arrival> others;
  if (auto fallen = by_falling_into(*index)) others.push_back(std::move(*fallen));
  for (const auto& [target, from] : std::ranges::equal_range(edges_, ip, {}, &Edge::first)) {
    Arrival way = by_branch(from, true);
    const bool closes_loop = from >= *index && from - *index <= kLoopInstructions &&
                             way.condition != X86Instruction::kAnyFlags;
    (closes_loop ? arrivals.ways : others).push_back(std::move(way));
  }
  std::ranges::stable_partition(others, [](const Arrival& way) { return !way.accesses.empty(); });
  std::ranges::move(others, std::back_inserter(arrivals.ways));
  return arrivals;
}

std::optional<Arrival> X86Function::by_falling_into(size_t index) const {
  if (index == 0) return Arrival{};
  const X86Instruction above = instruction(index - 1);
  if (above.end() != start_ + offsets_[index]) return std::nullopt;
  switch (above.flow) {
    case X86Instruction::Flow::kNext:
      return Arrival{.accesses = accesses_of(index - 1)};
    case X86Instruction::Flow::kBranch:
      return by_branch(index - 1, false);
    case X86Instruction::Flow::kCall:
      return Arrival{};
    default:
      return std::nullopt;
  }
}

Arrival X86Function::by_branch(size_t index, bool taken) const {
  const X86Instruction branch = instruction(index);
  if (branch.condition == X86Instruction::kAnyFlags) return {};
  Arrival arrival = {.condition = static_cast<uint8_t>(branch.condition ^ (taken ? 0 : 1))};
  if (index > 0 && instruction(index - 1).fuses) {
    arrival.accesses = accesses_of(index - 1);
    arrival.certain = false;
  }
  return arrival;
}

std::vector<Access> X86Function::accesses_of(size_t index) const {
  const X86Instruction decoded = instruction(index);
  if (!decoded.access) return {};
  if (decoded.second_access) return {*decoded.access, *decoded.second_access};
  Access access = *decoded.access;
  if (!access.before) return {access};
  if (has_frame_pointer_ && access.before->weights[Registers::kFramePointer] == 1) {
    access.own_frame = true;
  }
  if (!access.exact) access.exact = recompute(index, *access.before);
  if (!access.exact && follows_links(index, decoded)) access.next = access.before;
  return {access};
}

/// Walks up the basic block, replacing each lost register by the sum that was assigned to it, until
/// only registers remain that nothing has changed since.
std::optional<Formula> X86Function::recompute(size_t index, Formula address) const {
  Formula known = {.narrow = address.narrow};
  uint16_t changed = instruction(index).written;
  for (size_t steps = 0;; ++steps) {
    for (size_t i = 0; i < address.weights.size(); ++i) {
      if ((changed >> i & 1) == 0) known.weights[i] += std::exchange(address.weights[i], 0);
    }
    if (registers_in(address) == 0) {
      add_multiple(known, address, 1);
      return known;
    }
    if (index == 0 || steps == kLookBackInstructions || is_target(index)) return std::nullopt;
    const X86Instruction above = instruction(--index);
    if (above.flow != X86Instruction::Flow::kNext && above.flow != X86Instruction::Flow::kBranch) {
      return std::nullopt;
    }
    if ((above.written & registers_in(address)) != 0) {
      if (above.assigned < 0) return std::nullopt;
      add_multiple(address, above.value, std::exchange(address.weights[above.assigned], 0));
    }
    changed |= above.written;
  }
}

/// Whether the load is in a short loop in which nothing else changes the registers of its address.
bool X86Function::follows_links(size_t index, const X86Instruction& load) const {
  const uint16_t needed = registers_in(*load.access->before);
  const auto leaves_them = [&](size_t other) {
    const X86Instruction decoded = instruction(other);
    return (decoded.written & needed) == 0 && decoded.flow != X86Instruction::Flow::kCall;
  };
  for (size_t last = index + 1; last < std::min(offsets_.size(), index + kLoopInstructions);
       ++last) {
    if (!leaves_them(last)) return false;
    const X86Instruction decoded = instruction(last);
    if (decoded.target && *decoded.target <= load.address) {
      auto first = index_of(*decoded.target);
      if (!first || index - *first > kLoopInstructions) return false;
      while (*first < index && leaves_them(*first)) ++*first;
      return *first == index;
    }
    if (decoded.flow == X86Instruction::Flow::kJump ||
        decoded.flow == X86Instruction::Flow::kStop) {
      return false;
    }
  }
  return false;
}

}  // namespace memprof::decode
