#pragma once

// Structs to and from the Protocol Buffers wire format, whose numbered fields let a reader skip
// what a later writer added. A struct takes part through a Schema that lists its fields:
//
//   template <>
//   inline constexpr auto kSchema<Frame> = std::tuple(field(1, &Frame::function), ...);

#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <vector>

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "base/error.h"

namespace memprof::formats {

template <class Owner, class Value>
struct Field {
  uint32_t number;
  Value Owner::* member;
};

template <class Owner, class Value>
constexpr Field<Owner, Value> field(uint32_t number, Value Owner::* member) {
  return {number, member};
}

template <class T>
inline constexpr auto kSchema = nullptr;

/// The memory that decoding may take, so that a small file cannot claim a huge amount.
class MemoryBudget {
 public:
  class Exceeded : public Error {
   public:
    using Error::Error;
  };

  explicit MemoryBudget(uint64_t bytes) : left_(bytes) {}

  void spend(uint64_t bytes) {
    if (bytes > left_) throw Exceeded("it unpacks to far more than a real recording of its size");
    left_ -= bytes;
  }

 private:
  uint64_t left_;
};

namespace wire {

template <class T>
inline constexpr bool kRepeated = false;
template <class T>
inline constexpr bool kRepeated<std::vector<T>> = true;
template <class T>
inline constexpr bool kVarint = std::is_integral_v<T> || std::is_enum_v<T>;
template <class T>
inline constexpr bool kBytes = std::is_convertible_v<T, std::string_view>;

template <class T>
void put_fields(std::string& out, const T& message);
template <class T>
void get_fields(std::string_view bytes, T& message, MemoryBudget& budget);

template <class T>
void put(std::string& out, uint32_t number, const T& value) {
  if constexpr (kRepeated<T>) {
    for (const auto& item : value) put(out, number, item);
  } else if constexpr (kVarint<T>) {
    protozero::pbf_writer(out).add_uint64(number, static_cast<uint64_t>(value));
  } else if constexpr (std::is_same_v<T, double>) {
    protozero::pbf_writer(out).add_double(number, value);
  } else if constexpr (kBytes<T>) {
    protozero::pbf_writer(out).add_bytes(number, value.data(), value.size());
  } else {
    std::string nested;
    put_fields(nested, value);
    put(out, number, nested);
  }
}

template <class T>
void put_fields(std::string& out, const T& message) {
  const auto put_unless_default = [&](auto entry) {
    const auto& value = message.*entry.member;
    using Value = std::remove_cvref_t<decltype(value)>;
    if constexpr (kVarint<Value> || kBytes<Value>) {
      if (value == Value{}) return;
    }
    put(out, entry.number, value);
  };
  std::apply([&](auto... entries) { (put_unless_default(entries), ...); }, kSchema<T>);
}

inline void expect(const protozero::pbf_reader& in, protozero::pbf_wire_type type) {
  if (in.wire_type() != type) fail("field {} has the wrong type", in.tag());
}

template <class T>
void get(protozero::pbf_reader& in, T& value, MemoryBudget& budget) {
  if constexpr (kRepeated<T>) {
    budget.spend(2 * sizeof(typename T::value_type));
    get(in, value.emplace_back(), budget);
  } else if constexpr (kVarint<T>) {
    expect(in, protozero::pbf_wire_type::varint);
    value = static_cast<T>(in.get_uint64());
  } else if constexpr (std::is_same_v<T, double>) {
    expect(in, protozero::pbf_wire_type::fixed64);
    value = in.get_double();
  } else {
    expect(in, protozero::pbf_wire_type::length_delimited);
    const protozero::data_view view = in.get_view();
    if constexpr (kBytes<T>) {
      value = T(view.data(), view.size());
    } else {
      get_fields({view.data(), view.size()}, value, budget);
    }
  }
}

template <class T>
void get_fields(std::string_view bytes, T& message, MemoryBudget& budget) {
  // An absent field is zero, whatever the struct's own default is.
  std::apply([&](auto... entries) { ((message.*entries.member = {}), ...); }, kSchema<T>);
  protozero::pbf_reader in(bytes.data(), bytes.size());
  while (in.next()) {
    const auto get_if_next = [&](auto entry) {
      if (entry.number != in.tag()) return false;
      get(in, message.*entry.member, budget);
      return true;
    };
    if (!std::apply([&](auto... entries) { return (get_if_next(entries) || ...); }, kSchema<T>)) {
      in.skip();
    }
  }
}

}  // namespace wire

template <class T>
std::string encode_message(const T& message) {
  std::string out;
  wire::put_fields(out, message);
  return out;
}

/// Throws an Error if the bytes are malformed. A string_view field points into `bytes`.
template <class T>
T decode_message(std::string_view bytes, MemoryBudget& budget) {
  T message;
  try {
    wire::get_fields(bytes, message, budget);
  } catch (const protozero::exception& error) {
    fail("a message is malformed ({})", error.what());
  }
  return message;
}

}  // namespace memprof::formats
