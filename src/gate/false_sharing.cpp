#include <algorithm>

#include "gate/trial.h"

namespace memprof::gate {
namespace {

using analysis::ContendedLine;
using analysis::Sharing;

template <class Test>
double share_on(const Sharing& run, const Test& counts) {
  double share = 0;
  for (const ContendedLine& line : run.lines) share += counts(line.verdict) ? line.share : 0;
  return share;
}

void blame_line(const ContendedLine& line, Finding& finding) {
  finding.subject.row = {line.object};
  finding.object = line.object;
  const auto use = std::ranges::max_element(line.uses, {}, &analysis::LineUse::cost);
  if (use == line.uses.end()) return;
  finding.field = use->field;
  finding.line = use->source_line;
}

}  // namespace

Finding judge_sharing(const Budget& budget, std::span<const Sharing> runs) {
  Finding finding = {.rule = "no_false_sharing", .place = budget.sharing_place};
  const auto matters = [&](double share) { return share > 0 && share >= budget.ignore_below; };
  size_t voters = 0;
  size_t found = 0;
  size_t doubtful = 0;
  double shares = 0;
  const ContendedLine* worst = nullptr;
  for (const Sharing& run : runs) {
    if (!run.conclusive()) {
      finding.detail = run;
      continue;
    }
    ++voters;
    const double share = share_on(run, analysis::has_false_sharing);
    const double unclear =
        share_on(run, [](auto verdict) { return verdict == analysis::SharingVerdict::kUnclear; });
    shares += share;
    found += matters(share) ? 1 : 0;
    doubtful += matters(share + unclear) ? 1 : 0;
    for (const ContendedLine& line : run.lines) {
      if (has_false_sharing(line.verdict) && (worst == nullptr || line.share > worst->share))
        worst = &line;
    }
  }
  if (voters == 0) {
    finding.outcome = Outcome::kUnjudged;
  } else if (2 * found <= voters &&
             (2 * voters <= runs.size() || 10 * found > voters || 4 * doubtful > voters)) {
    // Threads that seldom ran at once hide their sharing, so a pass needs most runs to tell.
    finding.outcome = Outcome::kOpen;
    finding.detail = SplitVote{runs.size(), voters, found, doubtful - found};
  } else {
    finding.measure = Finding::Measure::kShare;
    finding.value = shares / static_cast<double>(voters);
    finding.limit = budget.ignore_below;
    finding.detail = {};
    if (2 * found > voters) {
      finding.outcome = Outcome::kFail;
      finding.detail = LineToCure{*worst, runs.front().line_bytes};
      blame_line(*worst, finding);
    }
  }
  return finding;
}

}  // namespace memprof::gate
