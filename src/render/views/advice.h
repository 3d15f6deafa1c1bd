#pragma once

#include "analysis/advice/advice.h"
#include "render/wording/source_text.h"
#include "render/writers/result.h"

namespace memprof::render {

/// At most `top` items.
Result advice_result(const analysis::Consultation& consultation, const SourceLookup& source,
                     size_t top);

/// The list "advice" for another command, which has left only the items that concern it.
void add_advice(Node& root, const analysis::Consultation& consultation, const SourceLookup& source);

/// The end of a report: the best item in brief. Nothing if there is none.
void say_best_advice(Node& root, const analysis::Advising& advising, const query::Report& report);

}  // namespace memprof::render
