#include "query/keys/scan.h"

#include <algorithm>
#include <optional>

#include "base/parallel.h"
#include "base/progress.h"

namespace memprof::query {
namespace {

struct FilteredView {
  FilteredView(const profile::Profile& profile, const Directory& directory, const Filter& filter,
               ColumnSet wanted)
      : view(profile), sieve(filter, directory), columns(wanted | filter.columns()) {}

  profile::View& load(size_t chunk) {
    view.load(chunk, columns);
    sieve.apply(view);
    return view;
  }

  profile::View view;
  Sieve sieve;
  ColumnSet columns;
};

class ChunksInTimeOrder {
 public:
  explicit ChunksInTimeOrder(const Recording& recording) : chunks_(recording.chunk_count()) {
    parallel_for(chunks_.size(), worker_count(), [&](size_t /*worker*/, size_t chunk) {
      chunks_[chunk] = {recording.earliest_ns(chunk), chunk};
    });
    std::ranges::sort(chunks_);
  }

  size_t size() const { return chunks_.size(); }
  size_t operator[](size_t rank) const { return chunks_[rank].second; }
  /// No sample of this chunk or a later one is earlier.
  uint64_t start_ns(size_t rank) const { return rank < size() ? chunks_[rank].first : UINT64_MAX; }

 private:
  std::vector<std::pair<uint64_t, size_t>> chunks_;
};

}  // namespace

void scan(const profile::Profile& profile, const Filter& filter, ColumnSet columns, size_t workers,
          const std::function<void(size_t, profile::View&)>& visit) {
  filter.check(profile);
  const Directory directory(profile);
  std::vector<std::optional<FilteredView>> views(workers);
  const size_t chunks = profile.recording().chunk_count();
  Progress progress("reading samples", chunks);
  parallel_for(chunks, workers, [&](size_t worker, size_t chunk) {
    if (!views[worker]) views[worker].emplace(profile, directory, filter, columns);
    visit(worker, views[worker]->load(chunk));
    progress.step();
  });
}

void scan_in_time_order(const profile::Profile& profile, const Filter& filter, ColumnSet columns,
                        const std::function<bool(profile::View&, uint64_t)>& visit) {
  filter.check(profile);
  const Directory directory(profile);
  const ChunksInTimeOrder chunks(profile.recording());
  FilteredView view(profile, directory, filter, columns | ColumnSet{Column::kTime});
  for (size_t i = 0; i < chunks.size(); ++i) {
    if (!visit(view.load(chunks[i]), chunks.start_ns(i + 1))) return;
  }
}

void scan_in_rounds(const profile::Profile& profile, const Filter& filter, ColumnSet columns,
                    size_t round_size, const std::function<void(size_t, profile::View&)>& visit,
                    const std::function<void(size_t, uint64_t)>& settle) {
  filter.check(profile);
  const Directory directory(profile);
  const ChunksInTimeOrder chunks(profile.recording());
  std::vector<std::optional<FilteredView>> views(worker_count());
  for (size_t first = 0; first < chunks.size(); first += round_size) {
    const size_t count = std::min(round_size, chunks.size() - first);
    parallel_for(count, views.size(), [&](size_t worker, size_t place) {
      if (!views[worker])
        views[worker].emplace(profile, directory, filter, columns | ColumnSet{Column::kTime});
      visit(place, views[worker]->load(chunks[first + place]));
    });
    settle(count, chunks.start_ns(first + count));
  }
}

}  // namespace memprof::query
