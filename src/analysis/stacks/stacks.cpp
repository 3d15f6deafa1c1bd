#include "analysis/stacks/stacks.h"

#include <algorithm>
#include <map>
#include <tuple>

#include <fmt/format.h>

#include "base/error.h"
#include "base/parallel.h"
#include "query/keys/call_path.h"
#include "query/keys/sample_ids.h"
#include "query/keys/scan.h"
#include "query/table/grouping.h"

namespace memprof::analysis {
namespace {

/// A stack as ids: these, and then one for each key.
enum StackSlot : uint8_t { kEventSlot, kFieldSlot, kObjectSlot, kPathSlot, kKeySlot };
using StackIds = std::vector<query::LabelId>;

struct StackSums {
  uint64_t samples = 0;
  uint64_t cost = 0;
};
using StackTally = tsl::robin_map<StackIds, StackSums, query::IdsHash>;

void tally_stacks(query::View& view, const query::Keys& keys, StackTally& tally) {
  std::vector columns(keys.size(), std::vector<query::LabelId>(view.size()));
  for (size_t k = 0; k < keys.size(); ++k) keys[k]->ids(view, columns[k]);
  std::vector<query::LabelId> paths(view.size());
  query::path_number_key().ids(view, paths);
  StackIds ids;
  for (size_t i = 0; i < view.size(); ++i) {
    if (view.event_of(i).role != Event::Role::kCost) continue;
    ids = {view.batch()[Column::kEvent][i], query::field_id(view, i), query::object_id(view, i),
           paths[i]};
    for (const auto& column : columns) ids.push_back(column[i]);
    StackSums& sums = tally[ids];
    ++sums.samples;
    sums.cost += view.costs()[i];
  }
}

struct FrameOrder {
  bool operator()(const StackFrame& a, const StackFrame& b) const {
    if (a.role != b.role) return a.role < b.role;
    if (a.identity != b.identity) return query::Identity::shown_before(a.identity, b.identity);
    return std::tie(a.file, a.line) < std::tie(b.file, b.line);
  }
};

bool stack_before(const Stack& a, const Stack& b) {
  const auto order = std::tie(a.event, a.frames) <=> std::tie(b.event, b.frames);
  return std::is_neq(order) ? std::is_lt(order) : query::ShownOrder()(a.identities, b.identities);
}

class StackBuilder {
 public:
  StackBuilder(std::span<const profile::Profile> profiles, query::Keys keys)
      : directory_(profiles) {
    result_.keys = std::move(keys);
  }

  void add(const profile::Profile& profile, const query::Filter& filter) {
    const Run& run = profile.run();
    result_.duration_ns += run.end_ns - std::min(run.start_ns, run.end_ns);
    std::vector<size_t> events;
    events.reserve(run.events.size());
    for (const Event& event : run.events) events.push_back(index_of(event));

    const ColumnSet columns = query::columns_of(result_.keys) | profile::kFieldColumns |
                              profile::kCostColumns | query::kPathColumns;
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
      result_.frames.push_back(frame);
    }
    std::vector<Stack> all = std::exchange(result_.stacks, {});
    for (Stack& stack : all) {
      for (uint32_t& frame : stack.frames) frame = ranks[frame];
    }
    std::ranges::sort(all, stack_before);
    for (Stack& stack : all) {
      if (result_.stacks.empty() || stack_before(result_.stacks.back(), stack)) {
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
    using Role = StackFrame::Role;
    Stack stack;
    const auto push = [&](StackFrame frame) {
      const auto number = static_cast<uint32_t>(frames_.size());
      stack.frames.push_back(frames_.try_emplace(std::move(frame), number).first->second);
    };
    const auto identity_in = [&](size_t slot) { return directory_.of(profile, ids[slot]); };
    const query::Keys& keys = result_.keys;
    for (size_t k = 0; k < keys.size(); ++k) {
      stack.identities.push_back(directory_.of(profile, *keys[k], ids[kKeySlot + k]));
    }
    const auto frames = query::frames_of(directory_, profile, profile.paths()[ids[kPathSlot]]);
    for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
      push({Role::kCode, frame->function, frame->file, frame->line});
    }
    if (query::Identity object = identity_in(kObjectSlot); !object.is_blank()) {
      push({Role::kData, std::move(object)});
    }
    if (query::kind_of(ids[kFieldSlot]) == query::NameKind::kField) {
      push({Role::kField, identity_in(kFieldSlot)});
    }
    return stack;
  }

  query::Directory directory_;
  Stacks result_;
  std::map<StackFrame, uint32_t, FrameOrder> frames_;
};

}  // namespace

Stacks build_stacks(std::span<const profile::Profile> profiles, const query::Filter& filter,
                    query::Keys keys) {
  StackBuilder builder(profiles, std::move(keys));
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
