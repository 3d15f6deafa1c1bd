#include "render/views/experiments.h"

#include <fmt/format.h>

#include "base/text.h"
#include "render/wording/advice.h"
#include "render/wording/numbers.h"
#include "render/wording/waiting.h"

namespace memprof::render {
namespace {

using gate::ExperimentResult;
using gate::Speed;
using Status = ExperimentResult::Status;

std::string_view experiment_kind(const gate::Experiment& experiment) {
  return experiment.advice ? advice_name(experiment.advice->kind) : "allocator";
}

std::string experiment_subject(const gate::Experiment& experiment) {
  if (!experiment.advice) return experiment.allocator;
  return experiment.treatment.tunables.empty() ? experiment.advice->variable.label()
                                               : "the whole heap";
}

std::string experiment_title(const gate::Experiment& experiment) {
  const std::string subject = experiment_subject(experiment);
  return fmt::format("{}{}{}", experiment_kind(experiment),
                     subject.empty()     ? ""
                     : experiment.advice ? " for "
                                         : " ",
                     subject);
}

std::string why_unsuitable(const analysis::Advice& advice) {
  if (advice.object.empty()) return "the samples touched no data that it can be applied to";
  if (advice.kind == analysis::AdviceKind::kHugePages)
    return "it needs heap blocks, or a mapping or a global of 2 MiB or more";
  return advice.kind == analysis::AdviceKind::kPool
             ? "it needs blocks from malloc or new, of at most 1 KiB"
             : "it needs blocks from malloc or new";
}

/// Empty if there is nothing to remark on.
std::string experiment_remark(const ExperimentResult& result, bool huge_pages_are_off) {
  const bool wants_huge_pages = result.experiment.advice &&
                                result.experiment.advice->kind == analysis::AdviceKind::kHugePages;
  const auto no_effect = [&](std::string_view why) {
    return fmt::format(
        "It had no effect: {}.",
        wants_huge_pages && huge_pages_are_off
            ? "huge pages are turned off; see /sys/kernel/mm/transparent_hugepage/enabled"
            : why);
  };
  switch (result.status) {
    case Status::kOtherExitStatus: {
      const TimedRun& run = result.runs.back();
      return fmt::format("It failed: the program ended with status {}, and without it with {}{}.",
                         run.exit_status, result.plain_runs.back().exit_status,
                         run.last_error.empty() ? "" : fmt::format(" ({})", run.last_error));
    }
    case Status::kTimedOut:
      return "It failed: the program took over 20 times as long, and was killed.";
    case Status::kUnsuitable:
      return fmt::format("It was not tried: {}.", why_unsuitable(*result.experiment.advice));
    case Status::kNeverMatched:
      return no_effect("the program allocated no such block this time");
    case Status::kRefused:
      return no_effect(wants_huge_pages
                           ? "the kernel refused madvise"
                           : "no block could be replaced; that takes glibc's malloc, no limit on "
                             "the address space, and for reuse a block that was freed");
    case Status::kSameFaults:
      return no_effect(wants_huge_pages ? "the kernel gave no more huge pages than before; the "
                                          "data may be on them already, or none are free"
                                        : "the program took as many page faults as before");
    case Status::kSameAllocator:
      return no_effect(
          "the library could not be loaded, has no malloc, or the program has its own or is linked "
          "statically");
    case Status::kMeasured:
      break;
  }
  std::string remark = result.output == ExperimentResult::Output::kDifferent
                           ? "The program's output differs with it; check that it is still right. "
                           : "";
  if (result.speed == Speed::kInconclusive)
    remark +=
        "The runs vary too much to tell; try a longer run, a quieter machine, or a larger "
        "--repeat.";
  return std::string(trim(remark));
}

AdviceText lasting_change(const gate::Experiment& experiment, const SourceLookup& source) {
  if (!experiment.advice)
    return {.change = fmt::format("Link the program with {0}, or run it with LD_PRELOAD={0}.",
                                  experiment.treatment.allocator)};
  return experiment.has_treatment() ? advice_text(*experiment.advice, source) : AdviceText();
}

std::string speedup_text(const ExperimentResult& result) {
  return result.speedup ? fmt::format("{:.2f}x", *result.speedup) : "";
}

std::string interval_text(const ExperimentResult& result) {
  return result.interval
             ? fmt::format("{:.2f} to {:.2f}", result.interval->low, result.interval->high)
             : "";
}

void add_measures(Node& node, const ExperimentResult& result, bool huge_pages_are_off) {
  constexpr auto kOutputs = std::to_array<std::string_view>({"same", "different", "varies"});
  const bool is_measured = result.status == Status::kMeasured;
  const auto before_and_after = [&](auto member) {
    return is_measured ? Node{{{"before", gate::mean_of(result.plain_runs, member)},
                               {"after", gate::mean_of(result.runs, member)}}}
                       : Value();
  };
  const std::string_view status = is_measured           ? "measured"
                                  : result.has_failed() ? "failed"
                                                        : "no-effect";
  node.add("speedup", result.speedup)
      .add("interval", result.interval
                           ? Node{{{"low", result.interval->low}, {"high", result.interval->high}}}
                           : Value())
      .add("runs", result.runs.size())
      .add("verdict", speed_name(result.speed))
      .add("status", status)
      .add("remark", text_or_null(experiment_remark(result, huge_pages_are_off)))
      .add("output", is_measured ? kOutputs.at(static_cast<size_t>(result.output)) : Value())
      .add("time_ns", before_and_after(&TimedRun::time_ns))
      .add("peak_bytes", before_and_after(&TimedRun::peak_bytes));
  node.show("times", speedup_text(result))
      .show("range", interval_text(result))
      .show("outcome", is_measured ? speed_name(result.speed) : status);
  node.ink = result.speed == Speed::kFaster                          ? Ink::kGreen
             : result.speed == Speed::kSlower || result.has_failed() ? Ink::kRed
                                                                     : Ink::kPlain;
  if (!is_measured) return;
  const double more_bytes = gate::mean_of(result.runs, &TimedRun::peak_bytes) -
                            gate::mean_of(result.plain_runs, &TimedRun::peak_bytes);
  node.show("memory", (more_bytes < 0 ? "-" : "+") +
                          format_bytes(static_cast<uint64_t>(std::abs(more_bytes))));
}

Node experiment_row(const ExperimentResult& result, const ExperimentsView& view,
                    const SourceLookup& source) {
  const gate::Experiment& experiment = result.experiment;
  Node row = {
      {{"kind", experiment_kind(experiment)},
       {"object",
        text_or_null(experiment.advice ? experiment.advice->object.label() : experiment.allocator)},
       {"variable", text_or_null(experiment.advice ? experiment.advice->variable.label() : "")}}};
  add_measures(row, result, view.huge_pages_are_off);
  return row.add("change", lasting_change(experiment, source).whole_change())
      .show("title", experiment_title(experiment));
}

void say_details(Node& root, const ExperimentsView& view, const SourceLookup& source) {
  for (const ExperimentResult& result : view.results) {
    const std::string remark = experiment_remark(result, view.huge_pages_are_off);
    if (!remark.empty())
      root.say(Paragraph{{fmt::format("{}: {}", experiment_title(result.experiment), remark)}});
    if (result.speed != Speed::kFaster) continue;
    const AdviceText text = lasting_change(result.experiment, source);
    root.say(Headline{fmt::format("To keep the {} of {}:", speedup_text(result),
                                  experiment_title(result.experiment))})
        .say(Paragraph{{text.change}});
    if (!text.code.empty()) root.say(CodeBlock{text.code});
  }
}

std::string closing_sentence(const ExperimentsView& view) {
  if (view.together) {
    std::vector<std::string> titles;
    for (const ExperimentResult* winner : gate::winners(view.results))
      titles.push_back(experiment_title(winner->experiment));
    const std::string remark = experiment_remark(*view.together, false);
    const std::string figures =
        view.together->interval
            ? fmt::format("{} ({}). ", speedup_text(*view.together), interval_text(*view.together))
            : "";
    return std::string(trim(
        fmt::format("The winners together ({}): {}{}", fmt::join(titles, "; "), figures, remark)));
  }
  const auto best = std::ranges::max_element(view.results, {}, [](const ExperimentResult& one) {
    return std::pair(one.speed == Speed::kFaster, one.speedup);
  });
  if (best->speed != Speed::kFaster) return "Nothing was shown to make the program faster.";
  return fmt::format("The winner is {}: {} as fast.", experiment_title(best->experiment),
                     speedup_text(*best));
}

}  // namespace

std::string experiments_opening(const analysis::Consultation& consultation, bool is_idle) {
  const auto& [report, uses, advising] = consultation;
  std::string text =
      advising.table
          ? bottleneck_sentences(report.tables[*advising.table], advising.split, nullptr) + " "
          : "";
  if (!is_idle) return std::string(trim(text));
  text += advising.items.empty() ? why_no_advice(advising, report)
                                 : fmt::format(
                                       "Its best advice, {}, takes an edit; `memprof record` and "
                                       "`memprof advise` show it.",
                                       advice_name(advising.items.front().kind));
  return text + " There is nothing to try, unless you name it with --remedy or --allocator.";
}

Result experiments_result(const ExperimentsView& view, const SourceLookup& source) {
  using enum List::Column::Kind;
  constexpr size_t kExperimentColumns = 100;
  Result result = versioned_result();
  Node& root = result.root;
  root.add("summary", view.opening).say(Paragraph{{view.opening}});
  List list = list_of(
      view.results, [&](const ExperimentResult& one) { return experiment_row(one, view, source); });
  if (!list.rows.empty()) {
    list.columns = {{"title", "Remedy"},
                    {"times", "Speed-up", kNumber},
                    {"range", "95% interval", kNumber},
                    {"outcome", "Verdict"},
                    {"memory", "Peak memory", kNumber, 1},
                    {"runs", "Runs", kNumber, 2}};
  }
  root.add("trials", std::move(list));
  say_details(root, view, source);
  Node together;
  if (view.together) add_measures(together, *view.together, false);
  root.add("together", view.together ? std::move(together) : Value());
  if (std::ranges::count(view.results, ExperimentResult::Output::kVaries,
                         &ExperimentResult::output) != 0) {
    root.say(
        Paragraph{{"The plain program's output varies from run to run, so it was not compared."}});
  }
  if (!view.results.empty()) root.say(Paragraph{{closing_sentence(view)}, Ink::kBold});
  result.sheet = {{"trials"},
                  {"kind", "object", "variable", "speedup", "interval.low", "interval.high", "runs",
                   "verdict", "status", "remark", "change"}};
  result.default_columns = result.most_columns = kExperimentColumns;
  return result;
}

}  // namespace memprof::render
