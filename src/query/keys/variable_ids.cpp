#include "query/keys/variable_ids.h"

#include "base/hash.h"
#include "naming/parts.h"
#include "naming/typing/type_path.h"
#include "query/keys/sample_ids.h"

namespace memprof::query {
namespace {

/// A place has its kind above this many bits, which hold a symbol's module above its index.
constexpr unsigned kPlaceBits = 27;
constexpr unsigned kPlacedSymbolBits = 19;
/// A smaller block of bytes is not taken for an arena.
constexpr uint64_t kLeastArenaBytes = 4096;

LabelId type_in(TypeId type, LabelId place) {
  const bool has_module = kind_of(place) == NameKind::kSymbol;
  const uint64_t number = uint64_t{high_of(place)} << kPlacedSymbolBits | low_of(place);
  if (type == 0 || number >> kPlaceBits != 0 ||
      (has_module ? low_of(place) >> kPlacedSymbolBits : high_of(place)) != 0)
    return place;
  return name_id(
      NameKind::kTypeIn,
      static_cast<uint32_t>(static_cast<uint64_t>(kind_of(place)) << kPlaceBits | number), type);
}

/// After a skid, the instruction at the IP is another access.
const CodePoint* exact_instruction(View& view, size_t i) {
  return (view.batch()[Column::kFlags][i] & kExactIp) != 0 ? view.instruction_of(i) : nullptr;
}

/// 0 for the compiler's own slots, whose names are in brackets.
TypeId data_type_of(View& view, size_t i) {
  const Names& names = view.profile().names();
  const TypeId id = naming::in_own_type(names, view.field_of(i)).type;
  const Type* type = names.type(id);
  return type != nullptr && !(type->name.starts_with('[') && type->name.ends_with(']')) ? id : 0;
}

/// The struct that the sample touched, if it was put in memory which is declared as `declared`.
TypeId carved_type(View& view, size_t i, TypeId declared) {
  const Names& names = view.profile().names();
  const naming::TypePath path(names, declared, 0);
  const bool is_raw = path.empty() ||
                      (path.back().type->size == 1 && !naming::has_members(path[0].type)) ||
                      naming::is_open_ended(names, *path[0].type);
  const TypeId id = is_raw ? data_type_of(view, i) : 0;
  return id != declared && naming::has_members(names.type(id)) ? id : 0;
}

LabelId plain_object_id(View& view, size_t i) {
  const LabelId object = object_id(view, i);
  const bool is_shared =
      kind_of(object) == NameKind::kUnnamedData &&
      spaces::shared_memory_name(view.profile().metadata().mappings[low_of(object)]);
  return is_shared ? name_id(NameKind::kSharedMemory, low_of(object)) : object;
}

LabelId frame_variable_id(View& view, size_t i, LabelId object) {
  const CodePoint* point = exact_instruction(view, i);
  if (point == nullptr || point->variable.empty() || point->variable.starts_with('_') ||
      point->variable == "self" || point->variable == "this" ||
      point->second_operation != Operation{})
    return object;
  const uint32_t module = view.code_regions()[i]->module;
  const auto index = point - view.profile().names().modules[module].points.data();
  return name_id(NameKind::kFrameVariable, static_cast<uint32_t>(index), module);
}

}  // namespace

std::optional<LabelId> place_in(LabelId type_in) {
  if (low_of(type_in) == 0) return std::nullopt;
  const auto kind = static_cast<NameKind>(low_of(type_in) >> kPlaceBits);
  const uint32_t number = low_of(type_in) % (1U << kPlaceBits);
  if (kind != NameKind::kSymbol) return name_id(kind, number);
  return name_id(kind, number % (1U << kPlacedSymbolBits), number >> kPlacedSymbolBits);
}

LabelId variable_id(View& view, size_t i) {
  const Names& names = view.profile().names();
  const LabelId object = plain_object_id(view, i);
  const NameKind kind = kind_of(object);
  if (kind == NameKind::kFrame) return frame_variable_id(view, i, object);
  if (kind == NameKind::kSymbol) {
    const TypeId declared = view.data_symbol_of(i).symbol->type;
    return declared != 0 ? type_in(carved_type(view, i, declared), object) : object;
  }
  const Site* site = kind == NameKind::kSite ? view.site_of(i) : nullptr;
  if (site != nullptr && site->kind != Site::Kind::kHeap && site->kind != Site::Kind::kMapping)
    return object;
  if (const Variable* variable = site != nullptr ? names.variable(site->variable) : nullptr) {
    const bool is_arena =
        variable->holds_bytes && view.batch()[Column::kBlockSize][i] >= kLeastArenaBytes;
    return type_in(is_arena ? carved_type(view, i, site->type) : 0,
                   name_id(NameKind::kVariable, site->variable));
  }
  const bool is_unplaced = object == word_id(Word::kUnknown);
  if (kind == NameKind::kWord && !is_unplaced && object != word_id(Word::kStack)) return object;
  const CodePoint* point = exact_instruction(view, i);
  if (point != nullptr && names.variable(point->holder) != nullptr &&
      object != word_id(Word::kStack))
    return name_id(NameKind::kVariable, point->holder);
  if (is_unplaced) return object;
  const TypeId type = data_type_of(view, i);
  const bool is_heap = site != nullptr
                           ? site->feeds_allocator
                           : kind != NameKind::kWord &&
                                 (view.data_regions()[i]->kind == spaces::Region::Kind::kHeap ||
                                  (kind == NameKind::kAnonymous && type != 0));
  return is_heap ? name_id(NameKind::kTypeIn, 0, type) : type_in(type, object);
}

void part_ids(View& view, std::span<LabelId> out) {
  const Names& names = view.profile().names();
  HashMap<std::pair<LabelId, std::pair<uint64_t, uint64_t>>, LabelId> known;
  for (size_t i = 0; i < out.size(); ++i) {
    const LabelId field = out[i] = field_id(view, i);
    const bool is_typed = kind_of(field) == NameKind::kField;
    if (!is_typed && field != word_id(Word::kUnknown)) continue;
    const CodePoint* point = exact_instruction(view, i);
    const auto [entry, is_new] = known.try_emplace(
        {field, {reinterpret_cast<uintptr_t>(point), view.batch()[Column::kSite][i]}}, field);
    if (is_new) {
      const naming::TypedOffset place =
          is_typed ? naming::in_own_type(names, field_of(field)) : naming::TypedOffset();
      const naming::Role role = naming::role_by_code(names, place, point, view.site_of(i));
      if (role != naming::Role::kNone) {
        entry.value() = name_id(NameKind::kPart, static_cast<uint32_t>(role));
      } else if (is_typed) {
        entry.value() =
            name_id(naming::is_plain_field(names, place) ? NameKind::kField : NameKind::kPart,
                    place.packed(), place.type);
      }
    }
    out[i] = entry->second;
  }
}

}  // namespace memprof::query
