#include "agent/heap/annotations.h"

#include "agent/heap/events.h"
#include "memprof/annotate.h"

namespace memprof::agent {

void serve_request(int request, const void* start, size_t size, const char* name) {
  if (mode() == Mode::kOff) return;
  if (request == MEMPROF_REQUEST_PAUSE || request == MEMPROF_REQUEST_RESUME) {
    return report_from_any_thread(wire::HeapEvent::kPause, {request == MEMPROF_REQUEST_PAUSE});
  }
  const Hook hook;
  Thread* thread = hook.thread();
  if (thread == nullptr) return;
  if (request == MEMPROF_REQUEST_NAME && name != nullptr) {
    write_block(*thread, wire::HeapEvent::kName, start, size, origin_of_name(*thread, name));
  } else if (request == MEMPROF_REQUEST_FORGET) {
    const uint64_t address = reinterpret_cast<uintptr_t>(start);
    write_event(*thread, wire::HeapEvent::kUnname, std::span(&address, 1));
  }
}

}  // namespace memprof::agent
