#pragma once

#include <string>
#include <string_view>

#include <nlohmann/json_fwd.hpp>

namespace memprof::render {

/// The files of render/page as one document, with a slot for the data. The build defines it.
std::string_view page_template();

/// The page that shows `data`, whose shape is in page/types.js.
std::string html_page(const nlohmann::json& data);

/// A name from a recording as the page shows it: printable, and of bounded length.
std::string page_name(std::string_view name);

}  // namespace memprof::render
