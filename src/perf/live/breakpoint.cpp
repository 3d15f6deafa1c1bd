#include "perf/live/breakpoint.h"

#include <linux/hw_breakpoint.h>

#include <algorithm>
#include <bit>

#include "arch/host.h"
#include "perf/abi/sample_format.h"
#include "perf/live/ring.h"
#include "perf/plan/plan.h"

namespace memprof::perf {
namespace {

perf_event_attr breakpoint_attr(Breakpoint::Kind kind, uint64_t address) {
  perf_event_attr attr = basic_attr(PERF_TYPE_BREAKPOINT, 0);
  attr.bp_type = kind == Breakpoint::Kind::kExecute ? HW_BREAKPOINT_X
                 : kind == Breakpoint::Kind::kWrite ? HW_BREAKPOINT_W
                                                    : HW_BREAKPOINT_RW;
  attr.bp_addr = address;
  attr.bp_len = kind == Breakpoint::Kind::kExecute ? arch::kBreakpointBytes : sizeof(uint64_t);
  attr.sample_period = 1;
  attr.inherit = 0;
  sample_registers(attr);
  return attr;
}

size_t pages_for_hits(uint32_t hits) {
  constexpr size_t kHitBytes = 64 + 8 * std::popcount(arch::kPerfRegisterMask);
  return std::min<size_t>(std::bit_ceil(hits * kHitBytes / page_bytes() + 1), 128);
}

}  // namespace

struct Breakpoint::State {
  State(Kernel& kernel, const perf_event_attr& attr, pid_t tid)
      : event(kernel, attr, tid, -1), format(attr, Event(), 0) {}

  EventFd event;
  SampleFormat format;
  std::optional<Ring> ring;
};

// An event that has used up its hits cannot be refreshed, so each arming opens a new one.
std::unique_ptr<Breakpoint> Breakpoint::arm(Kernel& kernel, pid_t tid, Kind kind, uint64_t address,
                                            uint32_t hits) {
  auto state = std::make_unique<State>(kernel, breakpoint_attr(kind, address), tid);
  const int fd = state->event.get();
  if (fd < 0 || state->ring.emplace(kernel, fd, pages_for_hits(hits)).error() != 0 ||
      kernel.ioctl(fd, PERF_EVENT_IOC_REFRESH, std::max(hits, 1U)) < 0) {
    return nullptr;
  }
  return std::unique_ptr<Breakpoint>(new Breakpoint(std::move(state)));
}

Breakpoint::Breakpoint(std::unique_ptr<State> state) : state_(std::move(state)) {}
Breakpoint::~Breakpoint() = default;

void Breakpoint::drain(std::vector<RawSample>& out) {
  state_->ring->drain([&](std::string_view record) {
    if (header_of(record).type != PERF_RECORD_SAMPLE) return;
    SampleOffsets scratch;
    if (const SampleOffsets* offsets = state_->format.locate(record, scratch)) {
      out.push_back(SampleView(record.data(), state_->format, *offsets).raw());
    }
  });
}

}  // namespace memprof::perf
