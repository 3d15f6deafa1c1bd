#pragma once

#include <string>

#include "analysis/outline.h"
#include "render/grid.h"

namespace memprof::render {

/// Which of a report's rows to show, and how to arrange them.
struct ReportLayout {
  enum class Shape : uint8_t { kFlat, kNested, kOverview };

  Shape shape = Shape::kFlat;
  analysis::Limits limits;

  /// Not for Shape::kFlat.
  analysis::Outline outline(const analysis::Report& report, const analysis::Table& table) const;
};

void write_report_text(const analysis::Report& report, const ReportLayout& layout,
                       const TextStyle& style, const Sink& out);
std::string report_text(const analysis::Report& report, const ReportLayout& layout,
                        const TextStyle& style);
std::string report_markdown(const analysis::Report& report, const ReportLayout& layout);
void write_report_json(const analysis::Report& report, const ReportLayout& layout, const Sink& out);
/// Always flat, with the rows of all tables under one heading.
void write_report_csv(const analysis::Report& report, const analysis::Limits& limits,
                      const Sink& out);

}  // namespace memprof::render
