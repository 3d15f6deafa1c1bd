#include "perf/plan/pmu.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/error.h"
#include "base/text.h"
#include "system/cpu_list.h"
#include "system/settings.h"

namespace memprof::perf {
namespace {

__u64* config_word(std::string_view name, perf_event_attr& attr) {
  if (name == "config") return &attr.config;
  if (name == "config1") return &attr.config1;
  return name == "config2" ? &attr.config2 : nullptr;
}

}  // namespace

Pmu::Pmu(const std::string& devices_folder, std::string name)
    : name_(std::move(name)), folder_(devices_folder + "/" + name_) {}

std::string Pmu::setting(std::string_view folder, std::string_view name) const {
  return system::read_setting(fmt::format("{}/{}{}", folder_, folder, name));
}

uint32_t Pmu::type() const {
  return static_cast<uint32_t>(parse_unsigned(setting("", "type")).value_or(UINT32_MAX));
}

std::vector<uint32_t> Pmu::cpus() const {
  const std::string list = setting("", name_.starts_with("arm_spe") ? "cpumask" : "cpus");
  return list.empty() ? std::vector<uint32_t>() : system::parse_cpu_list(list);
}

uint32_t Pmu::max_precise() const {
  // Kernels before 4.14 do not say, and refuse what is too much.
  const uint64_t level = parse_unsigned(capability("max_precise")).value_or(3);
  return static_cast<uint32_t>(std::min<uint64_t>(level, 3));
}

PmuKind Pmu::kind() const {
  if (name_ == "ibs_op") return PmuKind::kIbsOp;
  if (name_.starts_with("arm_spe")) return cpus().empty() ? PmuKind::kOther : PmuKind::kArmSpe;
  // A hybrid CPU keeps its aliases when PEBS is off, and a PMU whose CPUs are all offline.
  const bool usable = !alias("mem-loads").empty() && !format("ldlat").empty() &&
                      max_precise() > 0 && (name_ == "cpu" || !cpus().empty());
  return usable ? PmuKind::kIntelCore : PmuKind::kOther;
}

void Pmu::set_term(std::string_view term, uint64_t value, perf_event_attr& attr) const {
  if (__u64* whole = config_word(term, attr)) {
    *whole = value;
    return;
  }
  const std::string place = format(term);  // config:0-7,32-35
  const size_t colon = place.find(':');
  __u64* word = colon == std::string::npos ? nullptr : config_word(place.substr(0, colon), attr);
  if (word == nullptr) {
    fail_usage("the PMU {} has no event or term '{}'; its terms are {}", name_, printable(term),
               fmt::join(system::list_folder(folder_ + "/format"), ", "));
  }
  const std::vector<uint32_t> bits = system::parse_cpu_list(place.substr(colon + 1));
  if (bits.size() < 64 && value >> bits.size() != 0) {
    fail_usage("{}={} does not fit; give at most {}", term, value, (1ULL << bits.size()) - 1);
  }
  for (const uint32_t bit : bits) {
    *word = (*word & ~(1ULL << bit % 64)) | (value & 1) << bit % 64;
    value >>= 1;
  }
}

void Pmu::apply_term(std::string_view word, perf_event_attr& attr) const {
  const size_t equals = word.find('=');
  const auto value =
      equals == std::string_view::npos ? 1 : parse_unsigned(trim(word.substr(equals + 1)));
  if (!value) fail_usage("'{}' needs a number; write it like umask=0x82", printable(word));
  set_term(trim(word.substr(0, equals)), *value, attr);
}

void Pmu::apply(std::string_view word, perf_event_attr& attr) const {
  const std::string terms = alias(word);
  if (terms.empty()) return apply_term(word, attr);
  for (const std::string_view term : split(terms, ',')) apply_term(term, attr);
}

std::vector<Pmu> list_pmus(const Kernel& kernel) {
  const std::string folder = kernel.sysfs_root() + "/bus/event_source/devices";
  std::vector<Pmu> pmus;
  for (std::string& name : system::list_folder(folder)) {
    // Servers have hundreds of these.
    if (!name.starts_with("uncore")) pmus.emplace_back(folder, std::move(name));
  }
  return pmus;
}

}  // namespace memprof::perf
