#include "agent/core/marks.h"

#include "agent/core/next.h"
#include "agent/core/process.h"

namespace memprof::agent {
namespace {

int read_clock_and_mark(clockid_t clock, timespec* time) {
  const int result = next().clock_gettime(clock, time);
  if (result == 0 && (clock == CLOCK_THREAD_CPUTIME_ID || clock == CLOCK_PROCESS_CPUTIME_ID) &&
      mode() > Mode::kOff) {
    send_mark(wire::MarkMessage::Kind::kCpuClock, time->tv_sec * kSecondNs + time->tv_nsec);
  }
  return result;
}

}  // namespace

void send_mark(wire::MarkMessage::Kind kind, uint64_t value, std::string_view name) {
  const wire::MarkMessage mark = {monotonic_ns(), value, kind};
  if (!send(wire::kMarkMessage, std::as_bytes(std::span(&mark, 1)),
            std::as_bytes(std::span(name))) &&
      is_active()) {
    process.shared.header->has_lost_marks = true;
  }
}

// The name is not exported, since no other program is to pay for it.
void follow_cpu_clocks() {
  auto* hook = reinterpret_cast<void*>(read_clock_and_mark);
  SymbolEditor(*next().glibc).redirect("clock_gettime", hook);
  rebind_references(reinterpret_cast<void*>(next().clock_gettime), hook, *next().glibc);
}

}  // namespace memprof::agent
