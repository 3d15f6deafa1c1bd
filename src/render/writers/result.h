#pragma once

// The one kind of value that a command's answer becomes. A view builds it, and the writers print
// it as text, Markdown, JSON or CSV without knowing which command it is from.
//
// A result is a tree. A Node has named entries; an entry holds a typed value, another Node, or a
// List of nodes. Each writer takes the tree in its own way:
//
//   JSON             a node is an object, and a list is an array
//   CSV              a line for each row of one list, with the columns that Result::sheet names
//   text, Markdown   the prose, and a table for each list that has columns, in the tree's order
//
// All text is raw. The writers escape it.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace memprof::render {

/// Who sees an entry or a row. CSV takes the rows that are for programs, and any of their entries.
enum class Audience : uint8_t { kEveryone, kPeople, kPrograms };

enum class Ink : uint8_t { kPlain, kBold, kFaint, kRed, kGreen, kYellow, kCyan };

/// How people are shown a value. Programs get the plain number, except for an address.
enum class Unit : uint8_t {
  kPlain,     ///< 12345. A fraction is rounded.
  kCount,     ///< 12,345
  kQuantity,  ///< 12.3 k
  kShare,     ///< 12.3%, from a fraction of 1.
  kBytes,     ///< 12.1 KiB
  kDuration,  ///< 12.3 us, from nanoseconds.
  kAddress,   ///< 0x3039, which is a string in JSON.
  kUnknown,   ///< For a null: N/A, where other nulls are blank.
};

// Prose is for people only.

/// Sentences, each on a line of its own.
struct Paragraph {
  std::vector<std::string> sentences;
  Ink ink = Ink::kPlain;
  bool unrelated = false;  ///< Markdown, which joins lines, then keeps them apart.
};
/// A heading that is a sentence.
struct Headline {
  std::string sentence;
  Ink ink = Ink::kBold;
};
/// A heading that is a name from the program, and a sentence about it.
struct NameHeading {
  std::string name;
  std::string description;
};
/// An item of a list, as in "regression: `table` costs 20% more", with details beneath it.
struct Bullet {
  using Details = std::vector<std::pair<std::string_view, std::string>>;

  std::string tag;
  std::string subject;  ///< From the program.
  std::string claim;    ///< What follows the subject, in memprof's own words.
  std::string quote;    ///< What follows the claim, and may hold names.
  Details details;
  Ink ink = Ink::kPlain;
};
/// Source code, which is neither wrapped nor cut.
struct CodeBlock {
  std::vector<std::string> lines;
};
using Prose = std::variant<Paragraph, Headline, NameHeading, std::vector<Bullet>, CodeBlock>;

struct Entry;
struct List;
struct Value;

/// A row of a list, or a group of entries. The names of entries are not copied: use literals.
struct Node {
  std::vector<Entry> entries;
  Audience audience = Audience::kEveryone;
  Ink ink = Ink::kPlain;
  uint8_t indent = 0;  ///< Of a row in a table, in levels.

  Node& add(std::string_view name, Value value, Audience for_whom = Audience::kEveryone);
  /// Adds an entry that JSON leaves out.
  Node& show(std::string_view name, Value value);
  Node& say(Prose prose);

  /// Null if there is no such entry.
  const Value* find(std::string_view name) const;
};

struct Value {
  using Array = std::vector<Value>;

  Value();  ///< Null.
  Value(bool truth);
  Value(uint64_t number, Unit shown_as = Unit::kPlain);
  Value(uint32_t number, Unit shown_as = Unit::kPlain);
  Value(double number, Unit shown_as = Unit::kPlain);
  Value(std::string text);
  Value(std::string_view text);
  Value(const char* text);
  Value(Array items);
  Value(Node node);
  Value(List list);
  template <class T>
  Value(const std::optional<T>& maybe) : Value(maybe ? Value(*maybe) : Value()) {}
  // These wait until Entry is a complete type.
  Value(const Value& other);
  Value(Value&& other) noexcept;
  Value& operator=(const Value& other);
  Value& operator=(Value&& other) noexcept;
  ~Value();

  std::variant<std::monostate, bool, uint64_t, double, std::string, Array, Node,
               std::shared_ptr<const List>, std::shared_ptr<const Prose>>
      data;
  Unit unit = Unit::kPlain;

  /// Each is null if the value is something else.
  const Node* node() const { return std::get_if<Node>(&data); }
  const List* list() const;
  const Prose* prose() const;
};

struct Entry {
  std::string_view name;
  Value value;
  Audience audience = Audience::kEveryone;
};

/// Where a column's value is in a row: "cost", or "latency.mean" in the row's node "latency".
class Path {
 public:
  Path(std::string_view dotted);
  Path(const char* dotted) : Path(std::string_view(dotted)) {}
  Path(std::string_view outer, std::string_view inner) : outer_(outer), inner_(inner) {}

  std::string_view outer() const { return outer_; }
  std::string_view inner() const { return inner_; }
  /// Null if the row has no such value.
  const Value* in(const Node& row) const;

 private:
  std::string_view outer_;
  std::string_view inner_;
};

/// Takes output a piece at a time.
using Emit = std::function<void(std::string_view)>;
/// Appends a row, in a writer's format, to a string. Threads may call it at once.
using RowPrinter = std::function<void(const Node& row, std::string& out)>;

/// Rows. With columns, people see a table, in which a list inside a row is indented beneath it.
/// Without columns, they see whatever prose and tables each row holds.
struct List {
  struct Column {
    enum class Kind : uint8_t {
      kName,    ///< From a program or a recording: to the left, and shortened to fit.
      kNumber,  ///< To the right, and never cut.
      kBar,     ///< A share drawn as a bar, in text only.
    };

    Path path;
    std::string heading;
    Kind kind = Kind::kName;
    /// When names would get too little room, the columns with the highest number go first.
    /// One with 0 stays.
    int expendable = 0;
    bool top_level_only = false;
    size_t width = 0;  ///< In a listing, which cannot wait to measure its rows.
  };

  std::vector<Column> columns;
  std::vector<Node> rows;
  /// Makes the rows that follow `rows`, when they are too many to hold. It prints each, and emits
  /// the printed rows in order. Except in a listing, `rows` sets the widths, and is not empty.
  std::function<void(const RowPrinter& print, const Emit& emit)> more;
  /// A line for each of an unbounded number of rows. In JSON, each line is a whole document.
  bool is_listing = false;
};

/// Which list becomes CSV.
struct Sheet {
  struct Column {
    /// "tables.event" is the entry "event" in the enclosing row of the list "tables".
    Column(const char* dotted) : path(dotted) {}
    Column(Path where, std::string_view title = {}) : path(where), heading(title) {}

    Path path;
    std::string_view heading;  ///< By default, the last part of the path.
  };

  std::vector<std::string_view> lists;  ///< From the root to the list whose rows are the lines.
  std::vector<Column> columns;
};

struct Result {
  Node root;
  /// By default, the root's first list, with the values of that list's columns.
  Sheet sheet;
  std::string title;  ///< Opens Markdown, which is pasted among other text.
  // For text: the width where the output has none, and the most to use. 0 is no limit.
  size_t default_columns = 0;
  size_t most_columns = 0;
};

/// A result whose root starts with the version of memprof's JSON.
Result versioned_result();

/// How to show a cost that is in "ns", or in any other unit.
constexpr Unit unit_of_cost(std::string_view unit) {
  return unit == "ns" ? Unit::kDuration : Unit::kQuantity;
}
/// Null if it is empty.
Value text_or_null(std::string_view text);
Value unknown_value();

template <class Item>
std::span<const Item> first_of(const std::vector<Item>& items, size_t most) {
  return {items.data(), std::min(items.size(), most)};
}

template <class Items, class Convert = std::identity>
Value array_of(const Items& items, const Convert& convert = {}) {
  Value::Array array;
  for (const auto& item : items) array.emplace_back(std::invoke(convert, item));
  return array;
}

/// A list without columns, of the node that `node_of` makes of each item.
template <class Items, class NodeOf>
List list_of(const Items& items, const NodeOf& node_of) {
  List list;
  for (const auto& item : items) list.rows.push_back(node_of(item));
  return list;
}

/// A plain value as people read it. An array's items have commas between them.
std::string text_for_people(const Value& value);

}  // namespace memprof::render
