#include "render/views/annotation.h"

#include <map>

#include <fmt/core.h>

#include "base/share.h"
#include "base/text.h"
#include "base/utf8.h"
#include "render/views/report.h"
#include "render/wording/numbers.h"

namespace memprof::render {
namespace {

using analysis::AnnotatedFunction;
using analysis::AnnotatedInstruction;
using analysis::AnnotatedLine;
using analysis::TouchedData;

/// In a long function, people are shown what has this share of its cost, and what is around that.
constexpr double kNotableShare = 0.01;
constexpr size_t kShortFunction = 40;
constexpr uint32_t kContext = 3;

std::string_view source_line(const SourceText& source, uint32_t line) {
  return line != 0 && line <= source.lines.size() ? std::string_view(source.lines[line - 1]) : "";
}

std::string touched_text(const TouchedData& data) {
  if (data.field.is_blank()) return data.object.label();
  if (data.object.is_blank()) return data.field.label();
  return data.field.label() + " in " + data.object.label();
}

/// Beside an instruction there is room for one name: the field's, or else the object's.
std::string costliest_touch(const AnnotatedLine& line) {
  if (line.data.empty()) return {};
  const TouchedData& data = line.data.front();
  const bool is_field = data.field.kind() == query::Parts::Kind::kField;
  const std::string text = is_field ? data.field.label() : touched_text(data);
  return line.data.size() == 1 ? text : fmt::format("{} (+{})", text, line.data.size() - 1);
}

/// Source is cut at its end: shortening it as a name would take out its brackets.
std::string cut_source(std::string_view source, size_t columns) {
  constexpr size_t kMarginColumns = 16;
  std::string text = printable(source);
  if (columns <= 2 * kMarginColumns || display_width(text) <= columns - kMarginColumns) return text;
  text.resize(std::min(text.size(), columns - kMarginColumns - 1));
  while (!text.empty() && static_cast<uint8_t>(text.back()) >= 0x80) text.pop_back();
  return text + "…";
}

/// A row of either table for people, with its share of `whole`.
Node costed_row(const AnnotatedLine& line, uint64_t whole, std::vector<Entry> entries) {
  Node row = {std::move(entries)};
  add_cost(row, line.samples, line.cost, whole);
  if (line.call_cost != 0) row.show("call_share", {share_of(line.call_cost, whole), Unit::kShare});
  row.ink = line.samples == 0 && line.call_cost == 0             ? Ink::kFaint
            : share_of(line.cost + line.call_cost, whole) >= 0.1 ? Ink::kBold
                                                                 : Ink::kPlain;
  return row;
}

Node skipped_row() {
  return {{{"code", "..."}}, Audience::kPeople, Ink::kFaint};
}

/// Programs get every sampled line and every instruction. People get the notable ones, with the
/// lines and instructions around them.
class FunctionView {
 public:
  FunctionView(const AnnotatedFunction& function, const AnnotationStyle& style)
      : function_(function),
        style_(style),
        whole_(function.inclusive_cost.value_or(function.cost)) {}

  Node node(uint64_t whole_cost) const {
    Node node = {{{"name", function_.identity.label()},
                  {"dso", function_.module},
                  {"address", {function_.start, Unit::kAddress}}}};
    add_cost(node, function_.samples, function_.cost, whole_cost);
    if (function_.inclusive_cost) node.add("inclusive_cost", whole_);
    const std::string with_calls =
        has_calls() ? fmt::format(", and {} with its calls", percent(whole_, whole_cost)) : "";
    node.say(
        NameHeading{function_.identity.label(),
                    fmt::format("In {}. {}, {} of the cost{}; the shares below are of that.",
                                base_name(function_.module), counted(function_.samples, "sample"),
                                percent(function_.cost, whole_cost), with_calls)});
    node.add("lines", list_of(function_.lines, [this](const AnnotatedLine& line) {
               return data_row(
                   line,
                   {{"text", text_or_null(source_line(style_.source(line.file), line.line))}});
             }));
    node.add("instructions", list_of(function_.instructions, [this](const auto& one) {
               return data_row(one, {{"address", {one.address, Unit::kAddress}},
                                     {"text", text_or_null(one.text)},
                                     {"variable", text_or_null(one.variable)}});
             }));

    std::map<std::string, std::map<uint32_t, const AnnotatedLine*>> files;
    for (const AnnotatedLine& line : function_.lines) files[line.file][line.line] = &line;
    for (const auto& [file, lines] : files) show_source(node, file, lines);
    if (files.empty()) {
      node.say(Paragraph{{"It has no source lines; `memprof report --sort srcline` says why."}});
    }
    if (!function_.has_code) {
      node.say(
          Paragraph{{"Only the costliest functions have their instructions in the recording."}});
    }
    node.show("notable_instructions", notable_instructions());
    return node;
  }

 private:
  bool has_calls() const { return whole_ != function_.cost; }

  /// Starts a table for people with the columns of shares.
  List with_shares(std::vector<List::Column> columns) const {
    using enum List::Column::Kind;
    if (has_calls()) columns.insert(columns.begin(), {"call_share", "In calls", kNumber});
    columns.insert(columns.begin(), {"sampled_share", "Share", kNumber});
    return {std::move(columns)};
  }

  Node data_row(const AnnotatedLine& line, std::vector<Entry> entries) const {
    Node row = {std::move(entries), Audience::kPrograms};
    row.add("file", text_or_null(line.file))
        .add("line", line.file.empty() ? Value() : Value(line.line))
        .show("line_or_zero", line.line);
    add_cost(row, line.samples, line.cost, function_.cost);
    if (function_.inclusive_cost) row.add("call_cost", line.call_cost);
    List touched = list_of(line.data, [this](const TouchedData& data) {
      Node entry = {{{"object", data.object.label()}, {"field", data.field.label()}}};
      return add_cost(entry, data.samples, data.cost, function_.cost);
    });
    if (!touched.rows.empty()) row.show("costliest", touched.rows.front());
    row.add("data", std::move(touched));
    return row;
  }

  bool is_notable(uint64_t cost) const {
    return style_.shows_all || share_of(cost, whole_) >= kNotableShare;
  }

  void add_source_line(List& list, const AnnotatedLine& line, const SourceText& source) const {
    const std::string code = cut_source(source_line(source, line.line), style_.columns);
    list.rows.push_back(costed_row(line, whole_, {{"line", line.line}, {"code", code}}));
    for (const TouchedData& data : line.data) {
      if (!is_notable(data.cost)) break;
      const std::string text =
          fmt::format("^ {} {}", percent(data.cost, whole_), touched_text(data));
      list.rows.push_back({.entries = {{"code", text}}, .ink = Ink::kCyan, .indent = 2});
    }
  }

  void show_source(Node& node, const std::string& file,
                   const std::map<uint32_t, const AnnotatedLine*>& lines) const {
    using enum List::Column::Kind;
    const SourceText& source = style_.source(file);
    List list = with_shares({{"line", "Line", kNumber}, {"code", "Source"}});
    uint64_t next = 0;
    for (const auto& [number, notable] : lines) {
      if (!is_notable(notable->cost + notable->call_cost)) continue;
      const uint64_t context = number != 0 && number <= source.lines.size() ? kContext - 1 : 0;
      const uint64_t first =
          std::max(next, number > context ? number - context : std::min(number, 1U));
      const uint64_t last =
          std::max<uint64_t>(number, std::min(number + context, source.lines.size()));
      if (first > next && !list.rows.empty() && context != 0) list.rows.push_back(skipped_row());
      for (next = first; next <= last; ++next) {
        const auto sampled = lines.find(static_cast<uint32_t>(next));
        add_source_line(list,
                        sampled != lines.end() ? *sampled->second
                                               : AnnotatedLine{{}, static_cast<uint32_t>(next)},
                        source);
      }
    }
    if (list.rows.empty()) return;
    const char* remark =
        source.is_newer ? " (changed since the recording: lines may have moved)" : "";
    node.say(
        Paragraph{{file + (source.lines.empty() ? " (not found: try --source-dir)" : remark)}});
    node.show("notable_lines", std::move(list));
  }

  List notable_instructions() const {
    using enum List::Column::Kind;
    const auto& all = function_.instructions;
    std::vector<bool> shown(all.size(), all.size() <= kShortFunction);
    for (size_t index = 0; index < all.size(); ++index) {
      if (!is_notable(all[index].cost + all[index].call_cost)) continue;
      for (size_t near = index - std::min<size_t>(index, kContext);
           near < std::min(index + kContext, all.size()); ++near) {
        shown[near] = true;
      }
    }

    List list = with_shares({{"address", "Address", kNumber},
                             {"code", "Instruction"},
                             {"line", "Line", kName, 1},
                             {"data", "Data"}});
    uint64_t hidden_cost = 0;
    for (size_t index = 0; index < all.size(); ++index) {
      const AnnotatedInstruction& one = all[index];
      if (shown[index]) {
        list.rows.push_back(
            costed_row(one, whole_,
                       {{"address", {one.address, Unit::kAddress}},
                        {"code", one.variable.empty() ? one.text : one.text + " ; " + one.variable},
                        {"line", one.source_line.label()},
                        {"data", costliest_touch(one)}}));
        continue;
      }
      hidden_cost += one.cost;
      if (index == 0 || shown[index - 1]) list.rows.push_back(skipped_row());
    }
    if (hidden_cost != 0) {
      list.rows.push_back({{{"sampled_share", percent(hidden_cost, whole_)},
                            {"code", "elsewhere; --all shows it"}}});
    }
    return list;
  }

  const AnnotatedFunction& function_;
  const AnnotationStyle& style_;
  uint64_t whole_;  ///< What people are shown shares of.
};

}  // namespace

Result annotation_result(const analysis::Annotation& annotation, const AnnotationStyle& style) {
  Result result = result_by_table(annotation.report, [&](size_t table, Node& node) {
    const auto& functions = annotation.functions[table];
    node.add(
        "functions", list_of(functions, [&](const AnnotatedFunction& function) {
          return FunctionView(function, style).node(annotation.report.tables[table].totals.cost);
        }));
    if (functions.empty()) node.say(Paragraph{{"No sample is in a function to show."}});
  });
  result.sheet = {
      {"tables", "functions", "instructions"},
      {"tables.event", Sheet::Column("functions.name", "function"), "address",
       Sheet::Column("text", "instruction"), "file", Sheet::Column("line_or_zero", "line"),
       "samples", "cost", "share", "costliest.object", "costliest.field"}};
  return result;
}

}  // namespace memprof::render
