#include "render/export/folded.h"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "base/text.h"
#include "render/wording/names.h"

namespace memprof::render {

void write_folded(const analysis::Stacks& stacks, size_t event, const Emit& emit) {
  // Stacks that differ only in their source lines become one.
  std::map<std::string, uint64_t> costs;
  for (const analysis::Stack& stack : stacks.stacks) {
    if (stack.event != event) continue;
    std::string path;
    const auto append = [&path](std::string_view name) {
      std::string frame =
          name.empty() ? std::string(word_label(query::Word::kUnknown)) : printable(name);
      std::ranges::replace(frame, ';', ':');
      path.append(path.empty() ? "" : ";").append(frame);
    };
    for (const query::Identity& identity : stack.identities) append(identity.label());
    for (const uint32_t frame : stack.frames) append(frame_text(stacks.frames[frame]));
    costs[path] += stack.cost;
  }
  for (const auto& [path, cost] : costs) emit(fmt::format("{} {}\n", path, cost));
}

}  // namespace memprof::render
