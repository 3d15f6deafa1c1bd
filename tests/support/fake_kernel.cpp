#include "support/fake_kernel.h"

#include <asm/perf_regs.h>
#include <linux/hw_breakpoint.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <thread>

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "model/observation.h"
#include "perf/abi/encode.h"
#include "support/perf_files.h"

namespace memprof::test {
namespace {

/// The register that has this bit in `sample_regs_user`, by the kernel's own header.
uint64_t perf_register(const Registers& registers, int bit) {
#ifdef __x86_64__
  constexpr std::array kByEncoding = {PERF_REG_X86_AX, PERF_REG_X86_CX, PERF_REG_X86_DX,
                                      PERF_REG_X86_BX, PERF_REG_X86_SP, PERF_REG_X86_BP,
                                      PERF_REG_X86_SI, PERF_REG_X86_DI};
  if (bit == PERF_REG_X86_FLAGS) return registers.flags;
  if (bit >= PERF_REG_X86_R8) return registers.general.at(8 + bit - PERF_REG_X86_R8);
  for (size_t i = 0; i < kByEncoding.size(); ++i) {
    if (kByEncoding[i] == bit) return registers.general[i];
  }
#else
  if (bit <= PERF_REG_ARM64_SP) return registers.general.at(bit);
#endif
  ADD_FAILURE() << "the fake kernel has no register " << bit;
  return 0;
}

/// Adds the user registers and stack to a sample, as far as the event asks for them.
void add_user_state(std::string& record, const perf_event_attr& attr, const StackCopy& stack) {
  std::string fields;
  if ((attr.sample_type & PERF_SAMPLE_REGS_USER) != 0) {
    append_bytes(fields, uint64_t{PERF_SAMPLE_REGS_ABI_64});
    for (uint64_t mask = attr.sample_regs_user; mask != 0; mask &= mask - 1) {
      append_bytes(fields, perf_register(stack.registers, std::countr_zero(mask)));
    }
  }
  if ((attr.sample_type & PERF_SAMPLE_STACK_USER) != 0) {
    std::string bytes = stack.bytes;
    bytes.resize(attr.sample_stack_user, '\x5a');  // What the ring held before.
    append_bytes(fields, uint64_t{bytes.size()});
    fields += bytes;
    append_bytes(fields, uint64_t{std::min(bytes.size(), stack.bytes.size())});
  }
  constexpr uint64_t kLaterFields =
      PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_PHYS_ADDR;
  record.insert(record.size() - sizeof(uint64_t) * std::popcount(attr.sample_type & kLaterFields),
                fields);
  const auto size = static_cast<uint16_t>(record.size());
  std::memcpy(record.data() + offsetof(perf_event_header, size), &size, sizeof size);
}

}  // namespace

struct FakeKernel::Buffer {
  explicit Buffer(size_t bytes) : memory(bytes), capacity(bytes - perf::page_bytes()) {}

  perf_event_mmap_page& control() { return *reinterpret_cast<perf_event_mmap_page*>(&memory[0]); }
  uint64_t used() {
    return control().data_head - __atomic_load_n(&control().data_tail, __ATOMIC_ACQUIRE);
  }

  /// Returns whether it fitted.
  bool append(const std::string& bytes) {
    if (used() + bytes.size() >= capacity) return false;
    const uint64_t head = control().data_head;
    char* data = &memory[perf::page_bytes()];
    const size_t first = std::min(bytes.size(), capacity - head % capacity);
    bytes.copy(data + head % capacity, first);
    bytes.copy(data, bytes.size() - first, first);
    __atomic_store_n(&control().data_head, head + bytes.size(), __ATOMIC_RELEASE);
    return true;
  }

  /// The descriptor is readable while the ring is half full.
  void update_wakeup() {
    const bool wanted = used() >= capacity / 2;
    eventfd_t count = 1;
    if (wanted != awake) wanted ? ::eventfd_write(fd, count) : ::eventfd_read(fd, &count);
    awake = wanted;
  }

  std::vector<char> memory;
  size_t capacity;
  int fd = -1;
  bool awake = false;
  uint64_t unreported = 0;
};

std::string write_skylake_sysfs(const TempDir& folder) {
  for (const auto& [path, text] : std::initializer_list<std::pair<std::string, std::string>>{
           {"type", "4"},
           {"caps/pmu_name", "skylake"},
           {"caps/max_precise", "3"},
           {"format/event", "config:0-7"},
           {"format/umask", "config:8-15"},
           {"format/ldlat", "config1:0-15"},
           {"events/mem-loads", "event=0xcd,umask=0x1,ldlat=3"},
           {"events/mem-stores", "event=0xd0,umask=0x82"}}) {
    folder.write("sys/bus/event_source/devices/cpu/" + path, text + "\n");
  }
  folder.write("sys/devices/system/cpu/online", "0-1\n");
  return folder / "sys";
}

FakeKernel::FakeKernel(const FakeMachine& machine) : machine_(machine), rules_(machine) {
  sysctl_.write("kernel/perf_event_paranoid", std::to_string(machine.paranoid));
  sysctl_.write("kernel/perf_event_max_sample_rate", std::to_string(machine.max_sample_rate));
  sysctl_.write("kernel/osrelease",
                fmt::format("{}.{}.0", machine.version / 100, machine.version % 100));
}

FakeKernel::~FakeKernel() {
  EXPECT_EQ(events_.size(), 0U) << "descriptors were not closed";
  EXPECT_EQ(rings_.size(), 0U) << "rings were not unmapped";
}

int FakeKernel::open(perf_event_attr& attr, pid_t pid, int cpu, int group_fd) {
  const std::scoped_lock lock(mutex_);
  FakeOpen open = {attr, pid, cpu};
  if (group_fd != -1 && !events_.contains(group_fd)) return -EBADF;
  const FakeOpen* leader = group_fd == -1 ? nullptr : &events_[group_fd].open;
  if (leader != nullptr) open.leader_config = leader->attr.config;
  if (events_.size() >= machine_.max_descriptors) return -EMFILE;
  if (vanished_.contains(pid)) return -ESRCH;
  if (const int error = rules_.check(open, leader)) return -error;
  if (is_spe_taken(open)) return -EBUSY;
  if (attr.type == PERF_TYPE_BREAKPOINT && breakpoints_of(pid) >= machine_.debug_registers) {
    return -ENOSPC;
  }
  const int fd = ::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  events_[fd] = {open, next_id_++, group_fd, !attr.disabled};
  return fd;
}

void FakeKernel::close(int fd) {
  const std::scoped_lock lock(mutex_);
  EXPECT_EQ(events_.erase(fd), 1U) << "closed a descriptor that is not open";
  ::close(fd);
}

bool FakeKernel::may_lock(size_t more_bytes) const {
  size_t locked = more_bytes + aux_bytes_;
  for (const auto& [start, ring] : rings_) locked += ring->memory.size();
  return locked <= machine_.locked_bytes || machine_.paranoid == -1;
}

int FakeKernel::map(int fd, size_t bytes, void*& address) {
  const std::scoped_lock lock(mutex_);
  Descriptor& event = events_.at(fd);
  const bool uncertain_cpu = event.open.cpu == -1 && event.open.attr.inherit;
  if (bytes % perf::page_bytes() != 0 || !std::has_single_bit(bytes / perf::page_bytes() - 1) ||
      event.ring || uncertain_cpu) {
    return -EINVAL;
  }
  if (!may_lock(bytes)) return -EPERM;
  event.ring = std::make_shared<Buffer>(bytes);
  event.ring->fd = fd;
  event.ring->control().data_size = event.ring->capacity;
  address = event.ring->memory.data();
  rings_[address] = event.ring;
  return 0;
}

void FakeKernel::unmap(void* address, size_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (unmap_aux(address, bytes)) return;
  const std::shared_ptr<Buffer> ring = rings_.at(address);
  EXPECT_EQ(bytes, ring->memory.size());
  for (auto& [fd, event] : events_) {
    if (event.ring == ring) event.ring = nullptr;
  }
  rings_.erase(address);
}

int FakeKernel::set_output(Descriptor& source, int target_fd) {
  const Descriptor& target = events_.at(target_fd);
  const FakeOpen& a = source.open;
  const FakeOpen& b = target.open;
  if (!target.ring || source.ring || a.cpu != b.cpu || (a.cpu == -1 && a.pid != b.pid) ||
      a.attr.use_clockid != b.attr.use_clockid || a.attr.clockid != b.attr.clockid) {
    return -EINVAL;
  }
  source.ring = target.ring;
  return 0;
}

// The thread that enables an event on itself goes on to load and to store.
void FakeKernel::sample_caller(int switch_fd) {
  for (auto& [fd, event] : events_) {
    const perf_event_attr& attr = event.open.attr;
    if ((fd != switch_fd && event.group_fd != switch_fd) || event.open.pid > 0 || attr.inherit) {
      continue;
    }
    for (const Operation operation : {Operation::kLoad, Operation::kStore}) {
      const Sample access = {.ip = 0x1000,
                             .addr = 0x2000,
                             .data_src = DataSource().with(operation).bits(),
                             .latency = 5};
      if (event.open.cpu == 0) write_packets(event, access, Fate::kRetires);
      const std::optional<Sample> sample = rules_.observe(attr, access);
      if (!sample) continue;
      std::string record;
      perf::RecordEncoder(attr, event.id, record).sample(*sample, {});
      add_user_state(record, attr, {});
      write(event, record);
    }
  }
}

int FakeKernel::ioctl(int fd, unsigned long request, unsigned long argument) {
  const std::scoped_lock lock(mutex_);
  Descriptor& event = events_.at(fd);
  switch (request) {
    case PERF_EVENT_IOC_ENABLE:
    case PERF_EVENT_IOC_DISABLE:
      event.enabled = request == PERF_EVENT_IOC_ENABLE;
      event.enabled ? sample_caller(fd) : stop_spe(event);
      return 0;
    case PERF_EVENT_IOC_REFRESH:
      if (event.open.attr.inherit || event.open.attr.sample_period == 0) return -EINVAL;
      event.samples_left += argument;
      event.enabled = true;
      return 0;
    case PERF_EVENT_IOC_ID:
      *reinterpret_cast<uint64_t*>(argument) = event.id;
      return 0;
    case PERF_EVENT_IOC_SET_OUTPUT:
      return set_output(event, static_cast<int>(argument));
    default:
      return -ENOTTY;
  }
}

ssize_t FakeKernel::read(int fd, std::span<uint64_t> values) {
  const std::scoped_lock lock(mutex_);
  const Descriptor& event = events_.at(fd);
  const uint64_t format = event.open.attr.read_format;
  std::vector<uint64_t> words = {event.count};
  if ((format & PERF_FORMAT_TOTAL_TIME_ENABLED) != 0) words.push_back(0);
  if ((format & PERF_FORMAT_TOTAL_TIME_RUNNING) != 0) words.push_back(0);
  if ((format & PERF_FORMAT_ID) != 0) words.push_back(event.id);
  if ((format & PERF_FORMAT_LOST) != 0) words.push_back(event.lost);
  if (words.size() > values.size()) return -ENOSPC;
  std::ranges::copy(words, values.begin());
  return static_cast<ssize_t>(8 * words.size());
}

std::vector<FakeOpen> FakeKernel::open_events() const {
  const std::scoped_lock lock(mutex_);
  std::map<uint64_t, FakeOpen> by_id;
  for (const auto& [fd, event] : events_) by_id[event.id] = event.open;
  std::vector<FakeOpen> opens;
  opens.reserve(by_id.size());
  for (const auto& [id, open] : by_id) opens.push_back(open);
  return opens;
}

bool FakeKernel::allows_large_pebs() const {
  return std::ranges::all_of(
      open_events(), [&](const FakeOpen& open) { return rules_.allows_large_pebs(open.attr); });
}

std::vector<size_t> FakeKernel::ring_pages() const {
  const std::scoped_lock lock(mutex_);
  std::vector<size_t> pages;
  pages.reserve(rings_.size());
  for (const auto& [start, ring] : rings_) pages.push_back(ring->capacity / perf::page_bytes());
  return pages;
}

void FakeKernel::vanish(pid_t tid) {
  const std::scoped_lock lock(mutex_);
  vanished_.insert(tid);
}

bool FakeKernel::runs_on(const Descriptor& event, uint32_t cpu) const {
  return event.enabled && (event.group_fd == -1 || events_.at(event.group_fd).enabled) &&
         (event.open.cpu == -1 || event.open.cpu == static_cast<int>(cpu));
}

uint32_t FakeKernel::ancestor_of(uint32_t tid) const {
  const auto found = ancestors_.find(tid);
  return found == ancestors_.end() ? tid : found->second;
}

bool FakeKernel::follows(const Descriptor& event, uint32_t tid, uint32_t cpu) const {
  if (event.open.attr.inherit) tid = ancestor_of(tid);
  return runs_on(event, cpu) && (event.open.pid == -1 || event.open.pid == static_cast<int>(tid));
}

// Drops are reported only in front of the next record that fits, and under that record's id.
void FakeKernel::write(Descriptor& event, const std::string& record) {
  if (!event.ring) return;
  Buffer& ring = *event.ring;
  std::string notice;
  if (ring.unreported > 0) {
    perf::RecordEncoder(event.open.attr, event.id, notice)
        .loss(PERF_RECORD_LOST, ring.unreported, 1);
  }
  if (ring.unreported > 0 ? ring.append(notice + record) : ring.append(record)) {
    ring.unreported = 0;
  } else {
    ++ring.unreported;
    ++event.lost;
  }
  ring.update_wakeup();
}

void FakeKernel::happen(const TaskEvent& task, uint32_t cpu) {
  const std::scoped_lock lock(mutex_);
  const bool forks = task.kind == TaskEvent::Kind::kFork;
  if (forks) ancestors_.emplace(task.tid, ancestor_of(task.parent_tid));
  for (auto& [fd, event] : events_) {
    perf_event_attr& attr = event.open.attr;
    if (task.kind == TaskEvent::Kind::kExec && event.open.pid == static_cast<int>(task.tid) &&
        attr.enable_on_exec) {
      event.enabled = true;
      attr.enable_on_exec = 0;
    }
    const bool wanted = forks || task.kind == TaskEvent::Kind::kExit ? attr.task : attr.comm;
    const bool sees =
        follows(event, task.tid, cpu) || (forks && follows(event, task.parent_tid, cpu));
    if (!wanted || !sees) continue;
    std::string record;
    perf::RecordEncoder(attr, event.id, record).task(task);
    write(event, record);
  }
}

void FakeKernel::happen(const Mapping& mapping, uint32_t cpu) {
  const std::scoped_lock lock(mutex_);
  for (auto& [fd, event] : events_) {
    const perf_event_attr& attr = event.open.attr;
    const bool wanted = (mapping.protection & PROT_EXEC) != 0 ? attr.mmap2 : attr.mmap_data;
    if (!wanted || !follows(event, mapping.pid, cpu)) continue;
    std::string record;
    perf::RecordEncoder(attr, event.id, record).mapping(mapping);
    write(event, record);
  }
}

void FakeKernel::happen(const Sample& access, std::span<const uint64_t> callers,
                        const StackCopy& stack) {
  const std::scoped_lock lock(mutex_);
  issue(access, Fate::kRetires);
  for (auto& [fd, event] : events_) {
    const perf_event_attr& attr = event.open.attr;
    if (!follows(event, static_cast<uint32_t>(access.tid), static_cast<uint32_t>(access.cpu))) {
      continue;
    }
    const std::optional<Sample> sample = rules_.observe(attr, access);
    if (!sample) continue;
    event.count += sample->period;
    const size_t room = attr.sample_max_stack == 0 ? 126 : attr.sample_max_stack - 1;
    std::string record;
    perf::RecordEncoder(attr, event.id, record)
        .sample(*sample, callers.first(std::min(callers.size(), room)));
    add_user_state(record, attr, stack);
    write(event, record);
  }
}

size_t FakeKernel::breakpoints_of(pid_t tid) const {
  return std::ranges::count_if(events_, [tid](const auto& entry) {
    return entry.second.open.attr.type == PERF_TYPE_BREAKPOINT && entry.second.open.pid == tid;
  });
}

void FakeKernel::sample(const FakeThread& thread,
                        const std::function<bool(const perf_event_attr&)>& fires) {
  const std::scoped_lock lock(mutex_);
  for (auto& [fd, event] : events_) {
    const perf_event_attr& attr = event.open.attr;
    if (!follows(event, thread.tid, thread.cpu) || !fires(attr)) continue;
    std::string record;
    perf::RecordEncoder(attr, event.id, record)
        .sample({.time_ns = thread.time_ns,
                 .pid = thread.pid,
                 .tid = thread.tid,
                 .cpu = thread.cpu,
                 .ip = thread.ip,
                 .period = attr.sample_period},
                {});
    add_user_state(record, attr, {thread.ip, thread.registers, thread.stack});
    event.count += attr.sample_period;
    write(event, record);
    if (event.samples_left != 0 && --event.samples_left == 0) event.enabled = false;
  }
}

void FakeKernel::interrupt(const FakeThread& thread) {
  sample(thread, [](const perf_event_attr& attr) {
    return attr.type == PERF_TYPE_SOFTWARE && attr.config == PERF_COUNT_SW_CPU_CLOCK;
  });
}

void FakeKernel::execute(const FakeThread& thread) {
  sample(thread, [&](const perf_event_attr& attr) {
    return attr.type == PERF_TYPE_BREAKPOINT && attr.bp_type == HW_BREAKPOINT_X &&
           attr.bp_addr == thread.ip;
  });
}

void FakeKernel::touch(const FakeThread& thread, uint64_t address, Operation operation) {
  const uint32_t kind = operation == Operation::kLoad ? HW_BREAKPOINT_R : HW_BREAKPOINT_W;
  sample(thread, [&](const perf_event_attr& attr) {
    return attr.type == PERF_TYPE_BREAKPOINT && (attr.bp_type & kind) != 0 &&
           address - attr.bp_addr < attr.bp_len;
  });
}

void FakeKernel::report_loss(uint32_t type, uint64_t count, uint32_t cpu) {
  const std::scoped_lock lock(mutex_);
  for (auto& [fd, event] : events_) {
    if (event.open.attr.type == PERF_TYPE_SOFTWARE) continue;
    if (event.open.attr.sample_period == 0 || !runs_on(event, cpu)) continue;
    std::string record;
    perf::RecordEncoder(event.open.attr, event.id, record).loss(type, count, monotonic_ns());
    write(event, record);
  }
}

void FakeKernel::drop_silently(uint64_t count) {
  const std::scoped_lock lock(mutex_);
  for (auto& [fd, event] : events_) {
    if (event.open.attr.sample_period != 0) event.lost += count;
  }
}

void FakeKernel::wait_for_room() const {
  const auto crowded = [&] {
    const std::scoped_lock lock(mutex_);
    return std::ranges::any_of(rings_, [](const auto& entry) {
      entry.second->update_wakeup();
      return entry.second->used() > entry.second->capacity / 4 * 3;
    });
  };
  while (crowded()) std::this_thread::sleep_for(std::chrono::microseconds(200));
}

// Records go round the CPUs, so that draining one ring after the other puts them out of order.
void FakeKernel::replay(const Recording& recording, pid_t parent) {
  std::vector<Observation> all(recording.metadata.tasks.begin(), recording.metadata.tasks.end());
  all.insert(all.end(), recording.metadata.mappings.begin(), recording.metadata.mappings.end());
  for (RawSample& raw : all_samples(recording)) all.emplace_back(std::move(raw));
  std::ranges::stable_sort(all, {}, time_of);
  uint32_t cpu = 0;
  for (Observation& observation : all) {
    wait_for_room();
    cpu ^= 1;
    const std::scoped_lock lock(mutex_);
    if (auto* task = std::get_if<TaskEvent>(&observation)) {
      task->time_ns = monotonic_ns();
      ancestors_[task->tid] = parent;
      happen(*task, cpu);
    } else if (auto* mapping = std::get_if<Mapping>(&observation)) {
      mapping->time_ns = monotonic_ns();
      ancestors_[mapping->pid] = parent;
      happen(*mapping, cpu);
    } else {
      Sample& sample = std::get<RawSample>(observation).sample;
      sample.time_ns = monotonic_ns();
      sample.cpu = cpu;
      ancestors_[static_cast<uint32_t>(sample.tid)] = parent;
      happen(sample);
    }
  }
}

}  // namespace memprof::test
