#pragma once

#include <optional>
#include <string>

#include "analysis/sharing/placement.h"
#include "analysis/sharing/sharing.h"
#include "render/writers/grid.h"

namespace memprof::render {

/// All that `c2c` shows.
struct SharingView {
  analysis::Sharing sharing;
  std::vector<analysis::ObjectLocality> localities;
  std::optional<query::Report> first_touches;
  bool several_nodes = false;
  size_t top = SIZE_MAX;  ///< Lines, and rows of the other tables.
};

/// The uses of the same bytes in the same way, by any threads and from any code.
struct SharedBytes {
  analysis::LineUse use;  ///< The one seen most often, with the counts of all.
  std::vector<uint32_t> tids;
  std::vector<std::string> source_lines;  ///< Most seen first.
};
std::vector<SharedBytes> group_uses(const analysis::ContendedLine& line);

std::string sharing_text(const SharingView& view, const TextStyle& style);
std::string sharing_markdown(const SharingView& view);
std::string sharing_json(const SharingView& view);
/// A row for each group of uses of each line.
std::string sharing_csv(const SharingView& view);

}  // namespace memprof::render
