#include "perf/live/ring.h"

#include <algorithm>

#include "base/error.h"
#include "perf/abi/records.h"

namespace memprof::perf {

Ring::Ring(Kernel& kernel, int fd, size_t pages)
    : kernel_(kernel), fd_(fd), data_bytes_(pages * page_bytes()) {
  void* address = nullptr;
  error_ = -kernel.map(fd, page_bytes() + data_bytes_, address);
  if (error_ != 0) return;
  control_ = static_cast<perf_event_mmap_page*>(address);
  data_ = static_cast<const char*>(address) + page_bytes();
}

Ring::~Ring() {
  if (control_ != nullptr) kernel_.unmap(control_, page_bytes() + data_bytes_);
}

std::string_view Ring::record_at(uint64_t position, uint64_t available_bytes) {
  const size_t offset = position & (data_bytes_ - 1);
  // Sizes are multiples of 8, so a header is never split.
  const size_t size = load<perf_event_header>(data_ + offset).size;
  if (size == 0 || size % 8 != 0 || size > available_bytes || size > data_bytes_) {
    fail("the kernel's ring holds a record of {} bytes, which cannot be; try --source signal",
         size);
  }
  const size_t room = data_bytes_ - offset;
  if (size <= room) return {data_ + offset, size};
  rejoined_.assign(data_ + offset, room).append(data_, size - room);
  return rejoined_;
}

AuxRing::AuxRing(Kernel& kernel, Ring& ring, size_t pages)
    : kernel_(kernel), control_(*ring.control_), size_bytes_(pages * page_bytes()) {
  control_.aux_offset = page_bytes() + ring.data_bytes_;
  control_.aux_size = size_bytes_;
  error_ = -kernel.map_aux(ring.fd(), control_.aux_offset, size_bytes_, data_);
}

AuxRing::~AuxRing() {
  if (error_ == 0) kernel_.unmap(data_, size_bytes_);
}

uint64_t AuxRing::take(uint64_t head, std::string& bytes) {
  const uint64_t tail = control_.aux_tail;
  const uint64_t size = head - tail;
  if (size > size_bytes_) {
    fail("the kernel's AUX ring holds {} bytes, which cannot be; try --source timer", size);
  }
  const auto* data = static_cast<const char*>(data_);
  const size_t offset = tail & (size_bytes_ - 1);
  const size_t first = std::min<size_t>(size, size_bytes_ - offset);
  bytes.assign(data + offset, first).append(data, size - first);
  __atomic_store_n(&control_.aux_tail, head, __ATOMIC_RELEASE);
  return tail;
}

}  // namespace memprof::perf
