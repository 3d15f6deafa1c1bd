#pragma once

#include <nlohmann/json_fwd.hpp>

#include "analysis/sharing/sharing.h"

namespace memprof::render {

/// The costliest contended lines, as the page's `Sharing`.
nlohmann::json page_sharing(const analysis::Sharing& sharing);

}  // namespace memprof::render
