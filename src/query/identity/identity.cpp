#include "query/identity/identity.h"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/core.h>

#include "base/hash.h"
#include "base/text.h"

namespace memprof::query {
namespace {

/// The folders that a label shows before the last step of a path: "net/".
std::string_view shown_folders(std::string_view path, size_t steps) {
  const std::string_view suffix = path_suffix(path, steps);
  return suffix.substr(0, suffix.rfind('/') + 1);
}

/// Spells the pieces that several kinds of label have in common.
struct Speller {
  const Parts& parts;
  const Qualifiers& shown;

  std::string_view file() const {
    return path_suffix(parts.origin.file, std::max(shown.file_steps, 1U));
  }
  std::string_view module() const {
    return path_suffix(parts.origin.module, std::max(shown.module_steps, 1U));
  }
  std::string ordinal() const {
    return shown.ordinal != 0 ? fmt::format("#{}", shown.ordinal) : "";
  }
  std::string line() const { return fmt::format("{}:{}", file(), parts.number.value_or(0)); }
  std::string mapping() const {
    return std::string(shown_folders(parts.origin.module, shown.module_steps)) + parts.name +
           ordinal();
  }

  std::string symbol(bool with_module) const {
    if (parts.number) return fmt::format("{}+{:#x}{}", module(), *parts.number, ordinal());
    std::string where(shown.file_steps != 0 ? file() : "");
    if (with_module || shown.module_steps != 0) {
      where.append(where.empty() || module().empty() ? "" : ", ").append(module());
    }
    std::string text = parts.name + ordinal() + (shown.parameters ? parts.origin.parameters : "");
    return where.empty() && !with_module ? text : fmt::format("{} ({})", text, where);
  }

  std::string site() const {
    if (parts.number && !parts.origin.file.empty()) {
      return parts.name.empty() ? "[heap] " + line() : fmt::format("{} ({})", parts.name, line());
    }
    if (!parts.name.empty()) return symbol(true);
    return "[heap] " + (parts.number ? symbol(true) : std::string(module()));
  }
};

size_t hash_of(const Parts& parts) {
  size_t sum = parts.number.value_or(0) + mix(parts.origin.serial);
  for (const std::string* text : {&parts.name, &parts.member, &parts.origin.file}) {
    sum = sum * 31 + std::hash<std::string>{}(*text);
  }
  return parts.origin.file.empty() ? sum + std::hash<std::string>{}(parts.origin.module) : sum;
}

/// "count.0" from a C compiler; "run app.js:12", "run (app.js:12)" or "stub+0x40" from a JIT.
std::optional<uint64_t> take_final_number(std::string& name) {
  const bool is_bracketed = name.ends_with(')');
  const size_t mark = name.find_last_of(is_bracketed ? ":" : ":.+");
  if (mark == std::string::npos) return std::nullopt;
  const size_t length = name.size() - mark - (is_bracketed ? 2 : 1);
  const auto number = parse_unsigned(std::string_view(name).substr(mark + 1, length));
  if (number) name.replace(mark + 1, length, name[mark] == '+' ? "0x0" : "0");
  return number;
}

}  // namespace

std::string_view word_label(Word word) {
  constexpr auto kLabels = std::to_array<std::string_view>(
      {"N/A", "[no access]", "[unknown]", "[stack]", "[tls]", "exact", "inferred", "none",
       "L1 (estimate)", "L2 (estimate)", "L3 (estimate)", "RAM (estimate)", "local", "remote",
       "Yes", "No", "[memprof]"});
  return kLabels.at(static_cast<size_t>(word));
}

std::string_view path_suffix(std::string_view path, size_t steps) {
  size_t start = path.size();
  for (; steps != 0; --steps) {
    start = path.substr(0, start).rfind('/');
    if (start == std::string_view::npos) return path;
  }
  return path.substr(std::min(start + 1, path.size()));
}

std::string spell(const Parts& parts, const Qualifiers& qualifiers) {
  using enum Parts::Kind;
  const Speller speller = {parts, qualifiers};
  switch (parts.kind) {
    case kNothing:
    case kNumber:
      break;
    case kWord:
      return std::string(word_label(static_cast<Word>(parts.number.value_or(0))));
    case kText:
      return qualifiers.kind ? parts.name + " (annotated)" : parts.name;
    case kPath:
      return parts.name;
    case kMapping:
      return speller.mapping() + (qualifiers.kind ? " (mapping)" : "");
    case kUnnamedCode:
      return "[" + speller.mapping() + "]";
    case kAnonymous:
      return fmt::format("anon #{} ({})", parts.number.value_or(0), parts.name);
    case kSymbol:
      return speller.symbol(false);
    case kFrame:
      return "[stack] " + speller.symbol(false);
    case kLine:
      return speller.line();
    case kSite:
      return speller.site();
    case kThreadStorage:
      return fmt::format("[tls] {}", speller.module());
    case kVariable:
      return qualifiers.parameters ? parts.name + parts.origin.parameters : parts.name;
    case kType:
      return parts.name + speller.ordinal();
    case kField:
      return parts.name + speller.ordinal() + "::" + parts.member;
  }
  return {};
}

std::optional<uint64_t> take_position(Parts& parts) {
  using enum Parts::Kind;
  if (parts.kind == kWord) return std::nullopt;
  if (parts.kind == kAnonymous) parts.name.clear();
  if (parts.number) return std::exchange(*parts.number, 0);
  return parts.kind == kSite || parts.kind == kUnnamedCode ? std::nullopt
                                                           : take_final_number(parts.name);
}

Identity::Identity(Word word)
    : Identity(Parts{.kind = Parts::Kind::kWord, .number = static_cast<uint64_t>(word)}) {}

Identity::Identity(Parts parts, const Qualifiers& qualifiers, std::string build_id) {
  Shared shared = {.qualifiers = qualifiers,
                   .build_id = std::move(build_id),
                   .label = spell(parts, qualifiers),
                   .hash = hash_of(parts)};
  shared.is_lengthened = qualifiers != Qualifiers() && shared.label != spell(parts);
  shared.parts = std::move(parts);
  shared_ = std::make_shared<const Shared>(std::move(shared));
}

Identity Identity::labelled(Parts parts, std::string label) {
  Identity identity(std::move(parts));
  Shared shared = *identity.shared_;
  shared.is_lengthened = label != shared.label;
  shared.label = std::move(label);
  identity.shared_ = std::make_shared<const Shared>(std::move(shared));
  return identity;
}

Identity Identity::of_text(std::string text) {
  return Identity(Parts{.kind = Parts::Kind::kText, .name = std::move(text)});
}

const Parts& Identity::parts() const {
  static const Parts nothing;
  static const Parts plain_number = {.kind = Parts::Kind::kNumber};
  if (shared_ != nullptr) return shared_->parts;
  return format_ != nullptr ? plain_number : nothing;
}

std::string_view Identity::build_id() const {
  return shared_ != nullptr ? std::string_view(shared_->build_id) : std::string_view();
}

std::string Identity::label() const {
  if (shared_ != nullptr) return shared_->label;
  return format_ != nullptr ? format_(number_) : std::string();
}

std::string Identity::short_label() const {
  return is_lengthened() ? spell(parts()) : label();
}

Identity Identity::with(const Qualifiers& qualifiers) const {
  return shared_ != nullptr ? Identity(parts(), qualifiers, shared_->build_id) : *this;
}

bool Identity::operator==(const Identity& other) const {
  if (shared_ == other.shared_) return number_ == other.number_ && kind() == other.kind();
  return hash() == other.hash() && parts() == other.parts();
}

bool Identity::covers(const Identity& other) const {
  return label() == (is_lengthened() ? other.label() : other.short_label());
}

bool Identity::shown_before(const Identity& a, const Identity& b) {
  if (a.shared_ == nullptr || b.shared_ == nullptr) return a.label() < b.label();
  if (a.shared_ == b.shared_) return false;
  const int order = a.shared_->label.compare(b.shared_->label);
  return order != 0 ? order < 0 : a.parts() < b.parts();
}

bool ShownOrder::operator()(std::span<const Identity> a, std::span<const Identity> b) const {
  return std::ranges::lexicographical_compare(a, b, Identity::shown_before);
}

size_t IdentitiesHash::operator()(std::span<const Identity> identities) const {
  size_t sum = 0;
  for (const Identity& identity : identities) sum = sum * 0x9e3779b97f4a7c15 + identity.hash();
  return mix(sum);
}

std::vector<std::string> labels_of(std::span<const Identity> identities) {
  std::vector<std::string> labels;
  labels.reserve(identities.size());
  for (const Identity& identity : identities) labels.push_back(identity.label());
  return labels;
}

}  // namespace memprof::query
