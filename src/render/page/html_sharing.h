#pragma once

#include "analysis/sharing/sharing.h"
#include "render/page/html_source.h"
#include "render/writers/result.h"

namespace memprof::render {

/// The costliest contended lines, as the page's `Sharing`.
Node page_sharing(const analysis::Sharing& sharing, PageSources& sources);

}  // namespace memprof::render
