#include <algorithm>
#include <cstdlib>

#include "analysis/advice/rules.h"
#include "analysis/layout/order.h"
#include "analysis/layout/usage.h"
#include "analysis/waiting/memory_model.h"
#include "query/keys/directory.h"

namespace memprof::analysis {
namespace {

/// A struct, and the time at stake in it.
class StructAdviser {
 public:
  StructAdviser(Findings& findings, const query::Directory& directory, const DataUse& data,
                const TypedPlace& place)
      : findings_(findings), model_(data.profile->run().machine) {
    const Type& type = *place.names->type(place.at.type);
    std::vector<StructAccess> accesses = accesses_to(type, findings.uses);
    std::erase_if(accesses, [](const StructAccess& one) { return crosses_rows(*one.access); });
    std::vector<PlaceCost> costs;
    for (const auto& [owner, access] : accesses) {
      costs.push_back({access->place, access->samples, static_cast<uint64_t>(access->cost)});
      stake_.add(*access);
      if (stake_.heaviest == access) data_ = owner;
    }
    layout_ = layout_of(
        directory.of(*data.profile, query::name_id(query::NameKind::kType, place.at.type)),
        *place.names, type, costs, data.profile->run().machine);
    find_usage(layout_, type, accesses);
  }

  void advise() {
    if (stake_.cost == 0) return;
    const std::optional<Reordering> gathered = gathered_order(layout_);
    const std::optional<Reordering> packed = packed_order(layout_);
    const bool shrinks = packed && saves_bytes(layout_, *packed) &&
                         (saves_lines(layout_, *packed) || comes_to_fit(*packed));
    if (shrinks) add(AdviceKind::kShrink, *packed);
    const bool reorders =
        gathered && saves_lines(layout_, *gathered) &&
        !(shrinks && gathered->visit_lines > (1 - kLeastLayoutGain) * packed->visit_lines);
    if (reorders) add(AdviceKind::kReorder, *gathered);
    // A split is a large edit, so it must do much better than another order would.
    const std::optional<Reordering> part = hot_part(layout_);
    if (!part || part->fields.size() == layout_.fields.size() || 2 * part->size > layout_.size)
      return;
    const double lines = layout_.better ? layout_.better->visit_lines : layout_.visit_lines;
    if (layout_.usage.visits.front().scans ? part->visit_lines <= 0.7 * lines
                                           : !reorders && comes_to_fit(*part))
      add(AdviceKind::kSplit, *part);
  }

 private:
  double kept_bytes(const Reordering& order) const {
    return static_cast<double>(order.size + layout_.usage.gap_bytes) /
           static_cast<double>(layout_.size + layout_.usage.gap_bytes);
  }

  /// The share of the waiting that would remain, if only because more of the data is in the caches.
  double kept_latency(const Reordering& order) const {
    const double footprint = stake_.heaviest->usual.footprint;
    const double before_ns = model_.latency_over(footprint) - model_.hit_ns();
    return before_ns > 0
               ? (model_.latency_over(footprint * kept_bytes(order)) - model_.hit_ns()) / before_ns
               : 1;
  }

  bool comes_to_fit(const Reordering& order) const { return kept_latency(order) <= 0.6; }

  /// The lines that go may be the very ones that the prefetcher did not have, so they count twice.
  void add(AdviceKind kind, const Reordering& order) {
    const double kept =
        std::min(1.0, order.visit_lines / layout_.visit_lines) * kept_latency(order);
    Advice& advice = findings_.items.emplace_back(Advice::about(kind, *data_, stake_.heaviest));
    advice.at_most = stake_.cost * std::min(1 - kept / 100, 2 * (1 - kept));
    if (kind == AdviceKind::kShrink) advice.at_most += data_->fault_ns * (1 - kept_bytes(order));
    advice.evidence = Relayout{layout_, order};
  }

  Findings& findings_;
  MemoryModel model_;
  const DataUse* data_ = nullptr;
  Stake stake_;
  Layout layout_;
};

/// Without a struct there are no fields to name, but the stride shows that there are records.
void advise_on_bare_records(Findings& findings, const DataUse& data) {
  constexpr uint64_t kLeastRecords = 64;
  const uint64_t line_bytes = data.profile->run().machine.line_bytes();
  const auto step_of = [](const AccessUse& access) {
    return static_cast<uint64_t>(
        std::abs(access.trace != nullptr ? access.trace->stride : access.usual.stride));
  };
  const Stake stake = Stake::in(data, [&](const AccessUse& access) {
    const Type* type = access.place.names->type(access.place.at.type);
    const bool is_steady = access.usual.pattern == AccessPattern::kStrided && !crosses_rows(access);
    return is_steady && (type == nullptr || type->members.empty()) &&
           step_of(access) >= line_bytes &&
           (data.most_block_bytes == 0 || data.most_block_bytes >= kLeastRecords * step_of(access));
  });
  if (stake.heaviest == nullptr) return;
  Advice& advice =
      findings.items.emplace_back(Advice::about(AdviceKind::kSplit, data, stake.heaviest));
  advice.at_most = stake.cost;
  advice.evidence = Strides{static_cast<int64_t>(step_of(*stake.heaviest)), stake.heaviest->width};
}

}  // namespace

void advise_on_structs(Findings& findings) {
  const query::Directory directory(findings.profiles);
  std::vector<const Type*> seen;
  for (const DataUse& data : findings.uses) {
    advise_on_bare_records(findings, data);
    for (const AccessUse& access : data.accesses) {
      const Type* type = access.place.names->type(access.place.at.type);
      const bool matters =
          access.stake >= kLeastAdvisedGain / 8 * static_cast<double>(findings.split.whole);
      if (!matters || type == nullptr || type->members.empty() || data.contended.value() > 0.5)
        continue;
      if (std::ranges::any_of(seen,
                              [&](const Type* other) { return is_same_struct(*other, *type); }))
        continue;
      seen.push_back(type);
      StructAdviser(findings, directory, data, access.place).advise();
    }
  }
}

}  // namespace memprof::analysis
