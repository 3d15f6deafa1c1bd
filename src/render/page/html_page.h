#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json_fwd.hpp>

namespace memprof::render {

/// The files of render/page as one document, with a slot for the data. The build defines it.
std::string_view page_template();

/// The page that shows `data`, whose shape is in page/types.js.
std::string html_page(const nlohmann::json& data);

/// A name from a recording as the page shows it: printable, and of bounded length.
std::string page_name(std::string_view name);
/// A list of printable sentences.
nlohmann::json page_texts(std::span<const std::string> texts);

template <class Item>
std::span<const Item> first_of(const std::vector<Item>& items, size_t most) {
  return {items.data(), std::min(items.size(), most)};
}

}  // namespace memprof::render
