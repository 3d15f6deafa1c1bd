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

  bool operator==(const DataEvidence&) const = default;
};

/// A place in a type. Arrays are folded, so the type is an element's and the offset is within it.
struct TypedOffset {
  /// The offset when the type is known but the field is not.
  static constexpr uint32_t kAnywhere = UINT32_MAX;

  TypeId type = 0;  ///< 0 if unknown.
  uint32_t offset = 0;
};

/// Where the access fell. Offsets that share a field may differ. Safe on any Names, however broken.
TypedOffset locate_field(const Names& names, const DataEvidence& evidence);

/// "Order::price", "Book::best.price" or "Book::levels[].price". Where the members of a union or
/// bit-fields share the byte, "Value::{integer|real}". For a scalar, or with no field, the type's
/// name.
std::string field_label(const Names& names, TypedOffset place);
/// The same without the type: "best.price". Empty for a scalar, or with no field.
std::string member_path(const Names& names, TypedOffset place);

}  // namespace memprof::naming
