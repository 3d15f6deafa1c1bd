#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>

#include "base/error.h"

namespace memprof {

/// Reads untrusted bytes, in the host's byte order and at any alignment. Reading past the end
/// throws an Error, to which the caller adds the file and the offset.
class Cursor {
 public:
  explicit Cursor(std::string_view bytes) : rest_(bytes) {}

  std::string_view take(uint64_t count) {
    if (count > rest_.size()) overrun(count, 1);
    const std::string_view taken(rest_.data(), count);
    rest_.remove_prefix(count);
    return taken;
  }

  /// `count` items of `item_bytes` each, safe against overflow of the product.
  std::string_view take(uint64_t count, size_t item_bytes) {
    if (item_bytes != 0 && count > rest_.size() / item_bytes) overrun(count, item_bytes);
    return take(count * item_bytes);
  }

  template <class T>
  T read() {
    static_assert(std::is_trivially_copyable_v<T>);
    T value;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

  std::string_view rest() const { return rest_; }
  bool empty() const { return rest_.empty(); }

 private:
  [[noreturn]] void overrun(uint64_t count, size_t item_bytes) const {
    fail("{} x {} bytes are needed where {} remain", count, item_bytes, rest_.size());
  }

  std::string_view rest_;
};

/// The inverse of Cursor::read.
template <class T>
void append_bytes(std::string& out, const T& value) {
  static_assert(std::is_trivially_copyable_v<T>);
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

}  // namespace memprof
