#pragma once

#include <memory>
#include <span>

#include "profile/profile.h"
#include "query/identity/identity.h"
#include "query/keys/keys.h"

namespace memprof::query {

/// Turns the ids of some recordings into identities. It is the one place that decides when two
/// samples touched the same thing: one thing has equal identities in all the recordings, and
/// namesakes have different labels. A label does not depend on a query's keys or filter.
/// Threads may share it.
class Directory {
 public:
  /// The profiles must outlive it.
  explicit Directory(std::span<const profile::Profile> profiles);
  explicit Directory(const profile::Profile& profile) : Directory(std::span(&profile, 1)) {}
  ~Directory();

  /// `profile` is one of its own, and `is_name` holds for the id.
  Identity of(const profile::Profile& profile, LabelId name) const;
  /// For any id that the key gave.
  Identity of(const profile::Profile& profile, const Key& key, LabelId id) const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace memprof::query
