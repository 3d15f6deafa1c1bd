#include "gate/baseline.h"

#include <cmath>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"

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

std::string text_of(const json& value) {
  return value.dump(-1, ' ', true, json::error_handler_t::replace);
}

std::string series_fields(const Series& series) {
  const auto runs = static_cast<double>(series.values.size());
  return fmt::format(R"("costs": [{:.0f}], "sampling_error": {:.0f})",
                     fmt::join(series.values, ", "), std::sqrt(series.sampling_variance / runs));
}

std::string table_json(const SurveyTable& table) {
  std::vector<std::string> groups;
  for (const analysis::Breakdown& breakdown : table.breakdowns) {
    std::vector<std::string> rows;
    for (const SurveyRow& row : breakdown.rows) {
      if (!is_kept(table, row)) continue;
      rows.push_back(fmt::format("\n     {{\"labels\": {}, {}}}", text_of(row.labels),
                                 series_fields(row.cost)));
    }
    std::ranges::sort(rows);
    groups.push_back(fmt::format("\n    {{\"sort\": \"{}\", \"rows\": [{}]}}",
                                 analysis::key_list(breakdown.keys), fmt::join(rows, ",")));
  }
  return fmt::format(
      "\n  {{\"event\": {}, \"unit\": {}, \"operation\": {}, \"ldlat\": {}, \"samples\": {},"
      "\n   {},\n   \"groups\": [{}]}}",
      text_of(table.event.name), text_of(table.unit), static_cast<int>(table.event.operation),
      table.event.latency_threshold, table.samples, series_fields(table.cost),
      fmt::join(groups, ","));
}

double read_amount(const json& value, double most = kMaxBaselineNumber) {
  const auto number = value.get<double>();
  if (!(number >= 0 && number <= most)) fail("the number {} is out of range", number);
  return number;
}

const json::array_t& read_list(const json& object, const char* key, size_t most) {
  const json& list = object.at(key);
  if (!list.is_array() || list.size() > most) fail("{} is not a list of at most {}", key, most);
  return list.get_ref<const json::array_t&>();
}

std::vector<double> read_by_run(const json& object, const char* key, size_t runs) {
  std::vector<double> values;
  for (const json& value : read_list(object, key, runs)) values.push_back(read_amount(value));
  if (values.size() != runs) fail("{} lacks a number for each of {} runs", key, runs);
  return values;
}

Series read_series(const json& object, size_t runs) {
  const double error = read_amount(object.at("sampling_error"));
  return {read_by_run(object, "costs", runs), error * error * static_cast<double>(runs)};
}

SurveyTable read_table(const json& object, size_t runs) {
  SurveyTable table = {.unit = object.at("unit").get<std::string>(),
                       .samples = static_cast<uint64_t>(read_amount(object.at("samples"), 1e18)),
                       .cost = read_series(object, runs)};
  table.event.name = object.at("event").get<std::string>();
  table.event.operation =
      static_cast<Operation>(static_cast<uint8_t>(read_amount(object.at("operation"), UINT8_MAX)));
  table.event.latency_threshold =
      static_cast<uint32_t>(read_amount(object.at("ldlat"), UINT32_MAX));
  for (const json& group : read_list(object, "groups", SIZE_MAX)) {
    analysis::Breakdown& breakdown = table.breakdowns.emplace_back();
    breakdown.keys = query::parse_keys(group.at("sort").get<std::string>());
    for (const json& row : read_list(group, "rows", static_cast<size_t>(2 / kLeastBaselineShare))) {
      breakdown.rows.push_back(
          {row.at("labels").get<std::vector<std::string>>(), read_series(row, runs)});
      if (breakdown.rows.back().labels.size() != breakdown.keys.size()) {
        fail("a row lacks a label for each of {}", analysis::key_list(breakdown.keys));
      }
    }
  }
  return table;
}

Survey read_survey(const json& root, const std::string& name) {
  Survey survey = {
      .name = name,
      .program = root.at("program").get<std::string>(),
      .source = parse_source(root.at("source").get<std::string>()).value_or(Source::kOther),
      .cpu_model = root.at("cpu").get<std::string>(),
      .filter = root.at("filter").get<std::string>(),
      .runs = static_cast<size_t>(read_amount(root.at("runs"), kMaxRuns))};
  if (!root.at("reference_ns").empty()) {
    survey.reference_ns = read_by_run(root, "reference_ns", survey.runs);
    if (std::ranges::min(survey.reference_ns) < 1e-3) fail("reference_ns has a time of 0");
  }
  for (const json& table : read_list(root, "tables", kMaxBaselineTables)) {
    survey.tables.push_back(read_table(table, survey.runs));
  }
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
  std::vector<std::string> tables;
  tables.reserve(survey.tables.size());
  for (const SurveyTable& table : survey.tables) tables.push_back(table_json(table));
  std::string text = fmt::format(
      "{{\"memprof_baseline\": {},\n \"program\": {},\n \"source\": \"{}\",\n \"cpu\": {},\n "
      "\"filter\": {},\n"
      " \"runs\": {},\n \"reference_ns\": [{:.3f}],\n \"tables\": [{}]}}\n",
      kBaselineVersion, text_of(survey.program), source_name(survey.source),
      text_of(survey.cpu_model), text_of(survey.filter), survey.runs,
      fmt::join(survey.reference_ns, ", "), fmt::join(tables, ","));
  if (text.size() > kMaxBaselineBytes) {
    fail("the baseline would be over {}; use fewer runs or keys", format_bytes(kMaxBaselineBytes));
  }
  return text;
}

Survey parse_baseline(std::string_view bytes, const std::string& name) {
  std::string cause;
  try {
    if (bytes.size() > kMaxBaselineBytes) fail("it is over {}", format_bytes(kMaxBaselineBytes));
    check_json_depth(bytes);
    const json root = json::parse(bytes);
    const double version = read_amount(root.at("memprof_baseline"));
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
