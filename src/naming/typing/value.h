#pragma once

#include <cstdint>

#include "model/names.h"

namespace memprof::naming {

/// What is known about the contents of a register: base + offset + stride * n, for some whole n.
/// The stride is what tells an index into an array from a stray byte offset. By default it is a
/// number with stride 1, which is to say anything.
struct FlowValue {
  enum class Base : uint8_t {
    kNumber,      ///< Zero. With a large offset, it may be the address of a global.
    kObject,      ///< The start of an object of `type`.
    kFrame,       ///< The stack pointer before this function was called.
    kThread,      ///< The thread pointer.
    kAllocation,  ///< The block whose type is being looked for.
  };

  Base base = Base::kNumber;
  TypeId type = 0;
  int64_t offset = 0;
  uint64_t stride = 1;
  /// Numbers with the same origin, if it is not 0, have the same n, or its negative. Compilers
  /// multiply an index by 19 as x + 2 * (x + 8 * x).
  uint32_t origin = 0;
  bool is_negated = false;

  static FlowValue constant(int64_t value) { return {Base::kNumber, 0, value, 0}; }
  static FlowValue at(Base base, int64_t offset = 0) { return {base, 0, offset, 0}; }
  /// Anything, if the type is unknown.
  static FlowValue pointer_to(TypeId type) {
    return type != 0 ? FlowValue{Base::kObject, type, 0, 0} : FlowValue();
  }

  bool is_number() const { return base == Base::kNumber; }
  bool is_exact(Base wanted) const { return base == wanted && stride == 0; }
  /// Whether the distance from the base is sure to be a multiple of `size`.
  bool is_multiple_of(uint64_t size) const;
  bool operator==(const FlowValue&) const = default;
};

FlowValue operator+(const FlowValue& a, const FlowValue& b);
FlowValue operator-(const FlowValue& a, const FlowValue& b);
FlowValue operator*(const FlowValue& value, int64_t factor);
FlowValue masked(const FlowValue& value, int64_t mask);
/// What holds for both, where two paths join. Their types must be equal for it to be a pointer.
FlowValue either(const FlowValue& a, const FlowValue& b);

}  // namespace memprof::naming
