#include "perf/abi/encode.h"

#include <sys/mman.h>

#include <algorithm>
#include <climits>

#include "base/cursor.h"

namespace memprof::perf {

void RecordEncoder::begin(uint32_t type, uint16_t misc) {
  start_ = out_.size();
  append_bytes(out_, perf_event_header{type, misc, 0});
}

void RecordEncoder::end() {
  const auto size = static_cast<uint16_t>(out_.size() - start_);
  std::memcpy(out_.data() + start_ + offsetof(perf_event_header, size), &size, sizeof size);
}

void RecordEncoder::word(uint64_t value) {
  append_bytes(out_, value);
}

void RecordEncoder::word_if(uint64_t field, uint64_t value) {
  if ((fields_ & field) != 0) word(value);
}

void RecordEncoder::text(std::string_view name) {
  name = name.substr(0, PATH_MAX - 1);
  out_.append(name).append(8 - name.size() % 8, '\0');
}

void RecordEncoder::trailer(uint32_t pid, uint32_t tid, uint64_t time_ns) {
  word_if(PERF_SAMPLE_TID, pid | uint64_t{tid} << 32);
  word_if(PERF_SAMPLE_TIME, time_ns);
  word_if(PERF_SAMPLE_ID, id_);
  word_if(PERF_SAMPLE_STREAM_ID, id_);
  word_if(PERF_SAMPLE_CPU, 0);
  word_if(PERF_SAMPLE_IDENTIFIER, id_);
  end();
}

void RecordEncoder::chain(const Sample& sample, std::span<const uint64_t> callers) {
  constexpr size_t kMaxCallers = 4000;  // With a marker each, they still fit a record.
  const size_t count_at = out_.size();
  word(0);
  uint64_t context = 0;
  const auto add = [&](uint64_t address, bool in_kernel) {
    const uint64_t marker = in_kernel ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;
    if (marker != context) word(context = marker);
    word(address);
  };
  const bool kernel_mode = (sample.flags & kKernelMode) != 0;
  const auto is_high = [](uint64_t address) { return address >> 63 != 0; };
  // The interrupt may have arrived in the other mode, where the chain then starts.
  const bool crossed = sample.skid_ip != 0 && is_high(sample.skid_ip) != is_high(sample.ip);
  if (sample.skid_ip != 0 && (!crossed || !kernel_mode))
    add(sample.skid_ip, kernel_mode || crossed);
  if (sample.skid_ip == 0 || (crossed && !kernel_mode)) add(sample.ip, kernel_mode);
  for (const uint64_t caller : callers.first(std::min(callers.size(), kMaxCallers))) {
    add(caller, kernel_mode && is_high(caller) == is_high(sample.ip));
  }
  const uint64_t entries = (out_.size() - count_at) / 8 - 1;
  std::memcpy(out_.data() + count_at, &entries, sizeof entries);
}

void RecordEncoder::sample(const Sample& sample, std::span<const uint64_t> callers,
                           uint32_t spare) {
  uint16_t misc = PERF_RECORD_MISC_USER;
  if ((sample.flags & kKernelMode) != 0) misc = PERF_RECORD_MISC_KERNEL;
  if ((sample.flags & kGuestMode) != 0) misc = PERF_RECORD_MISC_GUEST_KERNEL;
  if ((sample.flags & kExactIp) != 0) misc |= PERF_RECORD_MISC_EXACT_IP;
  begin(PERF_RECORD_SAMPLE, misc);
  word_if(PERF_SAMPLE_IDENTIFIER, id_);
  word_if(PERF_SAMPLE_IP, sample.ip);
  word_if(PERF_SAMPLE_TID, static_cast<uint32_t>(sample.pid) | sample.tid << 32);
  word_if(PERF_SAMPLE_TIME, sample.time_ns);
  word_if(PERF_SAMPLE_ADDR, sample.addr);
  word_if(PERF_SAMPLE_ID, id_);
  word_if(PERF_SAMPLE_STREAM_ID, id_);
  word_if(PERF_SAMPLE_CPU, static_cast<uint32_t>(sample.cpu) | uint64_t{spare} << 32);
  word_if(PERF_SAMPLE_PERIOD, sample.period);
  if ((fields_ & PERF_SAMPLE_CALLCHAIN) != 0) chain(sample, callers);
  word_if(PERF_SAMPLE_WEIGHT, sample.latency);
  word_if(PERF_SAMPLE_WEIGHT_STRUCT, std::min<uint64_t>(sample.latency, UINT32_MAX) |
                                         std::min<uint64_t>(sample.ins_latency, UINT16_MAX) << 32);
  word_if(PERF_SAMPLE_DATA_SRC, sample.data_src);
  word_if(PERF_SAMPLE_PHYS_ADDR, sample.phys_addr);
  end();
}

void RecordEncoder::mapping(const Mapping& mapping) {
  const FileIdentity& file = mapping.file;
  const bool with_build_id =
      file.inode == 0 && !file.build_id.empty() && file.build_id.size() <= 20;
  uint16_t misc = mapping.pid == kKernelPid ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
  if ((mapping.protection & PROT_EXEC) == 0) misc |= PERF_RECORD_MISC_MMAP_DATA;
  if (with_build_id) misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
  begin(PERF_RECORD_MMAP2, misc);
  pair(mapping.pid, mapping.pid);
  word(mapping.start);
  word(mapping.end - mapping.start);
  word(mapping.file_offset);
  if (with_build_id) {
    append_bytes(out_, static_cast<uint32_t>(file.build_id.size()));
    out_.append(file.build_id).append(20 - file.build_id.size(), '\0');
  } else {
    pair(file.device >> 32, static_cast<uint32_t>(file.device));
    word(file.inode);
    word(0);
  }
  pair(mapping.protection, mapping.shared ? MAP_SHARED : MAP_PRIVATE);
  text(file.path);
  trailer(mapping.pid, mapping.pid, mapping.time_ns);
}

void RecordEncoder::task(const TaskEvent& task) {
  using Kind = TaskEvent::Kind;
  if (task.kind == Kind::kFork || task.kind == Kind::kExit) {
    begin(task.kind == Kind::kFork ? PERF_RECORD_FORK : PERF_RECORD_EXIT, 0);
    pair(task.pid, task.parent_pid);
    pair(task.tid, task.parent_tid);
    word(task.time_ns);
  } else {
    begin(PERF_RECORD_COMM, task.kind == Kind::kExec ? PERF_RECORD_MISC_COMM_EXEC : 0);
    pair(task.pid, task.tid);
    text(task.name);
  }
  // A record is from the thread that was running, which for a fork is the parent.
  if (task.kind == Kind::kFork) return trailer(task.parent_pid, task.parent_tid, task.time_ns);
  trailer(task.pid, task.tid, task.time_ns);
}

void RecordEncoder::loss(uint32_t type, uint64_t count, uint64_t time_ns) {
  begin(type, 0);
  if (type == PERF_RECORD_THROTTLE) word(time_ns);
  if (type != PERF_RECORD_LOST_SAMPLES) word(id_);
  word(type == PERF_RECORD_THROTTLE ? id_ : count);
  trailer(0, 0, time_ns);
}

}  // namespace memprof::perf
