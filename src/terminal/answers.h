#pragma once

// What the explorer asks, and the results that answer it. They are those of `report`, `annotate`,
// `layout`, `c2c` and `advise`.

#include <memory>
#include <span>
#include <vector>

#include "query/keys/filter.h"
#include "render/wording/source_text.h"
#include "render/writers/result.h"

namespace memprof::terminal {

using Profiles = std::shared_ptr<const std::vector<profile::Profile>>;

struct Question {
  enum class Topic : uint8_t { kRows, kSource, kLayout, kSharing, kAdvice };

  Topic topic = Topic::kRows;
  query::Keys keys;  ///< Of the rows. Empty for the usual ones.
  query::Filter filter;
  std::vector<query::Condition> chosen;  ///< The labels of the chosen row, outermost first.
  bool is_glance = false;  ///< Only the outermost rows, by cost, for which nothing need be judged.
};

struct Answer {
  render::Result result;
  std::shared_ptr<const void> analysis;  ///< What the result reads from.
  Profiles profiles;
};

/// The profiles have been judged, unless it is a glance. A question that cannot be answered gets
/// the reason as its result.
Answer answer(const Question& question, Profiles profiles, const render::SourceLookup& source);

}  // namespace memprof::terminal
