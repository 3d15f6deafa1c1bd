#include "naming/typing/value.h"

#include <numeric>

namespace memprof::naming {
namespace {

// Arithmetic wraps, as the machine's does.

uint64_t magnitude(uint64_t value) {
  return static_cast<int64_t>(value) < 0 ? -value : value;
}

int64_t wrapped(uint64_t value) {
  return static_cast<int64_t>(value);
}

uint64_t bits_of(const FlowValue& value) {
  return value.offset;
}

uint64_t slope_of(const FlowValue& value) {
  return value.is_negated ? -value.stride : value.stride;
}

FlowValue number(uint64_t offset, uint64_t slope, uint32_t origin) {
  if (slope == 0) return FlowValue::constant(wrapped(offset));
  return {FlowValue::Base::kNumber, 0,      wrapped(offset),
          magnitude(slope),         origin, origin != 0 && wrapped(slope) < 0};
}

}  // namespace

bool FlowValue::is_multiple_of(uint64_t size) const {
  return size != 0 && magnitude(offset) % size == 0 && stride % size == 0;
}

FlowValue operator+(const FlowValue& a, const FlowValue& b) {
  if (!a.is_number() && !b.is_number()) return {};
  if (a.is_number() && b.is_number() &&
      (a.origin == b.origin ? a.origin != 0 : a.stride == 0 || b.stride == 0)) {
    return number(bits_of(a) + bits_of(b), slope_of(a) + slope_of(b), a.origin | b.origin);
  }
  const FlowValue& pointer = a.is_number() ? b : a;
  return {pointer.base, pointer.type, wrapped(bits_of(a) + bits_of(b)),
          std::gcd(a.stride, b.stride)};
}

FlowValue operator-(const FlowValue& a, const FlowValue& b) {
  // What could be anything could be a pointer, and then the difference is none.
  return b.is_number() && (b.stride != 1 || a.is_number()) ? a + b * -1 : FlowValue();
}

FlowValue operator*(const FlowValue& value, int64_t factor) {
  if (factor == 1) return value;
  const FlowValue known = value.is_number() ? value : FlowValue();
  int64_t slope = 0;
  if (__builtin_mul_overflow(wrapped(slope_of(known)), factor, &slope)) return {};
  return number(bits_of(known) * factor, slope, known.origin);
}

FlowValue masked(const FlowValue& value, int64_t mask) {
  if (value.is_exact(FlowValue::Base::kNumber)) return FlowValue::constant(value.offset & mask);
  const uint64_t bits = mask;
  return {FlowValue::Base::kNumber, 0, 0, bits & -bits};
}

FlowValue either(const FlowValue& a, const FlowValue& b) {
  // A null pointer is not followed, so it says nothing against the other path's type.
  const FlowValue null = FlowValue::constant(0);
  if (a == null && !b.is_number()) return b;
  if (b == null && !a.is_number()) return a;
  if (a.base != b.base || a.type != b.type) return {};
  const uint64_t stride =
      std::gcd(std::gcd(a.stride, b.stride), magnitude(bits_of(a) - bits_of(b)));
  // A number that is one of two globals must not pass for an index into the first.
  const bool drops_offset =
      a.is_number() && stride != 0 && magnitude(bits_of(a) - bits_of(b)) > 4096;
  return drops_offset
             ? FlowValue{FlowValue::Base::kNumber, 0, 0, std::gcd(stride, magnitude(a.offset))}
             : FlowValue{a.base, a.type, a.offset, stride};
}

}  // namespace memprof::naming
