#pragma once

// How many small blocks a thread may follow with events. The others go to the nursery
// (wire/nursery.h), and are only counted.
//
// Time earns credit, and each block that is followed spends some, both the thread's and its
// origin's. The thread's bounds the cost. An origin earns little by time and much by samples that
// touch its blocks, so the detail goes where samples land. Once either has run out, the origin's
// next blocks are skipped without a look at the clock.

#include <algorithm>
#include <array>
#include <cstdint>

#include "agent/wire/wire.h"

namespace memprof::agent {

/// It starts as zeroed memory.
class Budget {
 public:
  /// Following a block takes the thread about a tenth of a microsecond.
  static constexpr uint64_t kThreadUsPerBlock = 1;
  static constexpr uint64_t kOriginUsPerBlock = 32;
  static constexpr uint64_t kBlocksPerTouch = 4096;
  /// The most that can be saved up, and so what each begins with.
  static constexpr uint64_t kThreadBurst = 1 << 16;
  static constexpr uint64_t kOriginBurst = 1 << 13;
  /// One more is a prime, so that the blocks that are followed fall in step with no loop.
  static constexpr uint32_t kSkips = 250;

  /// What has been spent and not yet earned again, in ticks.
  struct Debt {
    /// False if that would have exceeded the limit.
    bool add(uint64_t now, uint64_t cost, uint64_t limit) {
      const uint64_t wanted = std::max(paid_at, now) + cost;
      paid_at = std::min(wanted, now + limit);
      return paid_at == wanted;
    }
    uint64_t paid_at;
  };

  /// Origins that are equal modulo wire::kAccounts share one.
  struct Account {
    uint32_t blocks;       ///< These have gone to the nursery, and are not yet reported.
    uint32_t most_blocks;  ///< Then the next is followed.
    uint32_t bytes;
    uint32_t origin;  ///< Of those blocks.
    uint32_t touches;
    uint32_t charged_at;  ///< The low half of the ticks.
    Debt debt;
  };

  Account& account_of(uint32_t origin) { return accounts[origin % accounts.size()]; }

  /// Pays for a block that was followed at `now`. `touches` is wire::Header's for the account.
  void charge(Account& account, uint64_t now, uint64_t ticks_per_us, uint32_t touches) {
    const uint64_t own_cost = kOriginUsPerBlock * ticks_per_us;
    const uint64_t earned = uint64_t{touches - account.touches} * kBlocksPerTouch * own_cost;
    account.touches = touches;
    account.debt.paid_at -= std::min(account.debt.paid_at, earned);
    const uint64_t cost = kThreadUsPerBlock * ticks_per_us;
    // Origins that seldom allocate do not suffer for those that have used up the thread's credit.
    // If all did so at this pace, they would just spend what it earns.
    const bool is_seldom = static_cast<uint32_t>(now) - account.charged_at > wire::kAccounts * cost;
    account.charged_at = static_cast<uint32_t>(now);
    const bool thread_can_pay = debt.add(now, cost, kThreadBurst * cost) || is_seldom;
    const bool can_pay = account.debt.add(now, own_cost, kOriginBurst * own_cost) && thread_can_pay;
    account.most_blocks = can_pay ? 0 : kSkips;
  }

  std::array<Account, wire::kAccounts> accounts;
  Debt debt;
};

}  // namespace memprof::agent
