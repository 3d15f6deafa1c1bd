#include "system/settings.h"

#include <dirent.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include <fmt/core.h>

#include "base/file.h"
#include "base/text.h"

namespace memprof::system {

std::string read_setting(const std::string& path) {
  return std::string(trim(read_file(path).value_or("")));
}

std::optional<int64_t> read_sysctl(const std::string& root, std::string_view name) {
  const std::string text = read_setting(fmt::format("{}/kernel/{}", root, name));
  if (text.empty()) return std::nullopt;
  return std::strtoll(text.c_str(), nullptr, 10);
}

std::vector<std::string> list_folder(const std::string& path) {
  std::vector<std::string> names;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(::opendir(path.c_str()), ::closedir);
  while (const dirent* entry = folder ? ::readdir(folder.get()) : nullptr) {
    if (entry->d_name[0] != '.') names.emplace_back(entry->d_name);
  }
  std::sort(names.begin(), names.end());
  return names;
}

}  // namespace memprof::system
