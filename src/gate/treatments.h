#pragma once

// What `try` tests: advice, the remedies that its user names, and allocators.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/advice/advice.h"
#include "model/timed_run.h"

namespace memprof::gate {

struct WantedRemedy {
  analysis::AdviceKind kind = analysis::AdviceKind::kPad;
  std::string object;  ///< A pattern for an object or a variable. Empty leaves it to memprof.
};

/// "KIND" or "KIND=OBJECT". Throws UsageError.
WantedRemedy parse_remedy(std::string_view text);

struct Experiment {
  /// For an allocator, nothing. For a remedy that suits none of the data, only its kind.
  std::optional<analysis::Advice> advice;
  std::string allocator;  ///< As its user named it.
  Treatment treatment;

  bool has_treatment() const {
    return !treatment.rules.empty() || !treatment.tunables.empty() || !treatment.allocator.empty();
  }
};

/// The best of the advice that can be tried.
std::vector<Experiment> experiments_from_advice(const analysis::Consultation& consultation);
/// Throws UsageError if no sample touched such an object.
std::vector<Experiment> experiments_for(const WantedRemedy& wanted,
                                        const analysis::Consultation& consultation);
/// `name` is a path, or one such as "jemalloc". Throws UsageError if there is no such library.
Experiment allocator_experiment(const std::string& name);

}  // namespace memprof::gate
