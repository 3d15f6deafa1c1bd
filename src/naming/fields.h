#pragma once

#include <cstdint>
#include <string>

#include "model/names.h"

namespace memprof::naming {

/// What is known about the data that one sample touched. Any pointer may be null.
struct DataEvidence {
  const CodePoint* instruction = nullptr;
  const Symbol* symbol = nullptr;  ///< The global or thread-local at the address.
  const Site* site = nullptr;      ///< The block at the address.
  uint64_t offset = 0;             ///< Into the symbol if there is one, or else into the block.
  uint64_t block_size = 0;
  bool offset_is_exact = true;                ///< False if the address lacks its index.
  Operation operation = Operation::kUnknown;  ///< Tells apart the accesses of one instruction.
  uint64_t width = 0;                         ///< Of the access, in bytes; 0 if unknown.

  bool operator==(const DataEvidence&) const = default;
};

/// A place in a type. Arrays are folded, so the type is an element's and the offset is within it.
struct TypedOffset {
  /// The offset when the type is known but the field is not.
  static constexpr uint32_t kAnywhere = UINT32_MAX;
  // Offsets from here on count as anywhere. The lower limit is for a place of several bytes.
  static constexpr uint32_t kOffsetLimit = 1U << 31;
  static constexpr uint32_t kWideOffsetLimit = 1U << 27;

  TypeId type = 0;  ///< 0 if unknown.
  uint32_t offset = 0;
  /// 1, or the width of an access that reaches bit-fields beyond those at `offset`; at most 8.
  uint8_t bytes = 1;

  /// `offset` and `bytes` as one number. Where `bytes` is 1, that is the offset.
  constexpr uint32_t packed() const {
    return bytes == 1 ? offset : kOffsetLimit + (bytes - 1U) * kWideOffsetLimit + offset;
  }
  static constexpr TypedOffset unpack(TypeId id, uint32_t number) {
    if (number < kOffsetLimit || number == kAnywhere) return {id, number};
    return {id, number % kWideOffsetLimit,
            static_cast<uint8_t>((number - kOffsetLimit) / kWideOffsetLimit + 1)};
  }
};

/// Where the access fell. Offsets that share a field may differ. Safe on any Names, however broken.
TypedOffset locate_field(const Names& names, const DataEvidence& evidence);

/// "Order::price", "Book::best.price" or "Book::levels[].price". Where the members of a union or
/// bit-fields share the bytes, "Value::{integer|real}". For a scalar, or with no field, the type's
/// name.
std::string field_label(const Names& names, TypedOffset place);
/// The same without the type: "best.price". Empty for a scalar, or with no field.
std::string member_path(const Names& names, TypedOffset place);

}  // namespace memprof::naming
