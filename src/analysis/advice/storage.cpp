#include "analysis/advice/storage.h"

#include <algorithm>

namespace memprof::analysis {
namespace {

/// Whether the line that allocates may serve other variables too, so that only a caller tells.
bool is_told_by_caller(const Names& names, const Site& site) {
  const Variable* variable = names.variable(site.variable);
  return variable != nullptr && (variable->path == variable->name ||
                                 std::ranges::any_of(names.sites, [&](const Site& other) {
                                   return other.variable != site.variable &&
                                          other.frame == site.frame;
                                 }));
}

/// Up to the site's own call, or to the one that tells its variable. Empty if the recording does
/// not hold the stack.
std::vector<uint64_t> calls_up_to_site(const Names& names, const Site& site) {
  const size_t least = is_told_by_caller(names, site) ? site.variable_calls : 0;
  std::vector<uint64_t> addresses;
  bool has_site = false;
  for (const uint32_t index : site.stack) {
    if (index >= names.calls.size()) break;
    const StackCall& call = names.calls[index];
    addresses.push_back(call.address);
    has_site |= std::ranges::count(call.frames, site.frame) != 0;
    if (has_site && addresses.size() >= least) break;
  }
  return addresses;
}

}  // namespace

Storage Storage::of(const DataUse& data) {
  const Names& names = data.profile->names();
  if (const Symbol* global = data.global.symbol) {
    if (global->kind != Symbol::Kind::kObject) return {};
    return {.kind = Kind::kGlobal,
            .least_bytes = global->size,
            .most_bytes = global->size,
            .module = names.modules[data.global.module].file.path,
            .address = global->start};
  }
  if (data.sites.empty()) return {};
  const Site& first = *names.site(*data.sites.begin());
  if (first.kind != Site::Kind::kHeap && first.kind != Site::Kind::kMapping) return {};
  Storage storage = {.kind = first.kind == Site::Kind::kHeap ? Kind::kHeap : Kind::kMapping,
                     .least_bytes = data.least_block_bytes,
                     .most_bytes = data.most_block_bytes,
                     .site = first.frame};
  if (const Type* type = names.type(first.type)) storage.type = type->name;
  for (const SiteId id : data.sites) {
    const std::vector<uint64_t> calls = calls_up_to_site(names, *names.site(id));
    if (!calls.empty()) storage.stacks.insert(calls);
  }
  if (is_told_by_caller(names, first)) {
    storage.blocks = names.variable(first.variable)->blocks;
    storage.bytes = names.variable(first.variable)->bytes;
    return storage;
  }
  // Of the sites that share a name, one has the totals of all.
  for (const Site& site : names.sites) {
    if (site.kind != first.kind || site.frame != first.frame) continue;
    storage.blocks += site.blocks;
    storage.bytes += site.bytes;
  }
  return storage;
}

void Storage::add(const Storage& other) {
  if (kind == Kind::kUnknown) *this = other;
  if (!has_blocks() || other.kind != kind) return;
  least_bytes = std::min(least_bytes, other.least_bytes);
  most_bytes = std::max(most_bytes, other.most_bytes);
  stacks.insert(other.stacks.begin(), other.stacks.end());
}

}  // namespace memprof::analysis
