#pragma once

#include <span>
#include <string>

#include "analysis/advice/advice.h"
#include "analysis/picture/picture.h"
#include "analysis/sharing/sharing.h"
#include "render/wording/source_text.h"

namespace memprof::render {

/// The report as one page that needs no other file. The analyses are of those profiles, and
/// `sharing` has the slices of `picture`.
std::string report_html(std::span<const profile::Profile> profiles,
                        const analysis::Picture& picture, const analysis::Sharing& sharing,
                        const analysis::Consultation& consultation, const SourceLookup& source);

}  // namespace memprof::render
