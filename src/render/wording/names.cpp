#include "render/wording/names.h"

#include <vector>

#include <fmt/format.h>

#include "base/text.h"

namespace memprof::render {

std::string code_text(const query::Identity& line, const query::Identity& function) {
  return line == function ? line.label() : line.label() + " in " + function.label();
}

std::string call_text(const query::CallFrame& frame) {
  const std::string name = frame.function.label();
  if (frame.file.empty()) return frame.is_inlined ? name + " (inlined)" : name;
  return fmt::format("{} ({}:{}{})", name, base_name(frame.file), frame.line,
                     frame.is_inlined ? ", inlined" : "");
}

std::string frame_text(const analysis::StackFrame& frame) {
  using enum analysis::StackFrame::Role;
  if (frame.role == kCode) return frame.identity.label();
  return (frame.role == kData ? "[data] " : "[field] ") + frame.identity.label();
}

std::string subject_text(const gate::Subject& subject) {
  std::vector<std::string> pieces = labels_of(subject.row);
  for (const query::Condition& condition : subject.conditions) pieces.push_back(condition.text());
  const bool names_region = std::ranges::count(subject.conditions, &query::key_named("region"),
                                               &query::Condition::key) != 0 &&
                            subject.conditions.size() == 1;
  if (names_region && !subject.region.empty()) return subject.region;
  if (pieces.empty())
    pieces.emplace_back(subject.is_all_rows ? "[all accesses]" : "[whole program]");
  return fmt::format("{}{}", subject.region.empty() ? "" : subject.region + ": ",
                     fmt::join(pieces, ", "));
}

}  // namespace memprof::render
