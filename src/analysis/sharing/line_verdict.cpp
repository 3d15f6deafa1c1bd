// True sharing: one thread writes bytes that another uses.
// False sharing: one thread writes to the line, and another uses bytes that the first never writes.
//
// Samples show what happened but not what did not, so "never writes" takes more evidence than
// "writes", and most of all on a line that is truly shared as well: threads that all update the
// fields under a lock are each seen at only some of them.
//
// Such threads are said to be in step. Each brings the line in to take the lock or update the
// atomic, so the other bytes that they all use normally come with it at no cost. The exception is
// data that nobody writes and that they wait for all the same, such as a setting beside a counter:
// on a line of its own it would stay in every core's cache.

#include "analysis/sharing/line_verdict.h"

#include <algorithm>
#include <set>

#include "analysis/sharing/line_remedy.h"

namespace memprof::analysis {
namespace {

constexpr uint64_t kLeastSeen = 3;
constexpr uint64_t kLeastSeenBesideTrueSharing = 12;
// As fractions of all that was seen on the line: below these, a use is a stray.
constexpr uint64_t kStrayDivisor = 200;
constexpr uint64_t kMinorDivisor = 25;
/// Read-only bytes are worth moving when they have at least this fraction of the line's cost.
constexpr uint64_t kCostlyDivisor = 16;

/// All of one thread's uses of the same bytes.
struct Claim {
  const BareUse* example = nullptr;  ///< The one seen most often.
  uint64_t seen = 0;
  uint64_t writes = 0;
  uint64_t cost = 0;

  uint32_t tid() const { return example->tid; }
  uint32_t end() const { return example->offset + std::max(example->width, 1U); }
  bool overlaps(const Claim& other) const {
    return example->offset < other.end() && other.example->offset < end();
  }
};

std::vector<Claim> claims_of(std::span<const BareUse> uses) {
  std::vector<Claim> claims;
  for (const BareUse& use : uses) {
    const BareUse* last = claims.empty() ? nullptr : claims.back().example;
    if (last == nullptr || last->offset != use.offset || last->tid != use.tid) {
      claims.push_back({&use});
    }
    Claim& claim = claims.back();
    if (use.seen > claim.example->seen) claim.example = &use;
    claim.seen += use.seen;
    claim.writes += use.writes() ? use.seen : 0;
    claim.cost += use.cost;
  }
  std::ranges::stable_sort(claims, std::greater(), &Claim::seen);
  // The search below is cubic, and the rest could only confirm what these show.
  constexpr size_t kMostClaims = 128;
  claims.resize(std::min(claims.size(), kMostClaims));
  return claims;
}

class Judge {
 public:
  explicit Judge(std::span<const BareUse> uses) : claims_(claims_of(uses)) {
    bool watched = false;
    bool lock = false;
    for (const BareUse& use : uses) {
      watched = watched || use.watched != 0;
      lock = lock || use.in_lock_library;
    }
    // A store that follows a load of the same bytes costs nothing, so samples alone miss it. That
    // is how the data under a lock is updated, and only watchpoints can rule it out.
    sees_writes_ = watched || !lock;
    for (const Claim& claim : claims_) {
      total_ += claim.seen;
      total_cost_ += claim.cost;
    }
    least_ = std::max(kLeastSeen, total_ / kStrayDivisor);
  }

  /// The most used bytes that one thread writes and another uses, or null.
  const Claim* truly_shared() const {
    for (const Claim& writer : claims_) {
      if (writer.writes < least_) continue;
      for (const Claim& other : claims_) {
        if (other.tid() != writer.tid() && other.seen >= least_ && other.overlaps(writer))
          return &writer;
      }
    }
    return nullptr;
  }

  /// Each writer, and a victim whose bytes it does not write; the most used victims first.
  std::vector<std::pair<const Claim*, const Claim*>> falsely_shared(
      bool beside_true_sharing) const {
    const uint64_t least_victim =
        beside_true_sharing ? std::max(kLeastSeenBesideTrueSharing, total_ / kMinorDivisor)
                            : least_;
    const std::set<uint32_t> rivals = rival_writers();
    std::vector<std::pair<const Claim*, const Claim*>> pairs;
    for (const Claim& victim : claims_) {
      const bool bystander = victim.seen >= least_ && is_costly_and_read_only(victim);
      if (victim.seen < least_victim && !bystander) continue;
      for (const Claim& writer : claims_) {
        // One cheap writer is enough to slow a victim down, however often that is sampled.
        if (writer.tid() == victim.tid() || writer.writes < kLeastSeen || writer.overlaps(victim))
          continue;
        const bool in_step =
            !bystander && rivals.contains(writer.tid()) && rivals.contains(victim.tid());
        if (!reaches(writer.tid(), victim, in_step ? &Claim::seen : &Claim::writes)) {
          pairs.emplace_back(&writer, &victim);
        }
      }
    }
    return pairs;
  }

 private:
  /// The threads that write bytes which another thread writes too.
  std::set<uint32_t> rival_writers() const {
    std::set<uint32_t> rivals;
    for (const Claim& one : claims_) {
      for (const Claim& other : claims_) {
        if (one.tid() != other.tid() && std::min(one.writes, other.writes) >= least_ &&
            one.overlaps(other)) {
          rivals.insert(one.tid());
        }
      }
    }
    return rivals;
  }

  /// Whether threads wait for the claim's bytes although none of them writes there.
  bool is_costly_and_read_only(const Claim& victim) const {
    // A lock's own read-only parts, such as a mutex's kind, cannot be moved.
    if (!sees_writes_ || victim.example->in_lock_library) return false;
    Claim all;
    for (const Claim& claim : claims_) {
      if (!claim.overlaps(victim)) continue;
      all.seen += claim.seen;
      all.writes += claim.writes;
      all.cost += claim.cost;
    }
    return all.seen >= kLeastSeenBesideTrueSharing && all.writes * kStrayDivisor <= all.seen &&
           all.cost * kCostlyDivisor > total_cost_;
  }

  /// Whether the thread has more than a stray `count` on the victim's bytes.
  bool reaches(uint32_t tid, const Claim& victim, uint64_t Claim::* count) const {
    return std::ranges::any_of(claims_, [&](const Claim& claim) {
      return claim.tid() == tid && claim.*count * kStrayDivisor > victim.seen &&
             claim.overlaps(victim);
    });
  }

  std::vector<Claim> claims_;
  uint64_t total_ = 0;
  uint64_t total_cost_ = 0;
  uint64_t least_ = 0;
  bool sees_writes_ = true;
};

SharingVerdict verdict_from(bool truly_shared, bool falsely_shared) {
  if (falsely_shared) return truly_shared ? SharingVerdict::kBoth : SharingVerdict::kFalseSharing;
  return truly_shared ? SharingVerdict::kTrueSharing : SharingVerdict::kUnclear;
}

}  // namespace

SharingVerdict verdict_on(std::span<const BareUse> uses) {
  const Judge judge(uses);
  const bool truly = judge.truly_shared() != nullptr;
  return verdict_from(truly, !judge.falsely_shared(truly).empty());
}

void judge_line(ContendedLine& line) {
  const std::vector<BareUse> uses(line.uses.begin(), line.uses.end());
  const auto index = [&](const Claim* claim) {
    return static_cast<size_t>(claim->example - uses.data());
  };
  const auto named = [&](const Claim* claim) -> const LineUse& { return line.uses[index(claim)]; };
  const Judge judge(uses);
  const Claim* shared = judge.truly_shared();
  const auto pairs = judge.falsely_shared(shared != nullptr);
  line.verdict = verdict_from(shared != nullptr, !pairs.empty());
  if (!pairs.empty())
    line.remedies.push_back(separation_remedy(named(pairs[0].first), named(pairs[0].second)));
  if (shared != nullptr) line.remedies.push_back(contention_remedy(line, named(shared)));
  if (line.remedies.empty()) line.remedies.push_back({Remedy::Kind::kRecordLonger});
  std::set<size_t> apart;
  for (const auto& [writer, victim] : pairs) apart.insert({index(writer), index(victim)});
  line.uses_to_separate.assign(apart.begin(), apart.end());
}

}  // namespace memprof::analysis
