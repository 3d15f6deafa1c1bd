#include "render/views/advice.h"

#include <fmt/format.h>

#include "render/wording/advice.h"
#include "render/wording/waiting.h"

namespace memprof::render {
namespace {

using analysis::Advice;

Value label_or_null(const query::Identity& identity) {
  return identity.is_blank() ? Value() : identity.label();
}

std::string advice_headline(const Advice& advice, const AdviceText& text,
                            const query::Table& table) {
  return fmt::format("{}: {}. It could save {}.", advice_name(advice.kind), text.subject,
                     gain_phrase(advice, table));
}

Node advice_node(const Advice& advice, size_t number, const query::Table& table,
                 const SourceLookup& source, bool is_brief) {
  const AdviceText text = advice_text(advice, source);
  Node node = {{{"kind", advice_name(advice.kind)},
                {"object", advice.object.label()},
                {"variable", advice.variable.label()},
                {"field", label_or_null(advice.field)},
                {"line", label_or_null(advice.line)},
                {"at_most", advice.at_most},
                {"can_try", advice.can_try()},
                {"evidence", text.evidence},
                {"change", text.whole_change()}}};
  node.say(Headline{fmt::format("{}. {}", number, advice_headline(advice, text, table))});
  if (!is_brief) node.say(Paragraph{{text.evidence, text.change}});
  if (!text.code.empty()) node.say(CodeBlock{text.code});
  return node;
}

/// A command that has shown the evidence in its own way `is_brief`.
List advice_list(const analysis::Consultation& consultation, std::span<const Advice> items,
                 const SourceLookup& source, bool is_brief) {
  return list_of(items, [&](const Advice& advice) {
    return advice_node(advice, &advice - items.data() + 1,
                       consultation.report.tables[*consultation.advising.table], source, is_brief);
  });
}

std::string closing_sentences(std::span<const Advice> shown, size_t count) {
  std::vector<std::string> parts;
  if (shown.size() > 1) parts.emplace_back("These gains overlap, so they do not add up.");
  if (shown.size() < count)
    parts.push_back(fmt::format("--top 0 shows {} more.", count - shown.size()));
  std::vector<size_t> numbers;
  for (const Advice& advice : shown) {
    if (advice.can_try()) numbers.push_back(&advice - shown.data() + 1);
  }
  if (!numbers.empty()) {
    parts.push_back(
        fmt::format("`memprof try -- COMMAND` measures the real gain of {} {} without an edit.",
                    numbers.size() == 1 ? "item" : "items", fmt::join(numbers, ", ")));
  }
  return fmt::format("{}", fmt::join(parts, " "));
}

}  // namespace

Result advice_result(const analysis::Consultation& consultation, const SourceLookup& source,
                     size_t top) {
  constexpr size_t kAdviceColumns = 100;
  const auto& [report, uses, advising] = consultation;
  const std::span<const Advice> shown = first_of(advising.items, top);
  Result result = versioned_result();
  result.root.add("bound", bottleneck_name(advising.split.bottleneck));
  if (advising.table) {
    const query::Table& table = report.tables[*advising.table];
    result.root.say(Paragraph{{bottleneck_sentences(table, advising.split, &table)}, Ink::kBold});
  }
  result.root.add("advice", advice_list(consultation, shown, source, false));
  const std::string closing = shown.empty() ? why_no_advice(advising, report)
                                            : closing_sentences(shown, advising.items.size());
  if (shown.empty()) result.root.add("note", closing);
  if (!closing.empty()) result.root.say(Paragraph{{closing}});
  result.sheet = {
      {"advice"},
      {"kind", "object", "variable", "field", "line", "at_most", "can_try", "evidence", "change"}};
  result.default_columns = result.most_columns = kAdviceColumns;
  return result;
}

void add_advice(Node& root, const analysis::Consultation& consultation,
                const SourceLookup& source) {
  const std::vector<Advice>& items = consultation.advising.items;
  if (!items.empty()) root.say(Headline{"Advice"});
  root.add("advice", advice_list(consultation, items, source, true));
}

void say_best_advice(Node& root, const analysis::Advising& advising, const query::Report& report) {
  if (advising.items.empty()) return;
  const Advice& best = advising.items.front();
  const AdviceText text = advice_text(best, no_source);
  const size_t others = advising.items.size() - 1;
  root.say(
      Paragraph{{fmt::format("Best advice, {} {} `memprof advise` shows the change{}{}.",
                             advice_headline(best, text, report.tables[*advising.table]),
                             text.evidence, others != 0 ? fmt::format(", and {} more", others) : "",
                             best.can_try() ? "; `memprof try` measures its gain" : "")}});
}

}  // namespace memprof::render
