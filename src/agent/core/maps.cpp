#include "agent/core/maps.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <cstring>

#include "agent/core/process.h"
#include "agent/core/sampling_hooks.h"
#include "model/maps_line.h"

namespace memprof::agent {

void visit_mappings(MappingVisitor* visitor, void* context) {
  constexpr size_t kBufferBytes = 16384;  // More than a line, and than a small stack has to spare.
  const uint64_t time_ns = monotonic_ns();
  auto* buffer = static_cast<char*>(map_private(kBufferBytes));
  if (buffer == nullptr) return;
  const long fd = system_call(SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
  size_t held = 0;
  for (long count = 0;
       (count = system_call(SYS_read, fd, buffer + held, kBufferBytes - held)) > 0;) {
    char* line = buffer;
    char* const end = buffer + held + count;
    while (auto* newline = static_cast<char*>(std::memchr(line, '\n', end - line))) {
      if (const auto one = parse_maps_line({line, newline})) {
        visitor(context,
                {time_ns, one->start, one->end, one->file_offset, one->device, one->inode,
                 one->protection, one->shared},
                one->path);
      }
      line = newline + 1;
    }
    held = end - line;
    std::memmove(buffer, line, held);
  }
  if (fd >= 0) system_call(SYS_close, fd);
  unmap_private(buffer, kBufferBytes);
}

void send_unmapped(uint64_t time_ns, uint64_t start, uint64_t end) {
  const KeepErrno keep;
  send_mapping({.time_ns = time_ns, .start = start, .end = end}, {});
  sampling::on_remapped(start, end, -1);
}

void send_anonymous(uint64_t start, uint64_t end) {
  send_mapping(
      {.time_ns = monotonic_ns(), .start = start, .end = end, .protection = PROT_READ | PROT_WRITE},
      kAnonymousPath);
}

}  // namespace memprof::agent
