#include "base/json_writer.h"

#include <array>
#include <cmath>

#include <fmt/compile.h>
#include <nlohmann/json.hpp>

#include "base/text.h"

namespace memprof {

JsonWriter JsonWriter::continued_in(std::string& out) const {
  JsonWriter copy = *this;
  copy.out_ = &out;
  return copy;
}

JsonWriter& JsonWriter::key(std::string_view name) {
  string(name);
  out_->append(spacing_ == Spacing::kNone ? ":" : ": ");
  place_ = Place::kAfterKey;
  return *this;
}

void JsonWriter::string(std::string_view text) {
  // A report may have millions of names, and nearly all of them need no escapes.
  const auto has = [text](char letter) { return text.find(letter) != std::string_view::npos; };
  if (is_plain_text(text) && !has('"') && !has('\\')) {
    literal("\"");
    out_->append(text).push_back('"');
  } else {
    literal(nlohmann::json(text).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace));
  }
}

void JsonWriter::number(uint64_t number) {
  const fmt::format_int digits(number);
  literal({digits.data(), digits.size()});
}

void JsonWriter::number(double number) {
  if (!std::isfinite(number)) return null();
  std::array<char, 32> digits = {};
  literal({digits.data(), fmt::format_to(digits.data(), FMT_COMPILE("{}"), number)});
}

void JsonWriter::begin(char bracket) {
  separate(bracket == '{' && depth_ != 0 && spacing_ == Spacing::kLines);
  out_->push_back(bracket);
  place_ = Place::kFirst;
  ++depth_;
}

void JsonWriter::end(char bracket) {
  out_->push_back(bracket);
  place_ = Place::kAfterValue;
  --depth_;
}

void JsonWriter::literal(std::string_view text) {
  separate();
  out_->append(text);
  place_ = Place::kAfterValue;
}

void JsonWriter::separate(bool starts_line) {
  if (place_ == Place::kAfterKey) return;
  if (place_ == Place::kAfterValue) out_->push_back(',');
  if (starts_line) {
    out_->append(1, '\n').append(depth_, ' ');
  } else if (place_ == Place::kAfterValue && spacing_ != Spacing::kNone) {
    out_->push_back(' ');
  }
}

}  // namespace memprof
