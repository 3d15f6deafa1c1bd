#include "record/timer/sharer_search.h"

#include <algorithm>
#include <tuple>

#include "arch/host.h"
#include "base/clock.h"

namespace memprof::record {
namespace {

constexpr uint64_t kWordBytes = 8;
// A sweep interrupts each thread some 25 times, which this keeps to a fraction of a percent.
constexpr uint64_t kSweepNs = 90 * kMillisecondNs;
constexpr uint64_t kStepNs = 6 * kMillisecondNs;
constexpr size_t kWordsPerStep = 2;
constexpr uint32_t kHitsPerWord = 6;
constexpr size_t kMostThreads = 4;
constexpr size_t kLinesInTurn = 3;
constexpr uint32_t kLeastSamplesToChoose = 40;
constexpr uint32_t kHotDivisor = 25;

}  // namespace

void SharerSearch::notice(const Sample& sample) {
  ++samples_;
  busy_threads_[sample.pid].insert(sample.tid);
  if ((sample.flags & (kHasAddress | kBaseOnly | kOwnFrame)) == kHasAddress) {
    ++line_samples_[{sample.pid, sample.addr & -arch::line_bytes()}];
  }
}

void SharerSearch::poll(uint64_t now_ns, std::vector<Observation>& hits) {
  for (const Watch& watch : watches_) {
    std::vector<RawSample> fresh;
    watch.breakpoint->drain(fresh);
    for (RawSample& hit : fresh) {
      hit.sample.event = event_;
      hit.sample.addr = watch.word;
      hit.sample.period = 0;
      hits.emplace_back(std::move(hit));
    }
  }
  if (now_ns < next_step_ns_) return;
  next_step_ns_ = now_ns + kStepNs;
  watches_.clear();
  if (words_.empty() && now_ns >= next_sweep_ns_ && samples_ >= kLeastSamplesToChoose) {
    choose_line();
    if (!words_.empty()) next_sweep_ns_ = now_ns + kSweepNs;
  }
  // A thread that reads a word far more often than it writes it would use up all the hits on reads.
  const auto kind =
      sweeps_ % 2 != 0 ? perf::Breakpoint::Kind::kReadWrite : perf::Breakpoint::Kind::kWrite;
  for (size_t i = 0; i < kWordsPerStep && !words_.empty(); ++i, words_.pop_back()) {
    for (const uint64_t tid : threads_) {
      auto breakpoint = perf::Breakpoint::arm(kernel_, static_cast<pid_t>(tid), kind, words_.back(),
                                              kHitsPerWord);
      if (breakpoint) watches_.push_back({std::move(breakpoint), words_.back()});
    }
  }
}

void SharerSearch::choose_line() {
  std::vector<std::tuple<uint32_t, uint64_t, uint64_t>> hot;
  for (const auto& [place, count] : line_samples_) {
    if (count > 2 && count >= samples_ / kHotDivisor && busy_threads_[place.first].size() > 1) {
      hot.emplace_back(count, place.first, place.second);
    }
  }
  if (!hot.empty()) {
    std::ranges::sort(hot, std::greater());
    const auto [count, pid, line] = hot[sweeps_ % std::min(hot.size(), kLinesInTurn)];
    ++sweeps_;
    threads_.assign(busy_threads_[pid].begin(), busy_threads_[pid].end());
    std::ranges::sort(threads_, {}, [this](uint64_t tid) { return mix(tid + mix(sweeps_)); });
    threads_.resize(std::min(threads_.size(), kMostThreads));
    for (uint64_t end = arch::line_bytes(); end != 0; end -= kWordBytes)
      words_.push_back(line + end - kWordBytes);
  }
  line_samples_.clear();
  busy_threads_.clear();
  samples_ = 0;
}

}  // namespace memprof::record
