#include "spaces/memory_map.h"

#include <sys/mman.h>

#include <algorithm>

#include "model/sample.h"

namespace memprof::spaces {
namespace {

constexpr uint64_t kSmallestPage = 4096;
constexpr uint64_t kLargestPage = 65536;

bool is_image(const Region* region) {
  return region != nullptr &&
         (region->kind == Region::Kind::kFile || region->kind == Region::Kind::kBss);
}

bool is_anonymous(const Region* region) {
  return region != nullptr && region->kind == Region::Kind::kAnonymous;
}

/// The whole pages of a binary's executable segments, given one of its regions.
Region code_of(Region region, std::span<const Segment> segments) {
  region.start = UINT64_MAX;
  region.end = 0;
  for (const Segment& segment : segments) {
    if ((segment.protection & PROT_EXEC) == 0) continue;
    const uint64_t start = region.bias + segment.address;
    region.start = std::min(region.start, start & -kSmallestPage);
    region.end =
        std::max(region.end, (start + segment.memory_size + kSmallestPage - 1) & -kSmallestPage);
  }
  return region;
}

/// A copy may be rounded out to huge pages.
bool is_over_code(const Region& region, const Region& code) {
  constexpr uint64_t kHugePage = 2 << 20;
  return region.start < code.end && region.end > code.start &&
         region.start >= (code.start & -kHugePage) &&
         region.end <= ((code.end + kHugePage - 1) & -kHugePage);
}

}  // namespace

std::vector<Region> MemoryMap::map(const KnownMapping& file) {
  const Mapping& mapping = file.mapping;
  if (mapping.start >= mapping.end) return {};
  Region region = {.start = mapping.start,
                   .end = mapping.end,
                   .module = file.module,
                   .mapping = file.number,
                   .protection = mapping.protection,
                   .kind = classify(mapping)};
  std::vector<Region> changed;
  if (!file.segments.empty()) {
    region.bias = load_bias(file);
    zero_fills_[file.module] = zero_fill_of(file.segments);
    if (!has_mapped_file_) program_code_ = code_of(region, file.segments);
  } else if (region.kind != Region::Kind::kUnmapped && is_over_code(region, program_code_)) {
    // A program is never unloaded, so this is a copy of its code, as on huge pages.
    region = {region.start,          region.end,        program_code_.bias, program_code_.module,
              program_code_.mapping, region.protection, Region::Kind::kFile};
  } else if (region.kind == Region::Kind::kAnonymous || region.kind == Region::Kind::kHeap) {
    if (const uint64_t end = bss_end(mapping); end > region.start) {
      Region bss = *find(region.start - 1);
      bss.kind = Region::Kind::kBss;
      bss.protection = region.protection;
      bss.start = region.start;
      bss.end = region.start = end;
      replace(bss);
      changed.push_back(bss);
    }
  }
  has_mapped_file_ |= region.kind == Region::Kind::kFile;
  latest_end_ = mapping.end;
  if (region.start == region.end) return changed;
  const Region fresh = is_anonymous(&region) ? new_part(region) : region;
  if (fresh.start < fresh.end) changed.push_back(fresh);
  replace(region);
  return changed;
}

const Region* MemoryMap::find(uint64_t address) const {
  const auto found = regions_.upper_bound(address);
  return found != regions_.end() && found->second.start <= address ? &found->second : nullptr;
}

MemoryMap::ZeroFill MemoryMap::zero_fill_of(std::span<const Segment> segments) {
  const auto first = std::ranges::find_if(
      segments, [](const Segment& segment) { return segment.memory_size > segment.file_size; });
  if (first == segments.end()) return {};
  return {
      first->file_size != 0 ? first->address + first->file_size : first->address & -kLargestPage,
      segments.back().address + segments.back().memory_size};
}

uint64_t MemoryMap::load_bias(const KnownMapping& file) const {
  // Segments may share a page of the file, so the offset alone does not tell which one this is.
  const Mapping& mapping = file.mapping;
  const auto continues = [&](const Region* other, uint64_t bias) {
    return is_image(other) && other->module == file.module && other->bias == bias;
  };
  uint64_t best = mapping.start - mapping.file_offset;
  int best_score = -1;
  for (const Segment& segment : file.segments) {
    if (mapping.file_offset >= segment.file_offset + segment.file_size ||
        mapping.file_offset + kLargestPage <= segment.file_offset) {
      continue;
    }
    const uint64_t bias =
        mapping.start - mapping.file_offset + segment.file_offset - segment.address;
    const bool fits =
        continues(find(mapping.start), bias) || continues(find(mapping.start - 1), bias);
    const bool on_page = mapping.file_offset + kSmallestPage > segment.file_offset;
    const bool same_use = ((mapping.protection ^ segment.protection) & PROT_EXEC) == 0;
    const int score = (fits ? 4 : 0) + (on_page ? 2 : 0) + (same_use ? 1 : 0);
    if (score <= best_score) continue;
    best_score = score;
    best = bias;
  }
  return best;
}

uint64_t MemoryMap::bss_end(const Mapping& mapping) const {
  const Region* before = find(mapping.start - 1);
  if (!is_image(before)) return mapping.start;
  // The kernel does not report unmapping, so `before` may be of a library that was unloaded. Memory
  // that starts within its old .bss is new, unless it is the next piece of a .bss that is reported
  // in pieces, or mprotect has changed it. Stacks and arenas begin without access.
  const Region* old = find(mapping.start);
  if (before->kind == Region::Kind::kBss && latest_end_ != mapping.start) {
    const bool is_protected = old != nullptr && old->kind == Region::Kind::kBss &&
                              old->end >= mapping.end && old->protection != mapping.protection &&
                              mapping.protection != PROT_NONE;
    return is_protected ? mapping.end : mapping.start;
  }
  if (const auto known = zero_fills_.find(before->module); known != zero_fills_.end()) {
    const ZeroFill& zeros = known->second;
    if (mapping.start < before->bias + zeros.start) return mapping.start;
    const uint64_t end = (before->bias + zeros.end + kSmallestPage - 1) & -kSmallestPage;
    return std::clamp(end, mapping.start, mapping.end);
  }

  // Without the binary: a loader maps .bss straight after the file's data, into a range that is
  // free or that it reserved with the file. The kernel reports it again when a neighbour joins it.
  if (old != nullptr && old->kind == Region::Kind::kBss) return std::min(old->end, mapping.end);
  const bool follows_data = latest_end_ == mapping.start && (before->protection & PROT_WRITE) != 0;
  if (!follows_data || classify(mapping) == Region::Kind::kHeap) return mapping.start;
  if (old == nullptr) return mapping.end;
  return is_image(old) ? std::min(old->end, mapping.end) : mapping.start;
}

Region MemoryMap::new_part(Region region) const {
  const Region* low = find(region.start);
  const Region* high = find(region.end - 1);
  const auto merged = [&](const Region* other) {
    return low != high && is_anonymous(other) && other->protection == region.protection &&
           other->start >= region.start && other->end <= region.end;
  };
  const uint64_t start = merged(low) ? low->end : region.start;
  region.end = merged(high) ? high->start : region.end;
  region.start = start;
  // Stacks and malloc's arenas are reserved without access, and opened up a piece at a time.
  const Region* reserved = find(region.start);
  if (is_anonymous(reserved) && reserved->protection == PROT_NONE &&
      region.protection != PROT_NONE && reserved->end >= region.end) {
    region.end = region.start;
  }
  return region;
}

void MemoryMap::replace(const Region& region) {
  auto old = regions_.upper_bound(region.start);
  while (old != regions_.end() && old->second.start < region.end) {
    if (old->second.start < region.start) {
      Region head = old->second;
      head.end = region.start;
      regions_.emplace_hint(old, head.end, head);
    }
    if (old->second.end > region.end) {
      old->second.start = region.end;
      break;
    }
    old = regions_.erase(old);
  }
  if (region.kind != Region::Kind::kUnmapped) regions_.emplace_hint(old, region.end, region);
}

void ProcessTable::apply(const TaskEvent& task) {
  if (task.pid == kKernelPid) return;
  if (task.kind == TaskEvent::Kind::kExec) {
    forget(task.pid);
  } else if (task.kind == TaskEvent::Kind::kFork && task.pid != task.parent_pid) {
    const auto parent = maps_.find(task.parent_pid);
    maps_.insert_or_assign(task.pid, parent != maps_.end() ? parent->second : nullptr);
  }
}

std::vector<Region> ProcessTable::map(const KnownMapping& file) {
  std::shared_ptr<MemoryMap>& map = maps_[file.mapping.pid];
  if (map.use_count() != 1) {
    const bool copies = map && map->size() <= copy_credit_;
    if (copies) copy_credit_ -= map->size();
    map = copies ? std::make_shared<MemoryMap>(*map) : std::make_shared<MemoryMap>();
  }
  return map->map(file);
}

void ProcessTable::forget(uint32_t pid) {
  // A map of ordinary size gives its credit back, so that any number of short processes fit.
  constexpr size_t kMaxRefund = 1024;
  const auto found = maps_.find(pid);
  if (found == maps_.end()) return;
  if (found->second.use_count() == 1) copy_credit_ += std::min(found->second->size(), kMaxRefund);
  maps_.erase(found);
}

const Region* ProcessTable::find(uint32_t pid, uint64_t address) const {
  const auto found = maps_.find(pid);
  return found != maps_.end() && found->second ? found->second->find(address) : nullptr;
}

}  // namespace memprof::spaces
