#pragma once

#include <functional>

#include "query/keys/filter.h"

namespace memprof::query {

/// Shows `visit` every sample that passes the filter, a batch at a time and in no order, from
/// `workers` threads numbered from 0. The views have `columns` and Column::kEvent, and hold the
/// samples of every event: see Event::role.
void scan(const profile::Profile& profile, const Filter& filter, ColumnSet columns, size_t workers,
          const std::function<void(size_t worker, profile::View& view)>& visit);

/// The same from one thread, with the batches in the order of their earliest samples. No later
/// batch has a sample before `settled_ns`, so a visitor that holds samples back until then can put
/// them all in time order. It stops when `visit` returns false.
void scan_in_time_order(const profile::Profile& profile, const Filter& filter, ColumnSet columns,
                        const std::function<bool(profile::View& view, uint64_t settled_ns)>& visit);

/// The same order, from several threads. Batches come in rounds of at most `round_size`, each to
/// `visit` with its place in the round. Then `settle` is told how many they were, and the moment
/// before which no later round has a sample.
void scan_in_rounds(const profile::Profile& profile, const Filter& filter, ColumnSet columns,
                    size_t round_size,
                    const std::function<void(size_t place, profile::View& view)>& visit,
                    const std::function<void(size_t batches, uint64_t settled_ns)>& settle);

}  // namespace memprof::query
