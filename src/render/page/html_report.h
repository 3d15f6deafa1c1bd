#pragma once

#include <span>
#include <string>

#include "analysis/picture/picture.h"
#include "analysis/sharing/sharing.h"

namespace memprof::render {

/// The report as one page that needs no other file. The analyses are of those profiles.
std::string report_html(std::span<const profile::Profile> profiles,
                        const analysis::Picture& picture, const analysis::Sharing& sharing);

}  // namespace memprof::render
