#include "naming/wrapped_sites.h"

#include <algorithm>

namespace memprof::naming {
namespace {

bool move_to_caller(const Names& names, const AllocationWrappers& wrappers, Site& site) {
  bool has_passed_site = false;
  for (size_t depth = 0; depth < site.stack.size() && site.stack[depth] < names.calls.size();
       ++depth) {
    const StackCall& call = names.calls[site.stack[depth]];
    for (const Frame& frame : call.frames) {
      has_passed_site |= frame == site.frame;
      if (!has_passed_site || wrappers.hides(frame) || is_runtime_library(call.module)) continue;
      const auto module = std::ranges::find(names.modules, call.module,
                                            [](const Module& one) { return one.file.path; });
      site.frame = frame;
      site.module =
          module != names.modules.end() ? module->file : FileIdentity{.path = call.module};
      site.definition = {};
      // The totals were of all the wrapper's callers, and a variable inside it tells none apart.
      site.blocks = site.bytes = 0;
      if (site.variable_calls != 0 && site.variable_calls <= depth) site.variable = 0;
      return true;
    }
  }
  return false;
}

}  // namespace

size_t see_through_wrappers(Names& names, const AllocationWrappers& wrappers) {
  const AllocationWrappers usual({});
  size_t stuck = 0;
  for (Site& site : names.sites) {
    const bool has_stack = site.kind == Site::Kind::kHeap || site.kind == Site::Kind::kMapping;
    if (!has_stack || !wrappers.hides(site.frame) || usual.hides(site.frame)) continue;
    if (!move_to_caller(names, wrappers, site)) ++stuck;
  }
  return stuck;
}

}  // namespace memprof::naming
