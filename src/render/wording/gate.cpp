#include "render/wording/gate.h"

#include <variant>

#include <fmt/core.h>

#include "analysis/compare/survey.h"
#include "render/wording/notes.h"
#include "render/wording/sharing.h"

namespace memprof::render {
namespace {

std::string word_detail(std::monostate /*none*/) {
  return {};
}

std::string word_detail(gate::Gap gap) {
  using enum gate::Gap;
  switch (gap) {
    case kNoCost:
      return "no sample has a cost; run for longer";
    case kFewLatencies:
      return "too few of its samples have a latency; record with --probe, run for longer, or add "
             "op = 'LOAD*'";
    case kUnjudgedTime:
      return "for too much of its time there is no evidence whether it waits; record with --probe, "
             "or run for longer";
    case kNoBaseline:
      return "growth needs --baseline or --against";
    case kEventMissing:
      return "an event of the baseline was not recorded; record with its options";
    case kWorkUnknown:
      return "the program's work varies from run to run, and only one side knows it; make the "
             "baseline again with the same options";
    case kCoreMove:
      return "the program has moved between big and small cores, which changes its costs; keep "
             "both sides to one kind with taskset";
    case kRunnerChanged:
      return "the runner's memory speed has changed enough to hide a regression; compare in one "
             "job with --against";
  }
  return {};
}

std::string word_detail(const gate::FewSamples& few) {
  return fmt::format("there are {} samples, and it takes {}; give the program more work",
                     few.samples, few.needed);
}

std::string word_detail(const gate::NoMatch& miss) {
  if (!miss.nearest.empty())
    return fmt::format("it matches nothing; did you mean '{}'?", miss.nearest);
  return fmt::format("it matches nothing; see memprof report --sort {}, or add optional = true",
                     analysis::key_list(miss.keys));
}

std::string word_detail(const gate::Unmeasured& lack) {
  using enum gate::Unmeasured::What;
  const std::string_view source = source_name(lack.event.source);
  const std::string remedy(how_to_measure(lack.needs, lack.event));
  if (lack.key != nullptr) {
    return fmt::format("{} is N/A with {}; {}{}", lack.key->name, source, remedy,
                       lack.what == kSortKey ? ". Or judge functions, with --sort sym" : "");
  }
  const std::string_view what = lack.what == kLocks   ? "locks"
                                : lack.what == kNodes ? "which node serves an access"
                                                      : "latencies";
  return fmt::format("{} does not measure {}; {}", source, what, remedy);
}

std::string word_detail(const gate::OtherUnit& units) {
  return fmt::format("the limit is in {}, but {} measures {}; write it in that unit",
                     units.limit_unit, source_name(units.source), units.measured_unit);
}

std::string word_detail(const gate::MissingRows& rows) {
  return fmt::format("{} has no rows by {}; make it again with this --budget", rows.baseline,
                     analysis::key_list(rows.keys));
}

std::string word_detail(const gate::SplitVote& vote) {
  return fmt::format(
      "{} of {} runs could tell: {} with false sharing, and {} with unclear contention; give the "
      "threads free CPUs, and see memprof c2c",
      vote.voters, vote.runs, vote.with_false_sharing, vote.unclear);
}

std::string word_detail(const gate::LineToCure& worst) {
  return remedy_sentences(worst.line, worst.line_bytes);
}

std::string word_detail(const analysis::Sharing& inconclusive) {
  return summary_sentences(inconclusive);
}

}  // namespace

std::string detail_sentence(const gate::Detail& detail) {
  return std::visit([](const auto& one) { return word_detail(one); }, detail);
}

std::vector<std::string> caveat_sentences(const gate::Verdict& verdict) {
  std::vector<std::string> sentences;
  if (verdict.assumed_spread) {
    sentences.push_back(fmt::format(
        "One run on each side cannot show how runs differ, so a spread of {:.0f}% is assumed.",
        100 * *verdict.assumed_spread));
  }
  if (verdict.comparison && !verdict.paired && !verdict.reference_ratio) {
    sentences.emplace_back(
        "Costs are not corrected for the runner's memory speed: that takes a command, and its "
        "reference, on both sides.");
  }
  if (!verdict.idle_growth_place.empty()) {
    sentences.push_back(fmt::format("max_growth ({}) applies only with --baseline or --against.",
                                    verdict.idle_growth_place));
  }
  return sentences;
}

}  // namespace memprof::render
