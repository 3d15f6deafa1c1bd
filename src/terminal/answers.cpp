#include "terminal/answers.h"

#include <algorithm>

#include "base/error.h"
#include "render/views/advice.h"
#include "render/views/annotation.h"
#include "render/views/layout.h"
#include "render/views/report.h"
#include "render/views/sharing.h"

namespace memprof::terminal {
namespace {

using Span = std::span<const profile::Profile>;

/// On each level.
constexpr size_t kMostExploredRows = 300;

template <class Value, class View>
Answer viewed(Value value, const View& view) {
  const auto kept = std::make_shared<const Value>(std::move(value));
  return {view(*kept), kept};
}

/// The question's filter, with the outermost `count` labels of its row.
query::Filter narrowed(const Question& question, size_t count) {
  query::Filter filter = question.filter;
  for (const query::Condition& condition : render::first_of(question.chosen, count))
    filter.conditions.push_back(condition);
  return filter;
}

query::Keys usual_keys(Span profiles) {
  const std::vector<Event>& events = profiles.front().run().events;
  std::string list = std::ranges::any_of(events, &Event::has_addresses) ? "variable,part," : "";
  return query::parse_keys(
      list + (std::ranges::any_of(events, &Event::has_callers) ? "under," : "own_sym,") +
      "own_line");
}

Answer rows(const Question& question, Span profiles) {
  query::Query query = {.keys = question.keys.empty() ? usual_keys(profiles) : question.keys,
                        .filter = question.filter,
                        .with_waiting = !question.is_glance,
                        .ranks_by_waiting = !question.is_glance};
  if (question.is_glance) query.keys.resize(1);
  return viewed(build_report(profiles, query), [](const query::Report& report) {
    return render::report_result(report, {render::ReportShape::Kind::kNested, {kMostExploredRows}});
  });
}

/// The function that costs the row most, with all of its own samples.
Answer source_of(const Question& question, Span profiles, const render::SourceLookup& source) {
  const query::Report functions =
      query::build_report(profiles, {query::parse_keys("sym"), narrowed(question, SIZE_MAX)});
  if (functions.tables.empty() || functions.tables.front().rows.empty())
    fail("this row has no samples in any code; choose another");
  const std::string function = functions.tables.front().rows.first(1).front().identities[0].label();
  return viewed(analysis::annotate(profiles, question.filter, function, 1),
                [&](const analysis::Annotation& annotation) {
                  return render::annotation_result(annotation, {source});
                });
}

bool is_of_row(const Question& question, const query::Identity& object,
               const query::Identity& variable) {
  if (question.chosen.empty() || question.chosen.front().key->values != query::Key::Values::kData)
    return true;
  const std::string& label = question.chosen.front().pattern;
  return label == object.label() || label == variable.label();
}

Answer sharing_of(const Question& question, Span profiles) {
  constexpr size_t kMostLines = 20;
  // A line is shared with data outside the row, so the search must see all of it.
  render::SharingView view = {.sharing = analysis::find_sharing(profiles, {question.filter}),
                              .top = kMostLines};
  std::vector<query::Identity> objects;
  for (const query::Table& table :
       query::build_report(profiles, {query::parse_keys("object"), narrowed(question, 1)}).tables) {
    for (const query::Row& row : table.rows.all()) objects.push_back(row.identities[0]);
  }
  const size_t others = std::erase_if(view.sharing.lines, [&](const analysis::ContendedLine& line) {
    return std::ranges::find_first_of(line.uses, objects, {}, &analysis::LineUse::object) ==
           line.uses.end();
  });
  if (others != 0 && view.sharing.lines.empty())
    fail("threads fight over no line of this row, but over {} elsewhere", others);
  return viewed(std::move(view), render::sharing_result);
}

Answer advice_on(const Question& question, Span profiles, const render::SourceLookup& source) {
  const bool is_of_data =
      question.chosen.empty() || question.chosen.front().key->values == query::Key::Values::kData;
  analysis::Consultation consultation(profiles,
                                      is_of_data ? question.filter : narrowed(question, 1));
  const size_t others =
      std::erase_if(consultation.advising.items, [&](const analysis::Advice& advice) {
        return !is_of_row(question, advice.object, advice.variable);
      });
  if (others != 0 && consultation.advising.items.empty())
    fail("there is no advice for this row, but {} for others; A shows all", others);
  return viewed(std::move(consultation), [&](const analysis::Consultation& kept) {
    return render::advice_result(kept, source, SIZE_MAX);
  });
}

Answer answer_or_throw(const Question& question, Span profiles,
                       const render::SourceLookup& source) {
  constexpr size_t kMostStructs = 3;
  switch (question.topic) {
    case Question::Topic::kSource:
      return source_of(question, profiles, source);
    case Question::Topic::kLayout: {
      const query::Filter filter = narrowed(question, 1);
      return viewed(
          analysis::build_layouts(profiles, filter, analysis::gather_data_uses(profiles, filter),
                                  "", kMostStructs),
          render::layout_result);
    }
    case Question::Topic::kSharing:
      return sharing_of(question, profiles);
    case Question::Topic::kAdvice:
      return advice_on(question, profiles, source);
    case Question::Topic::kRows:
      break;
  }
  return rows(question, profiles);
}

}  // namespace

Answer answer(const Question& question, Profiles profiles, const render::SourceLookup& source) {
  Answer found;
  try {
    found = answer_or_throw(question, *profiles, source);
  } catch (const Error& error) {
    found.result.root.say(render::Paragraph{{fmt::format("Nothing to show: {}.", error.what())}});
  }
  found.profiles = std::move(profiles);
  return found;
}

}  // namespace memprof::terminal
