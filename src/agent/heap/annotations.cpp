#include "agent/heap/annotations.h"

#include <cstring>

#include "agent/core/marks.h"
#include "agent/heap/events.h"
#include "memprof/annotate.h"

namespace memprof::agent {

void serve_request(int request, const void* start, size_t size, const char* name) {
  if (mode() == Mode::kOff) return;
  if (request == MEMPROF_REQUEST_PAUSE || request == MEMPROF_REQUEST_RESUME) {
    return report_from_any_thread(wire::HeapEvent::kPause, {request == MEMPROF_REQUEST_PAUSE});
  }
  using enum wire::MarkMessage::Kind;
  if (request == MEMPROF_REQUEST_WORK && mode() == Mode::kTrying)
    process.shared.header->trial.work += size;
  if (request == MEMPROF_REQUEST_WORK) return send_mark(kWork, size);
  if (request == MEMPROF_REQUEST_END) return send_mark(kEnd, 0);
  if (request == MEMPROF_REQUEST_BEGIN)
    return send_mark(kBegin, 0, {name, name != nullptr ? ::strnlen(name, wire::kMaxNameBytes) : 0});
  const Hook hook;
  Thread* thread = hook.thread();
  if (thread == nullptr) return;
  if (request == MEMPROF_REQUEST_NAME && name != nullptr) {
    if (wire::Nursery::is_small(size))
      follow_block_around(*thread, reinterpret_cast<uintptr_t>(start));
    write_block(*thread, wire::HeapEvent::kName, start, size, origin_of_name(*thread, name));
  } else if (request == MEMPROF_REQUEST_FORGET) {
    const uint64_t address = reinterpret_cast<uintptr_t>(start);
    write_event(*thread, wire::HeapEvent::kUnname, std::span(&address, 1));
  }
}

}  // namespace memprof::agent
