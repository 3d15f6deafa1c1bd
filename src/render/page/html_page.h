#pragma once

#include <span>
#include <string>
#include <string_view>

#include "query/identity/identity.h"
#include "render/writers/result.h"

namespace memprof::render {

/// The files of render/page/web as one document, with a slot for the data. The build defines it.
std::string_view page_template();

/// The page that shows `data`, whose shape is in web/types.js.
std::string html_page(const Node& data);

/// A name from a recording as the page shows it: printable, and of bounded length.
std::string page_name(std::string_view name);
/// The same for an identity. An empty one stands for the sum of all that has no room on the page.
std::string page_label(const query::Identity& identity);
/// An array of printable sentences.
Value page_texts(std::span<const std::string> texts);

}  // namespace memprof::render
