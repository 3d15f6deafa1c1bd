#include "gate/baseline.h"

#include <cmath>

#include <nlohmann/json.hpp>

#include "analysis/compare/deadline.h"
#include "analysis/compare/matching.h"
#include "base/error.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "binary/demangle.h"
#include "formats/open.h"
#include "gate/baseline_label.h"

namespace memprof::gate {
namespace {

using analysis::Series;
using analysis::Survey;
using analysis::SurveyRow;
using analysis::SurveyTable;
using nlohmann::json;

constexpr int kBaselineVersion = 1;
constexpr size_t kMaxBaselineTables = 256;
constexpr double kMaxBaselineNumber = 1e24;

/// Large numbers are whole. Small ones keep their digits: a unit of work may cost under a
/// nanosecond.
double rounded(double number) {
  const bool is_small = number > 0 && number < 1000;
  const double steps_per_unit =
      is_small ? std::pow(10, std::clamp(3 - std::floor(std::log10(number)), 3.0, 15.0)) : 1;
  return std::nearbyint(number * steps_per_unit) / steps_per_unit;
}

void write_numbers(JsonWriter& out, std::span<const double> numbers) {
  out.begin_array();
  for (const double number : numbers) out.number(rounded(number));
  out.end_array();
}

void write_series(JsonWriter& out, const Series& series) {
  const auto runs = static_cast<double>(series.values.size());
  write_numbers(out.key("costs"), series.values);
  out.key("sampling_error").number(rounded(std::sqrt(series.sampling_variance / runs)));
}

/// For figures that are shown but not judged by their spread.
void write_mean(JsonWriter& out, std::string_view name, std::optional<double> mean) {
  if (mean) out.key(name).number(rounded(*mean));
}

/// What a label leaves out, for an identity that has namesakes.
void write_origin(JsonWriter& out, const query::Identity& identity) {
  const query::Origin& origin = identity.parts().origin;
  out.begin_object();
  out.key("short").string(identity.short_label());
  if (!origin.parameters.empty()) out.key("parameters").string(origin.parameters);
  if (!origin.file.empty()) out.key("file").string(origin.file);
  if (!origin.module.empty()) out.key("module").string(origin.module);
  if (origin.serial != 0) out.key("serial").number(origin.serial);
  out.end_object();
}

/// `needy` has, for each key, the identities whose origins must be written.
void write_row(JsonWriter& out, const SurveyRow& row,
               std::span<const HashSet<query::Identity>> needy) {
  bool has_origins = false;
  out.begin_object();
  out.key("labels").begin_array();
  for (size_t k = 0; k < needy.size(); ++k) {
    out.string(row.identities[k].label());
    has_origins = has_origins || needy[k].contains(row.identities[k]);
  }
  out.end_array();
  write_series(out, row.cost);
  write_mean(out, "waiting", row.parts.mean_of(row.cost));
  if (row.block_bytes != 0) out.key("block_bytes").number(row.block_bytes);
  if (has_origins) {
    out.key("origins").begin_array();
    for (size_t k = 0; k < needy.size(); ++k) {
      needy[k].contains(row.identities[k]) ? write_origin(out, row.identities[k]) : out.null();
    }
    out.end_array();
  }
  out.end_object();
}

void write_group(JsonWriter& out, const SurveyTable& table, const analysis::Breakdown& breakdown) {
  std::vector<HashSet<query::Identity>> needy(breakdown.keys.size());
  for (size_t k = 0; k < needy.size(); ++k) {
    needy[k] = analysis::in_need_of_origins(breakdown.keys, k, breakdown.rows);
  }
  std::vector<const SurveyRow*> rows;
  for (const SurveyRow& row : breakdown.rows) {
    if (is_kept(table, row)) rows.push_back(&row);
  }
  std::ranges::sort(rows, query::ShownOrder(), &SurveyRow::identities);
  out.begin_object();
  out.key("sort").string(analysis::key_list(breakdown.keys));
  out.key("rows").begin_array();
  for (const SurveyRow* row : rows) write_row(out, *row, needy);
  out.end_array();
  out.end_object();
}

void write_table(JsonWriter& out, const SurveyTable& table) {
  out.begin_object();
  out.key("event").string(table.event.name);
  out.key("unit").string(table.unit);
  out.key("operation").number(static_cast<uint64_t>(table.event.operation));
  out.key("ldlat").number(uint64_t{table.event.latency_threshold});
  if (table.counts_operations) out.key("counts_operations").boolean(true);
  if (!table.work.values.empty()) {
    out.key("region").string(table.region);
    write_numbers(out.key("work"), table.work.values);
  }
  out.key("samples").number(table.samples);
  write_series(out, table.cost);
  write_mean(out, "waiting", table.parts.mean_of(table.cost));
  if (!table.faults.values.empty()) write_mean(out, "faults", table.faults.mean());
  out.key("groups").begin_array();
  for (const analysis::Breakdown& breakdown : table.breakdowns) write_group(out, table, breakdown);
  out.end_array();
  out.end_object();
}

/// Throws with the key, which the library's own messages lack.
template <class Value>
Value read_as(const json& value, std::string_view key, std::string_view wanted) {
  try {
    return value.get<Value>();
  } catch (const json::type_error&) {
    fail("\"{}\" is of the type {}, where it takes {}", key, value.type_name(), wanted);
  }
}

const json& member_of(const json& object, const char* key) {
  if (!object.contains(key)) fail("\"{}\" is missing", key);
  return object[key];
}

std::string read_text(const json& object, const char* key) {
  return read_as<std::string>(member_of(object, key), key, "text in quotes");
}

double amount_in(const json& value, const char* key, double most = kMaxBaselineNumber) {
  const auto number = read_as<double>(value, key, "a number");
  if (!(number >= 0 && number <= most))
    fail("\"{}\" has the number {}, which is out of range", key, number);
  return number;
}

double read_amount(const json& object, const char* key, double most = kMaxBaselineNumber) {
  return amount_in(member_of(object, key), key, most);
}

const json::array_t& read_list(const json& object, const char* key, size_t most) {
  const json& list = member_of(object, key);
  if (!list.is_array())
    fail("\"{}\" is of the type {}, where it takes a list", key, list.type_name());
  if (list.size() > most) fail("\"{}\" is not a list of at most {}", key, most);
  return list.get_ref<const json::array_t&>();
}

std::vector<double> read_by_run(const json& object, const char* key, size_t runs) {
  std::vector<double> values;
  for (const json& value : read_list(object, key, runs)) values.push_back(amount_in(value, key));
  if (values.size() != runs) fail("{} lacks a number for each of {} runs", key, runs);
  return values;
}

Series read_series(const json& object, size_t runs) {
  const double error = read_amount(object, "sampling_error");
  return {read_by_run(object, "costs", runs), error * error * static_cast<double>(runs)};
}

/// Empty if the file does not have it.
Series read_mean(const json& object, const char* key) {
  return object.contains(key) ? Series{{read_amount(object, key)}} : Series();
}

query::Identity read_identity(const query::Key& key, std::string label, const json& origin) {
  label = binary::with_readable_symbols(label);
  if (origin.is_null()) return read_short_label(key, label);
  const std::string short_label = read_text(origin, "short");
  query::Parts parts = read_short_label(key, binary::with_readable_symbols(short_label)).parts();
  parts.origin = {origin.value("parameters", ""), origin.value("file", ""),
                  origin.value("module", ""), origin.value("serial", uint64_t{0})};
  return query::Identity::labelled(std::move(parts), std::move(label));
}

std::vector<query::Identity> read_identities(const json& row, const query::Keys& keys) {
  auto labels =
      read_as<std::vector<std::string>>(member_of(row, "labels"), "labels", "a list of texts");
  if (labels.size() != keys.size())
    fail("a row lacks a label for each of {}", analysis::key_list(keys));
  std::vector<query::Identity> identities;
  identities.reserve(keys.size());
  for (size_t k = 0; k < keys.size(); ++k) {
    identities.push_back(read_identity(*keys[k], std::move(labels[k]),
                                       row.contains("origins") ? row.at("origins").at(k) : json()));
  }
  return identities;
}

SurveyTable read_table(const json& object, size_t runs) {
  SurveyTable table = {.unit = read_text(object, "unit"),
                       .samples = static_cast<uint64_t>(read_amount(object, "samples", 1e18)),
                       .cost = read_series(object, runs),
                       .parts = {read_mean(object, "waiting")},
                       .faults = read_mean(object, "faults")};
  table.event.name = read_text(object, "event");
  table.counts_operations = object.contains("counts_operations") ||
                            table.event.name.find("cnt_ctl=1") != std::string::npos;
  table.event.operation =
      static_cast<Operation>(static_cast<uint8_t>(read_amount(object, "operation", UINT8_MAX)));
  table.event.latency_threshold = static_cast<uint32_t>(read_amount(object, "ldlat", UINT32_MAX));
  for (const json& group : read_list(object, "groups", SIZE_MAX)) {
    analysis::Breakdown& breakdown = table.breakdowns.emplace_back();
    breakdown.keys = query::parse_keys(read_text(group, "sort"));
    for (const json& row : read_list(group, "rows", static_cast<size_t>(2 / kLeastBaselineShare))) {
      breakdown.rows.push_back({read_identities(row, breakdown.keys),
                                read_series(row, runs),
                                {},
                                {read_mean(row, "waiting")},
                                row.contains("block_bytes")
                                    ? static_cast<uint64_t>(read_amount(row, "block_bytes", 1e18))
                                    : 0});
    }
  }
  return table;
}

Survey read_survey(const json& root, const std::string& name) {
  Survey survey = {.name = name,
                   .program = read_text(root, "program"),
                   .source = parse_source(read_text(root, "source")).value_or(Source::kOther),
                   .cpu_model = read_text(root, "cpu"),
                   .filter = read_text(root, "filter"),
                   .runs = static_cast<size_t>(read_amount(root, "runs", kMaxRuns))};
  if (!read_list(root, "reference_ns", kMaxRuns).empty()) {
    survey.reference_ns = read_by_run(root, "reference_ns", survey.runs);
    if (std::ranges::min(survey.reference_ns) < 1e-3) fail("reference_ns has a time of 0");
  }
  for (const json& table : read_list(root, "tables", kMaxBaselineTables)) {
    survey.tables.push_back(read_table(table, survey.runs));
  }
  for (size_t i = 0;
       root.contains("work_tables") && i < read_list(root, "work_tables", SIZE_MAX).size(); ++i) {
    const json& object = root["work_tables"][i];
    SurveyTable& table = survey.work_tables.emplace_back(read_table(object, survey.runs));
    table.region = read_text(object, "region");
    table.work.values = read_by_run(object, "work", survey.runs);
  }
  survey.on_small_cores = read_mean(root, "on_small_cores");
  if (root.contains("deadline_ns"))
    survey.round_lengths_ns.assign(survey.runs,
                                   static_cast<uint64_t>(read_amount(root, "deadline_ns", 1e18)));
  if (survey.runs == 0 || survey.tables.empty()) fail("it has no runs");
  return survey;
}

/// Refuses deep nesting before a tree is built.
void check_json_depth(std::string_view bytes) {
  int depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < bytes.size(); ++i) {
    const char letter = bytes[i];
    if (letter == '\\') ++i;
    if (letter == '"') in_string = !in_string;
    if (in_string) continue;
    if (letter == ']' || letter == '}') --depth;
    if ((letter == '[' || letter == '{') && ++depth > kMaxBaselineDepth) {
      fail("it nests over {} deep", kMaxBaselineDepth);
    }
  }
}

}  // namespace

bool is_kept(const SurveyTable& table, const SurveyRow& row) {
  return row.cost.mean() > 0 && row.cost.mean() >= kLeastBaselineShare * table.cost.mean();
}

std::string baseline_json(const Survey& survey) {
  std::string text;
  JsonWriter out(text);
  out.begin_object();
  out.key("memprof_baseline").number(uint64_t{kBaselineVersion});
  out.key("program").string(survey.program);
  out.key("source").string(source_name(survey.source));
  out.key("cpu").string(survey.cpu_model);
  out.key("filter").string(survey.filter);
  out.key("runs").number(uint64_t{survey.runs});
  write_numbers(out.key("reference_ns"), survey.reference_ns);
  if (const uint64_t deadline_ns = analysis::common_deadline_ns(survey.round_lengths_ns))
    out.key("deadline_ns").number(deadline_ns);
  if (!survey.on_small_cores.values.empty())
    out.key("on_small_cores").number(survey.on_small_cores.mean());
  out.key("tables").begin_array();
  for (const SurveyTable& table : survey.tables) write_table(out, table);
  out.end_array();
  if (!survey.work_tables.empty()) {
    out.key("work_tables").begin_array();
    for (const SurveyTable& table : survey.work_tables) write_table(out, table);
    out.end_array();
  }
  out.end_object();
  text += '\n';
  if (text.size() > kMaxBaselineBytes) {
    fail("the baseline would be over {}; use fewer runs or keys", format_bytes(kMaxBaselineBytes));
  }
  return text;
}

Survey parse_baseline(std::string_view bytes, const std::string& name) {
  std::string cause;
  try {
    if (bytes.size() > kMaxBaselineBytes) fail("it is over {}", format_bytes(kMaxBaselineBytes));
    if (formats::is_recording(bytes))
      fail("it is a recording, which memprof baseline -i turns into one");
    if (bytes.substr(0, 4).find('\0') != std::string_view::npos)
      fail("it is in UTF-16, or is not text");
    if (trim(bytes).empty()) fail("it is empty");
    check_json_depth(bytes);
    const json root = json::parse(bytes);
    const double version = read_amount(root, "memprof_baseline");
    if (version != kBaselineVersion) {
      fail("it is of version {}, and this memprof reads version {}", version, kBaselineVersion);
    }
    return read_survey(root, name);
  } catch (const json::exception& error) {
    constexpr size_t kLongestCause = 160;
    const std::string_view what = error.what();
    cause = what.substr(what.find(' ') + 1, kLongestCause);
  } catch (const Error& error) {
    cause = error.what();
  }
  fail("{} is not a usable baseline: {}; make one with memprof baseline, and keep it in UTF-8",
       name, cause);
}

}  // namespace memprof::gate
