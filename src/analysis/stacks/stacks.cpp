#include "analysis/stacks/stacks.h"

#include <algorithm>
#include <map>
#include <tuple>

#include <fmt/format.h>

#include "base/error.h"
#include "base/parallel.h"
#include "query/keys/sample_ids.h"
#include "query/keys/scan.h"
#include "query/table/grouping.h"

namespace memprof::analysis {
namespace {

/// A stack as ids: these, then one for each key, then the callers from the innermost.
enum StackSlot : uint8_t {
  kEventSlot,
  kFieldSlot,
  kObjectSlot,
  kLineSlot,
  kFunctionSlot,
  kKeySlot
};
using StackIds = std::vector<query::LabelId>;

struct StackSums {
  uint64_t samples = 0;
  uint64_t cost = 0;
};
using StackTally = tsl::robin_map<StackIds, StackSums, query::IdsHash>;

void tally_stacks(query::View& view, const query::Keys& keys, StackTally& tally) {
  std::vector columns(keys.size(), std::vector<query::LabelId>(view.size()));
  for (size_t k = 0; k < keys.size(); ++k) keys[k]->ids(view, columns[k]);
  StackIds ids;
  for (size_t i = 0; i < view.size(); ++i) {
    if (view.event_of(i).role != Event::Role::kCost) continue;
    ids = {view.batch()[Column::kEvent][i], query::field_id(view, i), query::object_id(view, i),
           query::source_line_id(view, i), query::function_id(view, i)};
    for (const auto& column : columns) ids.push_back(column[i]);
    // A call may be the last instruction of its function.
    for (const uint64_t caller : view.callers_of(i)) {
      ids.push_back(query::function_id_at(view, i, caller - 1));
    }
    StackSums& sums = tally[ids];
    ++sums.samples;
    sums.cost += view.costs()[i];
  }
}

class StackBuilder {
 public:
  explicit StackBuilder(query::Keys keys) { result_.keys = std::move(keys); }

  void add(const profile::Profile& profile, const query::Filter& filter) {
    const Run& run = profile.run();
    result_.duration_ns += run.end_ns - std::min(run.start_ns, run.end_ns);
    std::vector<size_t> events;
    events.reserve(run.events.size());
    for (const Event& event : run.events) events.push_back(index_of(event));

    const ColumnSet columns = query::columns_of(result_.keys) | profile::kEvidenceColumns |
                              profile::kCostColumns | ColumnSet{Column::kDepth};
    std::vector<StackTally> tallies(worker_count());
    query::scan(profile, filter, columns, tallies.size(), [&](size_t worker, query::View& view) {
      tally_stacks(view, result_.keys, tallies[worker]);
    });
    for (const StackTally& tally : tallies) {
      for (const auto& [ids, sums] : tally) {
        Stack& stack = result_.stacks.emplace_back(named(profile, ids));
        stack.event = events[ids[kEventSlot]];
        stack.samples = sums.samples;
        stack.cost = sums.cost;
      }
    }
  }

  /// Sorts, so that the result does not depend on the workers.
  Stacks finish() {
    std::vector<uint32_t> ranks(frames_.size());
    for (const auto& [frame, number] : frames_) {
      ranks[number] = static_cast<uint32_t>(result_.frames.size());
      result_.frames.push_back(std::make_from_tuple<Frame>(frame));
    }
    std::vector<Stack> all = std::exchange(result_.stacks, {});
    for (Stack& stack : all) {
      for (uint32_t& frame : stack.frames) frame = ranks[frame];
    }
    const auto identity = [](const Stack& one) {
      return std::tie(one.event, one.frames, one.labels);
    };
    std::ranges::sort(all, {}, identity);
    for (Stack& stack : all) {
      if (result_.stacks.empty() || identity(result_.stacks.back()) != identity(stack)) {
        result_.stacks.push_back(std::move(stack));
      } else {
        result_.stacks.back().samples += stack.samples;
        result_.stacks.back().cost += stack.cost;
      }
    }
    return std::move(result_);
  }

 private:
  size_t index_of(const Event& event) {
    std::vector<Event>& events = result_.events;
    const auto same = [&](const Event& known) { return query::share_a_table(known, event); };
    const size_t index = std::ranges::find_if(events, same) - events.begin();
    if (index == events.size() && event.role == Event::Role::kCost) events.push_back(event);
    return index;
  }

  Stack named(const profile::Profile& profile, const StackIds& ids) {
    Stack stack;
    const auto push = [&](std::string function, const std::string& file = {}, uint32_t line = 0) {
      const auto number = static_cast<uint32_t>(frames_.size());
      stack.frames.push_back(
          frames_.try_emplace({std::move(function), file, line}, number).first->second);
    };
    const query::Keys& keys = result_.keys;
    for (size_t k = 0; k < keys.size(); ++k) {
      stack.labels.push_back(keys[k]->label(profile, ids[kKeySlot + k]));
    }
    for (size_t slot = ids.size(); slot > kKeySlot + keys.size(); --slot) {
      push(query::name_label(profile, ids[slot - 1]));
    }
    const std::string function = query::name_label(profile, ids[kFunctionSlot]);
    if (const query::LabelId line = ids[kLineSlot];
        query::kind_of(line) == query::NameKind::kLine) {
      const auto& frames =
          profile.names().modules[query::high_of(line)].points[query::low_of(line)].frames;
      for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
        push(frame == frames.rbegin() ? function : frame->function, frame->file, frame->line);
      }
    } else {
      push(function);
    }
    if (const std::string object = query::name_label(profile, ids[kObjectSlot]);
        query::names_data(object)) {
      push("[data] " + object);
    }
    if (query::kind_of(ids[kFieldSlot]) == query::NameKind::kField) {
      push("[field] " + query::name_label(profile, ids[kFieldSlot]));
    }
    return stack;
  }

  Stacks result_;
  std::map<std::tuple<std::string, std::string, uint32_t>, uint32_t> frames_;
};

}  // namespace

Stacks build_stacks(std::span<const profile::Profile> profiles, const query::Filter& filter,
                    query::Keys keys) {
  StackBuilder builder(std::move(keys));
  for (const profile::Profile& profile : profiles) builder.add(profile, filter);
  return builder.finish();
}

void keep_events(Stacks& stacks, std::string_view pattern) {
  std::vector<Event> kept;
  std::vector<std::string_view> names;
  std::vector<size_t> indices;
  for (const Event& event : stacks.events) {
    const bool wanted = event.name == pattern || query::matches_glob(pattern, event.name);
    names.push_back(event.name);
    indices.push_back(wanted ? kept.size() : SIZE_MAX);
    if (wanted) kept.push_back(event);
  }
  if (kept.empty()) {
    fail_usage("no event matches '{}'; choose from {}", pattern, fmt::join(names, " and "));
  }
  for (Stack& stack : stacks.stacks) stack.event = indices[stack.event];
  std::erase_if(stacks.stacks, [](const Stack& stack) { return stack.event == SIZE_MAX; });
  stacks.events = std::move(kept);
}

}  // namespace memprof::analysis
