#include "agent/core/environment.h"

#include <paths.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <climits>
#include <cstring>
#include <string_view>

#include "agent/core/next.h"
#include "agent/core/process.h"
#include "agent/core/restrictions.h"
#include "agent/wire/admission.h"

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

void remove_from_environ() {
  char* preload = find_value(environ, kPreload);
  if (environ != nullptr) copy_others(environ, environ, preload && remove_library(preload));
}

std::optional<Link> parse_link(std::string_view text) {
  Link link;
  for (uint64_t* part : {&link.segment, &link.cookie, &link.sandbox_depth}) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), *part);
    if (error != std::errc()) return std::nullopt;
    text.remove_prefix(std::min<size_t>(end - text.data() + 1, text.size()));
  }
  return link;
}

/// Judges the file that execvp would choose.
std::optional<wire::Obstacle> obstacle_on_path(const ExecTarget& program) {
  const char* variable = find_value(environ, "PATH");
  const std::string_view folders = variable != nullptr ? variable : "/bin:/usr/bin";
  const size_t name_bytes = std::strlen(program.path) + 1;
  if (name_bytes > NAME_MAX + 1) return std::nullopt;
  const size_t room = std::min<size_t>(folders.size(), PATH_MAX);
  auto* path = static_cast<char*>(alloca(room + 1 + name_bytes));
  for (size_t start = 0, end = 0; start <= folders.size(); start = end + 1) {
    end = std::min(folders.find(':', start), folders.size());
    if (end - start > room) continue;
    char* name = std::copy(folders.begin() + start, folders.begin() + end, path);
    if (name != path) *name++ = '/';
    std::memcpy(name, program.path, name_bytes);
    const wire::ProgramFile file(AT_FDCWD, path);
    if (file.is_executable()) return file.obstacle(program.arguments);
  }
  return std::nullopt;
}

std::optional<wire::Obstacle> obstacle_to(const ExecTarget& program, const char* preload) {
  const Gate::Pass pass(kernel_gate);
  if (const auto obstacle = obstacle_to_children()) return obstacle;
  if (preload != nullptr && wire::mentions_sanitizer(preload)) return wire::Obstacle::kSanitizer;
  // The kernel is to answer a bad pointer, with EFAULT.
  if (!is_readable(reinterpret_cast<uintptr_t>(program.path) & -8)) return std::nullopt;
  if (program.is_on_path && !std::strchr(program.path, '/')) return obstacle_on_path(program);
  return wire::ProgramFile(program.folder, program.path).obstacle(program.arguments);
}

bool admits(const ExecTarget& program, Strings given) {
  const wire::Header* header = process.shared.header;
  if (header == nullptr || header->finished.load() != 0) return false;
  // That is ldd, which would list the agent among the program's libraries.
  if (find_value(given, "LD_TRACE_LOADED_OBJECTS") != nullptr) return false;
  const std::optional<wire::Obstacle> obstacle = obstacle_to(program, find_value(given, kPreload));
  if (obstacle) {
    const bool is_of_file = *obstacle < wire::Obstacle::kUnreachable;
    report_obstacle(*obstacle, is_of_file && program.path != nullptr ? program.path : nullptr);
  }
  return !obstacle;
}

}  // namespace

std::optional<Link> adopt_environment() {
  const char* text = find_value(environ, wire::kLinkVariable);
  const size_t length = text == nullptr ? 0 : std::strlen(text);
  if (length == 0 || length + sizeof(wire::kLinkVariable) + 2 > sizeof(hidden_link)) return {};
  char* end = ::stpcpy(::stpcpy(::stpcpy(hidden_link, wire::kLinkVariable), "="), text);
  if (end[-1] == kHiddenMark) {
    remove_from_environ();
  } else {
    *end = kHiddenMark;
  }
  return parse_link(text);
}

EnvironmentChange change_for(const ExecTarget& program, Strings given) {
  constexpr size_t kMaxWordsToAdd = 4096;
  const char* link_text = find_value(given, wire::kLinkVariable);
  const std::optional<Link> link = link_text != nullptr ? parse_link(link_text) : std::nullopt;
  // Another link is that of a memprof which is itself being recorded.
  if (hidden_link[0] == 0 || (link && link->cookie != process.link.cookie)) {
    return EnvironmentChange::kNone;
  }
  const char* preload = find_value(given, kPreload);
  const bool is_listed = preload != nullptr && std::strstr(preload, library_path()) != nullptr;
  if (!admits(program, given)) {
    return is_listed || link ? EnvironmentChange::kRemoveAgent : EnvironmentChange::kNone;
  }
  return (is_listed && link) || scratch_for(given) > kMaxWordsToAdd ? EnvironmentChange::kNone
                                                                    : EnvironmentChange::kAddAgent;
}

size_t scratch_for(Strings given) {
  size_t entries = 0;
  while (given != nullptr && given[entries] != nullptr) ++entries;
  const char* preload = find_value(given, kPreload);
  const size_t text_bytes = kPreload.size() + std::strlen(library_path()) +
                            (preload == nullptr ? 0 : std::strlen(preload)) + 3;
  return entries + 3 + text_bytes / sizeof(char*) + 1;
}

Strings changed_environment(Strings given, EnvironmentChange change, char** scratch) {
  const bool adds = change == EnvironmentChange::kAddAgent;
  const char* preload = find_value(given, kPreload);
  char** end = copy_others(given, scratch, false);
  auto* entry = reinterpret_cast<char*>(end + 3);
  char* const list = ::stpcpy(::stpcpy(entry, kPreload.data()), "=");
  const bool prepends = adds && (preload == nullptr || !std::strstr(preload, library_path()));
  char* text = prepends ? ::stpcpy(list, library_path()) : list;
  if (preload != nullptr) ::stpcpy(prepends ? ::stpcpy(text, ":") : text, preload);
  if (adds) *end++ = hidden_link;
  if (adds || (preload != nullptr && remove_library(list))) *end++ = entry;
  *end = nullptr;
  return scratch;
}

void prepare_for_shell() {
  if (change_for({.path = _PATH_BSHELL}, environ) == EnvironmentChange::kRemoveAgent) {
    remove_from_environ();
  }
}

}  // namespace memprof::agent
