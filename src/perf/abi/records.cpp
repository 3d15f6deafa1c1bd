#include "perf/abi/records.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>

#include "base/cursor.h"

namespace memprof::perf {
namespace {

Cursor body_of(std::string_view record, const Trailer& trailer) {
  record.remove_suffix(trailer.size_bytes);
  return Cursor(record.substr(sizeof(perf_event_header)));
}

void read_identity(Cursor& body, uint16_t misc, FileIdentity& file) {
  if ((misc & PERF_RECORD_MISC_MMAP_BUILD_ID) != 0) {
    const auto size = body.read<uint8_t>();
    body.take(3);
    file.build_id = body.take(20).substr(0, size);
    return;
  }
  const uint64_t major = body.read<uint32_t>();
  file.device = major << 32 | body.read<uint32_t>();
  file.inode = body.read<uint64_t>();
  body.take(8);  // The inode's generation.
}

std::optional<Observation> read_mapping(perf_event_header header, Cursor body, uint64_t time_ns) {
  const int mode = header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
  if (mode > PERF_RECORD_MISC_USER) return std::nullopt;  // A guest's addresses are not ours.
  Mapping mapping = {.time_ns = time_ns, .pid = body.read<uint32_t>()};
  if (mode == PERF_RECORD_MISC_KERNEL) mapping.pid = kKernelPid;
  body.take(4);  // The thread.
  mapping.start = body.read<uint64_t>();
  mapping.end = mapping.start + std::min(body.read<uint64_t>(), ~mapping.start);
  mapping.file_offset = body.read<uint64_t>();
  if (header.type == PERF_RECORD_MMAP2) {
    read_identity(body, header.misc, mapping.file);
    mapping.protection = body.read<uint32_t>();
    mapping.shared = (body.read<uint32_t>() & MAP_SHARED) != 0;
  } else {
    const bool data = (header.misc & PERF_RECORD_MISC_MMAP_DATA) != 0;
    mapping.protection = data ? PROT_READ : PROT_READ | PROT_EXEC;
  }
  mapping.file.path = until_nul(body.rest());
  if (mapping.file.path.empty()) mapping.file.path = "//anon";
  if (mapping.start == mapping.end) return std::nullopt;
  return mapping;
}

TaskEvent read_name(perf_event_header header, Cursor body, uint64_t time_ns) {
  const bool exec = (header.misc & PERF_RECORD_MISC_COMM_EXEC) != 0;
  TaskEvent task = {exec ? TaskEvent::Kind::kExec : TaskEvent::Kind::kRename, time_ns};
  task.pid = body.read<uint32_t>();
  task.tid = body.read<uint32_t>();
  task.name = until_nul(body.rest());
  return task;
}

TaskEvent read_fork_or_exit(perf_event_header header, Cursor body, uint64_t time_ns) {
  TaskEvent task = {TaskEvent::Kind::kExit, time_ns};
  if (header.type == PERF_RECORD_FORK) {
    // perf makes up such forks for tasks that were running already, with maps of their own.
    const bool running = (header.misc & PERF_RECORD_MISC_FORK_EXEC) != 0;
    task.kind = running ? TaskEvent::Kind::kRename : TaskEvent::Kind::kFork;
  }
  task.pid = body.read<uint32_t>();
  task.parent_pid = body.read<uint32_t>();
  task.tid = body.read<uint32_t>();
  task.parent_tid = body.read<uint32_t>();
  if (task.kind == TaskEvent::Kind::kRename) task.parent_pid = task.parent_tid = 0;
  return task;
}

}  // namespace

Trailer read_trailer(std::string_view record, const perf_event_attr& attr) {
  constexpr uint64_t kTrailerFields = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                                      PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU |
                                      PERF_SAMPLE_IDENTIFIER;
  const uint64_t fields = attr.sample_id_all != 0 ? attr.sample_type & kTrailerFields : 0;
  Trailer trailer = {.size_bytes = 8 * static_cast<size_t>(std::popcount(fields))};
  if (record.size() < sizeof(perf_event_header) + trailer.size_bytes) {
    fail("a record of {} bytes has no room for its time and id", record.size());
  }
  Cursor tail(record.substr(record.size() - trailer.size_bytes));
  if ((fields & PERF_SAMPLE_TID) != 0) {
    trailer.pid = tail.read<uint32_t>();
    trailer.tid = tail.read<uint32_t>();
  }
  if ((fields & PERF_SAMPLE_TIME) != 0) trailer.time_ns = tail.read<uint64_t>();
  if ((fields & PERF_SAMPLE_ID) != 0) trailer.id = tail.read<uint64_t>();
  if ((fields & PERF_SAMPLE_STREAM_ID) != 0) tail.take(8);
  if ((fields & PERF_SAMPLE_CPU) != 0) trailer.cpu = static_cast<uint32_t>(tail.read<uint64_t>());
  if ((fields & PERF_SAMPLE_IDENTIFIER) != 0) trailer.id = tail.read<uint64_t>();
  return trailer;
}

std::optional<Observation> read_side_band(std::string_view record, const Trailer& trailer) {
  const perf_event_header header = header_of(record);
  switch (header.type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
      return read_mapping(header, body_of(record, trailer), trailer.time_ns);
    case PERF_RECORD_COMM:
      return read_name(header, body_of(record, trailer), trailer.time_ns);
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
      return read_fork_or_exit(header, body_of(record, trailer), trailer.time_ns);
    default:
      return std::nullopt;
  }
}

LossRecord read_loss(std::string_view record, const Trailer& trailer) {
  Cursor body = body_of(record, trailer);
  const auto first = body.read<uint64_t>();
  switch (header_of(record).type) {
    case PERF_RECORD_LOST:
      return {first, body.read<uint64_t>()};
    case PERF_RECORD_THROTTLE:
      return {body.read<uint64_t>(), 1};
    default:
      return {trailer.id, first};
  }
}

AuxRange read_aux_range(std::string_view record, const Trailer& trailer) {
  const auto [start, size, flags] = body_of(record, trailer).read<std::array<uint64_t, 3>>();
  return {start + size, flags};
}

}  // namespace memprof::perf
