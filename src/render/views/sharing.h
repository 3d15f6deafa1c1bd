#pragma once

#include <optional>
#include <string>

#include "analysis/sharing/placement.h"
#include "analysis/sharing/sharing.h"
#include "render/writers/result.h"

namespace memprof::render {

/// All that `c2c` shows.
struct SharingView {
  analysis::Sharing sharing;
  std::vector<analysis::ObjectLocality> localities;
  std::optional<query::Report> first_touches;
  bool several_nodes = false;
  size_t top = SIZE_MAX;  ///< Lines, and rows of the other tables.
};

/// The result reads from `view`, which must outlive it.
Result sharing_result(const SharingView& view);

}  // namespace memprof::render
