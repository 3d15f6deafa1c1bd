#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/waiting/data_use.h"
#include "model/recording.h"
#include "naming/fields.h"
#include "query/identity/identity.h"

namespace memprof::analysis {

/// The samples that fell on one place in a type.
struct PlaceCost {
  TypedPlace place;
  uint64_t samples = 0;
  uint64_t cost = 0;
};

struct LayoutField {
  size_t member = 0;  ///< Its index in the type.
  std::string name;   ///< Empty for a base class or an anonymous member.
  std::string type;
  uint64_t offset = 0;
  uint64_t size = 0;
  uint32_t alignment = 1;
  uint32_t bit_offset = 0;
  uint32_t bit_size = 0;
  bool is_base = false;
  bool is_fixed =
      false;  ///< The language decides its place: a base, a vtable pointer, an open array.
  bool is_open = false;     ///< An array that runs on beyond the end of its struct.
  uint64_t hole_after = 0;  ///< Unused bytes up to the next field, or to the end.
  uint64_t samples = 0;     ///< A union's first member has those of all.
  uint64_t cost = 0;
  bool is_hot = false;
  bool is_falsely_shared = false;  ///< c2c says to separate it, or a part of it, from other data.
};

/// What one loop does to each instance of a struct that it comes to.
struct StructVisit {
  struct Use {
    size_t member = 0;
    uint64_t offset = 0;  ///< In the member.
    uint64_t size = 0;
  };

  std::vector<Use> uses;
  double weight = 1;
  bool scans = false;  ///< It goes from each element of an array to the next.
};

struct StructUsage {
  std::vector<StructVisit> visits;  ///< Heaviest first.
  uint64_t first_address = 0;       ///< Of the array, or of one instance.
  uint64_t gap_bytes = 0;           ///< Between instances that have a heap block each.
};

/// Another order of the same fields, or of some of them.
struct Reordering {
  std::vector<LayoutField> fields;  ///< At their new offsets.
  uint64_t size = 0;
  uint64_t hot_lines = 0;
  double visit_lines = 0;
};

/// A struct with the cost of each field.
struct Layout {
  query::Identity type;
  bool is_union = false;
  uint64_t size = 0;
  uint32_t alignment = 1;
  uint32_t line_bytes = Machine().line_bytes();
  std::vector<LayoutField> fields;
  uint64_t samples = 0;  ///< Those of the fields, and those whose field is unknown.
  uint64_t cost = 0;
  uint64_t hot_lines = 0;  ///< Those that hold a hot field, if the struct starts on a line.
  StructUsage usage;
  double visit_lines = 0;  ///< Those that a visit brings in, on average, where the instances lie.
  std::optional<Reordering> better;
};

/// Whether two types, perhaps of different recordings, have one name and the same fields.
bool is_same_struct(const Type& a, const Type& b);

/// A struct or a union, with the cost of its uses alone and within other types. Until its usage is
/// set, a visit is taken to use all the hot fields.
Layout layout_of(query::Identity identity, const Names& names, const Type& whole,
                 std::span<const PlaceCost> costs, const Machine& machine = {});

/// Sets the usage, and with it the lines of a visit and the better order.
void set_usage(Layout& layout, StructUsage usage);

/// Where a place falls in `type`, which may lie at any depth within the place's own type.
struct PlaceInStruct {
  std::optional<size_t> member;  ///< Empty if the field is unknown, or in a hole.
  /// If the access covers bit-fields, and may be meant for any of several members: the others.
  std::vector<size_t> others;
  uint64_t offset = 0;
};
std::optional<PlaceInStruct> find_in(const Type& type, const TypedPlace& place);

/// How many lines hold a hot field.
uint64_t count_hot_lines(std::span<const LayoutField> fields, uint32_t line_bytes);
/// The mean of the lines that the layout's visits bring in, were it made of these fields.
double count_visit_lines(const Layout& layout, std::span<const LayoutField> fields, uint64_t size);
/// Sets each field's `hole_after`. As in pahole, the rest of a bit-field's unit is no hole.
void find_holes(std::span<LayoutField> fields, uint64_t size);

}  // namespace memprof::analysis
