#include "render/views/annotation.h"

#include <map>

#include <fmt/core.h>

#include "base/text.h"
#include "base/utf8.h"
#include "render/views/document.h"
#include "render/views/report_header.h"
#include "render/writers/escape.h"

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

std::string place_of_line(const AnnotatedLine& line) {
  return line.file.empty() ? "" : query::line_label({{}, line.file, line.line});
}

std::string touched_text(const TouchedData& data) {
  if (data.field == query::kUnknownLabel || data.field == query::kNotApplicableLabel)
    return data.object;
  return data.object == query::kUnknownLabel ? data.field : data.field + " in " + data.object;
}

/// Beside an instruction there is room for one name: the field's, or else the object's.
std::string costliest_touch(const AnnotatedLine& line) {
  if (line.data.empty()) return {};
  const TouchedData& data = line.data.front();
  const bool is_field = data.field.find("::") != std::string::npos;
  const std::string text = is_field ? data.field : touched_text(data);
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

/// The cells of a line of either table: its share, and then `cells`.
Grid::Line costed_line(const AnnotatedLine& line, uint64_t whole, std::vector<std::string> cells) {
  cells.insert(cells.begin(), line.samples != 0 ? percent(line.cost, whole) : "");
  const auto ink =
      share_of(line.cost, whole) >= 0.1 ? TextStyle::Ink::kBold : TextStyle::Ink::kPlain;
  return {std::move(cells), 0, line.samples != 0 ? ink : TextStyle::Ink::kFaint};
}

Grid::Line skipped_line() {
  return {{"", "", "..."}, 0, TextStyle::Ink::kFaint};
}

class FunctionPage {
 public:
  FunctionPage(const AnnotatedFunction& function, const AnnotationStyle& options, size_t columns)
      : function_(function), options_(options), columns_(columns) {}

  void write(Document& document, const query::Table& table) const {
    document.heading(function_.name,
                     fmt::format("In {}. {}, {} of the cost; the shares below are of that.",
                                 base_name(function_.module), counted(function_.samples, "sample"),
                                 percent(function_.cost, table.totals.cost)));
    std::map<std::string_view, std::map<uint32_t, const AnnotatedLine*>> files;
    for (const AnnotatedLine& line : function_.lines) files[line.file][line.line] = &line;
    for (const auto& [file, lines] : files) write_source(document, std::string(file), lines);
    if (files.empty())
      document.prose({"It has no source lines: those need debug information (-g)."});
    if (!function_.has_code) {
      document.prose(
          {"Only the costliest x86-64 functions have their instructions in the recording."});
    }
    document.table(instruction_grid());
  }

 private:
  bool is_notable(uint64_t cost) const {
    return options_.shows_all || share_of(cost, function_.cost) >= kNotableShare;
  }

  void add_source_line(Grid& grid, const AnnotatedLine& line, const SourceText& source) const {
    grid.lines.push_back(costed_line(
        line, function_.cost,
        {std::to_string(line.line), cut_source(source_line(source, line.line), columns_)}));
    for (const TouchedData& data : line.data) {
      if (!is_notable(data.cost)) break;
      grid.lines.push_back(
          {{"", "", fmt::format("^ {} {}", percent(data.cost, function_.cost), touched_text(data))},
           2,
           TextStyle::Ink::kCyan});
    }
  }

  void write_source(Document& document, const std::string& file,
                    const std::map<uint32_t, const AnnotatedLine*>& lines) const {
    const SourceText& source = options_.source(file);
    Grid grid{{{"Share", Grid::Kind::kNumber}, {"Line", Grid::Kind::kNumber}, {"Source"}}};
    uint64_t next = 0;
    for (const auto& [number, notable] : lines) {
      if (!is_notable(notable->cost)) continue;
      const uint64_t context = number != 0 && number <= source.lines.size() ? kContext - 1 : 0;
      const uint64_t first =
          std::max(next, number > context ? number - context : std::min(number, 1U));
      const uint64_t last =
          std::max<uint64_t>(number, std::min(number + context, source.lines.size()));
      if (first > next && !grid.lines.empty() && context != 0) grid.lines.push_back(skipped_line());
      for (next = first; next <= last; ++next) {
        const auto sampled = lines.find(static_cast<uint32_t>(next));
        add_source_line(grid,
                        sampled != lines.end() ? *sampled->second
                                               : AnnotatedLine{{}, static_cast<uint32_t>(next)},
                        source);
      }
    }
    if (grid.lines.empty()) return;
    const char* remark =
        source.is_newer ? " (changed since the recording: lines may have moved)" : "";
    document.prose({file + (source.lines.empty() ? " (not found: try --source-dir)" : remark)});
    document.table(grid);
  }

  Grid instruction_grid() const {
    const auto& all = function_.instructions;
    std::vector<bool> shown(all.size(), all.size() <= kShortFunction);
    for (size_t index = 0; index < all.size(); ++index) {
      if (!is_notable(all[index].cost)) continue;
      for (size_t near = index - std::min<size_t>(index, kContext);
           near < std::min(index + kContext, all.size()); ++near) {
        shown[near] = true;
      }
    }
    Grid grid{{{"Share", Grid::Kind::kNumber},
               {"Address", Grid::Kind::kNumber},
               {"Instruction"},
               {"Line", Grid::Kind::kName, 1},
               {"Data"}}};
    uint64_t hidden_cost = 0;
    for (size_t index = 0; index < all.size(); ++index) {
      const AnnotatedInstruction& one = all[index];
      if (shown[index]) {
        grid.lines.push_back(
            costed_line(one, function_.cost,
                        {format_address(one.address),
                         one.variable.empty() ? one.text : one.text + " ; " + one.variable,
                         place_of_line(one), costliest_touch(one)}));
        continue;
      }
      hidden_cost += one.cost;
      if (index == 0 || shown[index - 1]) grid.lines.push_back(skipped_line());
    }
    if (hidden_cost != 0) {
      grid.lines.push_back(
          {{percent(hidden_cost, function_.cost), "", "elsewhere; --all shows it"}});
    }
    return grid;
  }

  const AnnotatedFunction& function_;
  const AnnotationStyle& options_;
  size_t columns_;
};

/// All but the braces.
std::string line_json(const AnnotatedLine& line, uint64_t whole) {
  const bool has_line = !line.file.empty();
  return fmt::format(
      R"("file": {}, "line": {}, {}, "data": {})", has_line ? json_string(line.file) : "null",
      has_line ? std::to_string(line.line) : "null", cost_json(line.samples, line.cost, whole),
      json_array(line.data, 0, [&](const TouchedData& data) {
        return fmt::format(R"({{"object": {}, "field": {}, {}}})", json_string(data.object),
                           json_string(data.field), cost_json(data.samples, data.cost, whole));
      }));
}

std::string function_json(const AnnotatedFunction& function, const AnnotationStyle& options,
                          const query::Table& table) {
  const auto text_json = [](std::string_view text) {
    return text.empty() ? "null" : json_string(text);
  };
  const std::string lines = json_array(function.lines, 6, [&](const AnnotatedLine& line) {
    return fmt::format(R"({{"text": {}, {}}})",
                       text_json(source_line(options.source(line.file), line.line)),
                       line_json(line, function.cost));
  });
  const std::string instructions =
      json_array(function.instructions, 6, [&](const AnnotatedInstruction& one) {
        return fmt::format(R"({{"address": "{}", "text": {}, "variable": {}, {}}})",
                           format_address(one.address), text_json(one.text),
                           text_json(one.variable), line_json(one, function.cost));
      });
  return fmt::format(
      R"({{"name": {}, "dso": {}, "address": "{}", {}, "lines": {}, "instructions": {}}})",
      json_string(function.name), json_string(function.module), format_address(function.start),
      cost_json(function.samples, function.cost, table.totals.cost), lines, instructions);
}

std::string annotation_csv(const analysis::Annotation& result) {
  std::string text =
      "event,function,address,instruction,file,line,samples,cost,share,object,field\n";
  for (size_t table = 0; table < result.functions.size(); ++table) {
    for (const AnnotatedFunction& function : result.functions[table]) {
      for (const AnnotatedInstruction& one : function.instructions) {
        const TouchedData data = one.data.empty() ? TouchedData() : one.data.front();
        text += fmt::format(
            "{},{},{},{},{},{},{},{},{},{},{}\n", csv_cell(result.report.tables[table].event.name),
            csv_cell(function.name), format_address(one.address), csv_cell(one.text),
            csv_cell(one.file), one.line, one.samples, one.cost, share_of(one.cost, function.cost),
            csv_cell(data.object), csv_cell(data.field));
      }
    }
  }
  return text;
}

}  // namespace

std::string annotation_output(const analysis::Annotation& result, const AnnotationStyle& options,
                              Format format, const TextStyle& style) {
  const auto& tables = result.report.tables;
  if (format == Format::kCsv) return annotation_csv(result);
  if (format == Format::kJson) {
    return tables_json(result.report, "functions", [&](size_t table) {
      return json_array(result.functions[table], 4, [&](const AnnotatedFunction& function) {
        return function_json(function, options, tables[table]);
      });
    });
  }
  Document document(format, style);
  for (size_t table = 0; table < tables.size(); ++table) {
    document.prose(table_header(result.report, tables[table]));
    for (const AnnotatedFunction& function : result.functions[table]) {
      FunctionPage(function, options, format == Format::kText ? style.columns : 0)
          .write(document, tables[table]);
    }
    if (result.functions[table].empty()) document.prose({"No sample is in a function to show."});
  }
  return document.text();
}

}  // namespace memprof::render
