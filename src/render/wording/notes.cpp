#include "render/wording/notes.h"

#include <map>
#include <variant>

#include <fmt/format.h>

#include "base/hash.h"
#include "base/text.h"
#include "render/wording/unnamed_code.h"

namespace memprof::render {
namespace {

std::vector<std::string> word_note(const std::string& recorded) {
  return {recorded};
}

std::vector<std::string> word_note(const query::UnnamedCode& code) {
  return {unnamed_code_sentence(code)};
}

std::vector<std::string> word_note(const query::UnfollowedBlocks& blocks) {
  return {format_count(blocks.count) +
          " small, short-lived blocks were only counted, so their samples are under [heap] or "
          "another mapping; record --every-block names them, and slows the program more"};
}

/// Keys that have one remedy share a sentence.
std::vector<std::string> word_note(const query::UnmeasuredKeys& note) {
  std::map<std::string_view, std::vector<std::string_view>> names_by_remedy;
  for (const query::Key* key : note.keys) {
    names_by_remedy[how_to_measure(key->needs, note.event)].push_back(key->name);
  }
  std::vector<std::string> sentences;
  sentences.reserve(names_by_remedy.size());
  for (const auto& [remedy, names] : names_by_remedy) {
    sentences.push_back(fmt::format("{} {} N/A{}: {}", fmt::join(names, ", "),
                                    names.size() == 1 ? "is" : "are",
                                    note.names_event ? " for " + note.event.name : "", remedy));
  }
  return sentences;
}

template <class Value>
std::string word_difference(std::string_view what, const Value& before, const Value& after) {
  return fmt::format("the {} was {} and is now {}, which changes costs by itself", what, before,
                     after);
}

std::string word_caveat(const analysis::OtherSource& source) {
  return word_difference("source", source_name(source.before), source_name(source.after));
}

std::string word_caveat(const analysis::OtherCpu& cpu) {
  return word_difference("CPU", cpu.before, cpu.after);
}

std::string word_caveat(const analysis::OtherThreshold& threshold) {
  return word_difference("latency threshold", threshold.before, threshold.after);
}

std::string word_caveat(const analysis::OtherCores& cores) {
  return word_difference("share of the time on small cores", format_percent(cores.before),
                         format_percent(cores.after)) +
         "; keep both to one kind of core with taskset";
}

std::string word_caveat(const analysis::EventLeftOut& lone) {
  return fmt::format("only {} has {}, so it is left out", lone.side, lone.event);
}

std::string word_caveat(const analysis::RegionLeftOut& lone) {
  return fmt::format("only {} has {}, so it is not judged", lone.side, lone.region);
}

std::string word_caveat(const analysis::AgainstTheClock& clock) {
  return fmt::format(
      "every run lasts {}, as if it stopped by the clock, so a slower build would only do less; "
      "state its work with --work REGEX, or with annotate.h",
      format_duration(static_cast<double>(clock.deadline_ns)));
}

std::string word_caveat(const analysis::WorkUnknown& unknown) {
  return fmt::format(
      "{} does not know its amount of work, so whole runs are compared; make it again with the "
      "same options",
      unknown.side);
}

std::string word_caveat(const analysis::AddressKey& address) {
  return fmt::format("{} is an address, which changes from run to run; compare by object or field",
                     address.key->name);
}

}  // namespace

std::string_view how_to_measure(query::Key::Needs needs, const Event& event) {
  using Needs = query::Key::Needs;
  switch (needs) {
    case Needs::kAddress:
      if (event.source == Source::kIbs)
        return "IBS has data addresses only from Linux 6.1 on; record with --source timer";
      return samples_time(event.source)
                 ? "this recording's timer found no data addresses; --source faults shows first "
                   "touches"
                 : "this event has no data addresses; record with memprof record, or perf mem "
                   "record";
    case Needs::kLatency:
    case Needs::kLevel:
      return query::how_to_measure_latency(event.source);
    case Needs::kDataSource:
    case Needs::kOperation:
    case Needs::kInstructionLatency:
      return query::how_to_measure_in_hardware(event.source);
    case Needs::kPhysicalAddress:
      return "memprof record --phys-data keeps that, with PEBS, IBS or SPE";
    case Needs::kCallers:
      return "memprof record -g keeps callers";
    case Needs::kSkid:
      return "memprof record --skid keeps that, with PEBS or IBS";
    case Needs::kCpu:
      return "memprof record keeps CPUs, and so does perf record --sample-cpu";
    case Needs::kPattern:
      return "patterns come from the probe, or from the addresses of a timer's samples";
    case Needs::kNothing:
      break;
  }
  return "the recording does not say";
}

std::vector<std::string> note_sentences(const query::Report& report) {
  std::vector<std::string> sentences;
  HashSet<std::string> said;
  for (const query::Note& note : report.notes) {
    for (std::string& sentence : std::visit([](const auto& one) { return word_note(one); }, note)) {
      if (said.insert(sentence).second) sentences.push_back(std::move(sentence));
    }
  }
  return sentences;
}

std::vector<std::string> warning_sentences(const analysis::Comparison& comparison) {
  std::vector<std::string> sentences;
  sentences.reserve(comparison.warnings.size());
  for (const analysis::Caveat& caveat : comparison.warnings) {
    sentences.push_back(std::visit([](const auto& one) { return word_caveat(one); }, caveat));
  }
  return sentences;
}

std::vector<std::string> note_sentences(const analysis::Comparison& comparison) {
  if (!comparison.has_sampling_noise_only) return {};
  return {
      "With one run on each side, the intervals hold sampling noise only. Runs of one program "
      "often differ by more: memprof check measures that too."};
}

}  // namespace memprof::render
