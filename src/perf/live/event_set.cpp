#include "perf/live/event_set.h"

#include <algorithm>
#include <array>

#include "perf/plan/refusal.h"

namespace memprof::perf {

EventSet::EventSet(Kernel& kernel, const std::vector<Counter>& counters, const Target& target)
    : kernel_(kernel) {
  const std::vector<pid_t> everyone = {-1};
  for (size_t index = 0; index < counters.size(); ++index) {
    const Counter& counter = counters[index];
    const std::vector<uint32_t> cpus = counter_cpus(kernel, counter, target);
    const bool whole_cpus = target.threads.empty() || counter.whole_cpus;
    for (const pid_t pid : whole_cpus ? everyone : target.threads) {
      for (const uint32_t cpu : cpus) {
        const int error = open_member(counter, index, pid, cpu);
        if (error == ESRCH) break;
        if (error == ENODEV && whole_cpus) continue;  // It has just gone offline.
        if (error != 0) fail_to_open(kernel, fmt::format("events on CPU {}", cpu), error, pid);
      }
    }
  }
  if (members_.empty() && !counters.empty())
    fail("the process has exited; name one that is running");
}

int EventSet::open_member(const Counter& counter, size_t index, pid_t pid, uint32_t cpu) {
  const auto open = [&](const perf_event_attr& attr, int group_fd) {
    return descriptors_.emplace_back(kernel_, attr, pid, static_cast<int>(cpu), group_fd).get();
  };
  perf_event_attr attr = counter.attr;
  int leader = -1;
  if (counter.leader_config) {
    leader = open(leader_attr(counter), -1);
    if (leader < 0) return -leader;
    attr.disabled = attr.enable_on_exec = 0;
  }
  const int fd = open(attr, leader);
  if (fd < 0) return leader >= 0 && fd == -ENODEV ? ESRCH : -fd;  // The leader's thread has gone.
  members_.push_back({fd, leader >= 0 ? leader : fd, index, cpu});
  if (cpu >= ring_fd_of_cpu_.size()) ring_fd_of_cpu_.resize(cpu + 1, -1);
  if (ring_fd_of_cpu_[cpu] < 0) ring_fd_of_cpu_[cpu] = fd;
  return 0;
}

int EventSet::map(size_t pages) {
  unmap();
  for (const int fd : ring_fd_of_cpu_) {
    if (fd < 0) continue;
    if (const int error = rings_.emplace_back(kernel_, fd, pages).error()) {
      unmap();
      return error;
    }
  }
  return 0;
}

void EventSet::connect() {
  for (const Member& member : members_) {
    const int ring_fd = ring_fd_of_cpu_[member.cpu];
    if (member.fd == ring_fd) continue;
    const int result = kernel_.ioctl(member.fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd);
    if (result < 0) fail_to_open(kernel_, "a shared ring", -result, 0);
  }
}

void EventSet::set_enabled(size_t counter, bool enabled) {
  for (const Member& member : members_) {
    if (member.counter != counter) continue;
    kernel_.ioctl(member.switch_fd, enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
  }
}

uint64_t EventSet::id_of(const Member& member) const {
  uint64_t id = 0;
  kernel_.ioctl(member.fd, PERF_EVENT_IOC_ID, reinterpret_cast<unsigned long>(&id));
  return id;
}

EventSet::Totals EventSet::read_totals(size_t counter, const std::vector<uint32_t>& cpus) const {
  Totals totals;
  for (const Member& member : members_) {
    if (member.counter != counter) continue;
    if (!cpus.empty() && !std::ranges::binary_search(cpus, member.cpu)) continue;
    std::array<uint64_t, 3> values = {};
    if (kernel_.read(member.fd, values) < 0) continue;
    totals.count += values[0];
    totals.running_ns += values[1];
    totals.lost += values[2];
  }
  return totals;
}

}  // namespace memprof::perf
