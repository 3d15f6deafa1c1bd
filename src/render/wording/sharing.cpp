#include "render/wording/sharing.h"

#include <algorithm>
#include <set>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include "base/text.h"

namespace memprof::render {
namespace {

using analysis::LineUse;
using analysis::Remedy;

std::string shared_data_name(const LineUse& use) {
  if (use.has_member()) return use.field.label();
  // Without a type, the object may be far more than the bytes in question.
  return use.type.empty() ? fmt::format("at offset {} of this line", use.offset)
                          : use.object.label();
}

/// The outermost member on the way to `field` that is not on the way to `other`.
std::string member_apart(const query::Identity& field, const query::Identity& other) {
  query::Parts parts = field.parts();
  const std::string_view others =
      parts.name == other.parts().name ? std::string_view(other.parts().member) : "";
  const auto shared = std::ranges::mismatch(parts.member, others).in1 - parts.member.begin();
  parts.member.resize(std::min(parts.member.size(), parts.member.find('.', shared)));
  return spell(parts, field.qualifiers());
}

std::string separation_sentences(Remedy::Kind kind, const LineUse& low, const LineUse& high,
                                 uint32_t line_bytes) {
  using enum Remedy::Kind;
  const std::string padding =
      low.has_member() ? fmt::format("declare {} alignas({})", low.type.label(), line_bytes)
                       : fmt::format("wrap it in a struct that is alignas({})", line_bytes);
  const std::string object = low.object.label();
  switch (kind) {
    case kPadBlocks:
      return fmt::format(
          "Neighbouring heap blocks from {} share this line. Pad each to {} bytes: {}, or use "
          "aligned_alloc.",
          low.object == high.object ? object : object + " and " + high.object.label(), line_bytes,
          padding);
    case kSeparateObjects:
      return fmt::format("Give {} and {} a line each: declare both alignas({}).", object,
                         high.object.label(), line_bytes);
    case kSeparateBytes:
      return fmt::format(
          "Move the data at offsets {} and {} of this line of {} at least {} bytes apart.",
          low.offset, high.offset, object, line_bytes);
    case kPadElements:
      return fmt::format(
          "Threads use neighbouring elements of {}. Pad each element to {} bytes: {}.", object,
          line_bytes, padding);
    case kPadMemberElements:
      return fmt::format("Threads use neighbouring elements of {}. Pad each element to {} bytes.",
                         shared_data_name(low), line_bytes);
    default:
      return fmt::format("Separate {0} from {1}: declare {1} alignas({2}).",
                         member_apart(low.field, high.field), member_apart(high.field, low.field),
                         line_bytes);
  }
}

std::string contention_sentences(const analysis::ContendedLine& line, const Remedy& remedy) {
  constexpr size_t kMostPlaces = 3;
  std::set<uint32_t> threads;
  std::vector<query::Identity> places;
  for (const LineUse& use : remedy.users) {
    threads.insert(use.tid);
    const query::Identity& place = use.in_lock_library ? use.caller : use.function;
    if (!place.empty() && places.size() < kMostPlaces && std::ranges::count(places, place) == 0)
      places.push_back(place);
  }
  const std::string where = places.empty()
                                ? " (record with -g to see where)"
                                : fmt::format(", in {}", fmt::join(labels_of(places), " and "));
  const std::string data = shared_data_name(remedy.data.front());
  if (remedy.kind == Remedy::Kind::kRelieveLock) {
    return fmt::format(
        "{} threads take the lock {}{}. Take it less often, or split what it guards.",
        threads.size(), data, where);
  }
  return fmt::format(
      "{} threads use the {} {}{}. {}: write it less often, or give each thread its own and "
      "combine them.",
      threads.size(), remedy.kind == Remedy::Kind::kUnshareAtomic ? "atomic" : "data", data, where,
      has_false_sharing(line.verdict) ? "That cost will remain" : "Padding cannot help that");
}

}  // namespace

std::string remedy_sentences(const analysis::ContendedLine& line, const Remedy& remedy,
                             uint32_t line_bytes) {
  if (remedy.kind == Remedy::Kind::kRecordLonger) {
    const auto differ = [](const auto& a, const auto& b) { return a.tid != b.tid; };
    return std::ranges::adjacent_find(line.uses, differ) == line.uses.end()
               ? "Only one thread was seen here, which does not show sharing. It may have moved "
                 "between "
                 "cores, or its partner had no sample; record for longer."
               : "Too few samples show which bytes each thread uses; record for longer.";
  }
  if (!remedy.separates()) return contention_sentences(line, remedy);
  return separation_sentences(remedy.kind, remedy.data.front(), remedy.data.back(), line_bytes);
}

std::string remedy_sentences(const analysis::ContendedLine& line, uint32_t line_bytes) {
  std::string text;
  for (const Remedy& remedy : line.remedies)
    text.append(text.empty() ? "" : " ").append(remedy_sentences(line, remedy, line_bytes));
  return text;
}

std::string summary_sentences(const analysis::Sharing& sharing) {
  using enum analysis::Sharing::Conclusion;
  const std::string samples = format_count(sharing.samples);
  switch (sharing.conclusion) {
    case kContended:
      return fmt::format("{} contended cache line{}, {} with false sharing.", sharing.lines.size(),
                         sharing.lines.size() == 1 ? "" : "s",
                         std::ranges::count_if(sharing.lines, analysis::has_false_sharing,
                                               &analysis::ContendedLine::verdict));
    case kTooFewSamples:
      return fmt::format(
          "Too few samples to tell ({}); record a longer run, or sample more often with -F.",
          samples);
    case kSingleThread:
      return "Only one thread ran, so no cache line was contended.";
    case kCannotTell:
      if (sharing.has_addresses && sharing.goes_by_snoops && !sharing.hitm) {
        return "This recording cannot tell whether threads contend: no sample has a snoop state, "
               "and Zen 3 never gives one. Use memprof record without -e or -t, which adds the "
               "timer.";
      }
      return sharing.has_addresses
                 ? "All threads ran on one CPU, where they cannot contend; record with two or more "
                   "free."
                 : "This recording cannot show contention; that takes sampled loads with their "
                   "addresses, from the pebs, ibs, spe, timer or signal source.";
    case kNoContention:
      break;
  }
  std::string text = fmt::format("No contended cache line in {} samples.", samples);
  if (sharing.source == Source::kSignal)
    text += " The signal source can miss a writer that costs little itself.";
  return text;
}

}  // namespace memprof::render
