#include "resolve/view.h"

#include <algorithm>
#include <numeric>

namespace memprof::resolve {

void View::load(size_t chunk, ColumnSet columns) {
  profile_.recording().read_chunk(chunk, columns, batch_);
  forget_derived();
}

void View::load(Batch batch) {
  batch_ = std::move(batch);
  forget_derived();
}

void View::keep(std::span<const uint8_t> wanted) {
  batch_.keep(wanted);
  forget_derived();
}

void View::forget_derived() {
  costs_.clear();
  code_regions_.clear();
  data_regions_.clear();
  caller_starts_.clear();
}

std::span<const uint64_t> View::costs() {
  if (costs_.size() == size()) return costs_;
  costs_.resize(size());
  const auto periods = batch_[Column::kPeriod];
  const auto latencies = batch_[Column::kLatency];
  for (size_t i = 0; i < costs_.size(); ++i) {
    const uint64_t latency =
        latencies[i] * static_cast<uint64_t>(cost_includes_latency(event_of(i)));
    costs_[i] = periods[i] * std::max<uint64_t>(latency, 1);
  }
  return costs_;
}

std::span<const NamedRegion* const> View::code_regions() {
  if (code_regions_.size() == size()) return code_regions_;
  code_regions_.resize(size());
  const auto ips = batch_[Column::kIp];
  for (size_t i = 0; i < ips.size(); ++i) code_regions_[i] = &region_at(i, ips[i]);
  return code_regions_;
}

std::span<const NamedRegion* const> View::data_regions() {
  if (data_regions_.size() == size()) return data_regions_;
  data_regions_.resize(size());
  const auto addresses = batch_[Column::kAddr];
  const auto flags = batch_[Column::kFlags];
  for (size_t i = 0; i < addresses.size(); ++i) {
    data_regions_[i] =
        (flags[i] & kHasAddress) != 0 ? &region_at(i, addresses[i]) : &profile_.spaces().nowhere();
  }
  return data_regions_;
}

std::span<const uint64_t> View::callers_of(size_t sample) {
  const auto depths = batch_[Column::kDepth];
  if (caller_starts_.empty()) {
    caller_starts_.resize(size());
    std::exclusive_scan(depths.begin(), depths.end(), caller_starts_.begin(), size_t{0});
  }
  return std::span(batch_.callers()).subspan(caller_starts_[sample], depths[sample]);
}

const NamedRegion& View::region_at(size_t sample, uint64_t address) {
  const uint64_t flags = batch_[Column::kFlags][sample];
  // A guest's addresses mean nothing in the host's address spaces.
  if ((flags & kGuestMode) != 0) return profile_.spaces().nowhere();
  return locator_.find(static_cast<uint32_t>(batch_[Column::kPid][sample]),
                       batch_[Column::kTime][sample], address, (flags & kKernelMode) != 0);
}

uint32_t View::space_of(size_t sample) {
  return locator_.space_of(static_cast<uint32_t>(batch_[Column::kPid][sample]),
                           batch_[Column::kTime][sample]);
}

FoundSymbol View::function_in(const Region& region, uint64_t address) {
  if (region.module == kNoModule) return {};
  address -= region.bias;
  SymbolMemo& memo = function_memos_[mix(address + region.module) & (function_memos_.size() - 1)];
  if (memo.address != address || memo.module != region.module) {
    memo = {address, region.module,
            profile_.module_of(region)->symbol_at(Symbol::Kind::kFunction, address)};
  }
  if (memo.symbol == nullptr) return {};
  return {memo.symbol, region.module, address - memo.symbol->start};
}

FoundSymbol View::function_at(size_t sample, uint64_t address) {
  return function_in(region_at(sample, address), address);
}

FoundSymbol View::function_of(size_t sample) {
  return function_in(*code_regions()[sample], batch_[Column::kIp][sample]);
}

const CodePoint* View::instruction_of(size_t sample) {
  const Region& region = *code_regions()[sample];
  const Module* module = profile_.module_of(region);
  return module != nullptr ? module->point_at(batch_[Column::kIp][sample] - region.bias) : nullptr;
}

const Site* View::site_of(size_t sample) const {
  const uint64_t site = batch_[Column::kSite][sample];
  return site != 0 ? profile_.names().site(static_cast<SiteId>(site)) : nullptr;
}

FoundSymbol View::data_symbol_of(size_t sample) {
  const Names& names = profile_.names();
  const auto look_up = [&](const Module* module, Symbol::Kind kind, uint64_t address) {
    const Symbol* symbol = module != nullptr ? module->symbol_at(kind, address) : nullptr;
    if (symbol == nullptr) return FoundSymbol{};
    return FoundSymbol{symbol, static_cast<uint32_t>(module - names.modules.data()),
                       address - symbol->start};
  };
  if (const Site* site = site_of(sample);
      site != nullptr && site->kind == Site::Kind::kThreadLocal) {
    return look_up(names.module(site->module), Symbol::Kind::kThreadLocal,
                   batch_[Column::kBlockOffset][sample]);
  }
  const Region& region = *data_regions()[sample];
  const uint64_t address = batch_[Column::kAddr][sample];
  const FoundSymbol object =
      look_up(profile_.module_of(region), Symbol::Kind::kObject, address - region.bias);
  return object.symbol != nullptr ? object : function_in(region, address);
}

TypedOffset View::field_of(size_t sample) {
  const FoundSymbol found = data_symbol_of(sample);
  const uint64_t flags = batch_[Column::kFlags][sample];
  // After a skid, the instruction at the IP is another access.
  const CodePoint* instruction = (flags & kExactIp) != 0 ? instruction_of(sample) : nullptr;
  return locate_field(
      profile_.names(),
      {.instruction = instruction,
       .symbol = found.symbol,
       .site = site_of(sample),
       .offset = found.symbol != nullptr ? found.offset : batch_[Column::kBlockOffset][sample],
       .block_size = batch_[Column::kBlockSize][sample],
       .offset_is_exact = (flags & kBaseOnly) == 0});
}

}  // namespace memprof::resolve
