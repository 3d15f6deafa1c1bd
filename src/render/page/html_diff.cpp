#include "render/page/html_diff.h"

#include <fmt/format.h>

#include "base/text.h"
#include "render/page/html_page.h"
#include "render/wording/change.h"
#include "render/wording/finding.h"
#include "render/wording/notes.h"
#include "render/wording/table_header.h"

namespace memprof::render {
namespace {

constexpr size_t kPageChanges = 500;
constexpr size_t kPageFindings = 100;

std::string page_labels(std::span<const query::Identity> identities) {
  std::vector<std::string> names;
  for (const std::string& label : labels_of(identities)) names.push_back(page_name(label));
  return fmt::format("{}", fmt::join(names, " / "));
}

Node page_change(const analysis::Change& change, std::string_view unit, size_t among) {
  return {
      {{"name", page_labels(change.identities)},
       {"remark", change.old_identities.empty() ? "" : "was " + page_labels(change.old_identities)},
       {"before", change.before},
       {"after", change.after},
       {"change", change_text(change)},
       {"interval", interval_text(change, unit)},
       {"doubt", why_not_significant(change, among)}}};
}

Node page_changes(const analysis::ComparisonTable& table) {
  const auto shown = first_of(table.rows, kPageChanges);
  const auto row_node = [&](const auto& row) {
    return page_change(row, table.unit, table.rows.size());
  };
  return {{{"event", page_name(table.event)},
           {"unit", printable(table.unit)},
           {"total", page_change(table.total, table.unit, 1)},
           {"rows", list_of(shown, row_node)},
           {"rowsLeftOut", table.rows.size() - shown.size()}}};
}

/// Without `compared`, the page has only its title and the notes.
Node page_comparison(const analysis::Comparison* compared, std::span<const std::string> notes) {
  const analysis::Comparison nothing;
  const analysis::Comparison& comparison = compared != nullptr ? *compared : nothing;
  const std::string title =
      page_name(comparison.before.name) + " → " + page_name(comparison.after.name);
  return {{{"kind", "diff"},
           {"title", compared != nullptr ? title : "check"},
           {"facts", compared != nullptr ? page_texts(diff_header(comparison)) : Value::Array()},
           {"heading", joined_headings(comparison.keys)},
           {"warnings", page_texts(warning_sentences(comparison))},
           {"notes", page_texts(notes)},
           {"tables", list_of(comparison.tables, page_changes)}}};
}

}  // namespace

std::string diff_html(const analysis::Comparison& comparison) {
  return html_page(page_comparison(&comparison, note_sentences(comparison)));
}

std::string verdict_html(const gate::Verdict& verdict) {
  const auto page_finding = [&](const gate::Finding& finding) {
    return Node{{{"outcome", outcome_name(finding.outcome)},
                 {"sentence", printable(finding_sentence(finding))},
                 {"reason", printable(why_inconclusive(finding))},
                 {"details", page_texts(detail_lines(finding, verdict))}}};
  };
  const auto shown = first_of(verdict.findings, kPageFindings);
  Node data =
      page_comparison(verdict.comparison ? &*verdict.comparison : nullptr, verdict_notes(verdict));
  data.add("verdict", Node{{{"outcome", outcome_name(verdict.outcome)},
                            {"headline", printable(verdict_summary(verdict))},
                            {"findings", list_of(shown, page_finding)},
                            {"findingsLeftOut", verdict.findings.size() - shown.size()}}});
  return html_page(data);
}

}  // namespace memprof::render
