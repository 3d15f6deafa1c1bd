#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/core.h>

namespace memprof {

/// A failure to tell the user about. The message names the cause and then, after a semicolon, the
/// remedy. Layers throw it; only `cli` prints it.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The command line asks for something that makes no sense.
class UsageError : public Error {
 public:
  using Error::Error;
};

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
[[noreturn]] void fail_usage(fmt::format_string<Args...> format, Args&&... args) {
  throw UsageError(fmt::format(format, std::forward<Args>(args)...));
}

/// The C library's words for an errno value.
std::string errno_text(int code = errno);

/// Fails with "cannot ACTION PATH: reason; remedy", choosing the remedy from the errno value.
[[noreturn]] void fail_file(std::string_view action, std::string_view path, int code = errno);

}  // namespace memprof
