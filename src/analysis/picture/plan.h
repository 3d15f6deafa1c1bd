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
  /// The labels are those of a row of the table.
  Place place_of(const std::vector<std::string>& labels) const;

 private:
  using Labels = std::vector<std::string>;

  /// The labels of a leaf: the longest start of `labels` that was kept.
  Labels fold(const Labels& labels) const;
  void keep_costliest(const query::Report& report, std::span<const query::Row> all,
                      size_t key_count, size_t limit);
  void choose_levels(const std::map<std::string, uint64_t>& samples);

  EventPicture blank_;
  std::map<Labels, size_t> kept_;  ///< For an object, its index.
  std::map<Labels, size_t> leaves_;
};

}  // namespace memprof::analysis
