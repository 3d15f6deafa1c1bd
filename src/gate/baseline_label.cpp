#include "gate/baseline_label.h"

#include <optional>
#include <string>

#include "base/text.h"

namespace memprof::gate {
namespace {

using query::Identity;
using query::Parts;
using Values = query::Key::Values;

bool skip_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

/// Cuts `mark` and a number off the end of `text`, if they are there.
std::optional<uint64_t> cut_number(std::string_view& text, char mark) {
  const size_t at = text.rfind(mark);
  if (at == std::string_view::npos) return std::nullopt;
  const auto number = parse_unsigned(text.substr(at + 1));
  if (number) text = text.substr(0, at);
  return number;
}

/// "parse", or "libz.so.1+0x3a40".
Parts read_symbol(Parts::Kind kind, std::string_view text) {
  const auto offset = cut_number(text, '+');
  if (!offset) return {.kind = kind, .name = std::string(text)};
  return {.kind = kind, .number = offset, .origin = {.module = std::string(text)}};
}

/// `place` is "book.c:41", "libz.so.1+0x3a40" or "libz.so.1".
Parts read_site(std::string_view function, std::string_view place) {
  Parts parts = {.kind = Parts::Kind::kSite, .name = std::string(function)};
  if ((parts.number = cut_number(place, ':'))) {
    parts.origin.file = place;
    return parts;
  }
  if (function.empty()) parts.number = cut_number(place, '+');
  parts.origin.module = place;
  return parts;
}

Parts read_object(std::string_view text) {
  if (skip_prefix(text, "[stack] ")) return read_symbol(Parts::Kind::kFrame, text);
  if (skip_prefix(text, "[heap] ")) return read_site({}, text);
  if (skip_prefix(text, "[tls] ")) {
    return {.kind = Parts::Kind::kThreadStorage, .origin = {.module = std::string(text)}};
  }
  const size_t open = text.rfind(" (");
  if (open == std::string_view::npos || !text.ends_with(')')) {
    return read_symbol(Parts::Kind::kSymbol, text);
  }
  std::string_view head = text.substr(0, open);
  const std::string_view within = text.substr(open + 2, text.size() - open - 3);
  if (!head.starts_with("anon #")) return read_site(head, within);
  return {.kind = Parts::Kind::kAnonymous,
          .name = std::string(within),
          .number = cut_number(head, '#')};
}

Parts read_code(std::string_view text) {
  if (text.starts_with('[') && text.ends_with(']')) {
    return {.kind = Parts::Kind::kUnnamedCode,
            .name = std::string(text.substr(1, text.size() - 2))};
  }
  if (const auto line = cut_number(text, ':')) {
    return {.kind = Parts::Kind::kLine, .number = line, .origin = {.file = std::string(text)}};
  }
  return read_symbol(Parts::Kind::kSymbol, text);
}

}  // namespace

Identity read_short_label(const query::Key& key, std::string_view label) {
  using enum query::Word;
  for (const query::Word word : {kNotApplicable, kNoAccess, kUnknown}) {
    if (label == word_label(word)) return Identity(word);
  }
  Identity identity;
  if (key.values == Values::kData) identity = Identity(read_object(label));
  if (key.values == Values::kCode) identity = Identity(read_code(label));
  if (key.values == Values::kPaths)
    identity = Identity(Parts{Parts::Kind::kPath, std::string(label)});
  if (key.values == Values::kTasks) identity = {parse_unsigned(label).value_or(0), key.format};
  // Any text can be a name, and may look like more than it is.
  return !identity.empty() && identity.label() == label ? identity
                                                        : Identity::of_text(std::string(label));
}

}  // namespace memprof::gate
