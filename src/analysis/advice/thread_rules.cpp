#include <algorithm>

#include "analysis/advice/rules.h"
#include "base/share.h"

namespace memprof::analysis {
namespace {

/// A thread also stalls a little after the access to a line that another has taken.
constexpr double kContentionMargin = 1.25;

/// Of any of the object's variables, if `variable` is empty.
const DataUse* use_of_object(const Findings& findings, const query::Identity& object,
                             const query::Identity& variable, bool in_small_blocks) {
  const DataUse* found = nullptr;
  for (const DataUse& data : findings.uses) {
    if (data.object != object || (!variable.empty() && data.variable != variable)) continue;
    if (found == nullptr || data.has_small_blocks() == in_small_blocks) found = &data;
  }
  return found;
}

void find_struct_to_align(Contention& contention, const Machine& machine) {
  const LineUse& low = contention.remedy.data.front();
  const LineUse& high = contention.remedy.data.back();
  const Type* type = high.has_member() ? high.place.names->type(high.place.at.type) : nullptr;
  const std::optional<PlaceInStruct> place =
      type != nullptr ? find_in(*type, high.place) : std::nullopt;
  if (!place || !place->member || type->kind != Type::Kind::kStruct) return;
  if (contention.remedy.kind == Remedy::Kind::kSeparateFields) {
    // Within one member, the struct to change is another.
    if (find_in(*type, low.place).value_or(*place).member == place->member) return;
    contention.aligned_member = *place->member;
  } else if (contention.remedy.kind != Remedy::Kind::kPadBlocks &&
             contention.remedy.kind != Remedy::Kind::kPadElements) {
    return;
  }
  contention.layout = layout_of(high.type, *high.place.names, *type, {}, machine);
}

Advice advice_for(const Findings& findings, const ContendedLine& line, const Remedy& remedy,
                  uint32_t line_bytes) {
  const LineUse& use = *std::ranges::max_element(remedy.data, {}, &LineUse::cost);
  Advice advice = {.kind = remedy.separates() ? AdviceKind::kPad : AdviceKind::kUnshare,
                   .object = use.object,
                   .variable = use.variable,
                   .field = use.field,
                   .line = use.source_line};
  Contention contention = {line, remedy, 0, line_bytes};
  if (remedy.separates()) find_struct_to_align(contention, findings.profiles.front().run().machine);
  advice.evidence = std::move(contention);
  return advice;
}

}  // namespace

void advise_on_sharing(Findings& findings) {
  const Sharing sharing = find_sharing(findings.profiles, {findings.filter});
  std::vector<Advice> items;
  for (const ContendedLine& line : sharing.lines) {
    for (const Remedy& remedy : line.remedies) {
      if (remedy.kind == Remedy::Kind::kRecordLonger) continue;
      auto item = std::ranges::find_if(items, [&](const Advice& other) {
        const Contention& known = std::get<Contention>(other.evidence);
        return known.line.object == line.object && known.remedy.kind == remedy.kind;
      });
      if (item == items.end()) {
        item = items.insert(item, advice_for(findings, line, remedy, sharing.line_bytes));
        // Threads that wait for a lock sleep and wake in the kernel.
        if (remedy.kind == Remedy::Kind::kRelieveLock)
          item->at_most = findings.split.kernel * static_cast<double>(findings.split.whole);
      }
      ++std::get<Contention>(item->evidence).lines;
      item->at_most += kContentionMargin * static_cast<double>(line.cost);
      for (const LineUse& use : remedy.data) {
        if (const DataUse* data = use_of_object(findings, use.object, use.variable, true))
          item->storage.add(Storage::of(*data));
      }
    }
  }
  findings.items.insert(findings.items.end(), items.begin(), items.end());
}

void advise_on_placement(Findings& findings) {
  // A load from another node takes up to twice as long as one from this.
  constexpr double kRemotePenalty = 0.5;
  for (const ObjectLocality& locality : object_localities(findings.profiles, findings.filter)) {
    const DataUse* data = use_of_object(findings, locality.object, {}, false);
    if (data == nullptr || 4 * locality.remote_cost < locality.local_cost) continue;
    Advice& advice = findings.items.emplace_back(Advice::about(AdviceKind::kNuma, *data));
    // The hardware knows the remote share, and the costs of the uses may be the timer's.
    double cost = 0;
    for (const DataUse& use : findings.uses) {
      if (use.object != locality.object) continue;
      for (const AccessUse& access : use.accesses) cost += access.cost;
    }
    advice.at_most = kRemotePenalty * cost *
                     share_of(locality.remote_cost, locality.remote_cost + locality.local_cost);
    advice.evidence = locality;
  }
}

}  // namespace memprof::analysis
