#include "agent/unwind/last_frames.h"

#include <algorithm>
#include <atomic>

#include "agent/core/process.h"
#include "agent/unwind/unwind.h"

namespace memprof::agent {
namespace {

constinit std::atomic<uint64_t> last_frames_read = 0;
constinit std::atomic<uint64_t> last_disregarded_origin = 0;

}  // namespace

void learn_last_frames() {
  const wire::Header& header = *process.shared.header;
  const uint64_t written = header.last_frames_written.load(std::memory_order_acquire);
  if (last_frames_read.load(std::memory_order_relaxed) == written) return;
  const uint64_t unread = written - last_frames_read.exchange(written);
  for (uint64_t back = std::min(unread, wire::kLastFrameSlots); back != 0; --back) {
    const uint64_t number = written - back;
    const wire::LastFrame& slot = header.last_frames[number % wire::kLastFrameSlots];
    const uint64_t whose = slot.pid_and_origin.load();
    const uint64_t address = slot.address.load();
    const bool is_intact = header.last_frames_written.load() - number < wire::kLastFrameSlots;
    if (is_intact && whose >> 32 == process.pid &&
        static_cast<uint32_t>(whose) > last_disregarded_origin.load()) {
      end_walks_at(address);
    }
  }
}

void disregard_earlier_origins() {
  if (process.shared.header == nullptr) return;
  last_disregarded_origin = process.shared.header->origins.load();
  last_frames_read = process.shared.header->last_frames_written.load();
}

}  // namespace memprof::agent
