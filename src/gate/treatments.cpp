#include "gate/treatments.h"

#include <glob.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "query/identity/pattern.h"

namespace memprof::gate {
namespace {

using analysis::Advice;
using analysis::AdviceKind;
using analysis::Storage;

constexpr auto kTriableKinds = std::to_array(
    {AdviceKind::kPad, AdviceKind::kPool, AdviceKind::kReuse, AdviceKind::kHugePages});
/// Each one more makes `try` take longer, and every interval wider.
constexpr size_t kMostExperiments = 5;

/// The samples saw only some of the site's sizes, so a rule takes all that its remedy suits. But a
/// site that has shown a single size is taken at its word, which spares others a walk of the stack.
std::pair<uint64_t, uint64_t> sizes_for(AdviceKind kind, const Storage& storage) {
  if (kind == AdviceKind::kHugePages) return {kHugePageBytes, UINT64_MAX / 2};
  if (kind == AdviceKind::kReuse) return {kLeastKeptBytes, UINT64_MAX / 2};
  if (storage.least_bytes == storage.most_bytes) return {storage.least_bytes, storage.most_bytes};
  return {1, kind == AdviceKind::kPool ? kMostPooledBytes
                                       : std::max(2 * storage.most_bytes, kMostPooledBytes)};
}

Treatment treatment_for(const Advice& advice) {
  const Storage& storage = advice.storage;
  const auto [least, most] = sizes_for(advice.kind, storage);
  if (storage.kind == Storage::Kind::kHeap && storage.most_bytes < least) {
    return {.tunables = {advice.kind == AdviceKind::kReuse ? kKeepingTunables : kHugePageTunables}};
  }
  RemedyRule rule = {.remedy = static_cast<RemedyRule::Remedy>(
                         std::ranges::find(kTriableKinds, advice.kind) - kTriableKinds.begin()),
                     .target = storage.kind == Storage::Kind::kHeap ? RemedyRule::Target::kHeap
                                                                    : RemedyRule::Target::kMapping,
                     .least_bytes = least,
                     .most_bytes = most};
  if (storage.kind == Storage::Kind::kGlobal) {
    struct stat status = {};
    ::stat(storage.module.c_str(), &status);
    return {{{.remedy = rule.remedy,
              .target = RemedyRule::Target::kGlobal,
              .most_bytes = storage.most_bytes,
              .inode = status.st_ino,
              .address = storage.address}}};
  }
  Treatment treatment;
  for (const std::vector<uint64_t>& calls : storage.stacks) {
    rule.call_count = static_cast<uint32_t>(std::min(calls.size(), rule.calls.size()));
    std::copy_n(calls.begin(), rule.call_count, rule.calls.begin());
    if (treatment.rules.size() < kMostRemedyRules) treatment.rules.push_back(rule);
  }
  return treatment;
}

Experiment experiment_on(const Advice& advice) {
  return {.advice = advice, .treatment = advice.can_try() ? treatment_for(advice) : Treatment()};
}

double time_in(const analysis::DataUse& data) {
  double time_ns = data.fault_ns;
  for (const analysis::AccessUse& access : data.accesses) time_ns += access.weight();
  return time_ns;
}

[[noreturn]] void fail_no_object(const WantedRemedy& wanted,
                                 std::span<const analysis::DataUse> uses) {
  std::vector<std::string> labels;
  for (const analysis::DataUse& data : uses)
    labels.insert(labels.end(), {data.variable.label(), data.object.label()});
  const std::vector<std::string_view> known(labels.begin(), labels.end());
  fail_usage("no sample touched data named '{}'; {}", wanted.object,
             query::suggest_name(wanted.object, known,
                                 "`memprof report` lists the names, and a pattern may have *"));
}

std::string find_library(const std::string& name) {
  if (name.find('/') != std::string::npos) return std::filesystem::absolute(name);
  const std::string file =
      name.find(".so") != std::string::npos
          ? name
          : fmt::format("{}{}{{,_minimal}}.so*", name.starts_with("lib") ? "" : "lib", name);
  const char* own_folders = std::getenv("LD_LIBRARY_PATH");
  std::vector<std::string_view> folders = split(own_folders != nullptr ? own_folders : "", ':');
  folders.insert(folders.end(),
                 {"/usr/local/lib", "/usr/lib/*-linux-gnu", "/usr/lib64", "/usr/lib"});
  for (const std::string_view folder : folders) {
    glob_t found = {};
    ::glob(fmt::format("{}/{}", folder, file).c_str(), GLOB_BRACE, nullptr, &found);
    std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
    ::globfree(&found);
    if (!paths.empty()) return paths.front();
  }
  fail_usage(
      "there is no allocator '{}' here; give the path of its library, or install it, as in apt "
      "install libjemalloc2, libmimalloc2.0 or libtcmalloc-minimal4",
      name);
}

}  // namespace

WantedRemedy parse_remedy(std::string_view text) {
  const size_t equals = std::min(text.find('='), text.size());
  const std::string_view name = trim(text.substr(0, equals));
  for (const AdviceKind kind : kTriableKinds) {
    if (name == advice_name(kind))
      return {kind, std::string(trim(text.substr(std::min(equals + 1, text.size()))))};
  }
  fail_usage("'{}' cannot be tried without an edit; give pad, pool, reuse or huge-pages", name);
}

std::vector<Experiment> experiments_from_advice(const analysis::Consultation& consultation) {
  std::vector<Experiment> experiments;
  for (const Advice& advice : consultation.advising.items) {
    if (advice.can_try() && experiments.size() < kMostExperiments)
      experiments.push_back(experiment_on(advice));
  }
  return experiments;
}

std::vector<Experiment> experiments_for(const WantedRemedy& wanted,
                                        const analysis::Consultation& consultation) {
  const auto is_named = [&](const query::Identity& identity) {
    return wanted.object.empty() || query::matches(wanted.object, identity) ||
           query::is_meant(wanted.object, identity.parts().name);
  };
  std::vector<Experiment> experiments;
  for (const Advice& advice : consultation.advising.items) {
    if (advice.kind == wanted.kind && advice.can_try() &&
        (is_named(advice.object) || is_named(advice.variable)) &&
        experiments.size() < kMostExperiments) {
      experiments.push_back(experiment_on(advice));
    }
  }
  if (!experiments.empty()) return experiments;

  // Without advice, the remedy goes to the costliest data that it suits.
  std::optional<Advice> best;
  std::pair<bool, double> best_claim;
  for (const analysis::DataUse& data : consultation.uses) {
    if (!is_named(data.object) && !is_named(data.variable)) continue;
    Advice advice = Advice::about(wanted.kind, data);
    const std::pair claim(advice.can_try(), time_in(data));
    if (best && claim <= best_claim) continue;
    best = std::move(advice);
    best_claim = claim;
  }
  if (!best && !wanted.object.empty()) fail_no_object(wanted, consultation.uses);
  const bool has_subject = best && (best->can_try() || !wanted.object.empty());
  return {experiment_on(has_subject ? *best : Advice{.kind = wanted.kind})};
}

Experiment allocator_experiment(const std::string& name) {
  std::string path = find_library(name);
  if (!open_regular_file(path))
    fail_usage("cannot read {}; give the path of an allocator's shared library", path);
  if (path.find_first_of(" :") != std::string::npos)
    fail_usage("LD_PRELOAD cannot name {}; move it to a path without spaces or colons", path);
  return {.allocator = name, .treatment = {.allocator = std::move(path)}};
}

}  // namespace memprof::gate
