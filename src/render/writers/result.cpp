#include "render/writers/result.h"

#include <algorithm>

#include "base/text.h"

namespace memprof::render {
namespace {

std::string number_for_people(double number, Unit unit) {
  switch (unit) {
    case Unit::kQuantity:
      return format_quantity(number);
    case Unit::kShare:
      return format_percent(number);
    case Unit::kDuration:
      return format_duration(number);
    default:
      return format_fixed(number, 0);
  }
}

std::string number_for_people(uint64_t number, Unit unit) {
  switch (unit) {
    case Unit::kPlain:
      return std::to_string(number);
    case Unit::kCount:
      return format_count(number);
    case Unit::kBytes:
      return format_bytes(number);
    case Unit::kAddress:
      return format_address(number);
    default:
      return number_for_people(static_cast<double>(number), unit);
  }
}

template <class T>
const T* shared_part(const Value& value) {
  const auto* pointer = std::get_if<std::shared_ptr<const T>>(&value.data);
  return pointer != nullptr ? pointer->get() : nullptr;
}

}  // namespace

Node& Node::add(std::string_view name, Value value, Audience for_whom) {
  entries.push_back({name, std::move(value), for_whom});
  return *this;
}

Node& Node::show(std::string_view name, Value value) {
  return add(name, std::move(value), Audience::kPeople);
}

Node& Node::say(Prose prose) {
  Value value;
  value.data = std::make_shared<const Prose>(std::move(prose));
  return show({}, std::move(value));
}

const Value* Node::find(std::string_view name) const {
  // Each cell of a table comes this way. Names are short, so a loop beats a call of memcmp.
  const auto same_letter = [](char a, char b) { return a == b; };
  for (const Entry& entry : entries) {
    if (std::ranges::equal(entry.name, name, same_letter)) return &entry.value;
  }
  return nullptr;
}

Value::Value() = default;
Value::Value(bool truth) : data(truth) {}
Value::Value(uint64_t number, Unit shown_as) : data(number), unit(shown_as) {}
Value::Value(uint32_t number, Unit shown_as) : Value(uint64_t{number}, shown_as) {}
Value::Value(double number, Unit shown_as) : data(number), unit(shown_as) {}
Value::Value(std::string text) : data(std::move(text)) {}
Value::Value(std::string_view text) : data(std::string(text)) {}
Value::Value(const char* text) : data(std::string(text)) {}
Value::Value(Array items) : data(std::move(items)) {}
Value::Value(Node node) : data(std::move(node)) {}
Value::Value(List list) : data(std::make_shared<const List>(std::move(list))) {}
Value::Value(const Value& other) = default;
Value::Value(Value&& other) noexcept = default;
Value& Value::operator=(const Value& other) = default;
Value& Value::operator=(Value&& other) noexcept = default;
Value::~Value() = default;

const List* Value::list() const {
  return shared_part<List>(*this);
}

const Prose* Value::prose() const {
  return shared_part<Prose>(*this);
}

Path::Path(std::string_view dotted) : outer_(dotted.substr(0, dotted.find('.'))) {
  if (outer_.size() != dotted.size()) inner_ = dotted.substr(outer_.size() + 1);
}

const Value* Path::in(const Node& row) const {
  const Value* value = row.find(outer_);
  if (value == nullptr || inner_.empty()) return value;
  return value->node() != nullptr ? value->node()->find(inner_) : nullptr;
}

Result versioned_result() {
  Result result;
  result.root.add("schema", 1U);
  return result;
}

Value text_or_null(std::string_view text) {
  return text.empty() ? Value() : Value(text);
}

Value unknown_value() {
  Value value;
  value.unit = Unit::kUnknown;
  return value;
}

std::string text_for_people(const Value& value) {
  if (const auto* text = std::get_if<std::string>(&value.data)) return *text;
  if (const auto* whole = std::get_if<uint64_t>(&value.data)) {
    return number_for_people(*whole, value.unit);
  }
  if (const auto* real = std::get_if<double>(&value.data)) {
    return number_for_people(*real, value.unit);
  }
  if (const auto* truth = std::get_if<bool>(&value.data)) return *truth ? "Yes" : "No";
  std::string text = value.unit == Unit::kUnknown ? "N/A" : "";
  if (const auto* items = std::get_if<Value::Array>(&value.data)) {
    for (const Value& item : *items) text += (text.empty() ? "" : ", ") + text_for_people(item);
  }
  return text;
}

}  // namespace memprof::render
