#include "render/page/html_source.h"

#include <algorithm>

#include "base/text.h"
#include "render/page/html_page.h"

namespace memprof::render {
namespace {

constexpr uint64_t kPageContextLines = 3;
constexpr size_t kPageSourceBytes = 200;

/// A generated file may be one long line.
std::string page_source_line(std::string_view text) {
  return printable(text.substr(0, kPageSourceBytes)) + (text.size() > kPageSourceBytes ? "…" : "");
}

}  // namespace

void PageSources::add_place(Node& node, const query::Identity& line) {
  const query::Parts& parts = line.parts();
  const uint64_t number = parts.number.value_or(0);
  if (parts.kind != query::Parts::Kind::kLine || number == 0) return;
  auto file = std::ranges::find(files_, parts.origin.file, &File::path);
  if (file == files_.end()) file = files_.insert(file, {parts.origin.file});
  const uint64_t last = lookup_(file->path).lines.size();
  for (uint64_t near = number - std::min(number - 1, kPageContextLines);
       number <= last && near <= std::min(number + kPageContextLines, last); ++near) {
    file->lines.insert(near);
  }
  node.add("place",
           Node{{{"file", static_cast<uint64_t>(file - files_.begin())}, {"number", number}}});
}

List PageSources::files() const {
  return list_of(files_, [&](const File& file) {
    const SourceText& source = lookup_(file.path);
    const auto line_node = [&](uint64_t number) {
      return Node{{{"number", number}, {"text", page_source_line(source.lines[number - 1])}}};
    };
    return Node{{{"path", page_name(file.path)},
                 {"isFound", !source.lines.empty()},
                 {"isNewer", source.is_newer},
                 {"lines", list_of(file.lines, line_node)}}};
  });
}

}  // namespace memprof::render
