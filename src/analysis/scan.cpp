#include "analysis/scan.h"

#include <algorithm>
#include <optional>

#include "base/parallel.h"
#include "base/progress.h"

namespace memprof::analysis {
namespace {

struct FilteredView {
  FilteredView(const resolve::Profile& profile, const Filter& filter, ColumnSet wanted)
      : view(profile), sieve(filter), columns(wanted | filter.columns()) {}

  resolve::View& load(size_t chunk) {
    view.load(chunk, columns);
    sieve.apply(view);
    return view;
  }

  resolve::View view;
  Sieve sieve;
  ColumnSet columns;
};

}  // namespace

void scan(const resolve::Profile& profile, const Filter& filter, ColumnSet columns, size_t workers,
          const std::function<void(size_t, resolve::View&)>& visit) {
  filter.check(profile);
  std::vector<std::optional<FilteredView>> views(workers);
  const size_t chunks = profile.recording().chunk_count();
  Progress progress("reading samples", chunks);
  parallel_for(chunks, workers, [&](size_t worker, size_t chunk) {
    if (!views[worker]) views[worker].emplace(profile, filter, columns);
    visit(worker, views[worker]->load(chunk));
    progress.step();
  });
}

void scan_in_time_order(const resolve::Profile& profile, const Filter& filter, ColumnSet columns,
                        const std::function<bool(resolve::View&, uint64_t)>& visit) {
  filter.check(profile);
  std::vector<std::pair<uint64_t, size_t>> chunks(profile.recording().chunk_count());
  std::vector<Batch> batches(worker_count());
  parallel_for(chunks.size(), batches.size(), [&](size_t worker, size_t chunk) {
    Batch& batch = batches[worker];
    profile.recording().read_chunk(chunk, {Column::kTime}, batch);
    chunks[chunk] = {batch.empty() ? 0 : std::ranges::min(batch[Column::kTime]), chunk};
  });
  std::ranges::sort(chunks);
  FilteredView view(profile, filter, columns | ColumnSet{Column::kTime});
  for (size_t i = 0; i < chunks.size(); ++i) {
    const uint64_t settled_ns = i + 1 < chunks.size() ? chunks[i + 1].first : UINT64_MAX;
    if (!visit(view.load(chunks[i].second), settled_ns)) return;
  }
}

}  // namespace memprof::analysis
