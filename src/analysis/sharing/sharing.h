#pragma once

// Cache lines that threads fight over, and whether they have to.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/layout/layout.h"
#include "query/keys/filter.h"

namespace memprof::analysis {

enum class SharingVerdict : uint8_t { kFalseSharing, kTrueSharing, kBoth, kUnclear };

/// "false-sharing", "true-sharing", "both" or "unclear".
std::string_view verdict_name(SharingVerdict verdict);
constexpr bool has_false_sharing(SharingVerdict verdict) {
  return verdict == SharingVerdict::kFalseSharing || verdict == SharingVerdict::kBoth;
}

/// What one thread did to some bytes of a line, from one place in the code, while it was contended.
struct BareUse {
  uint32_t tid = 0;
  uint32_t offset = 0;  ///< In the line.
  uint32_t width = 0;   ///< 0 if unknown.
  bool locked = false;
  bool in_lock_library = false;  ///< The code is the C library's, for a lock or the like.
  // Samples and watchpoint hits. A read-modify-write counts in both.
  uint64_t loads = 0;
  uint64_t stores = 0;
  uint64_t seen = 0;     ///< Each counted once.
  uint64_t watched = 0;  ///< The watchpoint hits among them.
  uint64_t cost = 0;

  bool writes() const { return stores != 0 || locked; }
};

/// The same, with the names of the data and the code.
struct LineUse : BareUse {
  query::Identity object;
  query::Identity type;   ///< Empty if unknown.
  query::Identity field;  ///< Empty if unknown; the type for a scalar.
  query::Identity source_line;
  query::Identity function;
  query::Identity caller;  ///< Empty without -g.
  query::Identity variable;
  TypedPlace place;  ///< Of the field. It points into the profile.

  uint64_t block_serial = 0;  ///< Of its heap block; 0 if it is in none.
  /// Where the instance of `type` starts, from the start of the line.
  std::optional<int64_t> element_offset;

  bool has_member() const { return field.kind() == query::Parts::Kind::kField; }
};

struct HitmCounts {
  uint64_t local = 0;
  uint64_t remote = 0;
  uint64_t peer = 0;

  HitmCounts& operator+=(const HitmCounts& other);
};

/// One change to the program that would relieve a contended line.
struct Remedy {
  enum class Kind : uint8_t {
    // For false sharing, by what the two uses lie in:
    kPadBlocks,          ///< Two heap blocks.
    kSeparateObjects,    ///< Two variables.
    kSeparateBytes,      ///< One object, of unknown type.
    kPadElements,        ///< Two elements of an array that is the object.
    kPadMemberElements,  ///< Two elements of an array that is a member.
    kSeparateFields,     ///< Two members of a struct.
    // For true sharing:
    kRelieveLock,
    kUnshareAtomic,
    kUnshareData,
    // For an unclear verdict:
    kRecordLonger,
  };

  Kind kind = Kind::kRecordLonger;
  std::vector<LineUse> data;   ///< The two to separate, lower offset first; or the one contended.
  std::vector<LineUse> users;  ///< All that fight over it, most often seen first.

  bool separates() const { return kind <= Kind::kSeparateFields; }
};

struct ContendedLine {
  uint64_t address = 0;    ///< In the first process that was seen to use it.
  query::Identity object;  ///< The costliest of those on the line.
  uint64_t cost = 0;
  std::vector<uint64_t> cost_by_slice;  ///< See SharingQuery. It ends with the last that has a use.
  double share = 0;                     ///< Of Sharing::total_cost.
  uint64_t samples = 0;
  uint64_t watchpoint_hits = 0;
  HitmCounts hitm;
  std::vector<LineUse> uses;  ///< By offset, then thread.

  SharingVerdict verdict = SharingVerdict::kUnclear;
  std::vector<Remedy> remedies;          ///< That for false sharing comes first.
  std::vector<size_t> uses_to_separate;  ///< Those that share falsely, as indices into `uses`.

  /// Their fields, where those are known: each once, in the order of their labels.
  std::vector<query::Identity> fields_to_separate() const;
};

struct SharingQuery {
  query::Filter filter;
  uint32_t line_bytes = 0;  ///< 64 or 128, or 0 for that of the first recording's machine.
  /// Lines beyond this many of the costliest get their figures and their verdict, but no names.
  size_t named_lines = SIZE_MAX;
  bool with_source = true;  ///< Source lines and fields.
  /// Each line's cost is also given for so many equal slices of this time, from a run's start.
  size_t slices = 1;
  uint64_t duration_ns = 0;
};

struct Sharing {
  enum class Conclusion : uint8_t {
    kContended,
    kNoContention,
    kSingleThread,
    kTooFewSamples,
    kCannotTell,  ///< There are no addresses or no snoop states, or no threads ran at once.
  };

  Conclusion conclusion = Conclusion::kCannotTell;
  bool has_addresses = false;   ///< Some event can show contention.
  bool goes_by_snoops = false;  ///< The hardware ran without the timer.
  Source source = Source::kOther;
  std::string unit;
  uint32_t line_bytes = 64;
  uint64_t samples = 0;
  uint64_t remote_samples = 0;       ///< That another NUMA node served.
  uint64_t total_cost = 0;           ///< All the CPU time, or by snoops all the cost of loads.
  std::optional<HitmCounts> hitm;    ///< Empty where the source cannot know.
  std::vector<ContendedLine> lines;  ///< Costliest first.

  bool conclusive() const {
    return conclusion != Conclusion::kTooFewSamples && conclusion != Conclusion::kCannotTell;
  }
};

/// Whether a contended line's cost is made of such samples.
bool can_show_sharing(const Event& event);

/// Finds each line that has 1/4096 of the samples (with hardware, of the HITM and peer samples) or
/// more, in memory that does not depend on how many lines there are. Names need Detail::kTypes.
Sharing find_sharing(std::span<const profile::Profile> profiles, SharingQuery query);

}  // namespace memprof::analysis
