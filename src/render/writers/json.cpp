#include <utility>

#include "base/text.h"
#include "render/writers/write.h"

namespace memprof::render {
namespace {

/// Writes values into a string. A list that makes its rows on demand empties the string into
/// `emit`, and sends its rows after it.
class JsonTree {
 public:
  JsonTree(const JsonWriter& start, std::string& text, const Emit& emit)
      : json_(start.continued_in(text)), text_(text), emit_(emit) {}

  void write(const Node& node) {
    json_.begin_object();
    for (const auto& [name, value, audience] : node.entries) {
      if (audience == Audience::kPeople) continue;
      json_.key(name);
      write(value);
    }
    json_.end_object();
  }

 private:
  void write(const Value& value) {
    if (const auto* text = std::get_if<std::string>(&value.data)) return json_.string(*text);
    if (const auto* whole = std::get_if<uint64_t>(&value.data)) {
      return value.unit == Unit::kAddress ? json_.string(format_address(*whole))
                                          : json_.number(*whole);
    }
    if (const auto* real = std::get_if<double>(&value.data)) return json_.number(*real);
    if (const auto* truth = std::get_if<bool>(&value.data)) return json_.boolean(*truth);
    if (const Node* node = value.node()) return write(*node);
    if (const List* list = value.list()) return write(*list);
    const auto* items = std::get_if<Value::Array>(&value.data);
    if (items == nullptr) return json_.null();
    json_.begin_array();
    for (const Value& item : *items) write(item);
    json_.end_array();
  }

  void write(const List& list) {
    json_.begin_array();
    for (const Node& row : list.rows) {
      if (row.audience != Audience::kPeople) write(row);
    }
    if (list.more) {
      emit_(std::exchange(text_, {}));
      const auto print = [this](const Node& row, std::string& out) {
        if (row.audience != Audience::kPeople) JsonTree(json_, out, emit_).write(row);
      };
      list.more(print, emit_);
    }
    json_.end_array();
  }

  JsonWriter json_;
  std::string& text_;
  const Emit& emit_;
};

}  // namespace

void write_json(const Node& root, JsonWriter::Spacing spacing, const Emit& emit) {
  const auto document = [&emit](const Node& node, JsonWriter::Spacing how, std::string& out) {
    JsonTree(JsonWriter(out, how), out, emit).write(node);
    out += '\n';
  };
  const List* first = root.entries.empty() ? nullptr : root.entries.front().value.list();
  if (first != nullptr && first->is_listing) {
    const auto print = [&](const Node& row, std::string& out) {
      document(row, JsonWriter::Spacing::kOneLine, out);
    };
    return first->more(print, emit);
  }
  std::string text;
  document(root, spacing, text);
  emit(text);
}

}  // namespace memprof::render
