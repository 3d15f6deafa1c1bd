#pragma once

// How memprof.data stores the run, its tasks and its mappings.
// A number never changes its meaning; docs/file-format.md lists them.

#include <vector>

#include "formats/memprof/message.h"
#include "model/recording.h"

namespace memprof::formats {

struct ProcessChanges {
  std::vector<TaskEvent> tasks;
  std::vector<Mapping> mappings;
  std::vector<HugeRange> huge_ranges;
};

template <>
inline constexpr auto kSchema<FileIdentity> =
    std::tuple(field(1, &FileIdentity::path), field(2, &FileIdentity::build_id),
               field(3, &FileIdentity::device), field(4, &FileIdentity::inode));

template <>
inline constexpr auto kSchema<Mapping> = std::tuple(
    field(1, &Mapping::time_ns), field(2, &Mapping::pid), field(3, &Mapping::start),
    field(4, &Mapping::end), field(5, &Mapping::file_offset), field(6, &Mapping::protection),
    field(7, &Mapping::shared), field(8, &Mapping::file));

template <>
inline constexpr auto kSchema<TaskEvent> =
    std::tuple(field(1, &TaskEvent::kind), field(2, &TaskEvent::time_ns), field(3, &TaskEvent::pid),
               field(4, &TaskEvent::tid), field(5, &TaskEvent::parent_pid),
               field(6, &TaskEvent::parent_tid), field(7, &TaskEvent::name));

template <>
inline constexpr auto kSchema<HugeRange> =
    std::tuple(field(1, &HugeRange::pid), field(2, &HugeRange::start), field(3, &HugeRange::end),
               field(4, &HugeRange::huge_bytes), field(5, &HugeRange::resident_bytes));

template <>
inline constexpr auto kSchema<ProcessChanges> =
    std::tuple(field(1, &ProcessChanges::tasks), field(2, &ProcessChanges::mappings),
               field(3, &ProcessChanges::huge_ranges));

template <>
inline constexpr auto kSchema<Losses> =
    std::tuple(field(1, &Losses::ring), field(2, &Losses::hardware), field(3, &Losses::throttled),
               field(4, &Losses::gaps), field(5, &Losses::collisions));

template <>
inline constexpr auto kSchema<Event> = std::tuple(
    field(1, &Event::name), field(2, &Event::source), field(3, &Event::role),
    field(4, &Event::operation), field(5, &Event::latency_unit),
    field(6, &Event::latency_threshold), field(7, &Event::has_addresses),
    field(8, &Event::has_data_source), field(9, &Event::has_ins_latency),
    field(10, &Event::has_phys_addresses), field(11, &Event::has_skid),
    field(12, &Event::has_callers), field(13, &Event::has_kernel), field(14, &Event::attr_type),
    field(15, &Event::attr_config), field(16, &Event::attr_config1),
    field(17, &Event::precise_level), field(18, &Event::lost));

template <>
inline constexpr auto kSchema<NumaNode> =
    std::tuple(field(1, &NumaNode::id), field(2, &NumaNode::cpus));

template <>
inline constexpr auto kSchema<LevelLatencies> =
    std::tuple(field(1, &LevelLatencies::l1_ns), field(2, &LevelLatencies::l2_ns),
               field(3, &LevelLatencies::l3_ns), field(4, &LevelLatencies::memory_ns),
               field(5, &LevelLatencies::memory_line_ns), field(6, &LevelLatencies::l2_sweep_ns),
               field(7, &LevelLatencies::l3_sweep_ns), field(8, &LevelLatencies::l2_scattered_ns),
               field(9, &LevelLatencies::l3_scattered_ns));

template <>
inline constexpr auto kSchema<CacheSizes> =
    std::tuple(field(1, &CacheSizes::l1_bytes), field(2, &CacheSizes::l2_bytes),
               field(3, &CacheSizes::l3_bytes), field(4, &CacheSizes::tlb_pages));

template <>
inline constexpr auto kSchema<Machine> = std::tuple(
    field(1, &Machine::host), field(2, &Machine::architecture), field(3, &Machine::kernel),
    field(4, &Machine::cpu_model), field(5, &Machine::cpu_count), field(6, &Machine::nodes),
    field(7, &Machine::latencies), field(8, &Machine::stated_line_bytes),
    field(9, &Machine::stated_page_bytes), field(10, &Machine::caches),
    field(11, &Machine::small_cpus));

template <>
inline constexpr auto kSchema<WorkRegion::Span> =
    std::tuple(field(1, &WorkRegion::Span::pid), field(2, &WorkRegion::Span::tid),
               field(3, &WorkRegion::Span::start_ns), field(4, &WorkRegion::Span::end_ns));

template <>
inline constexpr auto kSchema<WorkRegion> = std::tuple(
    field(1, &WorkRegion::name), field(2, &WorkRegion::work), field(3, &WorkRegion::spans));

template <>
inline constexpr auto kSchema<Run> =
    std::tuple(field(1, &Run::machine), field(2, &Run::command), field(3, &Run::events),
               field(4, &Run::start_ns), field(5, &Run::end_ns), field(6, &Run::unsampled_ns),
               field(7, &Run::lost_side_band), field(8, &Run::lost_heap_events),
               field(9, &Run::heap_tracked), field(10, &Run::notes), field(11, &Run::why_empty),
               field(20, &Run::regions), field(21, &Run::work), field(22, &Run::unfollowed_blocks));

}  // namespace memprof::formats
