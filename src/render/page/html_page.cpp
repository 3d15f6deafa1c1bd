#include "render/page/html_page.h"

#include "base/text.h"
#include "render/writers/shorten.h"
#include "render/writers/write.h"

namespace memprof::render {

std::string html_page(const Node& data) {
  constexpr std::string_view kSlot = "{{data}}";
  const std::string_view page = page_template();
  const size_t slot = page.find(kSlot);
  std::string text(page.substr(0, slot));
  // Inside a script element only '<' means anything to HTML, and JSON has it only within strings.
  write_json(data, JsonWriter::Spacing::kNone, [&text](std::string_view json) {
    for (const char letter : json) {
      if (letter == '<') {
        text += "\\u003c";
      } else if (letter != '\n') {
        text += letter;
      }
    }
  });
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

std::string page_label(const query::Identity& identity) {
  return identity.empty() ? "[other]" : page_name(identity.label());
}

Value page_texts(std::span<const std::string> texts) {
  return array_of(texts, printable);
}

}  // namespace memprof::render
