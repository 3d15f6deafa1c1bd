#include "render/wording/waiting.h"

#include <array>
#include <vector>

#include <fmt/format.h>

#include "base/share.h"
#include "base/text.h"

namespace memprof::render {
namespace {

using analysis::Bottleneck;

/// Less than this share is not worth a mention.
constexpr double kMentionedShare = 0.05;

/// An estimate has no decimals.
std::string about(double share) {
  return share < 0.01 ? "under 1%" : fmt::format("{:.0f}%", 100 * share);
}

std::string busiest_functions(const query::Table& functions) {
  constexpr size_t kMostFunctions = 3;
  std::vector<std::string> parts;
  for (const query::Row& row : functions.rows.first(kMostFunctions)) {
    const double share = share_of(row.totals.cost, functions.totals.cost);
    if (parts.empty() || share >= kMentionedShare) {
      parts.push_back(fmt::format("{} ({})", row.identities[0].label(), about(share)));
    }
  }
  return parts.empty() ? "" : fmt::format(" Its own code runs most in {}.", fmt::join(parts, ", "));
}

std::string hardware_sentences(const query::Table& table, const analysis::TimeSplit& split) {
  const auto sharing = table.waiting_by_cause[static_cast<size_t>(WaitCause::kSharing)];
  return fmt::format(
      "{}{} of this cost is waiting beyond the first-level cache{}.{}",
      split.is_beside_time ? "By the hardware: "
                           : (split.bottleneck == Bottleneck::kSharing ? "Bound by sharing: " : ""),
      about(split.waiting),
      sharing != 0 ? fmt::format(", {} for lines that other cores {}",
                                 about(share_of(sharing, table.totals.cost)),
                                 table.event.source == Source::kSpe ? "held" : "had written")
                   : "",
      split.is_beside_time
          ? ""
          : " For its share of the program's time, use memprof record without -e or -t.");
}

std::string_view pattern_phrase(AccessPattern pattern) {
  constexpr std::array<std::string_view, 6> kPhrases = {
      "accesses", "always the same few lines", "a sweep",
      "strides",  "random accesses",           "a pointer chase"};
  return kPhrases.at(static_cast<size_t>(pattern));
}

}  // namespace

std::string bottleneck_sentences(const query::Table& table, const analysis::TimeSplit& split,
                                 const query::Table* functions) {
  if (split.has_few_samples) return "Too few samples to tell whether it waits for memory.";
  if (split.has_one_operation) {
    return "Only one kind of access was kept; for a verdict on the whole program, record without "
           "-t.";
  }
  if (!samples_time(table.event.source)) return hardware_sentences(table, split);
  constexpr std::array<std::string_view, 6> kVerdicts = {"Bound by memory latency",
                                                         "Bound by memory bandwidth",
                                                         "Bound by sharing between threads",
                                                         "Bound by page faults",
                                                         "Not bound by memory",
                                                         "Cannot tell whether memory is the limit"};
  std::string text = fmt::format("{}: ", kVerdicts.at(static_cast<size_t>(split.bottleneck)));
  if (split.bottleneck == Bottleneck::kPageFaults) {
    text += fmt::format("they take {} of the CPU time, and {} is spent waiting for memory.",
                        about(split.faults), about(split.waiting));
  } else {
    text += fmt::format("{} of the CPU time is spent waiting for memory", about(split.waiting));
    text += split.faults >= kMentionedShare
                ? fmt::format(", and {} on page faults.", about(split.faults))
                : ".";
  }
  if (split.unjudged >= kMentionedShare) {
    text += fmt::format(" For {} there is no evidence either way.", about(split.unjudged));
  }
  if (split.kernel >= 4 * kMentionedShare) {
    text += fmt::format(" The kernel takes {}{}.", about(split.kernel),
                        table.lacks_faults ? ", which may include page faults" : " for other work");
  }
  if (functions != nullptr && split.bottleneck >= Bottleneck::kNotMemory) {
    text += busiest_functions(*functions);
  }
  return text;
}

std::string_view level_name(analysis::CacheLevel level) {
  constexpr std::array<std::string_view, 4> kNames = {"L1", "L2", "L3", "memory"};
  return kNames.at(static_cast<size_t>(level));
}

std::string use_sentence(const analysis::ObjectUse& use) {
  if (use.is_contended) return "lines that threads fight over, which `memprof c2c` shows.";
  if (use.is_held_up)
    return "its stores hit, but queue behind other stores of their loop that miss.";
  std::string text(pattern_phrase(use.pattern));
  if (use.pattern == AccessPattern::kStrided) text += fmt::format(" of {} bytes", use.stride);
  if (use.footprint && use.pattern != AccessPattern::kFixed) {
    text += fmt::format(" over about {}, {}", format_bytes(*use.footprint),
                        use.level == analysis::CacheLevel::kMemory
                            ? "beyond the caches"
                            : fmt::format("within {}", level_name(use.level)));
    const bool on_huge_pages = use.huge_page_share.value_or(0) >= 0.5;
    if (on_huge_pages) {
      text += ", on huge pages";
    } else if (*use.footprint > use.tlb_reach) {
      text += fmt::format(
          "{} the TLB's {}{}", use.level == analysis::CacheLevel::kMemory ? " and" : " but beyond",
          format_bytes(use.tlb_reach), use.huge_page_share ? ", on small pages" : "");
    }
    if (use.bytes_of_a_line) {
      text += fmt::format("; uses {} of a line's {} bytes", *use.bytes_of_a_line, use.line_bytes);
    }
  }
  if (use.straddling_share >= kMentionedShare) {
    text += fmt::format("; {} of its time is at accesses that straddle two lines",
                        about(use.straddling_share));
  }
  return text + ".";
}

}  // namespace memprof::render
