#include "render/wording/change.h"

#include <cmath>

#include <fmt/core.h>

#include "render/wording/notes.h"
#include "render/wording/numbers.h"

namespace memprof::render {
namespace {

using analysis::Change;
using analysis::Comparison;

std::string signed_cost(double cost, std::string_view unit) {
  return (cost < 0 ? "-" : "+") + format_cost(std::abs(cost), unit);
}

}  // namespace

std::vector<std::string> diff_header(const Comparison& comparison) {
  const auto describe = [](std::string_view when, const Comparison::Side& side) {
    return fmt::format("{} {} ({}, {}).", when, side.name, source_name(side.source),
                       side.runs == 1 ? "1 run" : fmt::format("mean of {} runs", side.runs));
  };
  std::vector<std::string> lines = {describe("Before:", comparison.before),
                                    describe("After:", comparison.after)};
  for (const std::string& warning : warning_sentences(comparison))
    lines.push_back("Warning: " + warning + ".");
  return lines;
}

std::string change_text(const Change& change) {
  if (change.presence == Change::Presence::kWent) return "gone";
  if (change.before > 0) return signed_percent(change.after / change.before - 1);
  return change.after > 0 ? "new" : "";
}

std::string interval_text(const Change& change, std::string_view unit) {
  if (change.growth)
    return signed_percent(change.growth->low) + " to " + signed_percent(change.growth->high);
  return signed_cost(change.difference.low, unit) + " to " +
         signed_cost(change.difference.high, unit);
}

std::string why_not_significant(const Change& change, size_t among) {
  if (change.significant) return "";
  if (change.may_be_core_move) return "could be the move between kinds of core";
  const analysis::Interval& interval = change.growth ? *change.growth : change.difference;
  if (interval.low <= 0 && interval.high >= 0) return "within the noise";
  return fmt::format("could be chance, among {} rows", among);
}

}  // namespace memprof::render
