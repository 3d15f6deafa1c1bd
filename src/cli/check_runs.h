#pragma once

// What diff, baseline and check share: runs, whether read or made, and the files that judge them.

#include <optional>
#include <string>
#include <vector>

#include "analysis/compare/survey.h"
#include "cli/reading.h"
#include "cli/reruns.h"
#include "gate/budget.h"
#include "gate/reference.h"
#include "record/options.h"

namespace memprof::cli {

/// The options of baseline and check that say where runs come from, and how to group them.
struct RunOptions {
  static constexpr size_t kUsualRepeat = 5;

  Reading reading;
  record::Options recording;
  std::optional<size_t> repeat;
  bool no_reference = false;
  std::string budget_path;

  void add_options(Arguments& arguments);
  /// Throws UsageError unless there are either recordings or a command.
  void validate() const;
  /// The budget's file or else the defaults, with --sort.
  gate::Budget budget() const;
  /// Whether that, or the selection of samples, is about what only a PMU measures.
  bool needs_hardware(const gate::Budget& budget) const;
};

/// Throws if the file is unreadable or no baseline.
analysis::Survey read_baseline(const std::string& path);

/// Throws UsageError if the two are one file.
void refuse_to_overwrite(const std::string& input, const std::string& output);
/// Throws now, rather than after many runs, if a result could not be written there.
void check_writable(const std::string& path);

/// Opens a recording, and throws if it lacks so much that its costs would mislead. Beside the
/// timer, the hardware's losses count only `with_hardware`.
profile::Profile open_whole(const Reading& reading, const std::string& path, bool with_hardware);

/// Records commands, one run at a time.
class Runner {
 public:
  /// The runs have call paths if a grouping or a condition needs them.
  Runner(const RunOptions& options, std::span<const query::Keys> groupings, bool with_reference,
         bool with_hardware);

  /// Notes the reference's time in `survey`, for the caller to add the run. Throws if the command
  /// fails, or loses too many samples time after time.
  profile::Profile run(const std::vector<std::string>& command, analysis::Survey& survey);

 private:
  const RunOptions& options_;
  bool with_hardware_;
  bool needs_callers_ = false;
  std::optional<gate::MemoryReference> reference_;
  std::optional<double> last_reference_ns_;
  Reruns reruns_;
};

}  // namespace memprof::cli
