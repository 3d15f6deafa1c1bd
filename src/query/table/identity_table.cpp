#include "query/table/identity_table.h"

#include <algorithm>

namespace memprof::query {

void IdentityTable::Translator::translate(std::span<LabelId> ids) {
  const bool numbers_are_codes = key().values == Key::Values::kCodes;
  for (LabelId& id : ids) {
    if (!is_name(id) && !numbers_are_codes) continue;
    Memo& memo = memos_[id * 0x9e3779b97f4a7c15 >> 52];
    if (memo.theirs != id || memo.ours == 0) memo = {id, look_up(id)};
    id = memo.ours;
  }
}

LabelId IdentityTable::Translator::look_up(LabelId id) {
  if (const auto known = known_.find(id); known != known_.end()) return known->second;
  const Identity identity = directory_.of(profile_, key(), id);
  const std::scoped_lock lock(mutex_);
  const auto [entry, added] = table_.numbers_.try_emplace(identity, table_.entries_.size());
  if (added) table_.entries_.push_back({identity});
  table_.entries_[entry->second].is_site |=
      is_name(id) && (kind_of(id) == NameKind::kSite || kind_of(id) == NameKind::kVariable);
  return known_[id] = name_id(NameKind::kText, entry->second);
}

void IdentityTable::add_allocated(const Identity& site, uint64_t blocks, uint64_t bytes) {
  const auto number = numbers_.find(site);
  if (number == numbers_.end()) return;
  entries_[number->second].allocated.blocks += blocks;
  entries_[number->second].allocated.bytes += bytes;
}

std::vector<LabelId> IdentityTable::seal() {
  std::ranges::sort(entries_, ShownOrder(), &Entry::identity);
  std::vector<LabelId> renamed(entries_.size());
  for (uint32_t rank = 0; rank < entries_.size(); ++rank) {
    renamed[numbers_.at(entries_[rank].identity)] = name_id(NameKind::kText, rank);
  }
  numbers_ = {};
  return renamed;
}

}  // namespace memprof::query
