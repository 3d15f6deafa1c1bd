#pragma once

// How each object is used, instruction by instruction. The report's explanations, the layouts and
// the advice all start from this.

#include <map>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "analysis/code/loops.h"
#include "analysis/waiting/footprint.h"
#include "query/identity/identity.h"
#include "query/keys/filter.h"

namespace memprof::analysis {

/// Blocks up to this size are nodes or strings, which a program has many of.
inline constexpr uint64_t kSmallBlockBytes = 1024;

/// A mean that may have no members.
struct WeightedMean {
  double sum = 0;
  double weight = 0;

  void add(double value, double its_weight) {
    sum += value * its_weight;
    weight += its_weight;
  }
  std::optional<double> value() const {
    return weight > 0 ? std::optional(sum / weight) : std::nullopt;
  }
};

/// A place in a type of one recording.
struct TypedPlace {
  const Names* names = nullptr;  ///< Null if the type is not known.
  naming::TypedOffset at;
};

struct BlockVisit {
  uint64_t time_ns = 0;
  uint64_t address = 0;
  uint64_t offset = 0;  ///< In its block or variable, or else the address again.
  uint64_t serial = 0;  ///< Of its block.
  uint64_t tid = 0;
};

/// What one instruction does to one object.
struct AccessUse {
  CodeAddress code;
  const Symbol* function = nullptr;
  query::Identity line;
  query::Identity field;
  TypedPlace place;
  const AccessTrace* trace = nullptr;
  uint64_t width = 0;
  bool is_prefetch = false;
  bool loads = true;

  uint64_t samples = 0;
  double cost = 0;
  double waiting = 0;  ///< For misses of its own, with what they hold up. Not for other threads.
  /// The most that curing those misses could save. It allows for the error of the estimate, and is
  /// no more than the access's part of its loop.
  double stake = 0;
  Judgement usual;                 ///< That of its sample which waited longest.
  std::vector<BlockVisit> visits;  ///< A run of consecutive ones, in time order.

  /// Time that does not wait counts a little, so that data without any waiting has figures.
  double weight() const { return waiting + cost / 1000; }
};

/// What one variable has of an object. A site that has both small and large blocks, as a hash table
/// has, makes two.
struct DataUse {
  query::Identity object;
  query::Identity variable;
  const profile::Profile* profile = nullptr;
  std::vector<AccessUse> accesses;  ///< Heaviest first.

  std::set<SiteId> sites;
  profile::FoundSymbol global;
  uint64_t least_block_bytes = UINT64_MAX;
  uint64_t most_block_bytes = 0;  ///< 0 if it is not in blocks.
  uint64_t span_bytes = 0;        ///< The address space over which its samples lie.

  double fault_ns = 0;
  double refault_ns = 0;  ///< The part of that on memory which an earlier block had.
  // Each of these is weighted as AccessUse::weight is, but the last by cost.
  std::map<std::pair<AccessPattern, int64_t>, double> patterns;  ///< With the stride.
  WeightedMean log_footprint;
  WeightedMean contended;
  WeightedMean held_up;
  WeightedMean huge;
  WeightedMean straddling;

  bool has_small_blocks() const {
    return most_block_bytes != 0 && most_block_bytes <= kSmallBlockBytes;
  }
};

/// The event whose samples say most about waiting: one of time, or else one of load latencies.
/// Null if there is none.
const Event* telling_event(const Run& run);

/// Of the telling event, in profiles that have been judged. Each profile has its own entries.
std::vector<DataUse> gather_data_uses(std::span<const profile::Profile> profiles,
                                      const query::Filter& filter);

}  // namespace memprof::analysis
