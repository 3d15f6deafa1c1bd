#include <algorithm>
#include <cstdlib>
#include <optional>

#include "analysis/advice/rules.h"
#include "analysis/waiting/memory_model.h"
#include "model/remedies.h"
#include "naming/user_code.h"

namespace memprof::analysis {
namespace {

/// Giving pages back takes the kernel about half as long again as faulting them in.
constexpr double kReleaseFactor = 1.6;

void advise_reuse(Findings& findings, const DataUse& data, double refault_ns) {
  const auto whole = static_cast<double>(findings.split.whole);
  const double kernel_ns = (findings.split.faults + findings.split.kernel) * whole;
  Advice advice = Advice::about(AdviceKind::kReuse, data);
  if (!advice.storage.has_blocks() || refault_ns < kLeastAdvisedGain * whole) return;
  // A page that is kept may also be in a cache still.
  advice.at_most = std::min(kReleaseFactor * refault_ns, kernel_ns) +
                   Stake::in(data, [](const AccessUse&) { return true; }).cost;
  advice.evidence = Refaults{refault_ns / whole};
  findings.items.push_back(std::move(advice));
}

/// Under `signal` page faults have no addresses. They are put down to a site whose large blocks,
/// one after another, come to most of the bytes that were allocated.
void advise_reuse_by_totals(Findings& findings) {
  constexpr uint64_t kLeastBlocks = 8;
  constexpr uint64_t kLeastMappedBytes = 128 << 10;
  for (const DataUse& data : findings.uses) {
    const Storage storage = Storage::of(data);
    uint64_t all_bytes = 0;
    for (const Site& site : data.profile->names().sites) all_bytes += site.bytes;
    const bool is_reused_space = storage.bytes / 4 > std::max(data.span_bytes, storage.most_bytes);
    if (storage.blocks >= kLeastBlocks && storage.most_bytes >= kLeastMappedBytes &&
        is_reused_space && 2 * storage.bytes > all_bytes) {
      advise_reuse(findings, data,
                   findings.split.faults * static_cast<double>(findings.split.whole));
    }
  }
}

/// Whether one thread's visits advance steadily by that measure.
bool advances(const AccessUse& access, uint64_t BlockVisit::* measure) {
  std::vector<Visit> visits;
  for (const BlockVisit& one : access.visits) {
    if (one.tid == access.visits.front().tid) visits.push_back({one.time_ns, one.*measure});
  }
  return find_sweep(visits).has_value();
}

void advise_pool(Findings& findings, const DataUse& data) {
  constexpr uint64_t kLeastBlocks = 1000;
  /// Headers and rounding make up to this much of a dense run of blocks.
  constexpr uint64_t kBytesBesideABlock = 16;
  constexpr double kSparseFactor = 1.8;
  /// Blocks that are taken at random still miss; they only fit the caches and the TLB better.
  constexpr double kGainAtRandom = 0.7;
  if (!data.has_small_blocks()) return;
  const Stake stake = Stake::in(data, [](const AccessUse& access) {
    return access.usual.pattern != AccessPattern::kSequential;
  });
  Advice advice = Advice::about(AdviceKind::kPool, data, stake.heaviest);
  const Storage& storage = advice.storage;
  if (stake.heaviest == nullptr || storage.kind != Storage::Kind::kHeap ||
      storage.blocks < kLeastBlocks)
    return;
  const uint64_t dense_bytes = std::min(storage.bytes, storage.blocks * storage.most_bytes) +
                               storage.blocks * kBytesBesideABlock;
  const bool is_sparse =
      static_cast<double>(data.span_bytes) >= kSparseFactor * static_cast<double>(dense_bytes);
  const bool is_in_order = advances(*stake.heaviest, &BlockVisit::serial);
  if (!is_sparse && !(is_in_order && !advances(*stake.heaviest, &BlockVisit::address))) return;
  advice.at_most = stake.cost * (is_in_order ? 1 : kGainAtRandom);
  advice.evidence = Scatter{data.span_bytes, is_in_order};
  findings.items.push_back(std::move(advice));
}

std::optional<Advice> huge_page_advice(const DataUse& data) {
  /// In a VM a walk of the page tables can take longer than the miss itself, but the miss remains.
  constexpr double kGainInMemory = 0.65;
  constexpr double kGainInCache = 0.9;
  const Machine& machine = data.profile->run().machine;
  const MemoryModel model(machine);
  const Stake stake = Stake::in(data, [&](const AccessUse& access) {
    const Judgement& usual = access.usual;
    const bool leaves_pages = usual.pattern == AccessPattern::kRandom ||
                              usual.pattern == AccessPattern::kChase ||
                              (usual.pattern == AccessPattern::kStrided &&
                               std::abs(usual.stride) >= machine.page_bytes() / 2);
    return leaves_pages && (usual.footprint > model.tlb_reach() || data.has_small_blocks());
  });
  const auto reach = static_cast<uint64_t>(model.tlb_reach());
  if (stake.heaviest == nullptr || data.span_bytes < 3 * reach / 2 || data.huge.value() >= 0.5)
    return std::nullopt;
  Advice advice = Advice::about(AdviceKind::kHugePages, data, stake.heaviest);
  // Where blocks have names, what is left of the heap is the allocator's own.
  const bool is_allocators = data.profile->run().heap_tracked &&
                             advice.storage.kind == Storage::Kind::kUnknown &&
                             stake.heaviest->code.module != nullptr &&
                             naming::is_runtime_library(stake.heaviest->code.module->file.path);
  if (is_allocators) return std::nullopt;
  const bool is_cached = model.level_of(stake.heaviest->usual.footprint) != CacheLevel::kMemory &&
                         stake.heaviest->usual.pattern == AccessPattern::kStrided;
  advice.at_most = stake.waiting * (is_cached ? kGainInCache : kGainInMemory) +
                   std::min(data.fault_ns - data.refault_ns, stake.waiting);
  advice.evidence = TlbMisses{data.span_bytes, reach};
  return advice;
}

/// Blocks that are smaller than a huge page get one only with the whole heap.
void advise_huge_pages(Findings& findings) {
  std::vector<Advice> of_heap;
  for (const DataUse& data : findings.uses) {
    std::optional<Advice> advice = huge_page_advice(data);
    if (!advice) continue;
    const bool shares_pages =
        advice->storage.kind == Storage::Kind::kHeap && advice->storage.most_bytes < kHugePageBytes;
    (shares_pages ? of_heap : findings.items).push_back(std::move(*advice));
  }
  if (of_heap.empty()) return;
  Advice whole = std::ranges::max(of_heap, {}, &Advice::at_most);
  whole.at_most = 0;
  for (const Advice& part : of_heap) whole.at_most += part.at_most;
  findings.items.push_back(std::move(whole));
}

}  // namespace

void advise_on_allocation(Findings& findings) {
  for (const DataUse& data : findings.uses) {
    if (data.refault_ns > 0) advise_reuse(findings, data, data.refault_ns);
    advise_pool(findings, data);
  }
  const bool faults_have_places =
      std::ranges::any_of(findings.uses, [](const DataUse& data) { return data.fault_ns > 0; });
  if (!faults_have_places && findings.split.faults >= kLeastAdvisedGain)
    advise_reuse_by_totals(findings);
  advise_huge_pages(findings);
}

}  // namespace memprof::analysis
