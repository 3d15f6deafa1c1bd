// The fake kernel's Arm SPE: its driver, the AUX ring, and a core that writes packets into that.

#include <algorithm>
#include <bit>

#include <gtest/gtest.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "support/fake_kernel.h"
#include "support/spe_packets.h"

namespace memprof::test {
namespace {

bool spe_bit(const perf_event_attr& attr, int bit) {
  return (attr.config >> bit & 1) != 0;
}

/// One of the kernel's records, for an event with memprof's trailer.
std::string record_about(uint32_t type, uint16_t misc, std::vector<uint64_t> words,
                         const Sample& running, uint64_t id) {
  words.insert(words.end(), {running.pid | running.tid << 32, monotonic_ns(), running.cpu, id});
  std::string record;
  append_bytes(record, perf_event_header{type, misc, static_cast<uint16_t>(8 + 8 * words.size())});
  for (const uint64_t word : words) append_bytes(record, word);
  return record;
}

void let_microseconds_pass() {
  for (const uint64_t end_ns = monotonic_ns() + 5000; monotonic_ns() < end_ns;) {
  }
}

/// As a Neoverse describes it.
perf::SpeRecord spe_record_of(const Sample& access, bool retired) {
  constexpr uint64_t kLow = (uint64_t{1} << 56) - 1;
  constexpr uint64_t kNonSecure = uint64_t{1} << 63;
  const DataSource source(access.data_src);
  const uint64_t level = (access.flags & kKernelMode) != 0 ? 2 : 0;
  const bool hit = source.hit_first_level().value_or(true);
  perf::SpeRecord record = {
      .pc = kNonSecure | level << 61 | (access.ip & kLow),
      .events = (hit ? kSpeL1Hit : kSpeRamLoad) & ~uint64_t{retired ? 0U : 2U},
      .latency = std::min<uint64_t>(access.latency, 4095)};
  if (source.operation() == Operation::kUnknown) return record;
  record.access = source.loads() ? 0 : 1;
  record.address = access.addr;
  if (source.loads()) record.source = source.local_hitm() ? 9 : (hit ? 0 : 14);
  return record;
}

bool passes_spe_filters(const perf_event_attr& attr, const perf::SpeRecord& record) {
  const bool any_kind = (attr.config >> 32 & 7) == 0;
  return (any_kind || (record.access && spe_bit(attr, 33 + (*record.access & 1)))) &&
         (*record.events & attr.config1) == attr.config1 && record.latency >= attr.config2;
}

}  // namespace

struct FakeKernel::AuxBuffer {
  uint64_t room() const {
    return memory.size() - (written - __atomic_load_n(&control->aux_tail, __ATOMIC_ACQUIRE));
  }
  void append(std::string_view bytes) {
    for (const char byte : bytes) memory[written++ % memory.size()] = byte;
  }

  perf_event_mmap_page* control;
  const Buffer* ring;
  std::string memory;
  uint64_t written = 0;  ///< By the hardware. The head follows only when that stops.
  uint64_t flags = 0;
};

// 25 MHz, as far as the crystal is true.
uint64_t FakeKernel::counter_ticks() {
  return 987'654'321 + static_cast<uint64_t>(static_cast<double>(monotonic_ns()) / 40.002);
}

int FakeKernel::map_aux(int fd, size_t offset, size_t bytes, void*& address) {
  const std::scoped_lock lock(mutex_);
  const Descriptor& event = events_.at(fd);
  const auto ring = std::ranges::find(rings_, event.ring, &decltype(rings_)::value_type::second);
  if (ring == rings_.end() || aux_of(event) != nullptr) return -EINVAL;
  auto* control = static_cast<perf_event_mmap_page*>(ring->first);
  const size_t page = perf::page_bytes();
  if (offset != control->aux_offset || bytes != control->aux_size || offset % page != 0 ||
      offset < page + control->data_size || bytes < page || !std::has_single_bit(bytes)) {
    return -EINVAL;
  }
  if (!may_lock(bytes)) return -EPERM;
  if (!rules_.is_spe(event.open.attr)) return -EOPNOTSUPP;
  if (bytes < 2 * page) return -ENOMEM;
  const auto aux =
      std::make_shared<AuxBuffer>(AuxBuffer{control, event.ring.get(), std::string(bytes, '\x5a')});
  address = aux->memory.data();
  aux_rings_[address] = aux;
  aux_bytes_ += bytes;
  return 0;
}

bool FakeKernel::unmap_aux(void* address, size_t bytes) {
  for (const auto& [start, aux] : aux_rings_)
    EXPECT_NE(aux->control, address) << "the AUX ring is still mapped";
  const auto found = aux_rings_.find(address);
  if (found == aux_rings_.end()) return false;
  EXPECT_EQ(bytes, found->second->memory.size());
  aux_bytes_ -= bytes;
  aux_rings_.erase(found);
  return true;
}

FakeKernel::AuxBuffer* FakeKernel::aux_of(const Descriptor& event) const {
  if (!rules_.is_spe(event.open.attr)) return nullptr;
  for (const auto& [start, aux] : aux_rings_) {
    if (aux->ring == event.ring.get()) return aux.get();
  }
  return nullptr;
}

// A task or a CPU has one SPE event at most, and the two kinds never go together.
bool FakeKernel::is_spe_taken(const FakeOpen& open) const {
  return rules_.is_spe(open.attr) && std::ranges::any_of(events_, [&](const auto& entry) {
           const FakeOpen& other = entry.second.open;
           const bool same_place = other.pid == open.pid &&
                                   (other.cpu == open.cpu || std::min(other.cpu, open.cpu) == -1);
           return other.attr.type == open.attr.type &&
                  (same_place || (other.pid == -1) != (open.pid == -1));
         });
}

void FakeKernel::stop_spe(Descriptor& event) {
  AuxBuffer* aux = aux_of(event);
  if (aux == nullptr || (aux->written == aux->control->aux_head && aux->flags == 0)) return;
  const uint64_t head = aux->control->aux_head;
  write(event,
        record_about(PERF_RECORD_AUX, 0, {head, aux->written - head, std::exchange(aux->flags, 0)},
                     running_[event.open.cpu], event.id));
  aux->append(std::string((0 - aux->written) % 64, '\0'));
  __atomic_store_n(&aux->control->aux_head, aux->written, __ATOMIC_RELEASE);
}

// Threads of one process swap without stopping SPE. The first to run does so unannounced.
void FakeKernel::switch_to(const Sample& access) {
  Sample& running = running_.try_emplace(access.cpu, access).first->second;
  if (running.tid == access.tid) return;
  const auto tell = [&](const Sample& thread, uint16_t misc) {
    for (auto& [fd, event] : events_) {
      if (!follows(event, static_cast<uint32_t>(thread.tid), static_cast<uint32_t>(thread.cpu)))
        continue;
      if (event.open.attr.context_switch) {
        write(event, event.open.pid == -1
                         ? record_about(PERF_RECORD_SWITCH_CPU_WIDE, misc, {0}, thread, event.id)
                         : record_about(PERF_RECORD_SWITCH, misc, {}, thread, event.id));
      }
      if (misc != 0 && running.pid != access.pid && event.open.pid != -1) stop_spe(event);
    }
  };
  let_microseconds_pass();
  tell(running, PERF_RECORD_MISC_SWITCH_OUT);
  tell(access, 0);
  running = access;
  let_microseconds_pass();
}

void FakeKernel::write_packets(Descriptor& event, const Sample& access, Fate fate) {
  const perf_event_attr& attr = event.open.attr;
  AuxBuffer* aux = aux_of(event);
  const bool excluded = (access.flags & kKernelMode) != 0 ? attr.exclude_kernel : attr.exclude_user;
  perf::SpeRecord record = spe_record_of(access, fate != Fate::kCancelled);
  if (aux == nullptr || excluded || machine_.silent_pmu) return;
  if (fate == Fate::kCollides) aux->flags |= PERF_AUX_FLAG_COLLISION;
  if (fate == Fate::kCollides || !passes_spe_filters(attr, record)) return;
  if (machine_.guest == FakeMachine::Guest::kNoAddresses) record.address.reset();
  if (spe_bit(attr, 0))
    record.ticks = counter_ticks() + (spe_bit(attr, 2) ? 1 << 30 : machine_.spe_ticks_ahead);
  if (spe_bit(attr, 1)) record.physical_address = access.phys_addr;
  if (machine_.paranoid <= 1) record.context = access.tid + machine_.outer_tid_offset;
  const std::string bytes = spe_bytes(record);
  if (aux->room() < bytes.size()) {
    // If the hardware was stopped already, it is not started again, and nothing says so.
    if (aux->written != aux->control->aux_head) aux->flags |= PERF_AUX_FLAG_TRUNCATED;
    event.enabled = false;
  } else if (fate == Fate::kBrokenOff) {
    aux->append(bytes.substr(0, 30));
    aux->flags |= PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL;
    event.enabled = false;
  } else {
    aux->append(bytes);
  }
  if (!event.enabled || aux->written - aux->control->aux_head >= aux->memory.size() / 2)
    stop_spe(event);
}

void FakeKernel::issue(const Sample& access, Fate fate) {
  const std::scoped_lock lock(mutex_);
  if (aux_rings_.empty()) return;
  switch_to(access);
  for (auto& [fd, event] : events_) {
    if (follows(event, static_cast<uint32_t>(access.tid), static_cast<uint32_t>(access.cpu))) {
      write_packets(event, access, fate);
    }
  }
}

}  // namespace memprof::test
