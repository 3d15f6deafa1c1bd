#pragma once

#include "analysis/picture/picture.h"

namespace memprof::analysis {

/// Chooses the names that a picture keeps, and says where any sample belongs in it.
class PicturePlan {
 public:
  /// Positions in `keys`.
  enum KeyIndex : uint8_t { kObject, kField, kLine, kFunction, kLevel, kKeyCount };
  static query::Keys keys();

  struct Place {
    size_t leaf = 0;
    size_t detail = 0;
    size_t level = 0;
  };

  /// The report has `keys`. Its table is one of `table_count` that share the page.
  PicturePlan(const query::Report& report, size_t table, size_t table_count);

  /// With its names, and no costs yet.
  const EventPicture& blank() const { return blank_; }
  /// The identities of a row of the table, or the first few of them.
  using Path = std::vector<query::Identity>;
  Place place_of(const Path& path) const;

 private:
  using PathMap = tsl::robin_map<Path, size_t, query::IdentitiesHash>;
  using LevelSamples = std::map<query::Identity, uint64_t, query::ShownOrder>;

  /// The path of a leaf: the longest start of `path` that was kept.
  Path fold(const Path& path) const;
  void keep_costliest(const query::Report& report, std::span<const query::Row> all,
                      size_t key_count, size_t limit);
  void choose_levels(const LevelSamples& samples);

  EventPicture blank_;
  PathMap kept_;  ///< For an object, its index.
  PathMap leaves_;
};

}  // namespace memprof::analysis
