#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace memprof {

/// An owned file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd();

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

/// Opens a path that someone else chose. Empty unless it is a readable regular file: a FIFO or a
/// device is never opened, so it can neither block nor have side effects.
Fd open_regular_file(const std::string& path);

/// An unlinked scratch file in $TMPDIR.
Fd open_scratch_file();

/// The contents of a regular file (those of /proc and /sys too), or nothing if it is unreadable
/// or longer than `limit_bytes`.
std::optional<std::string> read_file(const std::string& path, size_t limit_bytes = 1 << 28);

uint64_t file_size(int fd);

// These throw an Error that calls the file `name`.

/// Fills `out` from `offset`, and returns how many bytes there were before the end of the file.
size_t read_at(int fd, uint64_t offset, std::span<char> out, std::string_view name);
void write_all(int fd, std::string_view bytes, std::string_view name);
/// Copies a stream, such as standard input, into a scratch file that can be read at any offset.
Fd spool(int fd, std::string_view name);

}  // namespace memprof
