#pragma once

#include <algorithm>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "base/hash.h"
#include "query/keys/keys.h"

namespace memprof::query {

/// One key's labels in a report. A profile's ids may differ and yet have one label, and mean
/// nothing in another profile; the table's own ids are equal exactly when their labels are. A plain
/// number stands for itself, so a million addresses take no room here.
class LabelTable {
 public:
  explicit LabelTable(const Key& key) : key_(&key) {}

  /// Turns one profile's ids into the table's, for one thread. Threads may share the table.
  class Translator {
   public:
    Translator(LabelTable& table, std::mutex& mutex, const profile::Profile& profile)
        : table_(table), mutex_(mutex), profile_(profile) {}

    const Key& key() const { return *table_.key_; }
    void translate(std::span<LabelId> ids);

   private:
    struct Memo {
      LabelId theirs = 0;
      LabelId ours = 0;  ///< Never 0 once it is filled.
    };

    LabelId look_up(LabelId id);

    LabelTable& table_;
    std::mutex& mutex_;
    const profile::Profile& profile_;
    std::vector<Memo> memos_ = std::vector<Memo>(1 << 12);
    HashMap<LabelId, LabelId> known_;
  };

  /// Ends the translating, and puts the names in alphabetical order. Returns the new id of each,
  /// by the low half of its old one.
  std::vector<LabelId> seal();

  void read(LabelId id, std::string& label) const;
  /// The label, if it is that of an allocation site.
  const std::string* site_of(LabelId id) const {
    return is_name(id) && names_[low_of(id)].is_site ? &names_[low_of(id)].text : nullptr;
  }
  bool has_sites() const { return std::ranges::any_of(names_, &Name::is_site); }
  bool has_label(LabelId id, std::string_view label) const {
    return is_name(id) && names_[low_of(id)].text == label;
  }

 private:
  struct Name {
    std::string text;
    bool is_site = false;
  };

  const Key* key_;
  std::vector<Name> names_;
  HashMap<std::string, uint32_t> numbers_;
};

}  // namespace memprof::query
