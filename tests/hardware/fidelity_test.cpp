// The fake kernel writes its records with the product's encoder, so a mistake that the encoder and
// the reader share would pass every other test. These hold its bytes against a real kernel's.

#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <cstring>
#include <thread>

#include "base/file.h"
#include "hardware/rig.h"
#include "perf/abi/records.h"
#include "perf/live/ring.h"
#include "perf/plan/plan.h"
#include "support/machine.h"

#ifdef __x86_64__
// Counts rdi down, with each other register but the stack pointer holding its number plus 0x100.
asm(R"(
  .pushsection .text
count_down:
  .irp r, rbx, rbp, r12, r13, r14, r15
  push %\r
  .endr
  .set number, 0
  .irp r, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
  .if number != 4 && number != 7
  mov $(0x100 + number), %\r
  .endif
  .set number, number + 1
  .endr
count_down_loop:
  dec %rdi
  jnz count_down_loop
count_down_end:
  .irp r, r15, r14, r13, r12, rbp, rbx
  pop %\r
  .endr
  ret
  .popsection
)");
extern "C" void count_down(uint64_t count);
extern "C" const char count_down_loop[], count_down_end[];
#endif

namespace memprof::test {
namespace {

using Words = std::vector<uint64_t>;

/// One event on the calling thread, and its ring.
class Tap {
 public:
  Tap(perf::Kernel& kernel, perf_event_attr attr)
      : kernel_(kernel),
        event_(kernel, alone(attr), ::gettid(), -1),
        ring_(kernel, event_.get(), 16) {}

  /// The records of a type, with 0 for the event's id, which each kernel chooses for itself.
  std::vector<Words> take(uint32_t type) {
    uint64_t id = 0;
    kernel_.ioctl(event_.get(), PERF_EVENT_IOC_ID, reinterpret_cast<unsigned long>(&id));
    ring_.drain([&](std::string_view record) {
      Words& words = records_[perf::header_of(record).type].emplace_back(record.size() / 8);
      std::memcpy(words.data(), record.data(), record.size());
      (perf::header_of(record).type == PERF_RECORD_SAMPLE ? words[1] : words.back()) -= id;
    });
    return std::exchange(records_[type], {});
  }

 private:
  static perf_event_attr alone(perf_event_attr attr) {
    attr.disabled = attr.inherit = 0;
    return attr;
  }

  perf::Kernel& kernel_;
  perf::EventFd event_;
  perf::Ring ring_;
  std::map<uint32_t, std::vector<Words>> records_;
};

class Fidelity : public Rig {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_TIMER();
    plan = perf::make_plan(kernel.emplace(machine), {Source::kTimer}, {{kPid}});
  }

  const uint32_t pid = ::getpid();
  const uint32_t tid = ::gettid();
  perf::Plan plan;
};

TEST_F(Fidelity, MappingsAndTasksAreTheRunningKernelsByteForByte) {
  plan.tracker.read_format = 0;
  Tap real(perf::real_kernel(), plan.tracker);
  Tap fake(*kernel, plan.tracker);
  // A record ends with pid and tid, time, CPU and id. The fake's are all from CPU 0.
  const auto last_real = [&](uint32_t type) {
    const std::vector<Words> records = real.take(type);
    Words words = records.at(records.size() - 1);
    words.end()[-2] = 0;
    return words;
  };

  const Fd file(::memfd_create("table", MFD_CLOEXEC));
  struct stat status = {};
  ASSERT_EQ(::fstat(file.get(), &status), 0);
  const size_t page = perf::page_bytes();
  void* memory = ::mmap(nullptr, page, PROT_READ, MAP_SHARED, file.get(), static_cast<off_t>(page));
  ::munmap(memory, page);
  const auto start = reinterpret_cast<uintptr_t>(memory);
  const std::vector<Words> mappings = real.take(PERF_RECORD_MMAP2);
  const auto found =
      std::ranges::find(mappings, status.st_ino, [](const Words& w) { return w[6]; });
  ASSERT_NE(found, mappings.end());
  Words words = *found;
  words.end()[-2] = words[7] = 0;  // The latter is the inode's generation, which nothing reads.
  const uint64_t device = uint64_t{major(status.st_dev)} << 32 | minor(status.st_dev);
  kernel->happen(Mapping{words.end()[-3],
                         pid,
                         start,
                         start + page,
                         page,
                         PROT_READ,
                         true,
                         {"/memfd:table (deleted)", "", device, status.st_ino}});
  EXPECT_THAT(fake.take(PERF_RECORD_MMAP2), testing::ElementsAre(words));

  std::array<char, 16> name = {};
  ::prctl(PR_GET_NAME, name.data());
  ::prctl(PR_SET_NAME, name.data());
  words = last_real(PERF_RECORD_COMM);
  kernel->happen(TaskEvent{TaskEvent::Kind::kRename, words.end()[-3], pid, tid, 0, 0, name.data()});
  EXPECT_THAT(fake.take(PERF_RECORD_COMM), testing::ElementsAre(words));

  uint32_t child = 0;
  std::thread([&child] { child = ::gettid(); }).join();
  words = last_real(PERF_RECORD_FORK);
  words[3] = words.end()[-3];  // The kernel reads the clock twice.
  kernel->happen(TaskEvent{TaskEvent::Kind::kFork, words[3], pid, child, pid, tid});
  EXPECT_THAT(fake.take(PERF_RECORD_FORK), testing::ElementsAre(words));
}

#ifdef __x86_64__

class SampleFidelity : public Fidelity {
 protected:
  // Where a sample has what the test cannot know: perf_event_open(2) gives the order.
  enum Word : uint8_t {
    kIp = 2,
    kTime = 4,
    kCpu = 5,
    kRdi = 12,
    kRsp = 14,
    kFlags = 15,
    kStack = 25
  };

  /// The thread in `count_down`, as of a real sample.
  FakeThread thread_of(const Words& real) const {
    FakeThread thread = {real[kTime], pid, tid, static_cast<uint32_t>(real[kCpu]), real[kIp]};
    for (size_t i = 0; i < 16; ++i) thread.registers.general[i] = 0x100 + i;
    thread.registers.general[4] = real[kRsp];
    thread.registers.general[7] = real[kRdi];
    thread.registers.flags = real[kFlags];
    if (real.size() > kStack)
      thread.stack.assign(reinterpret_cast<const char*>(&real[kStack]), real.back());
    return thread;
  }

  const uint64_t loop = reinterpret_cast<uintptr_t>(count_down_loop);
  const uint64_t end = reinterpret_cast<uintptr_t>(count_down_end);
};

TEST_F(SampleFidelity, ATimersSampleIsTheRunningKernelsByteForByte) {
  perf_event_attr attr = plan.counters[0].attr;
  attr.read_format = 0;
  Tap real(perf::real_kernel(), attr);
  Tap fake(*kernel, attr);
  count_down(50'000'000);
  std::vector<Words> samples = real.take(PERF_RECORD_SAMPLE);
  std::erase_if(samples, [&](const Words& words) { return words[kIp] - loop >= end - loop; });
  ASSERT_FALSE(samples.empty());
  for (const Words& words : samples) kernel->interrupt(thread_of(words));
  EXPECT_EQ(fake.take(PERF_RECORD_SAMPLE), samples);
}

TEST_F(SampleFidelity, ABreakpointsHitsAreTheRunningKernelsByteForByte) {
  SKIP_WITHOUT_BREAKPOINTS();
  perf_event_attr attr = perf::basic_attr(PERF_TYPE_BREAKPOINT, 0);
  attr.bp_type = HW_BREAKPOINT_X;
  attr.bp_addr = loop;
  attr.bp_len = sizeof(long);
  attr.sample_period = 1;
  perf::sample_registers(attr);
  Tap real(perf::real_kernel(), attr);
  Tap fake(*kernel, attr);
  count_down(3);
  const std::vector<Words> hits = real.take(PERF_RECORD_SAMPLE);
  ASSERT_EQ(hits.size(), 3U);
  EXPECT_EQ(hits[0][kRdi], 3U) << "a hit has the registers from before its instruction";
  for (const Words& words : hits) kernel->execute(thread_of(words));
  EXPECT_EQ(fake.take(PERF_RECORD_SAMPLE), hits);
}

#endif

}  // namespace
}  // namespace memprof::test
