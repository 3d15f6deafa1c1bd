#include "spaces/address_spaces.h"

#include <algorithm>

#include "spaces/memory_map.h"

namespace memprof::spaces {

/// Replays tasks and mappings in time order.
class AddressSpaces::Builder {
 public:
  Builder(AddressSpaces& result, const Metadata& metadata) : out_(result), metadata_(metadata) {
    out_.regions_.push_back({Region{}, intern("[unknown]")});
    out_.regions_.push_back({Region{.kind = Region::Kind::kKernel}, intern("[kernel]")});
    out_.spaces_.resize(2);
    // Lookups go to the spaces. The table only helps to tell what a new mapping is, such as .bss.
    table_.limit_copies(1 << 21);
    out_.spaces_by_pid_[kKernelPid].push_back({0, kKernelSpace});
    out_.names_by_tid_[0].push_back({0, intern("swapper")});
    for (const Mapping& mapping : metadata.mappings) {
      if (classify(mapping) == Region::Kind::kHeap) heaps_.insert({mapping.pid, mapping.start});
    }
  }

  void replay() {
    auto task = metadata_.tasks.begin();
    for (uint32_t number = 0; number < metadata_.mappings.size(); ++number) {
      const uint64_t time_ns = metadata_.mappings[number].time_ns;
      for (; task != metadata_.tasks.end() && task->time_ns <= time_ns; ++task) apply(*task);
      map(number);
    }
    for (; task != metadata_.tasks.end(); ++task) apply(*task);
    for (Space& space : out_.spaces_) space.ranges.seal();
  }

 private:
  uint32_t intern(const std::string& text) {
    const auto [entry, added] = numbers_.try_emplace(text, out_.texts_.size());
    if (added) out_.texts_.push_back(text);
    return entry->second;
  }

  uint32_t begin_space(uint32_t pid, uint64_t time_ns, uint32_t parent) {
    // A lookup may ask every ancestor. Past the limit, inherited memory is unknown.
    constexpr uint32_t kMaxGenerations = 256;
    if (out_.spaces_[parent].generation > kMaxGenerations) parent = kEmptySpace;
    const auto space = static_cast<uint32_t>(out_.spaces_.size());
    out_.spaces_.push_back({.generation = out_.spaces_[parent].generation + 1,
                            .parent = parent,
                            .forked_ns = time_ns});
    out_.spaces_by_pid_[pid].push_back({time_ns, space});
    return space;
  }

  uint32_t current_space(uint32_t pid) {
    const std::vector<Change>& changes = out_.spaces_by_pid_[pid];
    return changes.empty() ? begin_space(pid, 0, kEmptySpace) : changes.back().value;
  }

  void apply(const TaskEvent& task) {
    if (task.pid == kKernelPid) return;
    table_.apply(task);
    if (task.kind == TaskEvent::Kind::kExit) {
      // Keeping every dead process's map would cost memory; a late mapping only loses its context.
      if (task.pid == task.tid) table_.forget(task.pid);
      return;
    }
    const bool forked = task.kind == TaskEvent::Kind::kFork;
    const uint32_t name = forked && task.name.empty()
                              ? out_.thread_name(task.parent_pid, task.parent_tid, task.time_ns)
                              : intern(task.name);
    out_.names_by_tid_[task.tid].push_back({task.time_ns, name});
    if (task.kind == TaskEvent::Kind::kExec) begin_space(task.pid, task.time_ns, kEmptySpace);
    if (forked && task.pid != task.parent_pid) {
      const bool orphan = task.parent_pid == kKernelPid;
      begin_space(task.pid, task.time_ns, orphan ? kEmptySpace : current_space(task.parent_pid));
    }
  }

  void map(uint32_t number) {
    const Mapping& mapping = metadata_.mappings[number];
    KnownMapping file = {.mapping = mapping, .number = number};
    const Module* module = shows_module(mapping) ? metadata_.names.module(mapping.file) : nullptr;
    if (module != nullptr) {
      file.module = static_cast<uint32_t>(module - metadata_.names.modules.data());
      file.segments = module->segments;
    }
    const uint32_t space = current_space(mapping.pid);
    for (const Region& changed : table_.map(file)) {
      NamedRegion region = {changed};
      // The kernel calls the first stretch of the heap "//anon", and later ones "[heap]".
      if (region.kind == Region::Kind::kAnonymous &&
          heaps_.contains({mapping.pid, mapping.start})) {
        region.kind = Region::Kind::kHeap;
      }
      if (region.kind == Region::Kind::kAnonymous) region.ordinal = ++anonymous_counts_[space];
      uint32_t index = kNowhere;
      if (region.kind != Region::Kind::kUnmapped) {
        region.name = intern(region.kind == Region::Kind::kHeap
                                 ? "[heap]"
                                 : mapping_name(metadata_.mappings[region.mapping]));
        index = static_cast<uint32_t>(out_.regions_.size());
        out_.regions_.push_back(region);
      }
      out_.spaces_[space].ranges.add(mapping.time_ns, region.start, region.end, index);
    }
  }

  AddressSpaces& out_;
  const Metadata& metadata_;
  ProcessTable table_;
  HashMap<std::string, uint32_t> numbers_;
  HashMap<uint32_t, uint32_t> anonymous_counts_;
  HashSet<std::pair<uint32_t, uint64_t>> heaps_;
};

AddressSpaces::AddressSpaces(const Metadata& metadata) {
  Builder(*this, metadata).replay();
}

RangeHistory::Answer AddressSpaces::value_at(const Timeline& timeline, uint32_t key,
                                             uint64_t time_ns) {
  RangeHistory::Answer answer;
  const auto found = timeline.find(key);
  if (found == timeline.end()) return answer;
  const std::vector<Change>& changes = found->second;
  const auto later = std::ranges::upper_bound(changes, time_ns, {}, &Change::time_ns);
  if (later != changes.begin()) {
    answer.value = later[-1].value;
    answer.from_ns = later[-1].time_ns;
  }
  if (later != changes.end()) answer.until_ns = later->time_ns;
  return answer;
}

uint32_t AddressSpaces::thread_name(uint32_t pid, uint32_t tid, uint64_t time_ns) const {
  for (const uint32_t thread : {tid, pid}) {
    const uint32_t name = value_at(names_by_tid_, thread, time_ns).value;
    if (name != RangeHistory::kNone) return name;
  }
  return regions_[kNowhere].name;
}

const NamedRegion& Locator::search(uint32_t pid, uint64_t time_ns, uint64_t address,
                                   bool kernel_mode, Patch& remembered) {
  const std::vector<NamedRegion>& regions = spaces_.regions_;
  const bool high = is_kernel_address(address);
  if (!high) {
    const Memo& space = space_memo(pid, time_ns);
    Patch patch = {.last = INT64_MAX,
                   .from_ns = space.from_ns,
                   .until_ns = space.from_ns + space.length_ns,
                   .pid = pid};
    patch.region = region_in(space.value, time_ns, address, patch);
    if (patch.region != AddressSpaces::kNowhere) remembered = patch;
    if (patch.region != AddressSpaces::kNowhere || !kernel_mode) return regions[patch.region];
  }
  Patch unused;
  const uint32_t index = region_in(AddressSpaces::kKernelSpace, time_ns, address, unused);
  // Where the kernel's addresses are hidden, perf maps its image from 0.
  if (!high) return regions[regions[index].start != 0 ? index : AddressSpaces::kNowhere];
  return regions[index != AddressSpaces::kNowhere ? index : AddressSpaces::kKernelAtLarge];
}

const Locator::Memo& Locator::space_memo(uint32_t pid, uint64_t time_ns) {
  Memo& memo = space_memos_[pid & (space_memos_.size() - 1)];
  if (!memo.answers(pid, time_ns)) {
    const auto answer = AddressSpaces::value_at(spaces_.spaces_by_pid_, pid, time_ns);
    const bool known = answer.value != RangeHistory::kNone;
    memo = {pid, answer.from_ns, answer.until_ns - answer.from_ns,
            known ? answer.value : AddressSpaces::kEmptySpace};
  }
  return memo;
}

uint32_t Locator::region_in(uint32_t space_index, uint64_t time_ns, uint64_t address,
                            Patch& patch) {
  for (bool inherited = false; space_index != AddressSpaces::kEmptySpace; inherited = true) {
    const AddressSpaces::Space& space = spaces_.spaces_[space_index];
    const size_t slot = space.ranges.slot_of(address);
    const uint64_t key = uint64_t{space_index} << 32 | slot;
    Memo& memo = region_memos_[(space_index * 613 + slot) & (region_memos_.size() - 1)];
    if (!memo.answers(key, time_ns)) {
      auto answer = space.ranges.at(slot, time_ns);
      // The fault that grows the stack is reported before the growth is.
      if (answer.value == RangeHistory::kNone && answer.next_value != RangeHistory::kNone &&
          spaces_.regions_[answer.next_value].kind == Region::Kind::kStack) {
        answer.value = answer.next_value;
      }
      memo = {key, answer.from_ns, answer.until_ns - answer.from_ns, answer.value};
    }
    const auto [first, last] = space.ranges.bounds_of(slot);
    patch.first = std::max(patch.first, first);
    patch.last = std::min(patch.last, last);
    if (!inherited) {
      patch.from_ns = std::max(patch.from_ns, memo.from_ns);
      patch.until_ns = std::min(patch.until_ns, memo.from_ns + memo.length_ns);
    }
    if (memo.value != RangeHistory::kNone) return memo.value;
    space_index = space.parent;
    time_ns = space.forked_ns;
  }
  return AddressSpaces::kNowhere;
}

}  // namespace memprof::spaces
