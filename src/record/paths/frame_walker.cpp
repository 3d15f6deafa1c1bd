#include "record/paths/frame_walker.h"

#include <dwarf.h>

#include <algorithm>
#include <cstring>

namespace memprof::record {
namespace {

using binary::FrameRule;

/// The saved frame pointer and the return address.
constexpr uint64_t kFrameRecordBytes = 16;

uint32_t dwarf_number(const arch::Abi& abi, uint8_t number) {
  return static_cast<uint32_t>(std::ranges::find(abi.from_dwarf, number) - abi.from_dwarf.begin());
}

/// The operators of two operands that linkers and assembly routines use in their rules.
std::optional<uint64_t> apply_operator(uint8_t code, uint64_t left, uint64_t right) {
  switch (code) {
    case DW_OP_plus:
      return left + right;
    case DW_OP_minus:
      return left - right;
    case DW_OP_mul:
      return left * right;
    case DW_OP_and:
      return left & right;
    case DW_OP_shl:
      return left << (right & 63);
    case DW_OP_ge:
      return static_cast<int64_t>(left) >= static_cast<int64_t>(right);
    default:
      return std::nullopt;
  }
}

}  // namespace

FrameRule frame_record_rule(const arch::Abi& abi) {
  const auto below_top = [](uint64_t bytes) {
    return FrameRule::Expression{{DW_OP_call_frame_cfa}, {DW_OP_plus_uconst, -bytes}};
  };
  const uint32_t pointer = dwarf_number(abi, abi.frame_pointer);
  return {.top = {{DW_OP_bregx, pointer, kFrameRecordBytes}},
          .saved = {{pointer, below_top(kFrameRecordBytes)}},
          .return_address = below_top(kFrameRecordBytes / 2)};
}

bool returns_through_register(const FrameRule& rule) {
  return rule.return_address.size() == 1 && rule.return_address[0].code == DW_OP_regx;
}

bool follows_frame_record(const FrameRule& rule, const arch::Abi& abi) {
  if (abi.has_link_register()) {
    // Rules count from the stack pointer there, even if the function has a record.
    const auto pointer = std::ranges::find(rule.saved, dwarf_number(abi, abi.frame_pointer),
                                           &FrameRule::Saved::number);
    return pointer != rule.saved.end() && !rule.return_address.empty() &&
           pointer->place.back().first + kFrameRecordBytes / 2 == rule.return_address.back().first;
  }
  return rule.top.size() == 1 && rule.top[0].code == DW_OP_bregx &&
         rule.top[0].first == dwarf_number(abi, abi.frame_pointer) &&
         rule.top[0].second == kFrameRecordBytes;
}

FrameWalker::FrameWalker(const arch::Abi& abi, const StackCopy& stack, uint64_t ip)
    : abi_(abi), bytes_(stack.bytes), start_(stack.registers.general[abi.stack_pointer]), ip_(ip) {
  std::ranges::copy(stack.registers.general, registers_.begin());
}

std::optional<uint64_t> FrameWalker::word_at(uint64_t address) const {
  uint64_t word = 0;
  if (bytes_.size() < sizeof word || address - start_ > bytes_.size() - sizeof word)
    return std::nullopt;
  std::memcpy(&word, bytes_.data() + (address - start_), sizeof word);
  return word;
}

FrameWalker::Value FrameWalker::dwarf_register(uint64_t number) const {
  // The number after the general registers is the instruction pointer's.
  if (number == abi_.from_dwarf.size()) return ip_;
  return number < abi_.from_dwarf.size() ? registers_[abi_.from_dwarf[number]] : Value();
}

FrameWalker::Value FrameWalker::load(Value address) {
  if (!address) return std::nullopt;
  const Value word = word_at(*address);
  if (!word && *address >= start_) has_read_beyond_ = true;
  return word;
}

FrameWalker::Value FrameWalker::evaluate(const FrameRule::Expression& expression, uint64_t top) {
  std::array<uint64_t, 8> stack = {};
  size_t size = 0;
  const auto pop = [&] { return size != 0 ? Value(stack[--size]) : Value(); };
  const auto plus = [](Value value, uint64_t more) { return value ? Value(*value + more) : value; };
  for (const auto& [code, first, second] : expression) {
    Value result;
    if (code == DW_OP_call_frame_cfa) {
      result = top;
    } else if (code == DW_OP_plus_uconst || code == DW_OP_stack_value) {
      result = plus(pop(), code == DW_OP_plus_uconst ? first : 0);
    } else if (code == DW_OP_bregx || code == DW_OP_regx) {
      result = plus(dwarf_register(first), code == DW_OP_bregx ? second : 0);
    } else if (code >= DW_OP_breg0 && code <= DW_OP_breg31) {
      result = plus(dwarf_register(code - DW_OP_breg0), first);
    } else if (code >= DW_OP_lit0 && code <= DW_OP_lit31) {
      result = code - DW_OP_lit0;
    } else if (code >= DW_OP_const1u && code <= DW_OP_consts) {
      result = first;
    } else if (code == DW_OP_deref) {
      result = load(pop());
    } else if (size >= 2) {
      size -= 2;
      result = apply_operator(code, stack[size], stack[size + 1]);
    }
    if (!result || size == stack.size()) return std::nullopt;
    stack[size++] = *result;
  }
  return pop();
}

FrameWalker::Value FrameWalker::fetch(const FrameRule::Expression& place, uint64_t top,
                                      Value if_popped) {
  const Value found = evaluate(place, top);
  if (place.back().code == DW_OP_stack_value || place.back().code == DW_OP_regx) return found;
  // An epilogue's rules still name the slots that it has popped.
  return found && *found < start_ ? if_popped : load(found);
}

FrameWalker::Step FrameWalker::step(const FrameRule& rule) {
  has_read_beyond_ = false;
  const Value top = evaluate(rule.top, 0);
  const Value bottom = registers_[abi_.stack_pointer];
  const bool climbs = top && (rule.is_signal_frame || top > bottom ||
                              (top == bottom && returns_through_register(rule)));
  const Value caller = climbs ? fetch(rule.return_address, *top, {}) : Value();
  if (!caller) return has_read_beyond_ ? Step::kBeyondCopy : Step::kFailed;

  auto callers_registers = registers_;
  callers_registers[abi_.stack_pointer] = top;
  for (const auto& [number, place] : rule.saved) {
    if (number >= abi_.from_dwarf.size()) continue;
    Value& value = callers_registers[abi_.from_dwarf[number]];
    value = fetch(place, *top, value);
  }
  if (abi_.has_link_register() && !rule.is_signal_frame)
    callers_registers[abi_.link_register].reset();
  registers_ = callers_registers;
  ip_ = *caller & abi_.address_mask;
  return Step::kDone;
}

}  // namespace memprof::record
