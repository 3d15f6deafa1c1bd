#include "base/error.h"

#include <system_error>

namespace memprof {
namespace {

std::string_view file_remedy(int code) {
  switch (code) {
    case ENOSPC:
    case EDQUOT:
      return "free some space, or choose another place with -o";
    case EFBIG:
      return "raise the file size limit (ulimit -f)";
    case EACCES:
    case EPERM:
    case EROFS:
      return "check its permissions, or choose another path";
    case EISDIR:
      return "name a file";
    case EMFILE:
      return "raise the descriptor limit (ulimit -n)";
    default:
      return "check the path";
  }
}

}  // namespace

std::string errno_text(int code) {
  return std::generic_category().message(code);
}

void fail_file(std::string_view action, std::string_view path, int code) {
  fail("cannot {} {}: {}; {}", action, path, errno_text(code), file_remedy(code));
}

}  // namespace memprof
