#include "record/sources/region_log.h"

#include <algorithm>
#include <tuple>

#include <fmt/core.h>

#include "base/clock.h"
#include "base/text.h"

namespace memprof::record {

size_t RegionLog::region_named(std::string_view name) {
  if (const auto known = indices_.find(name); known != indices_.end()) return known->second;
  if (regions_.size() == kMostRegions) give_up();
  regions_.push_back({std::string(name)});
  return indices_.emplace(name, regions_.size() - 1).first->second;
}

void RegionLog::end_span(uint32_t pid, uint32_t tid, ThreadMarks& thread, uint64_t time_ns) {
  if (!thread.open.empty()) {
    regions_[thread.open.back()].spans.push_back({pid, tid, thread.since_ns, time_ns});
    ++spans_;
  }
  thread.since_ns = time_ns;
}

void RegionLog::add(uint32_t pid, uint32_t tid, const wire::MarkMessage& mark,
                    std::string_view name) {
  using enum wire::MarkMessage::Kind;
  constexpr size_t kDeepestRegion = 256;
  if (!is_whole_) return;
  ThreadMarks& thread = threads_[{pid, tid}];
  if (spans_ + timer_runs_.size() > kMostSpans || thread.open.size() > kDeepestRegion)
    return give_up();
  if (mark.kind == kBegin || mark.kind == kEnd) end_span(pid, tid, thread, mark.time_ns);
  if (mark.kind == kBegin) thread.open.push_back(region_named(name));
  if (mark.kind == kEnd && !thread.open.empty()) thread.open.pop_back();
  if (mark.kind == kWork)
    (thread.open.empty() ? other_work_ : regions_[thread.open.back()].work) +=
        static_cast<double>(mark.value);
  if (mark.kind != kCpuClock) return;
  if (const auto start = std::exchange(thread.timer_start, std::nullopt)) {
    timer_runs_.push_back({{pid, tid, start->time_ns, mark.time_ns}, mark.value - start->value});
  } else {
    thread.timer_start = mark;
  }
}

size_t RegionLog::add_benchmarks(std::span<const BenchmarkResult> results) {
  // The library sums seconds as doubles.
  constexpr double kSlackNs = 3;
  std::ranges::stable_sort(timer_runs_, {}, [](const TimerRun& run) {
    return std::pair(run.span.pid, run.span.start_ns);
  });
  size_t placed = 0;
  size_t next = 0;
  for (const BenchmarkResult& result : results) {
    size_t first = next;
    double sum_ns = 0;
    for (size_t last = next; is_whole_ && last < timer_runs_.size(); ++last) {
      sum_ns += static_cast<double>(timer_runs_[last].cpu_ns);
      while (first <= last && sum_ns > result.cpu_ns + kSlackNs)
        sum_ns -= static_cast<double>(timer_runs_[first++].cpu_ns);
      if (first > last || sum_ns < result.cpu_ns - kSlackNs) continue;
      WorkRegion& region = regions_[region_named(result.name)];
      region.work += result.iterations;
      for (next = first; next <= last; ++next) region.spans.push_back(timer_runs_[next].span);
      ++placed;
      break;
    }
  }
  return placed;
}

void RegionLog::finish(Run& run) {
  if (!is_whole_) {
    run.notes.push_back(
        fmt::format("regions and their work are left out, because the program marked them too "
                    "fast, or had over {} of them or {} spans; mark larger stretches of work",
                    format_count(kMostRegions), format_count(kMostSpans)));
    return;
  }
  for (auto one = threads_.begin(); one != threads_.end(); ++one)
    end_span(one->first.first, one->first.second, one.value(), monotonic_ns());
  run.regions = regions_;
  run.work = other_work_;
}

}  // namespace memprof::record
