#include "formats/open.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "formats/memprof/file.h"
#include "formats/perf_data/file.h"

namespace memprof::formats {
namespace {

std::unique_ptr<Recording> open_by_content(Fd file, const std::string& name) {
  std::string magic(kMemprofMagic.size(), '\0');
  magic.resize(read_at(file.get(), 0, magic, name));
  if (magic.empty()) fail("{} is empty; make a recording with: memprof record -- COMMAND", name);
  if (kMemprofMagic.starts_with(magic)) return open_memprof_file(std::move(file), name);
  if (is_perf_magic(magic)) return open_perf_file(std::move(file), name);
  fail(
      "{} is neither a memprof.data nor a perf.data file; name a recording with -i, and unpack it "
      "first if it is compressed",
      name);
}

}  // namespace

bool is_recording(std::string_view start) {
  return start.starts_with(kMemprofMagic) || is_perf_magic(start);
}

std::unique_ptr<Recording> open_recording(const std::string& path) {
  if (path == "-") {
    if (::isatty(STDIN_FILENO) != 0) fail("standard input is a terminal; pipe a recording into it");
    return open_by_content(spool(STDIN_FILENO, "standard input"), "standard input");
  }
  struct stat status = {};
  if (::stat(path.c_str(), &status) != 0) {
    if (errno != ENOENT) fail_file("open", path);
    fail("{} does not exist; name a recording with -i, or make one with: memprof record -- COMMAND",
         path);
  }
  if (S_ISDIR(status.st_mode)) return open_perf_directory(path);
  if (!S_ISREG(status.st_mode) && !S_ISFIFO(status.st_mode)) {
    fail("{} is a device or a socket; name a recording with -i", path);
  }
  Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) fail_file("open", path);
  return open_by_content(S_ISFIFO(status.st_mode) ? spool(file.get(), path) : std::move(file),
                         path);
}

}  // namespace memprof::formats
