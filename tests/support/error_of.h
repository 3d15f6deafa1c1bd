#pragma once

#include <string>

#include "base/error.h"

namespace memprof::test {

/// The message of the `Expected` that `action` throws, or "no error".
template <class Expected = Error, class Action>
std::string error_of(Action action) {
  try {
    action();
  } catch (const Expected& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace memprof::test
