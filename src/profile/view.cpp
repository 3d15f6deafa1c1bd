#include "profile/view.h"

#include <algorithm>
#include <numeric>

namespace memprof::profile {
namespace {

/// The place for a number in a table of recent answers, which is made when it is first needed.
template <unsigned Bits, class Memo>
Memo& memo_for(std::vector<Memo>& memos, uint64_t number) {
  if (memos.empty()) [[unlikely]] {
    memos.resize(size_t{1} << Bits);
  }
  return memos[number * 0x9e3779b97f4a7c15 >> (64 - Bits)];
}

uint64_t in_module(uint32_t module, uint64_t address) {
  return address + (uint64_t{module} << 40);
}

}  // namespace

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
  judgements_.clear();
  code_regions_.clear();
  data_regions_.clear();
  caller_starts_.clear();
}

std::span<const uint64_t> View::costs() {
  if (costs_.size() == size()) return costs_;
  costs_.resize(size());
  std::vector<uint64_t> latency_masks;
  for (const Event& event : profile_.run().events) {
    latency_masks.push_back(cost_includes_latency(event) ? UINT64_MAX : 0);
  }
  const auto events = batch_[Column::kEvent];
  const auto periods = batch_[Column::kPeriod];
  const auto latencies = batch_[Column::kLatency];
  const auto flags = batch_[Column::kFlags];
  for (size_t i = 0; uint64_t& cost : costs_) {
    const uint64_t mask = latency_masks[events[i]];
    // IBS samples any operation, and one that touches no memory has no latency to count.
    const bool is_free = (flags[i] & mask & (kNoAccess | kOwnTime)) == kNoAccess;
    cost = is_free ? 0 : periods[i] * std::max<uint64_t>(latencies[i] & mask, 1);
    ++i;
  }
  return costs_;
}

void View::find_code_regions() {
  code_regions_.resize(size());
  const auto ips = batch_[Column::kIp];
  for (size_t i = 0; i < ips.size(); ++i) code_regions_[i] = &region_at(i, ips[i]);
}

void View::find_data_regions() {
  data_regions_.resize(size());
  const auto addresses = batch_[Column::kAddr];
  const auto flags = batch_[Column::kFlags];
  for (size_t i = 0; i < addresses.size(); ++i) {
    data_regions_[i] =
        (flags[i] & kHasAddress) != 0 ? &region_at(i, addresses[i]) : &profile_.spaces().nowhere();
  }
}

std::span<const uint64_t> View::callers_of(size_t sample) {
  const auto depths = batch_[Column::kDepth];
  if (caller_starts_.empty()) {
    caller_starts_.resize(size());
    std::exclusive_scan(depths.begin(), depths.end(), caller_starts_.begin(), size_t{0});
  }
  return std::span(batch_.callers()).subspan(caller_starts_[sample], depths[sample]);
}

uint32_t View::space_of(size_t sample) {
  return locator_.space_of(static_cast<uint32_t>(batch_[Column::kPid][sample]),
                           batch_[Column::kTime][sample]);
}

inline FoundSymbol View::symbol_in(const spaces::Region& region, uint64_t address, bool as_data) {
  if (region.module == spaces::kNoModule) return {};
  address -= region.bias;
  SymbolMemo& memo =
      memo_for<14>(as_data ? data_memos_ : function_memos_, in_module(region.module, address));
  if (memo.address != address || memo.module != region.module) [[unlikely]] {
    const Module& module = *profile_.module_of(region);
    const Symbol* symbol = as_data ? module.symbol_at(Symbol::Kind::kObject, address) : nullptr;
    if (symbol == nullptr) symbol = module.symbol_at(Symbol::Kind::kFunction, address);
    memo = {address, symbol != nullptr ? address - symbol->start : 0, symbol, region.module};
  }
  if (memo.symbol == nullptr) return {};
  return {memo.symbol, region.module, memo.offset};
}

FoundSymbol View::function_at(size_t sample, uint64_t address) {
  return symbol_in(region_at(sample, address), address, false);
}

FoundSymbol View::function_of(size_t sample) {
  return symbol_in(*code_regions()[sample], batch_[Column::kIp][sample], false);
}

const CodePoint* View::instruction_of(size_t sample) {
  const spaces::Region& region = *code_regions()[sample];
  if (region.module == spaces::kNoModule) return nullptr;
  const uint64_t address = batch_[Column::kIp][sample] - region.bias;
  PointMemo& memo = memo_for<14>(point_memos_, in_module(region.module, address));
  if (memo.address != address || memo.module != region.module) {
    memo = {address, profile_.module_of(region)->point_at(address), region.module};
  }
  return memo.point;
}

const Site* View::site_of(size_t sample) const {
  const uint64_t site = batch_[Column::kSite][sample];
  return site != 0 ? profile_.names().site(static_cast<SiteId>(site)) : nullptr;
}

FoundSymbol View::data_symbol_of(size_t sample) {
  const Site* site = site_of(sample);
  if (site == nullptr || site->kind != Site::Kind::kThreadLocal) {
    return symbol_in(*data_regions()[sample], batch_[Column::kAddr][sample], true);
  }
  const Names& names = profile_.names();
  const Module* module = names.module(site->module);
  const uint64_t offset = batch_[Column::kBlockOffset][sample];
  const Symbol* symbol =
      module != nullptr ? module->symbol_at(Symbol::Kind::kThreadLocal, offset) : nullptr;
  if (symbol == nullptr) return {};
  return {symbol, static_cast<uint32_t>(module - names.modules.data()), offset - symbol->start};
}

naming::TypedOffset View::field_of(size_t sample) {
  const FoundSymbol found = data_symbol_of(sample);
  const uint64_t flags = batch_[Column::kFlags][sample];
  // After a skid, the instruction at the IP is another access.
  const CodePoint* instruction = (flags & kExactIp) != 0 ? instruction_of(sample) : nullptr;
  const bool has_two_accesses =
      instruction != nullptr && instruction->second_operation != Operation{};
  const naming::DataEvidence evidence = {
      .instruction = instruction,
      .symbol = found.symbol,
      .site = site_of(sample),
      .offset = found.symbol != nullptr ? found.offset : batch_[Column::kBlockOffset][sample],
      .block_size = batch_[Column::kBlockSize][sample],
      .offset_is_exact = (flags & kBaseOnly) == 0,
      .operation = has_two_accesses ? DataSource(batch_.at(sample).data_src).operation()
                                    : Operation::kUnknown,
      .width = batch_[Column::kWidth][sample]};
  if (instruction == nullptr && evidence.symbol == nullptr && evidence.site == nullptr) return {};
  const uint64_t code =
      reinterpret_cast<uintptr_t>(instruction) + reinterpret_cast<uintptr_t>(evidence.site);
  FieldMemo& memo = memo_for<12>(field_memos_, (code << 20) + evidence.offset);
  if (memo.evidence != evidence)
    memo = {evidence, naming::locate_field(profile_.names(), evidence)};
  return memo.place;
}

}  // namespace memprof::profile
