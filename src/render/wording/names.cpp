#include "render/wording/names.h"

#include <vector>

#include <fmt/format.h>

namespace memprof::render {

std::string code_text(const query::Identity& line, const query::Identity& function) {
  return line == function ? line.label() : line.label() + " in " + function.label();
}

std::string frame_text(const analysis::StackFrame& frame) {
  using enum analysis::StackFrame::Role;
  if (frame.role == kCode) return frame.identity.label();
  return (frame.role == kData ? "[data] " : "[field] ") + frame.identity.label();
}

std::string subject_text(const gate::Subject& subject) {
  std::vector<std::string> pieces = labels_of(subject.row);
  for (const auto& [key, pattern] : subject.conditions) {
    pieces.push_back(fmt::format("{}={}", key->name, pattern));
  }
  if (pieces.empty()) return subject.is_all_rows ? "[all accesses]" : "[whole program]";
  return fmt::format("{}", fmt::join(pieces, ", "));
}

}  // namespace memprof::render
