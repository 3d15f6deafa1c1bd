// The real kernel, with this process as the target.

#include <sys/mman.h>
#include <unistd.h>

#include <map>

#include <gmock/gmock.h>

#include "base/clock.h"
#include "perf/live/breakpoint.h"
#include "perf/live/ring.h"
#include "perf/live/sampler.h"
#include "support/error_of.h"
#include "support/machine.h"
#include "support/observations.h"
#include "support/paths.h"
#include "system/cpu_list.h"
#include "system/processes.h"

namespace memprof::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// The real kernel, which also keeps the descriptors of page-fault events.
class FaultWatcher final : public perf::Kernel {
 public:
  std::string sysfs_root() const override { return real_.sysfs_root(); }
  std::string sysctl_root() const override { return real_.sysctl_root(); }
  int open(perf_event_attr& attr, pid_t pid, int cpu, int group_fd) override {
    const int fd = real_.open(attr, pid, cpu, group_fd);
    if (fd >= 0 && attr.config == PERF_COUNT_SW_PAGE_FAULTS) fds_.push_back(fd);
    return fd;
  }
  void close(int fd) override {
    std::erase(fds_, fd);
    real_.close(fd);
  }
  int map(int fd, size_t bytes, void*& address) override { return real_.map(fd, bytes, address); }
  int map_aux(int fd, size_t offset, size_t bytes, void*& address) override {
    return real_.map_aux(fd, offset, bytes, address);
  }
  void unmap(void* address, size_t bytes) override { real_.unmap(address, bytes); }
  int ioctl(int fd, unsigned long request, unsigned long argument) override {
    return real_.ioctl(fd, request, argument);
  }
  ssize_t read(int fd, std::span<uint64_t> values) override { return real_.read(fd, values); }
  uint64_t counter_ticks() override { return real_.counter_ticks(); }

  uint64_t faults_counted() {
    uint64_t faults = 0;
    for (const int fd : fds_) {
      std::array<uint64_t, 4> values = {};
      real_.read(fd, values);
      faults += values[0];
    }
    return faults;
  }

 private:
  perf::Kernel& real_ = perf::real_kernel();
  std::vector<int> fds_;
};

class Live : public testing::Test {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_TIMER();
    begin({Source::kTimer});
  }

  void begin(const perf::Request& request) {
    sampler.emplace(kernel, request, perf::Target{{::gettid()}});
    sampler->start();
  }

  /// Stops, and returns the samples.
  std::vector<RawSample> end() {
    sampler->stop();
    sampler->drain(seen);
    sampler->describe_run(run);
    return samples_among(seen);
  }

  /// Returns the address of the first.
  uint64_t touch_pages(size_t pages, size_t drain_every) {
    const size_t bytes = pages * perf::page_bytes();
    void* area = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ::madvise(area, bytes, MADV_NOHUGEPAGE);
    for (size_t page = 0; page < pages; ++page) {
      static_cast<volatile char*>(area)[page * perf::page_bytes()] = 1;
      if (page % drain_every == 0) sampler->drain(seen);
    }
    ::munmap(area, bytes);
    return reinterpret_cast<uint64_t>(area);
  }

  FaultWatcher kernel;
  std::optional<perf::Sampler> sampler;
  std::vector<Observation> seen;
  memprof::Run run;
};

TEST_F(Live, SamplesAndLossesAddUpToTheKernelsCount) {
  begin({.source = Source::kFaults, .ring_pages = 1});
  if (!kernel_counts_losses()) GTEST_SKIP() << "the last drops are counted only since Linux 6.0";
  touch_pages(5000, 1700);
  const size_t samples = end().size();
  EXPECT_GT(run.events[0].lost.ring, 500U);
  EXPECT_EQ(samples + run.events[0].lost.ring, kernel.faults_counted());
  EXPECT_EQ(run.lost_side_band, 0U);
}

TEST_F(Live, FaultsComeWithTheirAddressesAndMapping) {
  begin({.source = Source::kFaults, .ring_pages = 1});
  const uint64_t start = touch_pages(500, 10);
  const uint64_t end_address = start + 500 * perf::page_bytes();
  EXPECT_EQ(std::ranges::count_if(end(),
                                  [&](const RawSample& raw) {
                                    return raw.sample.addr >= start &&
                                           raw.sample.addr < end_address;
                                  }),
            500);
  EXPECT_TRUE(std::ranges::any_of(seen, [&](const Observation& observation) {
    const auto* mapping = std::get_if<Mapping>(&observation);
    return mapping != nullptr && mapping->start <= start && mapping->end >= end_address &&
           mapping->file.path == "//anon";
  }));
}

TEST_F(Live, AFixedPeriodThinsFaults) {
  begin({.source = Source::kFaults, .period = 50});
  touch_pages(2000, 100);
  const auto samples = end();
  EXPECT_NEAR(static_cast<double>(samples.size()), 40, 12);
  EXPECT_EQ(samples.at(0).sample.period, 50U);
}

TEST_F(Live, TheTimerSlowsDownAndStillAccountsForTheTime) {
  const clock_t start = std::clock();
  begin({Source::kTimer});
  while (seen.size() < 4200) {
    for (volatile int i = 0; i < 1'000'000;) i = i + 1;
    sampler->drain(seen);
  }
  std::map<uint64_t, uint64_t> samples_by_period;
  double total_s = 0;
  for (const RawSample& raw : end()) {
    if (raw.sample.event != 0) continue;
    ++samples_by_period[raw.sample.period];
    total_s += static_cast<double>(raw.sample.period) / kSecondNs;
  }
  ASSERT_EQ(samples_by_period.size(), 2U);
  EXPECT_NEAR(static_cast<double>(samples_by_period.begin()->second), 4050, 50);
  EXPECT_NEAR(total_s, static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC, 0.4);
}

TEST_F(Live, RefusesWhatASourceCannotHonour) {
  const auto usage = [&](const perf::Request& request) {
    return error_of<UsageError>([&] { begin(request); });
  };
  EXPECT_THAT(usage({.source = Source::kTimer, .period = 9999}), HasSubstr("every 10 us"));
  EXPECT_THAT(usage({.source = Source::kTimer, .frequency_hz = 200'000}), HasSubstr("every 10 us"));
  EXPECT_THAT(usage({.source = Source::kTimer, .latency_threshold = 30}), HasSubstr("--ldlat"));
  EXPECT_THAT(usage({.source = Source::kFaults, .operation = Operation::kLoad}), HasSubstr("-t"));
  EXPECT_THAT(usage({.period = 1, .frequency_hz = 1}), HasSubstr("give one"));
}

#ifdef __x86_64__
TEST_F(Live, AWatchpointGivesItsHitsWithRegistersInTheirOrder) {
  SKIP_WITHOUT_BREAKPOINTS();
  alignas(8) static uint64_t watched = 0;
  const auto address = reinterpret_cast<uint64_t>(&watched);
  const auto watch =
      perf::Breakpoint::arm(kernel, ::gettid(), perf::Breakpoint::Kind::kWrite, address, 3);
  ASSERT_TRUE(watch);
  for (int i = 0; i < 10; ++i) {
    asm volatile("movq $9, %%r9; movq %%rax, (%%rdi)" ::"a"(100), "c"(1), "d"(2), "b"(3), "S"(6),
                 "D"(address)
                 : "r9", "memory");
  }
  std::vector<RawSample> hits;
  watch->drain(hits);
  ASSERT_GE(hits.size(), 3U);
  EXPECT_LE(hits.size(), 4U);
  ASSERT_NE(hits[0].registers, nullptr);
  const auto& r = hits[0].registers->general;
  EXPECT_THAT((std::array{r[0], r[1], r[2], r[3], r[6], r[7], r[9]}),
              ElementsAre(100, 1, 2, 3, 6, address, 9));
}
#endif

TEST(Proc, ParsesMappingsAndCpuLists) {
  const auto mappings = system::parse_mappings(
      "1000-3000 r-xp 00002000 fd:01 77     /a b/c (deleted)\nnonsense\n4000-5000 rw-s 0 00:00 0\n",
      9, 5);
  EXPECT_THAT(
      mappings,
      ElementsAre(Mapping{5,
                          9,
                          0x1000,
                          0x3000,
                          0x2000,
                          PROT_READ | PROT_EXEC,
                          false,
                          {"/a b/c (deleted)", "", 0xfd00000001, 77}},
                  Mapping{5, 9, 0x4000, 0x5000, 0, PROT_READ | PROT_WRITE, true, {"//anon"}}));
  EXPECT_EQ(system::format_cpu_list(system::parse_cpu_list("8, 0-3,2\n")), "0-3,8");
  for (const char* list : {"", "3-1", "a", "0-99999999999", "-1"}) {
    EXPECT_THROW(system::parse_cpu_list(list), UsageError) << list;
  }
}

}  // namespace
}  // namespace memprof::test
