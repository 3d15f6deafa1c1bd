#include "query/table/number_keys.h"

#include "base/text.h"

namespace memprof::query {
namespace {

uint64_t identity_of_profile(const profile::Profile& profile) {
  return reinterpret_cast<uintptr_t>(&profile);
}

uint64_t profile_of_view(profile::View& view, size_t /*sample*/) {
  return identity_of_profile(view.profile());
}

std::string without_template_arguments(std::string_view name) {
  std::string plain;
  int depth = 0;
  for (const char letter : name) {
    if (letter == '<') ++depth;
    if (depth == 0) plain += letter;
    if (letter == '>' && depth > 0) --depth;
  }
  return plain;
}

}  // namespace

uint64_t number_in(std::string_view label) {
  return parse_unsigned(label).value_or(0);
}

const Key& profile_key() {
  static const Key key = number_key<profile_of_view>({}, naming::Detail::kSegments);
  return key;
}

const profile::Profile& profile_in(std::string_view label,
                                   std::span<const profile::Profile> profiles) {
  return *std::ranges::find(profiles, number_in(label), identity_of_profile);
}

bool is_meant(std::string_view wanted, std::string_view name) {
  const std::string plain = without_template_arguments(name);
  const std::string scoped = "::" + std::string(wanted);
  return matches_glob(wanted, name) || name.ends_with(scoped) || plain == wanted ||
         plain.ends_with(scoped);
}

std::string suggest_name(std::string_view wanted, std::span<const std::string_view> names,
                         std::string_view advice) {
  std::vector<std::string> short_names;
  for (const std::string_view name : names) {
    const std::string plain = without_template_arguments(name);
    short_names.push_back(
        wanted.find("::") == std::string_view::npos ? plain.substr(plain.rfind(':') + 1) : plain);
  }
  const auto near =
      nearest_word(wanted, std::vector<std::string_view>(short_names.begin(), short_names.end()));
  return near ? "did you mean '" + std::string(*near) + "'?" : std::string(advice);
}

}  // namespace memprof::query
