#pragma once

#include <set>
#include <string>

#include "perf/live/sampler.h"
#include "record/sources/live_source.h"

namespace memprof::record {

/// Samples, mappings and tasks from perf_event_open. It is the first source of its set.
class PerfSource final : public LiveSource {
 public:
  /// Throws as perf::Sampler does.
  PerfSource(perf::Kernel& kernel, const perf::Request& request, const perf::Target& target);

  const perf::Sampler& sampler() const { return sampler_; }

  void offer(Capabilities& capabilities) override;
  void describe(Run& run) override;
  std::string plan() const override { return sampler_.describe(); }
  std::vector<int> wakeup_fds() const override { return sampler_.wakeup_fds(); }
  void start() override { sampler_.start(); }
  void stop() override { sampler_.stop(); }
  uint64_t drain(Delivery& out) override;

 private:
  void notice_hiding(const TaskEvent& task);

  perf::Kernel& kernel_;
  perf::Sampler sampler_;
  uint64_t latest_ns_ = 0;  ///< Of all the records so far.
  std::set<std::string> hidden_programs_;
};

}  // namespace memprof::record
