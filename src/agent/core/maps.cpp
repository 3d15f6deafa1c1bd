#include "agent/core/maps.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "agent/core/process.h"
#include "agent/core/sampling_hooks.h"

namespace memprof::agent {
namespace {

constexpr std::string_view kAnonymous = "//anon";

/// "start-end rwxp offset major:minor inode   path"
void visit_line(char* line, uint64_t time_ns, MappingVisitor* visitor, void* context) {
  const auto number = [&line](int base) {
    const uint64_t value = std::strtoull(line, &line, base);
    if (*line != 0) ++line;
    return value;
  };
  wire::MappingMessage mapping = {.time_ns = time_ns, .start = number(16), .end = number(16)};
  if (::strnlen(line, 4) < 4) return;
  mapping.protection = (line[0] == 'r' ? PROT_READ : 0) | (line[1] == 'w' ? PROT_WRITE : 0) |
                       (line[2] == 'x' ? PROT_EXEC : 0);
  mapping.shared = line[3] == 's';
  line += 4;
  mapping.file_offset = number(16);
  mapping.device = number(16) << 32;
  mapping.device |= number(16);
  mapping.inode = number(10);
  line += std::strspn(line, " ");
  visitor(context, mapping, *line == 0 ? kAnonymous : line);
}

}  // namespace

void visit_mappings(MappingVisitor* visitor, void* context) {
  constexpr size_t kBufferBytes = 16384;  // More than a line, and than a small stack has to spare.
  const KeepErrno keep;
  const uint64_t time_ns = monotonic_ns();
  auto* buffer = static_cast<char*>(map_private(kBufferBytes));
  if (buffer == nullptr) return;
  // Bare system calls, since the C library's are points where a thread can be cancelled.
  const long fd = ::syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
  size_t held = 0;
  for (long count = 0; (count = ::syscall(SYS_read, fd, buffer + held, kBufferBytes - held)) > 0;) {
    char* line = buffer;
    char* const end = buffer + held + count;
    while (auto* newline = static_cast<char*>(std::memchr(line, '\n', end - line))) {
      *newline = 0;
      visit_line(line, time_ns, visitor, context);
      line = newline + 1;
    }
    held = end - line;
    std::memmove(buffer, line, held);
  }
  if (fd >= 0) ::syscall(SYS_close, fd);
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
      kAnonymous);
}

}  // namespace memprof::agent
