#include "record/attribution/attribution.h"

#include "agent/wire/nursery.h"
#include "arch/architecture.h"

namespace memprof::record {
namespace {

// An object is known by an address of its own, or by a number with one of these bits, which no
// address has.
constexpr uint64_t kByKind = uint64_t{1} << 62;
constexpr uint64_t kByOrigin = uint64_t{1} << 61;

}  // namespace

Attribution::Attribution(LiveProcesses& processes, Heaps& heaps,
                         const std::vector<std::string>& wrappers)
    : processes_(processes), heaps_(heaps), namer_(processes.binaries(), wrappers) {}

void Attribution::place(Sample& sample, uint64_t address) {
  sample.addr = address;
  sample.flags |= kHasAddress;
  const auto pid = static_cast<uint32_t>(sample.pid);
  const spaces::Region* region = processes_.discover(pid, address, sample.time_ns);
  if (region != nullptr && region->module != spaces::kNoModule) {
    namer_.touch_data({region->module, address - region->bias});
  }
  if (const auto block = heaps_.block_at(pid, address, sample.time_ns))
    place_in_block(sample, *block);
}

void Attribution::place_in_block(Sample& sample, const Block& block) {
  resolve_new_origins();
  const BlockOrigin& origin = heaps_.origins()[block.origin];
  KnownOrigin& known = origins_[block.origin];
  if (origin.kind == Site::Kind::kThreadLocal) {
    if (known.stack.empty()) return;
    place_in_tls(sample, {known.stack.front().module, sample.addr - block.start});
    origin_of_site_[sample.site] = block.origin;
  } else {
    if (known.site == 0) {
      known.site = namer_.add_site(origin.kind, known.stack, origin.name);
      origin_of_site_[known.site] = block.origin;
    }
    sample.site = known.site;
    sample.block_offset = sample.addr - block.start;
  }
  sample.block_size = block.size;
  sample.block_serial = block.serial;
}

void Attribution::place_in_tls(Sample& sample, naming::ModuleAddress offset) {
  sample.site = namer_.thread_local_site(offset.module);
  sample.block_offset = offset.address;
  namer_.touch_thread_local(offset);
}

void Attribution::place_thread_local(Sample& sample, std::optional<uint64_t> offset,
                                     uint64_t thread_pointer) {
  const auto pid = static_cast<uint32_t>(sample.pid);
  if (thread_pointer == 0) {
    thread_pointer = heaps_.thread_pointer(pid, static_cast<uint32_t>(sample.tid));
  }
  if (offset && thread_pointer != 0) {
    sample.addr = thread_pointer + *offset;
    sample.flags |= kHasAddress;
    const auto block = heaps_.block_at(pid, sample.addr, sample.time_ns);
    if (block && heaps_.origins()[block->origin].kind == Site::Kind::kThreadLocal) {
      place_in_block(sample, *block);
      if (sample.site != 0) return;
    }
  }
  const auto executable = processes_.executable_of(pid);
  const uint64_t size = executable ? processes_.binaries().elf(*executable)->tls_size() : 0;
  const uint64_t within = offset ? arch::host().abi.tls_offset(*offset, size) : size;
  if (within < size) {
    place_in_tls(sample, {*executable, within});
  } else {
    sample.site = namer_.thread_local_site(std::nullopt);
  }
}

Sample Attribution::placed(const RawSample& raw, const arch::Access& access, uint64_t address) {
  Sample sample = raw.sample;
  if (access.thread_relative) {
    place_thread_local(sample, address, raw.thread_pointer);
    return sample;
  }
  place(sample, address);

  constexpr uint64_t kUsualStackBytes = 8 << 20;
  const arch::Abi& abi = arch::host().abi;
  const uint64_t top = raw.registers->general[abi.stack_pointer] - abi.red_zone_bytes;
  const spaces::Region* region = processes_.find(static_cast<uint32_t>(sample.pid), address);
  const bool above_top =
      region != nullptr && region->contains(top) && address - top < kUsualStackBytes;
  if (access.own_frame && address - top < kUsualStackBytes) sample.flags |= kOwnFrame | kOnStack;
  if (above_top && sample.site == 0) sample.flags |= kOnStack;
  return sample;
}

std::optional<Extent> Attribution::variable_at(uint32_t pid, uint64_t address) {
  const auto data = processes_.in_module(pid, address);
  if (!data) return std::nullopt;
  const auto symbol =
      processes_.binaries().symbol_at(data->module, Symbol::Kind::kObject, data->address);
  if (!symbol) return std::nullopt;
  return Extent{address - (data->address - symbol->start), symbol->size};
}

std::optional<Extent> Attribution::extent_at(uint32_t pid, uint64_t address) {
  const std::optional<Block> block = heaps_.block_at(pid, address);
  return block ? Extent{block->start, block->size, block->serial} : variable_at(pid, address);
}

bool Attribution::held_since(uint32_t pid, const std::optional<Extent>& extent,
                             uint64_t time_ns) const {
  if (extent && extent->serial != 0) return heaps_.was_allocated_by(extent->serial, time_ns);
  return processes_.has_same_files_since(pid, time_ns);
}

uint64_t Attribution::object_at(uint32_t pid, uint64_t address) {
  const std::optional<Block> block = heaps_.block_at(pid, address);
  return block ? kByOrigin | block->origin : object_outside_blocks(pid, address);
}

uint64_t Attribution::object_of(const Sample& sample) {
  if ((sample.flags & kHasAddress) == 0) return 0;
  if (sample.block_serial != 0) return kByOrigin | origin_of_site_[sample.site];
  return object_outside_blocks(static_cast<uint32_t>(sample.pid), sample.addr);
}

const BlockOrigin* Attribution::origin_of_small_block(const Sample& sample) {
  if (sample.block_serial == 0 || !wire::Nursery::is_small(sample.block_size)) return nullptr;
  return &heaps_.origins()[origin_of_site_[sample.site]];
}

uint64_t Attribution::object_outside_blocks(uint32_t pid, uint64_t address) {
  using Kind = spaces::Region::Kind;
  const spaces::Region* region = processes_.find(pid, address);
  const Kind kind = region != nullptr ? region->kind : Kind::kUnmapped;
  if (kind == Kind::kUnmapped || kind == Kind::kHeap || kind == Kind::kStack) {
    return kByKind | static_cast<uint64_t>(kind);
  }
  const uint64_t last_byte = region->end - 1;
  return variable_at(pid, address).value_or(Extent{last_byte}).start;
}

void Attribution::touch_code(const Sample& sample, std::span<const uint64_t> callers,
                             uint64_t cost) {
  const auto pid = static_cast<uint32_t>(sample.pid);
  if (const auto code = processes_.in_module(pid, sample.ip)) {
    namer_.touch_code(*code, cost);
    if (sample.site != 0 && (sample.flags & kExactIp) != 0)
      namer_.touch_block(static_cast<SiteId>(sample.site), *code, cost);
  }
  for (const uint64_t caller : callers) {
    if (const auto call = processes_.in_module(pid, caller - 1)) namer_.touch_call(*call, cost);
  }
  if (sample.skid_ip == 0) return;
  if (const auto code = processes_.in_module(pid, sample.skid_ip)) namer_.touch_function(*code);
}

void Attribution::resolve_new_origins() {
  for (const BlockOrigin& origin : heaps_.origins().subspan(origins_.size())) {
    KnownOrigin& known = origins_.emplace_back();
    for (const uint64_t address : origin.stack) {
      const auto code = processes_.in_module(origin.pid, address);
      // Skipping a frame would blame its caller.
      if (!code) break;
      known.stack.push_back(*code);
    }
  }
}

void Attribution::shorten_stacks(const std::function<void(const BlockOrigin&, size_t)>& mark) {
  // A program with few stacks has them all in the cache, and its symbols need not be read yet.
  constexpr size_t kFewOrigins = 256;
  resolve_new_origins();
  if (origins_.size() <= kFewOrigins) return;
  for (; shortened_ < origins_.size(); ++shortened_) {
    const BlockOrigin& origin = heaps_.origins()[shortened_];
    if (origin.kind != Site::Kind::kHeap) continue;
    if (const auto last = namer_.last_needed_frame(origins_[shortened_].stack)) {
      mark(origin, *last);
    }
  }
}

Names Attribution::finish() {
  namer_.forget_counts();
  resolve_new_origins();
  for (size_t i = 0; i < origins_.size(); ++i) {
    const BlockOrigin& origin = heaps_.origins()[i];
    if (origin.kind == Site::Kind::kThreadLocal) continue;
    namer_.count_blocks(origin.kind, origins_[i].stack, origin.name, origin.blocks, origin.bytes);
  }
  return namer_.finish(naming::Detail::kCode);
}

}  // namespace memprof::record
