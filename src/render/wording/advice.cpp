#include "render/wording/advice.h"

#include <cmath>
#include <set>

#include <fmt/format.h>

#include "base/share.h"
#include "base/text.h"
#include "model/remedies.h"
#include "render/wording/numbers.h"
#include "render/wording/sharing.h"
#include "render/wording/snippets.h"

namespace memprof::render {
namespace {

using analysis::Advice;
using analysis::AdviceKind;
using analysis::Storage;

std::string place_text(const std::string& file, uint32_t line) {
  return fmt::format("{}:{}", base_name(file), line);
}

/// " at list.c:12", or as much as is known of where the blocks are allocated.
std::string site_phrase(const Storage& storage) {
  if (!storage.site.file.empty()) return " at " + place_text(storage.site.file, storage.site.line);
  return storage.site.function.empty() ? "" : " in " + storage.site.function;
}

std::string used_fields(const analysis::Layout& layout) {
  constexpr size_t kMostNamed = 6;
  std::set<size_t> members;
  for (const analysis::StructVisit::Use& use : layout.usage.visits.front().uses)
    members.insert(use.member);
  std::vector<std::string_view> names;
  for (const size_t member : members) {
    if (names.size() < kMostNamed) names.push_back(layout.fields[member].name);
  }
  return fmt::format("{}{}", fmt::join(names, ", "), members.size() > names.size() ? ", ..." : "");
}

/// Words the evidence of each kind.
struct EvidenceWriter {
  const Advice& advice;

  std::string operator()(std::monostate /*none*/) const { return ""; }

  std::string operator()(const analysis::Contention& contention) const {
    std::set<uint32_t> threads;
    for (const analysis::LineUse& use : contention.line.uses) threads.insert(use.tid);
    return fmt::format("{} fight over {}, {}.", counted(threads.size(), "thread"),
                       counted(contention.lines, "cache line"),
                       contention.remedy.separates() ? "although they use different bytes"
                                                     : "in which they use the same bytes");
  }

  std::string operator()(const analysis::Refaults& refaults) const {
    return fmt::format(
        "Its {}, {} in all, take pages that earlier ones gave back; faulting those in again takes "
        "{:.0f}% of the CPU time.",
        counted(advice.storage.blocks, "block"), format_bytes(advice.storage.bytes),
        100 * refaults.share);
  }

  std::string operator()(const analysis::Scatter& scatter) const {
    return fmt::format(
        "Its {}, {} in all, lie scattered over {}{}.",
        counted(advice.storage.blocks, "small block"), format_bytes(advice.storage.bytes),
        format_bytes(scatter.span_bytes),
        scatter.is_in_order ? ", and are walked in the order of their allocation" : "");
  }

  std::string operator()(const analysis::Strides& strides) const {
    return fmt::format("The loop uses {} and then skips {} bytes{}.",
                       counted(strides.used_bytes, "byte"), format_count(std::abs(strides.bytes)),
                       advice.kind == AdviceKind::kWalkOrder
                           ? ", and comes back for the rest of each cache line only in a later pass"
                           : "");
  }

  std::string operator()(const analysis::Relayout& relayout) const {
    const auto& [layout, order] = relayout;
    const std::string lines =
        fmt::format("brings in {:.2f} cache lines for each {}, where {:.2f} would do",
                    layout.visit_lines, layout.type.label(), order.visit_lines);
    if (advice.kind == AdviceKind::kShrink) {
      return fmt::format("Holes make it {} bytes in place of {}; the loop {}.", layout.size,
                         order.size, lines);
    }
    if (advice.kind == AdviceKind::kReorder)
      return fmt::format("The loop uses {} together, and so {}.", used_fields(layout), lines);
    return fmt::format("The loop uses only {}, {} of {} bytes, and {}.", used_fields(layout),
                       order.size, layout.size, lines);
  }

  std::string operator()(const analysis::LateMisses& misses) const {
    return fmt::format(
        "Its addresses do not wait for one another, but with the loop's other work and branches "
        "the core has only about {:.0f} of these misses under way at once.",
        misses.in_flight);
  }

  std::string operator()(const analysis::TlbMisses& misses) const {
    return fmt::format("Its accesses jump about over {} of small pages, and the TLB covers {}.",
                       format_bytes(misses.span_bytes), format_bytes(misses.reach_bytes));
  }

  std::string operator()(const analysis::ObjectLocality& locality) const {
    return fmt::format("{} of the cost of its loads is for those that another NUMA node served.",
                       percent(locality.remote_cost, locality.remote_cost + locality.local_cost));
  }
};

std::string huge_page_change(const Storage& storage) {
  const std::string by_malloc =
      fmt::format("run with GLIBC_TUNABLES={} (glibc 2.35 or later)", kHugePageTunables);
  if (storage.most_bytes >= kHugePageBytes) {
    return fmt::format(
        "Ask for huge pages with madvise(MADV_HUGEPAGE), {} before it is first written.{}",
        storage.has_blocks() ? "after it is allocated" + site_phrase(storage) + " and"
                             : "at the program's start,",
        storage.kind == Storage::Kind::kHeap
            ? fmt::format(" Or, for all of the heap, {}.", by_malloc)
            : "");
  }
  if (storage.kind == Storage::Kind::kHeap)
    return fmt::format("Put the heap on huge pages: {}.", by_malloc);
  return "Map it in pieces of 2 MiB or more, and ask for huge pages with madvise(MADV_HUGEPAGE). "
         "Or set /sys/kernel/mm/transparent_hugepage/enabled to always.";
}

std::string reuse_change(const Storage& storage) {
  const std::string by_malloc = fmt::format("run with GLIBC_TUNABLES={}", kKeepingTunables);
  if (storage.kind == Storage::Kind::kHeap && storage.most_bytes < kLeastKeptBytes)
    return fmt::format("Have malloc keep the memory that is freed: {}.", by_malloc);
  return fmt::format(
      "Keep the memory that is allocated{}, and use it again.{}", site_phrase(storage),
      storage.kind == Storage::Kind::kHeap ? fmt::format(" Or, for all of the heap, {}.", by_malloc)
                                           : "");
}

std::string walk_change(const analysis::Strides& strides) {
  const std::string loops =
      strides.outer_loop
          ? fmt::format("the loops at {} and {}",
                        place_text(strides.outer_loop->file, strides.outer_loop->line),
                        strides.inner_loop->line)
          : "the loops";
  return fmt::format(
      "Swap {}, so that the inner one walks along memory. If another array would then be crossed, "
      "or the order matters, work in tiles of about 32 by 32.",
      loops);
}

std::string change_sentences(const Advice& advice) {
  const Storage& storage = advice.storage;
  if (const auto* contention = std::get_if<analysis::Contention>(&advice.evidence)) {
    return remedy_sentences(contention->line, contention->remedy, contention->line_bytes);
  }
  const auto* relayout = std::get_if<analysis::Relayout>(&advice.evidence);
  switch (advice.kind) {
    case AdviceKind::kPad:
      return fmt::format("Give each block that is allocated{} cache lines of its own.",
                         site_phrase(storage));
    case AdviceKind::kReuse:
      return reuse_change(storage);
    case AdviceKind::kWalkOrder:
      return walk_change(std::get<analysis::Strides>(advice.evidence));
    case AdviceKind::kPool:
      return fmt::format(
          "Take the blocks that are allocated{} from a pool of their own, so that they lie side by "
          "side.",
          site_phrase(storage));
    case AdviceKind::kReorder:
    case AdviceKind::kShrink:
      return fmt::format("Put the fields of {} in this order.", relayout->layout.type.label());
    case AdviceKind::kSplit:
      return relayout != nullptr ? fmt::format(
                                       "Split {} into the fields that are used here and the rest, "
                                       "or give each field an array of its own.",
                                       relayout->layout.type.label())
                                 : "Keep the values that the loop uses in an array of their own.";
    case AdviceKind::kPrefetch:
      return fmt::format(
          "At the top of the loop, prefetch what it will need {} turns later. Take care that the "
          "look-ahead stays within its array.",
          std::get<analysis::LateMisses>(advice.evidence).distance);
    case AdviceKind::kHugePages:
      return huge_page_change(storage);
    default:
      return "Have each thread write its own part first, which puts those pages on its node, and "
             "keep the threads where they are. If all threads use all of it, run with numactl "
             "--interleave=all.";
  }
}

}  // namespace

std::string AdviceText::whole_change() const {
  return code.empty() ? change : fmt::format("{}\n{}", change, fmt::join(code, "\n"));
}

AdviceText advice_text(const Advice& advice, const SourceLookup& source) {
  std::string subject = advice.variable.label();
  if (!advice.line.is_blank()) {
    subject += (advice.line.kind() == query::Parts::Kind::kLine ? ", used at " : ", used in ") +
               advice.line.label();
  }
  return {subject, std::visit(EvidenceWriter{advice}, advice.evidence), change_sentences(advice),
          advice_snippet(advice, source)};
}

std::string gain_phrase(const Advice& advice, const query::Table& table) {
  return fmt::format("up to {:.0f}% of the {}", std::ceil(100 * advice.at_most),
                     samples_time(table.event.source) ? "CPU time" : "cost of loads");
}

std::string why_no_advice(const analysis::Advising& advising, const query::Report& report) {
  if (!advising.table)
    return "No advice: this recording does not tell what waits. Make one with `memprof record`.";
  if (advising.split.has_few_samples) return "No advice: record a longer run.";
  if (advising.split.bottleneck == analysis::Bottleneck::kNotMemory) {
    return "No advice: no change to how it uses memory would make this program much faster.";
  }
  if (!samples_time(report.tables[*advising.table].event.source)) {
    return "No advice on sharing or NUMA. For the other kinds, use memprof record without -e or "
           "-t.";
  }
  return fmt::format(
      "No advice: none of the changes that memprof knows could save {:.0f}% here. `memprof report` "
      "shows what waits, and why.",
      100 * analysis::kLeastAdvisedGain);
}

}  // namespace memprof::render
