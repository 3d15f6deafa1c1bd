#pragma once

#include <span>
#include <string>

#include "analysis/picture.h"

namespace memprof::render {

/// The report as one page that needs no other file. The picture is of those profiles.
std::string report_html(std::span<const resolve::Profile> profiles,
                        const analysis::Picture& picture);

}  // namespace memprof::render
