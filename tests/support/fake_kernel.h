#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "model/observation.h"
#include "model/recording.h"
#include "model/registers.h"
#include "perf/plan/kernel.h"
#include "support/fake_rules.h"
#include "support/paths.h"

namespace memprof::test {

/// Writes the sysfs of a two-CPU Skylake into `folder`, and returns its root.
std::string write_skylake_sysfs(const TempDir& folder);

/// A thread in user mode, about to execute the instruction at `ip`.
struct FakeThread {
  uint64_t time_ns = 0;
  uint32_t pid = 0;
  uint32_t tid = 0;
  uint32_t cpu = 0;
  uint64_t ip = 0;
  Registers registers;
  std::string stack;  ///< From the stack pointer up.
};

/// A kernel with a PMU, a timer and debug registers. It refuses what Linux refuses, and writes what
/// the test makes happen into real ring memory. Its descriptors can be polled. Any thread may call
/// it.
class FakeKernel final : public perf::Kernel {
 public:
  explicit FakeKernel(const FakeMachine& machine);
  /// Fails the test if a descriptor or a ring is left.
  ~FakeKernel() override;

  std::string sysfs_root() const override { return machine_.sysfs; }
  std::string sysctl_root() const override { return sysctl_.path(); }
  int open(perf_event_attr& attr, pid_t pid, int cpu, int group_fd) override;
  void close(int fd) override;
  int map(int fd, size_t bytes, void*& address) override;
  int map_aux(int fd, size_t offset, size_t bytes, void*& address) override;
  void unmap(void* address, size_t bytes) override;
  int ioctl(int fd, unsigned long request, unsigned long argument) override;
  ssize_t read(int fd, std::span<uint64_t> values) override;
  uint64_t counter_ticks() override;

  /// The events that are open now, in the order in which they were opened.
  std::vector<FakeOpen> open_events() const;
  /// Whether the CPU could buffer samples for all of them.
  bool allows_large_pebs() const;
  /// The data pages of each ring.
  std::vector<size_t> ring_pages() const;

  // What happens on the machine. An exec enables the events that wait for one.

  void happen(const TaskEvent& task, uint32_t cpu = 0);
  void happen(const Mapping& mapping, uint32_t cpu = 0);
  /// An instruction, which each event that counts its kind samples. `callers` are what following
  /// the frame pointer gives, and `stack` has the registers and the stack for events that ask.
  void happen(const Sample& access, std::span<const uint64_t> callers = {},
              const StackCopy& stack = {});
  /// What becomes of an instruction that SPE follows.
  enum class Fate : uint8_t {
    kRetires,
    kCancelled,
    kCollides,   ///< SPE is still following the one before.
    kBrokenOff,  ///< The hardware stops in the middle of its record.
  };
  /// An instruction that only SPE sees, now. Its thread takes over its CPU.
  void issue(const Sample& access, Fate fate);
  /// The timer fires for each clock event that follows the thread.
  void interrupt(const FakeThread& thread);
  /// The thread executes its instruction, which a breakpoint on it sees.
  void execute(const FakeThread& thread);
  /// The thread's last instruction has accessed that address, which a watchpoint on it sees.
  void touch(const FakeThread& thread, uint64_t address, Operation operation);
  /// A LOST_SAMPLES or THROTTLE record for each hardware event on the CPU.
  void report_loss(uint32_t type, uint64_t count, uint32_t cpu);
  /// Adds to each hardware event's lost total, though its ring has room.
  void drop_silently(uint64_t count);
  /// All of a recording, as offspring of `parent` that start now, as fast as the rings are drained.
  void replay(const Recording& recording, pid_t parent);
  /// Opening an event for this thread gives ESRCH from now on.
  void vanish(pid_t tid);

 private:
  struct Buffer;
  struct AuxBuffer;
  struct Descriptor {
    FakeOpen open;
    uint64_t id = 0;
    int group_fd = -1;
    bool enabled = false;
    uint64_t count = 0;
    uint64_t lost = 0;
    std::shared_ptr<Buffer> ring;
    uint64_t samples_left = 0;  ///< Until it disables itself; 0 means no limit.
  };

  int set_output(Descriptor& source, int target_fd);
  void sample_caller(int switch_fd);
  uint32_t ancestor_of(uint32_t tid) const;
  bool runs_on(const Descriptor& event, uint32_t cpu) const;
  bool follows(const Descriptor& event, uint32_t tid, uint32_t cpu) const;
  void write(Descriptor& event, const std::string& record);
  /// Samples the thread for each event that follows it and that `fires` accepts.
  void sample(const FakeThread& thread, const std::function<bool(const perf_event_attr&)>& fires);
  size_t breakpoints_of(pid_t tid) const;
  void wait_for_room() const;
  bool may_lock(size_t more_bytes) const;

  /// Returns whether the address was an AUX ring's.
  bool unmap_aux(void* address, size_t bytes);
  AuxBuffer* aux_of(const Descriptor& event) const;
  bool is_spe_taken(const FakeOpen& open) const;
  /// Stops the hardware, which alone moves the AUX ring's head.
  void stop_spe(Descriptor& event);
  void switch_to(const Sample& access);
  void write_packets(Descriptor& event, const Sample& access, Fate fate);

  FakeMachine machine_;
  FakeRules rules_;
  TempDir sysctl_;
  mutable std::recursive_mutex mutex_;
  std::map<int, Descriptor> events_;
  std::map<void*, std::shared_ptr<Buffer>> rings_;
  std::map<uint32_t, uint32_t> ancestors_;  ///< For each forked thread, the first of its line.
  std::map<void*, std::shared_ptr<AuxBuffer>> aux_rings_;
  size_t aux_bytes_ = 0;
  std::map<uint64_t, Sample> running_;  ///< By CPU, an instruction of the thread that has it.
  std::set<pid_t> vanished_;
  uint64_t next_id_ = 100;
};

}  // namespace memprof::test
