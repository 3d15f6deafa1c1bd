#include "query/table/label_table.h"

#include <algorithm>

namespace memprof::query {

void LabelTable::Translator::translate(std::span<LabelId> ids) {
  const bool numbers_are_codes = key().numbers_are_codes;
  for (LabelId& id : ids) {
    if (!is_name(id) && !numbers_are_codes) continue;
    Memo& memo = memos_[id * 0x9e3779b97f4a7c15 >> 52];
    if (memo.theirs != id || memo.ours == 0) memo = {id, look_up(id)};
    id = memo.ours;
  }
}

LabelId LabelTable::Translator::look_up(LabelId id) {
  if (const auto known = known_.find(id); known != known_.end()) return known->second;
  std::string text = key().label(profile_, id);
  const std::scoped_lock lock(mutex_);
  const auto [entry, added] = table_.numbers_.try_emplace(text, table_.names_.size());
  if (added) table_.names_.push_back({std::move(text)});
  table_.names_[entry->second].is_site |= is_name(id) && kind_of(id) == NameKind::kSite;
  return known_[id] = name_id(NameKind::kText, entry->second);
}

std::vector<LabelId> LabelTable::seal() {
  std::ranges::sort(names_, {}, &Name::text);
  std::vector<LabelId> renamed(names_.size());
  for (uint32_t rank = 0; rank < names_.size(); ++rank) {
    renamed[numbers_.at(names_[rank].text)] = name_id(NameKind::kText, rank);
  }
  numbers_ = {};
  return renamed;
}

void LabelTable::read(LabelId id, std::string& label) const {
  if (is_name(id)) {
    label = names_[low_of(id)].text;
  } else {
    label = key_->format(id);
  }
}

}  // namespace memprof::query
