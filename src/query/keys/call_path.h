#pragma once

// The keys that look at a sample's callers, and the frames that a path stands for.

#include <span>
#include <string>
#include <vector>

#include "query/keys/directory.h"

namespace memprof::query {

inline constexpr ColumnSet kPathColumns = profile::kCodeColumns | ColumnSet{Column::kDepth};

/// A key whose numbers are those of Profile::paths. Without -g, a path has one step.
const Key& path_number_key();
/// The same paths as names, or N/A without -g.
void path_ids(profile::View& view, std::span<LabelId> out);
/// The line and the function of the innermost frame that is the user's own code. Where no such line
/// is known, they are those of the sampled instruction.
void own_line_ids(profile::View& view, std::span<LabelId> out);
void own_function_ids(profile::View& view, std::span<LabelId> out);

/// Whether any of the recordings was made with -g.
bool has_call_paths(std::span<const profile::Profile> profiles);

struct CallFrame {
  Identity function;
  std::string file;  ///< Empty if unknown.
  uint32_t line = 0;
  bool is_inlined = false;  ///< Into the next frame.
  bool is_library = false;
  bool is_cut = false;  ///< It only stands for the callers that could not be found.
};

/// Innermost first, with a frame for each inlined call.
std::vector<CallFrame> frames_of(const Directory& directory, const profile::Profile& profile,
                                 const profile::CallPath& path);
/// The path's functions.
Identity path_identity(std::span<const CallFrame> frames);

}  // namespace memprof::query
