#include "analysis/stacks/caller_tree.h"

#include <algorithm>
#include <tuple>

namespace memprof::analysis {
namespace {

using query::CallFrame;

bool is_same_call(const CallFrame& a, const CallFrame& b) {
  return a.line == b.line && a.function == b.function && a.file == b.file;
}

std::vector<CallFrame> telling_frames(std::vector<CallFrame> frames) {
  std::erase_if(frames,
                [](const CallFrame& frame) { return frame.is_inlined && frame.is_library; });
  const auto outermost_own =
      std::ranges::find(frames.rbegin(), frames.rend(), false, &CallFrame::is_library);
  if (outermost_own != frames.rend()) frames.erase(outermost_own.base(), frames.end());
  frames.front().file.clear();
  frames.front().line = 0;
  frames.erase(std::unique(frames.begin() + 1, frames.end(), is_same_call), frames.end());
  return frames;
}

void add_to_tree(CallerTree& root, std::span<const CallFrame> frames, const query::Row& row) {
  // A row that is a function starts with its callers.
  const auto function = std::ranges::find(frames, false, &CallFrame::is_inlined);
  const bool is_named =
      function != frames.end() && std::ranges::count(row.identities, function->function) != 0;
  CallerTree* tree = &root;
  tree->totals += row.totals;
  for (auto frame = is_named ? function + 1 : frames.begin(); frame != frames.end(); ++frame) {
    const auto known = std::ranges::find_if(
        tree->callers, [&](const CallerTree& one) { return is_same_call(one.frame, *frame); });
    tree = known != tree->callers.end()
               ? &*known
               : &tree->callers.emplace_back(CallerTree{*frame, frame == frames.begin()});
    tree->totals += row.totals;
  }
}

void rank_callers(CallerTree& tree) {
  std::ranges::sort(tree.callers, [](const CallerTree& a, const CallerTree& b) {
    if (a.totals.cost != b.totals.cost) return a.totals.cost > b.totals.cost;
    if (a.frame.function != b.frame.function)
      return query::Identity::shown_before(a.frame.function, b.frame.function);
    return std::tie(a.frame.file, a.frame.line) < std::tie(b.frame.file, b.frame.line);
  });
  for (CallerTree& caller : tree.callers) rank_callers(caller);
}

}  // namespace

std::vector<CallerTrees> build_caller_trees(std::span<const profile::Profile> profiles,
                                            query::Query query) {
  query.keys.push_back(&query::path_number_key());
  query.recordings_apart = true;
  const query::Report report = query::build_report(profiles, query);
  const query::Directory directory(profiles);
  std::vector<CallerTrees> tables;
  query::Row row;
  for (const query::Table& table : report.tables) {
    CallerTrees& trees = tables.emplace_back();
    for (size_t r = 0; r < table.rows.size(); ++r) {
      table.rows.read(r, row);
      const profile::Profile& profile = profiles[row.recording];
      const profile::CallPath& path = profile.paths()[row.identities.back().number()];
      row.identities.pop_back();
      add_to_tree(trees[row.identities], telling_frames(query::frames_of(directory, profile, path)),
                  row);
    }
    for (auto& [identities, tree] : trees) rank_callers(tree);
  }
  return tables;
}

}  // namespace memprof::analysis
