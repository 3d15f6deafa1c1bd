#pragma once

#include <span>

#include "model/access_trace.h"
#include "profile/judgements.h"

namespace memprof::analysis {

/// A recording's traces, by instruction.
class Traces {
 public:
  explicit Traces(std::span<const AccessTrace> traces) {
    for (const AccessTrace& trace : traces) {
      const AccessTrace*& known = by_group_[{
          .ip = trace.ip, .pid = trace.pid, .size_class = static_cast<uint8_t>(trace.size_class)}];
      if (known == nullptr || known->executions < trace.executions) known = &trace;
    }
  }

  /// The fullest one of the group's instruction on blocks of its size; null if there is none.
  const AccessTrace* find(const profile::AccessGroup& group) const {
    const auto found =
        by_group_.find({.ip = group.ip, .pid = group.pid, .size_class = group.size_class});
    return found != by_group_.end() ? found->second : nullptr;
  }

 private:
  HashMap<profile::AccessGroup, const AccessTrace*> by_group_;
};

}  // namespace memprof::analysis
