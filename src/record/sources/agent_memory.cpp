#include "record/sources/agent_memory.h"

#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "agent/wire/admission.h"
#include "base/error.h"
#include "base/hash.h"
#include "record/sources/agent_obstacles.h"

namespace memprof::record {
namespace {

size_t chunks_for(size_t buffer_bytes) {
  // The program inherits a limit on its memory, and needs nearly all of it for itself.
  const size_t bytes = std::min<size_t>(buffer_bytes, wire::memory_limit() / wire::kShareOfLimit);
  const size_t chunks = bytes / wire::kChunkBytes;
  return std::clamp<size_t>(chunks / 64 * 64, 64, wire::kMaxChunks);
}

}  // namespace

AgentMemory::AgentMemory(wire::Settings settings, size_t buffer_bytes) {
  check_inherited_sandbox();
  settings.memory_limit = wire::memory_limit();
  settings.chunk_count = chunks_for(buffer_bytes);
  settings.recorder_pid = ::getpid();
  settings.cookie = mix(monotonic_ns() ^ settings.recorder_pid << 40);
  struct stat status = {};
  if (::stat("/proc/self/ns/pid", &status) == 0) settings.pid_namespace = status.st_ino;
  if (::stat("/proc", &status) == 0) settings.proc_device = status.st_dev;

  const int id =
      ::shmget(IPC_PRIVATE, wire::SharedMemory::bytes(settings.chunk_count), SHM_NORESERVE | 0600);
  void* memory = id < 0 ? MAP_FAILED : ::shmat(id, nullptr, 0);
  const int error = errno;
  if (id >= 0) ::shmctl(id, IPC_RMID, nullptr);
  if (memory == MAP_FAILED) {
    fail(
        "cannot make shared memory for the agent: {}; raise kernel.shmmax, kernel.shmall and "
        "kernel.shmmni, or record with --source timer --no-heap --no-probe",
        errno_text(error));
  }
  layout_ = {static_cast<wire::Header*>(memory), settings.chunk_count};
  layout_.header->settings = settings;
  link_ = fmt::format("{}:{}:{}", id, settings.cookie, wire::sandbox_depth());
}

AgentMemory::~AgentMemory() {
  layout_.header->finished.store(1);
  ::shmdt(layout_.header);
}

}  // namespace memprof::record
