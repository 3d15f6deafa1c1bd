#pragma once

#include <map>
#include <set>
#include <span>
#include <string>

#include "profile/profile.h"
#include "query/identity/identity.h"

namespace memprof::query {

/// Decides which variables of some recordings are the same, and how much of each a label shows.
class VariableLabels {
 public:
  explicit VariableLabels(std::span<const profile::Profile> profiles);

  /// `has_namesake` says that something else, which is no part of this, has the same name.
  Identity of(const Variable& variable, bool has_namesake) const;
  /// The variable on the stack that an instruction accesses.
  static Variable in_frame(const CodePoint& point);

 private:
  /// The paths of the variables that have one name, each with its scopes.
  using Family = std::map<std::string, std::set<std::string>>;

  std::map<std::string, Family> families_;
  std::set<std::string> hidden_paths_;  ///< The names of those that do not go by their paths.
};

}  // namespace memprof::query
