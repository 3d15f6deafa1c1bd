#pragma once

#include <cstdint>
#include <functional>
#include <type_traits>
#include <utility>

#include <tsl/robin_map.h>
#include <tsl/robin_set.h>

namespace memprof {

/// Spreads every input bit over the result. Aligned addresses collide under the identity hash.
constexpr uint64_t mix(uint64_t value) {
  value = (value ^ (value >> 32)) * 0x9e3779b97f4a7c15;
  value = (value ^ (value >> 29)) * 0xbf58476d1ce4e5b9;
  return value ^ (value >> 32);
}

struct Hash {
  template <class T>
  size_t operator()(const T& value) const {
    if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      return mix(static_cast<uint64_t>(value));
    } else {
      return mix(std::hash<T>{}(value));
    }
  }
  template <class A, class B>
  size_t operator()(const std::pair<A, B>& pair) const {
    if constexpr (std::is_integral_v<A> && std::is_integral_v<B>) {
      return mix(static_cast<uint64_t>(pair.first) * 0xd6e8feb86659fd93 +
                 static_cast<uint64_t>(pair.second));
    } else {
      return (*this)(pair.first) * 31 + (*this)(pair.second);
    }
  }
};

/// Open addressing: an insertion or an erasure invalidates references and iterators.
template <class Key, class Value>
using HashMap = tsl::robin_map<Key, Value, Hash>;
template <class Key>
using HashSet = tsl::robin_set<Key, Hash>;

}  // namespace memprof
