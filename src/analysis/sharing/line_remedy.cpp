#include "analysis/sharing/line_remedy.h"

#include <algorithm>
#include <functional>
#include <initializer_list>
#include <tuple>

namespace memprof::analysis {
namespace {

bool mentions(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(
      words, [&](std::string_view word) { return text.find(word) != std::string_view::npos; });
}

/// By the name of a function, or of a type or its member.
bool mentions_a_lock(const query::Identity& identity) {
  const query::Parts& parts = identity.parts();
  return mentions(parts.name + ' ' + parts.member,
                  {"mutex", "spin_lock", "spinlock", "rwlock", "lll_lock"});
}

Remedy::Kind separation_of(const LineUse& low, const LineUse& high) {
  using enum Remedy::Kind;
  if (low.block_serial != 0 && high.block_serial != 0 && low.block_serial != high.block_serial)
    return kPadBlocks;
  if (low.object != high.object) return kSeparateObjects;
  if (low.field.empty() || high.field.empty()) return kSeparateBytes;
  if (low.type == high.type && low.element_offset != high.element_offset) return kPadElements;
  return low.field == high.field ? kPadMemberElements : kSeparateFields;
}

}  // namespace

Remedy separation_remedy(const LineUse& writer, const LineUse& victim) {
  const auto& [low, high] =
      writer.offset < victim.offset ? std::tie(writer, victim) : std::tie(victim, writer);
  return {separation_of(low, high), {low, high}};
}

Remedy contention_remedy(const ContendedLine& line, const LineUse& contended) {
  const bool lock = mentions_a_lock(contended.function) || mentions_a_lock(contended.field);
  Remedy remedy = {lock ? Remedy::Kind::kRelieveLock : Remedy::Kind::kUnshareData, {contended}};
  for (const LineUse& use : line.uses) {
    // A lock is taken inside its library, but the data beside it is used by the code that took it.
    if (!lock && use.offset != contended.offset) continue;
    remedy.users.push_back(use);
    if (!lock && use.locked) remedy.kind = Remedy::Kind::kUnshareAtomic;
  }
  std::ranges::stable_sort(remedy.users, std::greater(), &LineUse::seen);
  return remedy;
}

bool is_lock_function(std::string_view function) {
  return mentions(function, {"pthread_", "lll_", "sem_wait", "sem_post", "sem_trywait",
                             "libc.so.6+", "libpthread.so.0+"});
}

}  // namespace memprof::analysis
