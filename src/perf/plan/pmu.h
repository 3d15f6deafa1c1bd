#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "perf/abi/classify.h"
#include "perf/plan/kernel.h"

namespace memprof::perf {

/// A performance monitoring unit, as sysfs describes it.
class Pmu {
 public:
  Pmu(const std::string& devices_folder, std::string name);

  const std::string& name() const { return name_; }
  uint32_t type() const;
  /// Those that it covers on a hybrid CPU. Empty means all.
  std::vector<uint32_t> cpus() const;
  /// kOther unless it can sample memory accesses.
  PmuKind kind() const;
  uint32_t max_precise() const;

  // Each is empty if the PMU has no such thing.
  std::string alias(std::string_view name) const { return setting("events/", name); }
  std::string format(std::string_view term) const { return setting("format/", term); }
  std::string capability(std::string_view name) const { return setting("caps/", name); }

  /// Replaces the bits that a term stands for. Throws UsageError.
  void set_term(std::string_view term, uint64_t value, perf_event_attr& attr) const;
  /// One of "term=value", "term" and "alias". Throws UsageError.
  void apply(std::string_view word, perf_event_attr& attr) const;

 private:
  std::string setting(std::string_view folder, std::string_view name) const;
  void apply_term(std::string_view word, perf_event_attr& attr) const;

  std::string name_;
  std::string folder_;
};

std::vector<Pmu> list_pmus(const Kernel& kernel);

}  // namespace memprof::perf
