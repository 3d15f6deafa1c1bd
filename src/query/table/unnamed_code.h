#pragma once

#include <span>
#include <string>
#include <vector>

#include "profile/profile.h"

namespace memprof::query {

/// A binary in which enough of a recording's cost lacks names for the user to be told.
struct UnnamedCode {
  std::string path;
  MissingNames missing;
  bool has_build_id = false;
};

/// The few costliest, as far as they matter at that level of detail.
std::vector<UnnamedCode> unnamed_code(std::span<const profile::Profile> profiles,
                                      naming::Detail detail);

}  // namespace memprof::query
