#include "query/identity/pattern.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "base/text.h"
#include "binary/demangle.h"
#include "binary/languages/rust.h"
#include "naming/containers.h"

namespace memprof::query {
namespace {

/// Tries each label that namesakes could have given it.
template <class Test>
bool any_longer_label(const Parts& parts, const Test& test) {
  const auto steps_in = [](const std::string& path) {
    return path.empty() ? 0 : static_cast<uint32_t>(std::ranges::count(path, '/')) + 1;
  };
  for (const bool parameters : {false, true}) {
    if (parameters && parts.origin.parameters.empty()) break;
    for (uint32_t steps = 0; steps <= steps_in(parts.origin.file); ++steps) {
      if (test(spell(parts, {.parameters = parameters, .file_steps = steps}))) return true;
    }
    for (uint32_t steps = 1; steps <= steps_in(parts.origin.module); ++steps) {
      if (test(spell(parts, {.parameters = parameters, .module_steps = steps}))) return true;
    }
  }
  return false;
}

bool matches_as_spelled(std::string_view pattern, const Identity& identity) {
  if (matches_glob(pattern, identity.label())) return true;
  if (identity.is_lengthened() && matches_glob(pattern, identity.short_label())) return true;
  if (identity.kind() == Parts::Kind::kVariable && pattern == identity.parts().member) return true;
  // A glob sees more than the label only if it names a folder. Otherwise `*parse*` would select
  // every function of parse.c.
  const bool has_folder = pattern.find('/') != std::string_view::npos;
  const bool could_be_longer = pattern.find('(') != std::string_view::npos &&
                               pattern.find(identity.parts().name) != std::string_view::npos;
  if (identity.kind() == Parts::Kind::kNumber || !(has_folder || could_be_longer)) return false;
  return any_longer_label(identity.parts(), [&](const std::string& label) {
    return has_folder ? matches_glob(pattern, label) : pattern == label;
  });
}

/// Release 0.1 ended a field's label at a Rust enum.
bool matches_around_enum(std::string_view pattern, const Identity& identity) {
  if (identity.kind() != Parts::Kind::kField) return false;
  const std::string_view outside = binary::rust::outside_enums(identity.parts().member);
  if (outside == identity.parts().member) return false;
  Parts parts = identity.parts();
  parts.member = outside;
  if (outside.empty()) parts.kind = Parts::Kind::kType;
  return matches_as_spelled(pattern, Identity(std::move(parts), identity.qualifiers()));
}

/// A pattern names any function of a path, unless it is written as a path itself.
bool matches_path(std::string_view pattern, std::string_view path) {
  if (pattern.find(kCalledFrom) != std::string_view::npos) return matches_glob(pattern, path);
  while (true) {
    const size_t end = path.find(kCalledFrom);
    const std::string_view label = path.substr(0, end);
    // A namesake's label goes on with its parameters or its file.
    const bool is_lengthened = label.starts_with(pattern) && label.ends_with(')') &&
                               trim(label.substr(pattern.size())).starts_with('(');
    if (is_lengthened || is_meant(pattern, label)) return true;
    if (end == std::string_view::npos) return false;
    path.remove_prefix(end + kCalledFrom.size());
  }
}

}  // namespace

bool matches_glob(std::string_view pattern, std::string_view label) {
  // On a mismatch, the last star takes one more byte.
  size_t at = 0;
  std::optional<std::pair<size_t, size_t>> retry;
  for (size_t i = 0; i < label.size();) {
    if (at < pattern.size() && pattern[at] == '*') {
      retry = {++at, i};
    } else if (at < pattern.size() && (pattern[at] == '?' || pattern[at] == label[i])) {
      ++at;
      ++i;
    } else if (retry) {
      at = retry->first;
      i = ++retry->second;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*', at) == std::string_view::npos;
}

bool matches(std::string_view pattern, const Identity& identity) {
  if (identity.kind() == Parts::Kind::kPath) return matches_path(pattern, identity.parts().name);
  if (matches_as_spelled(pattern, identity) || matches_around_enum(pattern, identity)) return true;
  if (pattern.find('_') == std::string_view::npos) return false;
  const std::string readable = binary::with_readable_symbols(pattern);
  return readable != pattern && matches_as_spelled(readable, identity);
}

bool is_meant(std::string_view wanted, std::string_view name) {
  const std::string plain = naming::without_template_arguments(name);
  const std::string scoped = "::" + std::string(wanted);
  return matches_glob(wanted, name) || name.ends_with(scoped) || plain == wanted ||
         plain.ends_with(scoped) || binary::with_readable_symbols(wanted) == name;
}

std::string suggest_name(std::string_view wanted, std::span<const std::string_view> names,
                         std::string_view advice) {
  std::vector<std::string> short_names;
  for (const std::string_view name : names) {
    const std::string plain = naming::without_template_arguments(name);
    short_names.push_back(
        wanted.find("::") == std::string_view::npos ? plain.substr(plain.rfind(':') + 1) : plain);
  }
  const auto near =
      nearest_word(wanted, std::vector<std::string_view>(short_names.begin(), short_names.end()));
  return near ? "did you mean '" + std::string(*near) + "'?" : std::string(advice);
}

}  // namespace memprof::query
