#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace memprof {

/// Appends JSON to a string, in ASCII. All of memprof's JSON is written by it.
///
/// An object in an array starts a line, so that a row can be found with grep and a stored file
/// gives a readable diff. The caller balances the brackets, and calls `key` before each member.
class JsonWriter {
 public:
  enum class Spacing : uint8_t {
    kLines,    ///< As above.
    kOneLine,  ///< A space after each comma and colon, and no line breaks.
    kNone,
  };

  explicit JsonWriter(std::string& out, Spacing spacing = Spacing::kLines)
      : out_(&out), spacing_(spacing) {}
  /// A writer that goes on from where this one stands, into another string.
  JsonWriter continued_in(std::string& out) const;

  JsonWriter& key(std::string_view name);
  void begin_object() { begin('{'); }
  void end_object() { end('}'); }
  void begin_array() { begin('['); }
  void end_array() { end(']'); }

  /// Bytes that are not UTF-8 become U+FFFD.
  void string(std::string_view text);
  void number(uint64_t number);
  /// Null unless it is finite.
  void number(double number);
  void boolean(bool truth) { literal(truth ? "true" : "false"); }
  void null() { literal("null"); }

 private:
  enum class Place : uint8_t { kFirst, kAfterKey, kAfterValue };

  void begin(char bracket);
  void end(char bracket);
  void literal(std::string_view text);
  void separate(bool starts_line = false);

  std::string* out_;
  Spacing spacing_;
  Place place_ = Place::kFirst;
  size_t depth_ = 0;
};

}  // namespace memprof
