#include "query/keys/sample_ids.h"

#include <algorithm>
#include <bit>

namespace memprof::query {
namespace {

using profile::FoundSymbol;
using spaces::NamedRegion;

constexpr LabelId kNotApplicableId = word_id(Word::kNotApplicable);
constexpr LabelId kUnknownId = word_id(Word::kUnknown);

uint64_t flags_of(const View& view, size_t i) {
  return view.batch()[Column::kFlags][i];
}

/// What stands for data that has no name under the key.
LabelId nameless_data_id(const View& view, size_t i) {
  if ((flags_of(view, i) & kOwnTime) != 0) return word_id(Word::kOwnTime);
  if ((flags_of(view, i) & kNoAccess) != 0) return word_id(Word::kNoAccess);
  return view.event_of(i).has_addresses ? kUnknownId : kNotApplicableId;
}

/// A file is known by its path, and any other mapping by its name, such as [heap].
LabelId mapping_id(const View& view, const NamedRegion& region, NameKind as_file,
                   NameKind as_text = NameKind::kText) {
  if (region.kind == spaces::Region::Kind::kFile || region.kind == spaces::Region::Kind::kBss) {
    const uint32_t first = view.profile().first_mapping_of_file(region.mapping);
    if (first != profile::Profile::kNoFile) return name_id(as_file, first);
  }
  return name_id(as_text, region.name);
}

LabelId function_or_module_id(const View& view, const FoundSymbol& found,
                              const NamedRegion& region) {
  if (found.symbol != nullptr) return symbol_id(view.profile().names(), found);
  return mapping_id(view, region, NameKind::kUnnamedCode, NameKind::kBracketedText);
}

naming::TypedOffset typed_offset(View& view, size_t i) {
  if ((flags_of(view, i) & kNoAccess) != 0 || !view.event_of(i).has_addresses) return {};
  const naming::TypedOffset place = view.field_of(i);
  return view.profile().names().type(place.type) != nullptr ? place : naming::TypedOffset{};
}

/// The level whose latency is nearest, on a logarithmic scale.
Word estimated_level(const LevelLatencies& levels, uint64_t latency_ns) {
  const double square = static_cast<double>(latency_ns) * static_cast<double>(latency_ns);
  if (levels.memory_ns == 0) return Word::kNotApplicable;
  if (square <= levels.l1_ns * levels.l2_ns) return Word::kEstimatedL1;
  if (square <= levels.l2_ns * levels.l3_ns) return Word::kEstimatedL2;
  return square <= levels.l3_ns * levels.memory_ns ? Word::kEstimatedL3 : Word::kEstimatedMemory;
}

}  // namespace

LabelId data_mapping_id(View& view, size_t i) {
  if ((flags_of(view, i) & kHasAddress) != 0) {
    return mapping_id(view, *view.data_regions()[i], NameKind::kMapping);
  }
  return is_located(view.batch(), i) ? word_id(Word::kThreadLocal) : nameless_data_id(view, i);
}

void data_mapping_ids(View& view, std::span<LabelId> out) {
  // Regions come in no order that a branch predictor could learn, so each is looked into once.
  std::array<std::pair<const NamedRegion*, LabelId>, 2048> known = {};
  const auto regions = view.data_regions();
  const auto flags = view.batch()[Column::kFlags];
  for (size_t i = 0; i < out.size(); ++i) {
    if ((flags[i] & kHasAddress) == 0) {
      out[i] = data_mapping_id(view, i);
      continue;
    }
    auto& [region, id] =
        known[reinterpret_cast<uintptr_t>(regions[i]) / sizeof(NamedRegion) % known.size()];
    if (std::exchange(region, regions[i]) != regions[i]) id = data_mapping_id(view, i);
    out[i] = id;
  }
}

LabelId data_symbol_id(View& view, size_t i) {
  if (const FoundSymbol found = view.data_symbol_of(i); found.symbol != nullptr) {
    return symbol_id(view.profile().names(), found);
  }
  if ((flags_of(view, i) & kHasAddress) == 0) return data_mapping_id(view, i);
  return number_id(view.batch()[Column::kAddr][i]);
}

LabelId object_id(View& view, size_t i) {
  if (!is_located(view.batch(), i)) return nameless_data_id(view, i);
  const Names& names = view.profile().names();
  const uint64_t flags = flags_of(view, i);
  if ((flags & kOwnFrame) != 0) {
    const FoundSymbol function = view.function_of(i);
    if (function.symbol != nullptr) return symbol_id(names, function, NameKind::kFrame);
  }
  const Site* site = view.site_of(i);
  // A pool that the program carves from a global is named by its annotations.
  if (site == nullptr || site->kind != Site::Kind::kAnnotated) {
    const FoundSymbol found = view.data_symbol_of(i);
    if (found.symbol != nullptr) return symbol_id(names, found);
  }
  if (site != nullptr) return name_id(NameKind::kSite, site->id);
  if ((flags & kOnStack) != 0) return word_id(Word::kStack);
  if ((flags & kHasAddress) == 0) return word_id(Word::kThreadLocal);
  const NamedRegion& region = *view.data_regions()[i];
  if (region.kind != spaces::Region::Kind::kAnonymous) {
    return mapping_id(view, region, NameKind::kUnnamedData);
  }
  return name_id(NameKind::kAnonymous, view.profile().spaces().index_of(region));
}

LabelId allocation_site_id(View& view, size_t i) {
  const Site* site = view.site_of(i);
  if (site == nullptr || site->kind == Site::Kind::kThreadLocal) return data_mapping_id(view, i);
  return name_id(NameKind::kSite, site->id);
}

LabelId type_id(View& view, size_t i) {
  const naming::TypedOffset place = typed_offset(view, i);
  return place.type != 0 ? name_id(NameKind::kType, place.type) : nameless_data_id(view, i);
}

LabelId field_id(View& view, size_t i) {
  const naming::TypedOffset place = typed_offset(view, i);
  if (place.type == 0) return nameless_data_id(view, i);
  return name_id(NameKind::kField, place.packed(), place.type);
}

LabelId address_id(View& view, size_t i, uint64_t mask) {
  if ((flags_of(view, i) & (kHasAddress | kBaseOnly)) != kHasAddress)
    return nameless_data_id(view, i);
  return number_id(view.batch()[Column::kAddr][i] & mask);
}

LabelId physical_address_id(View& view, size_t i) {
  if (!view.event_of(i).has_phys_addresses) return kNotApplicableId;
  const uint64_t address = view.batch()[Column::kPhysAddr][i];
  return address != 0 ? number_id(address) : nameless_data_id(view, i);
}

LabelId precision_id(View& view, size_t i) {
  if (!is_located(view.batch(), i)) return word_id(Word::kNone);
  return word_id((flags_of(view, i) & kInferred) != 0 ? Word::kInferred : Word::kExact);
}

LabelId latency_id(View& view, size_t i) {
  const uint64_t latency = view.batch()[Column::kLatency][i];
  const LatencyUnit unit = view.event_of(i).latency_unit;
  const bool known = unit == LatencyUnit::kCycles ? (flags_of(view, i) & kNoAccess) == 0
                                                  : unit == LatencyUnit::kProbedNs && latency != 0;
  return known ? number_id(latency) : kNotApplicableId;
}

LabelId latency_bucket_id(View& view, size_t i) {
  const LabelId id = latency_id(view, i);
  return is_name(id) ? id : number_id(std::bit_floor(id));
}

LabelId level_id(View& view, size_t i) {
  if (view.event_of(i).latency_unit != LatencyUnit::kProbedNs) {
    return view.batch()[Column::kDataSrc][i] & DataSource::kLevelBits;
  }
  const uint64_t latency_ns = view.batch()[Column::kLatency][i];
  if (latency_ns == 0) return kNotApplicableId;
  return word_id(estimated_level(view.profile().run().machine.latencies, latency_ns));
}

LabelId locality_id(View& view, size_t i) {
  const DataSource source(view.batch()[Column::kDataSrc][i]);
  if (!source.loads() || !source.knows_level()) return kNotApplicableId;
  const bool one_node = view.profile().run().machine.nodes.size() == 1;
  return word_id(source.remote() && !one_node ? Word::kRemote : Word::kLocal);
}

LabelId locked_id(View& view, size_t i) {
  const DataSource source(view.batch()[Column::kDataSrc][i]);
  if (!source.knows_lock()) return kNotApplicableId;
  return word_id(source.locked() ? Word::kYes : Word::kNo);
}

LabelId code_mapping_id(View& view, size_t i) {
  return mapping_id(view, *view.code_regions()[i], NameKind::kMapping);
}

LabelId function_id(View& view, size_t i) {
  if ((flags_of(view, i) & kOwnTime) != 0) return word_id(Word::kOwnTime);
  return function_or_module_id(view, view.function_of(i), *view.code_regions()[i]);
}

LabelId function_id_at(View& view, size_t i, uint64_t address) {
  return function_or_module_id(view, view.function_at(i, address), view.region_at(i, address));
}

LabelId source_line_id(View& view, size_t i) {
  const CodePoint* point = view.instruction_of(i);
  if (point == nullptr || blamed_frame(*point) == nullptr || (flags_of(view, i) & kOwnTime) != 0)
    return function_id(view, i);
  const uint32_t module = view.code_regions()[i]->module;
  const auto index = point - view.profile().names().modules[module].points.data();
  return name_id(NameKind::kLine, static_cast<uint32_t>(index), module);
}

LabelId caller_id(View& view, size_t i) {
  if (!view.event_of(i).has_callers) return kNotApplicableId;
  const auto callers = view.callers_of(i);
  if (callers.empty()) return kUnknownId;
  // A call may be the last instruction of its function.
  return function_id_at(view, i, callers.front() - 1);
}

LabelId skid_function_id(View& view, size_t i) {
  const uint64_t skid_ip = view.batch()[Column::kSkidIp][i];
  return skid_ip != 0 ? function_id_at(view, i, skid_ip) : kNotApplicableId;
}

LabelId skid_id(View& view, size_t i) {
  const uint64_t skid_ip = view.batch()[Column::kSkidIp][i];
  return skid_ip != 0 ? number_id(skid_ip - view.batch()[Column::kIp][i]) : kNotApplicableId;
}

LabelId thread_name_id(View& view, size_t i) {
  const Batch& batch = view.batch();
  return name_id(NameKind::kText,
                 view.profile().spaces().thread_name(static_cast<uint32_t>(batch[Column::kPid][i]),
                                                     static_cast<uint32_t>(batch[Column::kTid][i]),
                                                     batch[Column::kTime][i]));
}

LabelId node_id(View& view, size_t i) {
  const auto node = view.profile().node_of(view.batch()[Column::kCpu][i]);
  return node ? *node : kNotApplicableId;
}

}  // namespace memprof::query
