#include "query/keys/keys.h"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "query/keys/call_path.h"
#include "query/keys/sample_ids.h"
#include "query/keys/variable_ids.h"

namespace memprof::query {
namespace {

using enum Column;
using enum Key::Values;
using Needs = Key::Needs;
using naming::Detail;
using profile::kCodeColumns;
using profile::kDataColumns;
using profile::kEvidenceColumns;

constexpr uint64_t kTimeSliceNs = 100 * kMillisecondNs;

template <LabelId (*IdOf)(View&, size_t)>
void each(View& view, std::span<LabelId> out) {
  for (size_t i = 0; i < out.size(); ++i) out[i] = IdOf(view, i);
}

template <Column Which, uint64_t Mask>
LabelId bits(View& view, size_t i) {
  return view.batch()[Which][i] & Mask;
}

/// A 32-bit column in which all ones means unknown.
template <Column Which>
LabelId number_if_known(View& view, size_t i) {
  const auto number = static_cast<uint32_t>(view.batch()[Which][i]);
  return number != UINT32_MAX ? number : word_id(Word::kNotApplicable);
}

LabelId whole_address_id(View& view, size_t i) {
  return address_id(view, i, UINT64_MAX);
}

template <uint32_t (Machine::*GrainBytes)() const>
void addresses_by(View& view, std::span<LabelId> out) {
  const uint64_t grain_bytes = (view.profile().run().machine.*GrainBytes)();
  for (size_t i = 0; i < out.size(); ++i) out[i] = address_id(view, i, ~(grain_bytes - 1));
}

LabelId time_slice_id(View& view, size_t i) {
  const uint64_t time_ns = view.batch()[kTime][i];
  return (time_ns - std::min(time_ns, view.profile().run().start_ns)) / kTimeSliceNs;
}

LabelId instruction_latency_id(View& view, size_t i) {
  return view.event_of(i).has_ins_latency ? number_id(view.batch()[kInsLatency][i])
                                          : word_id(Word::kNotApplicable);
}

/// The pattern in the low bits, beneath the stride.
LabelId pattern_id(View& view, size_t i) {
  const Judgement& judgement = view.judgements()[i];
  if (judgement.pattern == AccessPattern::kUnknown) return word_id(Word::kNotApplicable);
  return number_id(static_cast<uint64_t>(judgement.stride) << 3 |
                   static_cast<uint64_t>(judgement.pattern));
}

std::string pattern_words(uint64_t number) {
  return pattern_label(static_cast<AccessPattern>(number & 7), static_cast<int64_t>(number) >> 3);
}

LabelId region_id(View& view, size_t i) {
  const Batch& batch = view.batch();
  const auto region =
      view.profile().regions().find(batch[kPid][i], batch[kTid][i], batch[kTime][i]);
  return region ? name_id(NameKind::kRegion, *region) : word_id(Word::kNotApplicable);
}

LabelId host_id(View& /*view*/, size_t /*i*/) {
  return name_id(NameKind::kHost, 0);
}

std::string decimal(uint64_t number) {
  return std::to_string(number);
}

std::string signed_decimal(uint64_t number) {
  return std::to_string(static_cast<int64_t>(number));
}

std::string bucket(uint64_t lowest) {
  return lowest < 2 ? decimal(lowest) : fmt::format("{}-{}", lowest, 2 * lowest - 1);
}

std::string seconds(uint64_t slice) {
  return fmt::format("{}.{}", slice / 10, slice % 10);
}

template <std::string (DataSource::*Label)() const>
std::string words(uint64_t source_bits) {
  return std::string(trim((DataSource(source_bits).*Label)()));
}

constexpr ColumnSet kPlaceColumns = kDataColumns | ColumnSet{kSite};
constexpr ColumnSet kThreadColumns = {kPid, kTid, kTime};

// clang-format off
constexpr auto kKeys = std::to_array<Key>({
    {"variable", "Variable", "The data as the source calls it, or else its type and place, or its object",
     Needs::kAddress, profile::kFieldColumns, Detail::kTypes, each<variable_id>, decimal, kData},
    {"part", "Part", "The field, or in plain words the part of a container: buckets, keys, node links",
     Needs::kAddress, profile::kFieldColumns, Detail::kTypes, part_ids, decimal},
    {"object", "Object", "Where the data is: global, allocation site, stack frame or mapping",
     Needs::kAddress, kEvidenceColumns, Detail::kSymbols, each<object_id>, decimal, kData},
    {"alloc_site", "Allocation Site", "Where the block was allocated, or else its mapping",
     Needs::kAddress, kPlaceColumns, Detail::kSegments, each<allocation_site_id>, decimal, kData},
    {"type", "Type", "The type of the data",
     Needs::kAddress, profile::kFieldColumns, Detail::kTypes, each<type_id>, decimal},
    {"field", "Field", "The member of that type",
     Needs::kAddress, profile::kFieldColumns, Detail::kTypes, each<field_id>, decimal},
    {"symbol_daddr", "Data Symbol", "The data's symbol, or else its address",
     Needs::kAddress, kPlaceColumns | ColumnSet{kBlockOffset}, Detail::kSymbols, each<data_symbol_id>, format_address, kData},
    {"dso_daddr", "Data Object", "The data's mapping",
     Needs::kAddress, kPlaceColumns, Detail::kSegments, data_mapping_ids, decimal, kPrograms},
    {"addr", "Address", "The data's address",
     Needs::kAddress, {kFlags, kAddr}, Detail::kSegments, each<whole_address_id>, format_address, kAddresses},
    {"dcacheline", "Cache Line", "The data's cache line",
     Needs::kAddress, {kFlags, kAddr}, Detail::kSegments, addresses_by<&Machine::line_bytes>, format_address, kAddresses},
    {"page", "Page", "The data's page, of the machine's base size",
     Needs::kAddress, {kFlags, kAddr}, Detail::kSegments, addresses_by<&Machine::page_bytes>, format_address, kAddresses},
    {"phys_daddr", "Physical Address", "The data's physical address",
     Needs::kPhysicalAddress, {kFlags, kPhysAddr}, Detail::kSegments, each<physical_address_id>, format_address, kAddresses},
    {"precision", "Precision", "How sure the address is: exact, inferred or none",
     Needs::kNothing, {kFlags, kSite}, Detail::kSegments, each<precision_id>, decimal},
    {"pattern", "Pattern", "How the access moves: chase, random, sequential, stride BYTES or fixed",
     Needs::kPattern, profile::kJudgementColumns, Detail::kSymbols, each<pattern_id>, pattern_words, kCodes},
    {"weight", "Weight", "The latency, in power-of-two buckets",
     Needs::kLatency, {kFlags, kLatency}, Detail::kSegments, each<latency_bucket_id>, bucket},
    {"local_weight", "Local Weight", "The exact latency",
     Needs::kLatency, {kFlags, kLatency}, Detail::kSegments, each<latency_id>, decimal},
    {"ins_lat", "Instruction Latency", "The latency of the whole instruction, in cycles",
     Needs::kInstructionLatency, {kInsLatency}, Detail::kSegments, each<instruction_latency_id>, decimal},
    {"mem", "Memory Access", "The level that served the access",
     Needs::kLevel, {kDataSrc, kLatency}, Detail::kSegments, each<level_id>, words<&DataSource::level_label>, kCodes},
    {"data_src", "Memory Access", "The same as mem",
     Needs::kLevel, {kDataSrc, kLatency}, Detail::kSegments, each<level_id>, words<&DataSource::level_label>, kCodes},
    {"numa", "NUMA", "Whether this node or another served the load: local or remote",
     Needs::kDataSource, {kDataSrc}, Detail::kSegments, each<locality_id>, decimal},
    {"snoop", "Snoop", "What other cores' caches answered",
     Needs::kDataSource, {kDataSrc}, Detail::kSegments, each<bits<kDataSrc, DataSource::kSnoopBits>>, words<&DataSource::snoop_label>, kCodes},
    {"tlb", "TLB Access", "How the address was translated",
     Needs::kDataSource, {kDataSrc}, Detail::kSegments, each<bits<kDataSrc, DataSource::kTlbBits>>, words<&DataSource::tlb_label>, kCodes},
    {"blocked", "Blocked", "What held the load up",
     Needs::kDataSource, {kDataSrc}, Detail::kSegments, each<bits<kDataSrc, DataSource::kBlockedBits>>, words<&DataSource::blocked_label>, kCodes},
    {"locked", "Locked", "Whether the access was atomic",
     Needs::kOperation, {kDataSrc}, Detail::kSegments, each<locked_id>, decimal},
    {"op", "Operation", "Load, store or both",
     Needs::kOperation, {kDataSrc}, Detail::kSegments, each<bits<kDataSrc, DataSource::kOperationBits>>, words<&DataSource::operation_label>, kCodes},
    {"sym", "Symbol", "The function",
     Needs::kNothing, kCodeColumns, Detail::kSymbols, each<function_id>, decimal, kCode},
    {"dso", "Shared Object", "The code's mapping",
     Needs::kNothing, kCodeColumns, Detail::kSegments, each<code_mapping_id>, decimal, kPrograms},
    {"srcline", "Source Line", "The line in your own code, or else the function",
     Needs::kNothing, kCodeColumns, Detail::kLines, each<source_line_id>, decimal, kCode},
    {"own_line", "Own Line", "The same, but for a library's code the line of yours that called it",
     Needs::kNothing, kPathColumns, Detail::kLines, own_line_ids, decimal, kCode},
    {"own_sym", "Own Symbol", "The function that has that line",
     Needs::kNothing, kPathColumns, Detail::kLines, own_function_ids, decimal, kCode},
    {"under", "Call Path", "The call path; as a condition, any function on it",
     Needs::kCallers, kPathColumns, Detail::kLines, path_ids, decimal, kPaths},
    {"caller", "Caller", "The function that called this one",
     Needs::kCallers, kCodeColumns | ColumnSet{kDepth}, Detail::kSymbols, each<caller_id>, decimal, kCode},
    {"skid_sym", "Skid Symbol", "The function in which the interrupt arrived",
     Needs::kSkid, kCodeColumns | ColumnSet{kSkidIp}, Detail::kSymbols, each<skid_function_id>, decimal, kCode},
    {"skid", "Skid", "The bytes from the access to where the interrupt arrived",
     Needs::kSkid, {kIp, kSkidIp}, Detail::kSegments, each<skid_id>, signed_decimal},
    {"comm", "Command", "The thread's name",
     Needs::kNothing, kThreadColumns, Detail::kSegments, each<thread_name_id>, decimal, kPrograms},
    {"pid", "Pid", "The process",
     Needs::kNothing, {kPid}, Detail::kSegments, each<number_if_known<kPid>>, decimal, kTasks},
    {"tid", "Tid", "The thread",
     Needs::kNothing, {kTid}, Detail::kSegments, each<number_if_known<kTid>>, decimal, kTasks},
    {"cpu", "CPU", "The CPU that ran it",
     Needs::kCpu, {kCpu}, Detail::kSegments, each<number_if_known<kCpu>>, decimal},
    {"node", "Node", "That CPU's NUMA node",
     Needs::kCpu, {kCpu}, Detail::kSegments, each<node_id>, decimal},
    {"time", "Time", "Seconds from the start, in tenths",
     Needs::kNothing, {kTime}, Detail::kSegments, each<time_slice_id>, seconds},
    {"region", "Region", "The benchmark, or the part of the run that the program has named",
     Needs::kNothing, kThreadColumns, Detail::kSegments, each<region_id>, decimal},
    {"host", "Host", "The machine that made the recording",
     Needs::kNothing, {}, Detail::kSegments, each<host_id>, decimal},
});
// clang-format on

constexpr auto kPerfSpellings = std::to_array<std::pair<std::string_view, std::string_view>>(
    {{"symbol", "sym"}, {"local_ins_lat", "ins_lat"}, {"typeoff", "field"}});

}  // namespace

std::span<const Key> all_keys() {
  return kKeys;
}

const Key& key_named(std::string_view name) {
  for (const auto& [theirs, ours] : kPerfSpellings) {
    if (name == theirs) name = ours;
  }
  std::vector<std::string_view> names;
  for (const Key& key : kKeys) {
    if (key.name == name) return key;
    names.push_back(key.name);
  }
  if (const auto nearest = nearest_word(name, names)) {
    fail_usage("unknown key '{}'; did you mean '{}'?", name, *nearest);
  }
  fail_usage("unknown key '{}'; the keys are {}", name, fmt::join(names, ", "));
}

Keys parse_keys(std::string_view list) {
  Keys keys;
  for (const std::string_view name : split(list, ',')) {
    const Key* key = &key_named(name);
    if (std::ranges::find(keys, key) == keys.end()) keys.push_back(key);
  }
  if (keys.empty()) fail_usage("no key is named; give some, as in --sort object,sym");
  return keys;
}

ColumnSet columns_of(const Keys& keys) {
  ColumnSet columns = {kEvent};
  for (const Key* key : keys) columns = columns | key->columns;
  return columns;
}

Detail detail_of(const Keys& keys) {
  Detail detail = Detail::kSegments;
  for (const Key* key : keys) detail = std::max(detail, key->detail);
  return detail;
}

}  // namespace memprof::query
