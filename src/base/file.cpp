#include "base/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "base/error.h"

namespace memprof {
namespace {

using CopyBuffer = std::array<char, 1 << 16>;

ssize_t read_some(int fd, CopyBuffer& buffer) {
  return TEMP_FAILURE_RETRY(::read(fd, buffer.data(), buffer.size()));
}

}  // namespace

Fd::~Fd() {
  if (fd_ >= 0) ::close(fd_);
}

Fd open_regular_file(const std::string& path) {
  // O_PATH pins the inode without opening it, so the file that is checked is the one that is read.
  const Fd pinned(::open(path.c_str(), O_PATH | O_CLOEXEC));
  struct stat status = {};
  if (!pinned || ::fstat(pinned.get(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  const std::string link = fmt::format("/proc/self/fd/{}", pinned.get());
  return Fd(::open(link.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

Fd open_scratch_file() {
  const char* chosen = std::getenv("TMPDIR");
  const std::string folder = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
  std::string path = folder + "/memprof-XXXXXX";
  Fd fd(::mkostemp(path.data(), O_CLOEXEC));
  if (!fd) {
    fail("cannot make a scratch file in {}: {}; set TMPDIR to a writable folder", folder,
         errno_text());
  }
  ::unlink(path.c_str());
  return fd;
}

std::optional<std::string> read_file(const std::string& path, size_t limit_bytes) {
  const Fd fd = open_regular_file(path);
  if (!fd) return std::nullopt;
  std::string contents;
  CopyBuffer buffer;
  while (const ssize_t count = read_some(fd.get(), buffer)) {
    if (count < 0 || contents.size() + count > limit_bytes) return std::nullopt;
    contents.append(buffer.data(), count);
  }
  return contents;
}

uint64_t file_size(int fd) {
  struct stat status = {};
  return ::fstat(fd, &status) == 0 ? status.st_size : 0;
}

size_t read_at(int fd, uint64_t offset, std::span<char> out, std::string_view name) {
  size_t done = 0;
  while (done < out.size()) {
    const ssize_t count = TEMP_FAILURE_RETRY(
        ::pread(fd, out.data() + done, out.size() - done, static_cast<off_t>(offset + done)));
    if (count < 0) fail_file("read", name);
    if (count == 0) break;
    done += count;
  }
  return done;
}

void write_all(int fd, std::string_view bytes, std::string_view name) {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::write(fd, bytes.data(), bytes.size()));
    if (count < 0) fail_file("write", name);
    bytes.remove_prefix(count);
  }
}

Fd spool(int fd, std::string_view name) {
  Fd copy = open_scratch_file();
  CopyBuffer buffer;
  while (const ssize_t count = read_some(fd, buffer)) {
    if (count < 0) fail_file("read", name);
    write_all(copy.get(), {buffer.data(), static_cast<size_t>(count)}, "a scratch file in $TMPDIR");
  }
  return copy;
}

}  // namespace memprof
