#pragma once

#include <algorithm>
#include <mutex>
#include <span>
#include <vector>

#include "base/hash.h"
#include "query/keys/directory.h"

namespace memprof::query {

/// What an allocation site allocated over the whole run.
struct Allocated {
  uint64_t blocks = 0;
  uint64_t bytes = 0;
};

/// One key's identities in a report. A profile's ids may differ and yet stand for one thing, and
/// mean nothing in another profile; the table's own ids are equal exactly when their identities
/// are. A plain number stands for itself, so a million addresses take no room here.
class IdentityTable {
 public:
  explicit IdentityTable(const Key& key) : key_(&key) {}

  const Key& key() const { return *key_; }

  /// Turns one profile's ids into the table's, for one thread. Threads may share the table.
  class Translator {
   public:
    Translator(IdentityTable& table, std::mutex& mutex, const Directory& directory,
               const profile::Profile& profile)
        : table_(table), mutex_(mutex), directory_(directory), profile_(profile) {}

    const Key& key() const { return *table_.key_; }
    void translate(std::span<LabelId> ids);

   private:
    struct Memo {
      LabelId theirs = 0;
      LabelId ours = 0;  ///< Never 0 once it is filled.
    };

    LabelId look_up(LabelId id);

    IdentityTable& table_;
    std::mutex& mutex_;
    const Directory& directory_;
    const profile::Profile& profile_;
    std::vector<Memo> memos_ = std::vector<Memo>(1 << 12);
    HashMap<LabelId, LabelId> known_;
  };

  /// Adds to the totals of a site, if the table has it. Not after `seal`.
  void add_allocated(const Identity& site, uint64_t blocks, uint64_t bytes);

  /// Ends the translating, and puts the names in the order of their labels. Returns the new id of
  /// each, by the low half of its old one.
  std::vector<LabelId> seal();

  Identity identity_of(LabelId id) const {
    return is_name(id) ? entries_[low_of(id)].identity : Identity(id, key_->format);
  }
  /// Null unless it is an allocation site.
  const Allocated* allocated_by(LabelId id) const {
    return is_name(id) && entries_[low_of(id)].is_site ? &entries_[low_of(id)].allocated : nullptr;
  }
  bool has_sites() const { return std::ranges::any_of(entries_, &Entry::is_site); }

 private:
  struct Entry {
    Identity identity;
    bool is_site = false;
    Allocated allocated;
  };

  const Key* key_;
  std::vector<Entry> entries_;
  HashMap<Identity, uint32_t> numbers_;
};

}  // namespace memprof::query
