#include "perf/plan/event_spec.h"

#include <perfmon/pfmlib_perf_event.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace memprof::perf {
namespace {

bool are_modifiers(std::string_view text) {
  return text.find_first_not_of("ukpP") == std::string_view::npos;
}

void apply_modifiers(std::string_view modifiers, EventSpec& spec) {
  const auto level = static_cast<uint32_t>(std::ranges::count(modifiers, 'p'));
  if (!are_modifiers(modifiers) || level > 3) {
    fail_usage("cannot honour the modifiers '{}' of {}; use u, k, P, or up to three p",
               printable(modifiers), printable(spec.name));
  }
  if (level > 0) spec.precise_level = level;
  spec.user |= modifiers.find('u') != std::string_view::npos;
  spec.kernel |= modifiers.find('k') != std::string_view::npos;
}

/// Takes a term that belongs to perf rather than to a PMU, if `word` is one.
bool apply_general_term(std::string_view word, EventSpec& spec) {
  const size_t equals = word.find('=');
  if (equals == std::string_view::npos) return false;
  const std::string_view term = trim(word.substr(0, equals));
  const std::string_view value = trim(word.substr(equals + 1));
  if (term == "name") {
    spec.name = value;
    return true;
  }
  if (term != "period" && term != "freq") return false;
  const uint64_t rate = parse_unsigned(value).value_or(0);
  if (rate == 0) fail_usage("'{}' needs a positive number; write it like freq=1000", word);
  (term == "period" ? spec.period : spec.frequency_hz) = rate;
  return true;
}

/// pmu/terms/modifiers
EventSpec parse_with_pmu(std::string_view text, const std::vector<Pmu>& pmus) {
  const size_t open = text.find('/');
  const size_t close = text.rfind('/');
  if (open == close) fail_usage("'{0}' lacks its closing slash; write {0}/", printable(text));
  const auto pmu = std::ranges::find(pmus, text.substr(0, open), &Pmu::name);
  if (pmu == pmus.end()) {
    fail_usage("this machine has no PMU '{}' that samples memory; try {}",
               printable(text.substr(0, open)), pmus.back().name());
  }
  EventSpec spec = {&*pmu, std::string(text)};
  // Left to itself IBS counts cycles, and latency x period would be cycles squared.
  if (!pmu->format("cnt_ctl").empty()) pmu->set_term("cnt_ctl", 1, spec.codes);
  std::vector<std::string_view> words = split(text.substr(open + 1, close - open - 1), ',');
  // The user's terms replace an alias's, wherever they stand. perf ORs them: 30 becomes 31.
  std::ranges::stable_partition(words, [&](auto word) { return !pmu->alias(word).empty(); });
  for (const std::string_view word : words) {
    if (!apply_general_term(word, spec)) pmu->apply(word, spec.codes);
    spec.has_threshold |= word.starts_with("ldlat") || word.starts_with("config1");
  }
  apply_modifiers(text.substr(close + 1), spec);
  return spec;
}

EventSpec encode_with_libpfm(const std::string& name, const std::vector<Pmu>& pmus) {
  EventSpec spec = {.name = name};
  spec.codes.size = sizeof spec.codes;
  pfm_perf_encode_arg_t argument = {.attr = &spec.codes, .size = sizeof argument};
  int result = pfm_initialize();
  if (result == PFM_SUCCESS) {
    result = pfm_get_os_event_encoding(name.c_str(), PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT_EXT,
                                       &argument);
  }
  const auto pmu = std::ranges::find(pmus, spec.codes.type, &Pmu::type);
  if (result != PFM_SUCCESS || pmu == pmus.end()) {
    fail_usage(
        "cannot sample memory with '{}': {}; drop -e, or spell it like {}/{}/", printable(name),
        result == PFM_SUCCESS ? "it is not an event that samples memory" : pfm_strerror(result),
        pmus.back().name(), pmus.back().kind() == PmuKind::kIntelCore ? "mem-loads" : "");
  }
  spec.pmu = &*pmu;
  // libpfm 4.13 has a wrong mask for Sapphire Rapids' STORE_SAMPLE.
  if (spec.codes.config == 0x3cd) spec.codes.config = 0x2cd;
  spec.has_threshold = name.find("ldlat") != std::string::npos;
  if (spec.codes.precise_ip != 0) spec.precise_level = static_cast<uint32_t>(spec.codes.precise_ip);
  if (spec.codes.sample_period != 0) {
    (spec.codes.freq != 0 ? spec.frequency_hz : spec.period) = spec.codes.sample_period;
  }
  spec.user = spec.codes.exclude_kernel != 0;
  spec.kernel = spec.codes.exclude_user != 0;
  return spec;
}

std::vector<EventSpec> parse_without_pmu(std::string_view text, const std::vector<Pmu>& pmus) {
  const size_t colon = text.rfind(':');
  const bool modified = colon != std::string_view::npos && are_modifiers(text.substr(colon + 1));
  const std::string_view name = modified ? text.substr(0, colon) : text;
  const auto raw = name.starts_with('r') ? parse_unsigned(name.substr(1), 16) : std::nullopt;
  std::vector<EventSpec> specs;
  for (const Pmu& pmu : pmus) {
    if (pmu.kind() != PmuKind::kIntelCore || (!raw && pmu.alias(name).empty())) continue;
    EventSpec& spec = specs.emplace_back(EventSpec{&pmu, std::string(text)});
    if (pmus.size() > 1) spec.name = fmt::format("{}/{}/", pmu.name(), name);
    raw ? pmu.set_term("config", *raw, spec.codes) : pmu.apply(name, spec.codes);
  }
  if (specs.empty()) specs.push_back(encode_with_libpfm(std::string(name), pmus));
  for (EventSpec& spec : specs) apply_modifiers(modified ? text.substr(colon + 1) : "", spec);
  return specs;
}

}  // namespace

std::vector<EventSpec> parse_events(std::string_view text, const std::vector<Pmu>& pmus) {
  if (text.find('{') != std::string_view::npos) {
    fail_usage("-e takes no groups; name only the events, and memprof adds the leader they need");
  }
  std::vector<EventSpec> specs;
  bool in_terms = false;
  for (size_t start = 0, end = 0; end <= text.size(); ++end) {
    if (end < text.size() && text[end] == '/') in_terms = !in_terms;
    if (end < text.size() && (text[end] != ',' || in_terms)) continue;
    const std::string_view one = trim(text.substr(start, end - start));
    start = end + 1;
    if (one.empty()) fail_usage("-e has an empty event; name one, such as mem-loads");
    if (one.find('/') != std::string_view::npos) {
      specs.push_back(parse_with_pmu(one, pmus));
    } else {
      std::ranges::move(parse_without_pmu(one, pmus), std::back_inserter(specs));
    }
  }
  return specs;
}

}  // namespace memprof::perf
