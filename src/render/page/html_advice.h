#pragma once

#include "analysis/advice/advice.h"
#include "render/wording/source_text.h"
#include "render/writers/result.h"

namespace memprof::render {

/// All the advice, as the page's `Advising`.
Node page_advising(const analysis::Consultation& consultation, const SourceLookup& source);

}  // namespace memprof::render
