#include "render/views/stretches.h"

#include <algorithm>
#include <vector>

#include "base/parallel.h"

namespace memprof::render {

void write_rows(const query::Rows& rows, size_t first, size_t end,
                const std::function<void(const query::Row&, std::string&)>& append,
                const Emit& emit) {
  constexpr size_t kStretchRows = 512;
  const size_t workers = worker_count();
  std::vector<std::string> fresh(8 * workers);
  std::vector<std::string> ready(fresh.size());
  size_t ready_count = 0;
  while (first < end || ready_count != 0) {
    const size_t taken = std::min(end - first, fresh.size() * kStretchRows);
    const size_t count = (taken + kStretchRows - 1) / kStretchRows;
    // The first task writes the last round's stretches, while the others make this round's.
    parallel_for(count + 1, workers, [&](size_t /*worker*/, size_t task) {
      if (task == 0) {
        for (size_t i = 0; i < ready_count; ++i) emit(ready[i]);
        return;
      }
      std::string text = std::move(fresh[task - 1]);
      text.clear();
      query::Row row;
      for (size_t r = (task - 1) * kStretchRows; r < std::min(taken, task * kStretchRows); ++r) {
        rows.read(first + r, row);
        append(row, text);
      }
      fresh[task - 1] = std::move(text);
    });
    fresh.swap(ready);
    ready_count = count;
    first += taken;
  }
}

}  // namespace memprof::render
