#include "agent/core/environment.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include <cstring>
#include <string_view>

#include "agent/core/next.h"
#include "agent/core/process.h"

namespace memprof::agent {
namespace {

constexpr std::string_view kPreload = "LD_PRELOAD";
/// Ends a link that was slipped in.
constexpr char kHiddenMark = 'h';

/// The link's whole entry, with the mark.
constinit char hidden_link[96] = {};

const char* library_path() {
  return agent_module().l_name;
}

// getenv and unsetenv will not do: some programs, bash among them, define their own.
char* value_of(char* entry, std::string_view name) {
  const bool matches =
      std::strncmp(entry, name.data(), name.size()) == 0 && entry[name.size()] == '=';
  return matches ? entry + name.size() + 1 : nullptr;
}

char* find_value(char* const* environment, std::string_view name) {
  for (; environment != nullptr && *environment != nullptr; ++environment) {
    if (char* value = value_of(*environment, name)) return value;
  }
  return nullptr;
}

/// Copies all but the agent's variables, and returns the end. It can work in place.
char** copy_others(char* const* from, char** to, bool keep_preload) {
  for (; from != nullptr && *from != nullptr; ++from) {
    if (value_of(*from, wire::kLinkVariable) != nullptr) continue;
    if (keep_preload || value_of(*from, kPreload) == nullptr) *to++ = *from;
  }
  *to = nullptr;
  return to;
}

/// Takes the agent out of a list of libraries. False if nothing is left.
bool remove_library(char* list) {
  char* found = std::strstr(list, library_path());
  if (found == nullptr) return true;
  const char* rest = found + std::strlen(library_path());
  const bool is_all = found == list && *rest == 0;
  if (*rest != 0) ++rest;
  std::memmove(found, rest, std::strlen(rest) + 1);
  return !is_all;
}

}  // namespace

const char* adopt_environment() {
  const char* link = find_value(environ, wire::kLinkVariable);
  const size_t length = link == nullptr ? 0 : std::strlen(link);
  if (length == 0 || length + sizeof(wire::kLinkVariable) + 2 > sizeof(hidden_link)) return nullptr;
  char* end = ::stpcpy(::stpcpy(::stpcpy(hidden_link, wire::kLinkVariable), "="), link);
  if (end[-1] != kHiddenMark) {
    *end = kHiddenMark;
  } else {
    char* preload = find_value(environ, kPreload);
    copy_others(environ, environ, preload != nullptr && remove_library(preload));
  }
  return link;
}

size_t scratch_for_exec(char* const* given) {
  size_t entries = 0;
  while (given != nullptr && given[entries] != nullptr) ++entries;
  const char* preload = find_value(given, kPreload);
  const size_t text_bytes = kPreload.size() + std::strlen(library_path()) +
                            (preload == nullptr ? 0 : std::strlen(preload)) + 3;
  return entries + 3 + text_bytes / sizeof(char*) + 1;
}

char* const* environment_for_exec(char* const* given, std::span<char*> scratch) {
  if (hidden_link[0] == 0) return given;
  const KeepErrno keep;
  const char* preload = find_value(given, kPreload);
  const bool is_listed = preload != nullptr && std::strstr(preload, library_path()) != nullptr;
  // After a change of user or root, the loader would complain of a library that it cannot read.
  const bool is_loadable = ::access(library_path(), R_OK) == 0;
  const bool is_linked = find_value(given, wire::kLinkVariable) != nullptr;
  if (is_listed ? is_loadable && is_linked : !is_loadable || !is_active()) return given;

  char** end = copy_others(given, scratch.data(), false);
  auto* entry = reinterpret_cast<char*>(end + 3);
  char* const list = ::stpcpy(::stpcpy(entry, kPreload.data()), "=");
  char* text = is_listed ? list : ::stpcpy(list, library_path());
  if (preload != nullptr) ::stpcpy(is_listed ? text : ::stpcpy(text, ":"), preload);
  if (is_loadable) *end++ = hidden_link;
  if (is_loadable || remove_library(list)) *end++ = entry;
  *end = nullptr;
  return scratch.data();
}

}  // namespace memprof::agent
