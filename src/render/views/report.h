#pragma once

#include <string>

#include "query/table/outline.h"
#include "render/writers/grid.h"

namespace memprof::render {

/// Which of a report's rows to show, and how to arrange them.
struct ReportLayout {
  enum class Shape : uint8_t { kFlat, kNested, kOverview };

  Shape shape = Shape::kFlat;
  query::Limits limits;

  /// Not for Shape::kFlat.
  query::Outline outline(const query::Report& report, const query::Table& table) const;
};

void write_report_text(const query::Report& report, const ReportLayout& layout,
                       const TextStyle& style, const Sink& out);
std::string report_text(const query::Report& report, const ReportLayout& layout,
                        const TextStyle& style);
std::string report_markdown(const query::Report& report, const ReportLayout& layout);
void write_report_json(const query::Report& report, const ReportLayout& layout, const Sink& out);
/// Always flat, with the rows of all tables under one heading.
void write_report_csv(const query::Report& report, const query::Limits& limits, const Sink& out);

}  // namespace memprof::render
