#pragma once

// What a row is about: a function, a variable, a source line, an allocation site, a field.
//
// While samples are counted, such a thing is a 64-bit id that means something in one recording only
// (keys/label_id.h). An Identity is the same thing as a value that needs no recording. Analyses
// compare identities and look at their parts; the label is spelled from the parts, for writers and
// for the patterns that users type, and is never read back.
//
// The short label leaves out most of the origin: "work", "util.c:4". Only where two things would
// share it do they show more: "work (net/util.c)", "net/util.c:4". See namesakes.h.

#include <compare>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace memprof::query {

/// The values that are the same in every program.
enum class Word : uint8_t {
  kNotApplicable,  ///< The source cannot know.
  kNoAccess,
  kUnknown,
  kStack,
  kThreadLocal,
  kExact,
  kInferred,
  kNone,
  kEstimatedL1,
  kEstimatedL2,
  kEstimatedL3,
  kEstimatedMemory,
  kLocal,
  kRemote,
  kYes,
  kNo,
  kOwnTime,  ///< memprof's own.
};

std::string_view word_label(Word word);

/// Where a thing is defined, as far as that is known.
struct Origin {
  std::string parameters;  ///< Of a C++ function. For a variable, its scope: " (bfs)".
  std::string file;        ///< The path of its source.
  std::string module;      ///< The path of its binary, or of the file that is mapped.
  /// Tells apart what nothing else does: a variable's address, the object file of a static function
  /// without DWARF, or a digest of a struct's members. 0 if there is no such thing.
  uint64_t serial = 0;

  auto operator<=>(const Origin&) const = default;
};

inline constexpr std::string_view kCalledFrom = " <- ";

struct Parts {
  enum class Kind : uint8_t {
    kNothing,
    kNumber,         ///< An address, a thread's id, a latency.
    kWord,           ///< `number` is a Word.
    kText,           ///< A thread's name, a memory level, a name from annotate.h, "[heap]".
    kMapping,        ///< A mapped file.
    kUnnamedCode,    ///< The code in a mapping that no symbol covers.
    kAnonymous,      ///< The `number`th anonymous mapping of its program. `name` is its size.
    kSymbol,         ///< Without a name, the function at the offset `number` of its module.
    kFrame,          ///< The stack frame of such a function.
    kLine,           ///< `number` is the line.
    kSite,           ///< In the function `name`: at a line if it has a file, or else as a kSymbol.
    kThreadStorage,  ///< The thread-local block of a module.
    kPath,           ///< `name` has the functions of a call path, with kCalledFrom between them.
    kType,
    kField,     ///< `member` of the type `name`.
    kVariable,  ///< "left.cells_". `member` is another name for it: "Matrix::cells_".
  };

  Kind kind = Kind::kNothing;
  std::string name;
  std::string member;  ///< "best.price"
  std::optional<uint64_t> number;
  Origin origin;

  auto operator<=>(const Parts&) const = default;
};

/// What a label shows beyond the short one.
struct Qualifiers {
  bool parameters = false;
  uint32_t file_steps = 0;    ///< The last so many steps of the path: 2 for "net/util.c".
  uint32_t module_steps = 0;  ///< The same.
  uint32_t ordinal = 0;       ///< 2 for "table#2".
  bool kind = false;          ///< "grid (mapping)", beside a variable "grid".

  bool operator==(const Qualifiers&) const = default;
};

std::string spell(const Parts& parts, const Qualifiers& qualifiers = {});

/// The last `steps` steps of a path, or all of it.
std::string_view path_suffix(std::string_view path, size_t steps);

/// Takes out of `parts` the number that changes when code is edited or a program is run again, and
/// returns it: a line, an offset, an anonymous mapping's ordinal, or a number that a compiler put
/// at the end of a symbol, as in "count.0".
std::optional<uint64_t> take_position(Parts& parts);

/// Immutable and cheap to copy. A plain number takes no memory but its own.
class Identity {
 public:
  using Format = std::string (*)(uint64_t number);

  Identity() = default;
  explicit Identity(Word word);
  Identity(uint64_t number, Format format) : number_(number), format_(format) {}
  /// `build_id` is that of the binary which it was found in, if any.
  explicit Identity(Parts parts, const Qualifiers& qualifiers = {}, std::string build_id = {});
  /// For one that was stored together with its label.
  static Identity labelled(Parts parts, std::string label);
  static Identity of_text(std::string text);

  const Parts& parts() const;
  Parts::Kind kind() const { return parts().kind; }
  /// For Kind::kNumber.
  uint64_t number() const { return number_; }
  std::string_view build_id() const;

  bool empty() const { return kind() == Parts::Kind::kNothing; }
  bool is(Word word) const {
    return kind() == Parts::Kind::kWord && parts().number == static_cast<uint64_t>(word);
  }
  /// Whether it only stands in for a name: N/A, [no access], [unknown], or nothing at all.
  bool is_blank() const {
    return empty() || is(Word::kNotApplicable) || is(Word::kNoAccess) || is(Word::kUnknown) ||
           is(Word::kOwnTime);
  }

  std::string label() const;
  std::string short_label() const;
  bool is_lengthened() const { return shared_ != nullptr && shared_->is_lengthened; }
  Qualifiers qualifiers() const { return shared_ != nullptr ? shared_->qualifiers : Qualifiers(); }
  Identity with(const Qualifiers& qualifiers) const;

  /// By their parts, however much of those their labels show.
  bool operator==(const Identity& other) const;
  /// Whether a row of this identity counts the samples of `other`: it is the same thing, perhaps as
  /// another run saw it, or the sum of its namesakes.
  bool covers(const Identity& other) const;
  size_t hash() const { return shared_ != nullptr ? shared_->hash : number_; }
  /// The order in which rows of equal cost are shown: by label, and then by parts.
  static bool shown_before(const Identity& a, const Identity& b);

 private:
  struct Shared {
    Parts parts;
    Qualifiers qualifiers;
    std::string build_id;
    std::string label;
    bool is_lengthened = false;
    size_t hash = 0;
  };

  std::shared_ptr<const Shared> shared_;
  uint64_t number_ = 0;
  Format format_ = nullptr;
};

/// Orders identities, and lists of them, as Identity::shown_before does.
struct ShownOrder {
  bool operator()(const Identity& a, const Identity& b) const {
    return Identity::shown_before(a, b);
  }
  bool operator()(std::span<const Identity> a, std::span<const Identity> b) const;
};

struct IdentitiesHash {
  size_t operator()(std::span<const Identity> identities) const;
};

std::vector<std::string> labels_of(std::span<const Identity> identities);

}  // namespace memprof::query

template <>
struct std::hash<memprof::query::Identity> {
  size_t operator()(const memprof::query::Identity& identity) const { return identity.hash(); }
};
