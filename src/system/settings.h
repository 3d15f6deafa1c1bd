#pragma once

// The small files and folders of /proc and /sys.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace memprof::system {

/// The trimmed contents of a small file; empty if it is unreadable.
std::string read_setting(const std::string& path);
/// The value of a `kernel.` sysctl. `root` is /proc/sys, or what stands for it.
std::optional<int64_t> read_sysctl(const std::string& root, std::string_view name);
/// The names in a folder, sorted.
std::vector<std::string> list_folder(const std::string& path);

}  // namespace memprof::system
