#include "render/page/html_page.h"

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "render/writers/shorten.h"

namespace memprof::render {

std::string html_page(const nlohmann::json& data) {
  constexpr std::string_view kSlot = "{{data}}";
  const std::string_view page = page_template();
  const size_t slot = page.find(kSlot);
  std::string text(page.substr(0, slot));
  // Inside a script element only '<' means anything to HTML, and JSON has it only within strings.
  for (const char letter : data.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)) {
    if (letter == '<') {
      text += "\\u003c";
    } else {
      text += letter;
    }
  }
  return text.append(page.substr(slot + kSlot.size()));
}

std::string page_name(std::string_view name) {
  constexpr size_t kColumns = 160;
  constexpr std::string_view kClutter = "(anonymous namespace)::";
  std::string text;
  for (size_t at = 0; (at = name.find(kClutter)) != std::string_view::npos;) {
    text += name.substr(0, at);
    name.remove_prefix(at + kClutter.size());
  }
  return shorten(printable(text.append(name)), kColumns);
}

nlohmann::json page_texts(std::span<const std::string> texts) {
  nlohmann::json all = nlohmann::json::array();
  for (const std::string& text : texts) all.push_back(printable(text));
  return all;
}

}  // namespace memprof::render
