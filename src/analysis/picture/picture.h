#pragma once

// What the HTML page shows. Its size has a bound, whatever the number of samples: the costliest
// names are kept, the others are summed under an empty identity, and so totals still add up.

#include <array>
#include <map>
#include <optional>

#include "analysis/layout/layout.h"
#include "analysis/picture/heat.h"
#include "analysis/stacks/caller_tree.h"
#include "query/table/report.h"

namespace memprof::analysis {

inline constexpr size_t kTimeSlices = 64;
/// Bucket 2n holds the first half of the latencies from 2^n up to 2^(n+1). The last has no end.
inline constexpr size_t kLatencyBuckets = 32;

/// A sum for each slice of the run.
using SliceSums = std::array<uint64_t, kTimeSlices>;

struct LatencySums {
  SliceSums samples = {};
  SliceSums weights = {};  ///< Of the same samples; see query::Totals::latency_weight.
};

/// Where in an object, and how slowly, it was touched.
struct ObjectDetail {
  HeatMap by_address{2};
  HeatMap by_page_offset{6};
  /// By index into EventPicture::levels, and by bucket.
  std::map<std::pair<size_t, size_t>, LatencySums> latencies;
};

struct PictureObject {
  query::Identity identity;
  uint64_t blocks = 0;
  uint64_t bytes = 0;
  CallerTree callers;  ///< Over the whole run. Empty without -g.
};

/// The samples of one object, field and source line.
struct PictureLeaf {
  size_t object = 0;
  query::Identity field;
  query::Identity line;
  query::Identity function;
  SliceSums cost = {};
  SliceSums samples = {};
  SliceSums lost = {};           ///< Waiting and page faults, if the report ranks by those.
  std::optional<size_t> layout;  ///< Index into EventPicture::layouts.
  std::optional<size_t> member;  ///< Index into that layout's fields.
};

struct EventPicture {
  size_t table = 0;                    ///< Index into Report::tables.
  std::vector<PictureObject> objects;  ///< Costliest first, but for the sum of the others.
  std::vector<PictureLeaf> leaves;
  /// Of the first few objects. One more, at the end, has the latencies of all the others.
  std::vector<ObjectDetail> details;
  std::vector<query::Identity> levels;
  std::vector<Layout> layouts;
  SliceSums faults = {};  ///< The part of the leaves' `lost` that is page faults.
};

struct Picture {
  query::Report report;
  uint64_t duration_ns = 0;          ///< Of the longest recording. Each starts at 0.
  std::vector<EventPicture> events;  ///< Of the few tables that have the most samples.
};

/// The profiles have names to naming::Detail::kTypes.
Picture build_picture(std::span<const profile::Profile> profiles, const query::Filter& filter);

}  // namespace memprof::analysis
