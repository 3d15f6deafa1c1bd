#include "system/proc.h"

#include <dirent.h>
#include <sys/mman.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <memory>

#include "arch/host.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

namespace memprof::system {
namespace {

std::vector<pid_t> numbered_entries(const std::string& folder) {
  std::vector<pid_t> ids;
  for (const std::string& name : list_folder(folder)) {
    if (const auto id = parse_unsigned(name)) ids.push_back(static_cast<pid_t>(*id));
  }
  std::sort(ids.begin(), ids.end());
  return ids;
}

/// Removes and returns the text before `separator`.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view word = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(word.size() + 1, text.size()));
  return word;
}

uint64_t take_number(std::string_view& text, char separator, int base = 16) {
  return parse_unsigned(take_until(text, separator), base).value_or(0);
}

/// "start-end rwxp offset major:minor inode path"
Mapping parse_maps_line(std::string_view line) {
  Mapping mapping;
  mapping.start = take_number(line, '-');
  mapping.end = take_number(line, ' ');
  for (const char letter : take_until(line, ' ')) {
    if (letter == 'r') mapping.protection |= PROT_READ;
    if (letter == 'w') mapping.protection |= PROT_WRITE;
    if (letter == 'x') mapping.protection |= PROT_EXEC;
    if (letter == 's') mapping.shared = true;
  }
  mapping.file_offset = take_number(line, ' ');
  mapping.file.device = take_number(line, ':') << 32;
  mapping.file.device |= take_number(line, ' ');
  mapping.file.inode = take_number(line, ' ', 10);
  line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
  mapping.file.path = line.empty() || line.starts_with("[anon:") ? "//anon" : line;
  return mapping;
}

/// 0 if addresses are hidden. The kernel takes tens of milliseconds to list every symbol, so this
/// reads no further than it must.
uint64_t kernel_text_address() {
  std::ifstream symbols("/proc/kallsyms");
  for (std::string line; std::getline(symbols, line);) {
    if (line.ends_with(" _text") || line.ends_with(" _stext")) {
      return std::strtoull(line.c_str(), nullptr, 16);
    }
  }
  return 0;
}

Mapping kernel_mapping(uint64_t start, uint64_t size_bytes, std::string name) {
  return {.pid = kKernelPid,
          .start = start,
          .end = start + size_bytes,
          .protection = PROT_READ | PROT_EXEC,
          .file = {.path = std::move(name)}};
}

/// From the first byte of code to the end of .bss, which lie together in physical memory too.
uint64_t kernel_image_bytes() {
  constexpr uint64_t kUsualBytes = 64 << 20;
  uint64_t start = 0;
  uint64_t end = 0;
  const std::string ranges = read_setting("/proc/iomem");
  for (std::string_view line : split(ranges, '\n')) {
    if (line.find(" : Kernel ") == std::string_view::npos) continue;
    const uint64_t first = take_number(line, '-');
    if (start == 0) start = first;
    end = take_number(line, ' ');
  }
  return end > start ? end + 1 - start : kUsualBytes;
}

std::string cpu_model() {
  // The kernel asks each CPU for its frequency as it lists it, so stop at the first.
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line) && !line.empty();) {
    if (line.starts_with("model name")) return std::string(trim(line.substr(line.find(':') + 1)));
  }
  return {};
}

}  // namespace

std::string read_setting(const std::string& path) {
  return std::string(trim(read_file(path).value_or("")));
}

std::optional<int64_t> read_sysctl(const perf::Kernel& kernel, std::string_view name) {
  const std::string text = read_setting(fmt::format("{}/kernel/{}", kernel.sysctl_root(), name));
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

std::vector<pid_t> list_processes() {
  return numbered_entries("/proc");
}

std::vector<pid_t> list_threads(pid_t pid) {
  return numbered_entries(fmt::format("/proc/{}/task", pid));
}

std::vector<TaskEvent> read_thread_names(pid_t pid, uint64_t time_ns) {
  std::vector<TaskEvent> tasks;
  for (const pid_t tid : list_threads(pid)) {
    auto name = read_file(fmt::format("/proc/{}/task/{}/comm", pid, tid));
    if (!name || name->empty()) continue;
    name->pop_back();  // The newline.
    tasks.push_back({.kind = TaskEvent::Kind::kRename,
                     .time_ns = time_ns,
                     .pid = static_cast<uint32_t>(pid),
                     .tid = static_cast<uint32_t>(tid),
                     .name = *name});
  }
  return tasks;
}

std::vector<Mapping> read_mappings(pid_t pid, uint64_t time_ns) {
  std::string maps = read_setting(fmt::format("/proc/{}/maps", pid));
  if (maps.empty()) {
    // Once the main thread has exited, only the others show the address space.
    const std::vector<pid_t> threads = list_threads(pid);
    if (threads.size() > 1) maps = read_setting(fmt::format("/proc/{}/maps", threads.back()));
  }
  return parse_mappings(maps, pid, time_ns);
}

std::vector<Mapping> parse_mappings(std::string_view maps, pid_t pid, uint64_t time_ns) {
  std::vector<Mapping> mappings;
  for (const std::string_view line : split(maps, '\n')) {
    Mapping mapping = parse_maps_line(line);
    if (mapping.start == 0 || mapping.start >= mapping.end) continue;
    mapping.time_ns = time_ns;
    mapping.pid = pid;
    mappings.push_back(std::move(mapping));
  }
  return mappings;
}

std::vector<Mapping> read_kernel_mappings() {
  const uint64_t text = kernel_text_address();
  if (text == 0) return {};
  std::vector<Mapping> mappings = {
      kernel_mapping(text, kernel_image_bytes(), "[kernel.kallsyms]_text")};
  mappings[0].file_offset = text;
  const std::string modules = read_setting("/proc/modules");
  for (const std::string_view line : split(modules, '\n')) {
    const auto words = split(line, ' ');  // name size users dependants state address
    const uint64_t start = words.size() >= 6 ? parse_unsigned(words[5]).value_or(0) : 0;
    if (start == 0) continue;
    mappings.push_back(
        kernel_mapping(start, parse_unsigned(words[1]).value_or(1), fmt::format("[{}]", words[0])));
  }
  return mappings;
}

std::vector<uint32_t> online_cpus(const perf::Kernel& kernel) {
  const std::string path = kernel.sysfs_root() + "/devices/system/cpu/online";
  const std::string list = read_setting(path);
  if (list.empty() && errno == EMFILE) fail_file("read", path);
  if (list.empty()) fail("cannot read {}; mount sysfs, or use --source signal", path);
  return parse_cpu_list(list);
}

Machine read_machine(const perf::Kernel& kernel) {
  utsname system = {};
  ::uname(&system);
  Machine machine = {system.nodename, system.machine, system.release, cpu_model()};
  machine.stated_line_bytes = static_cast<uint32_t>(arch::line_bytes());
  machine.stated_page_bytes = static_cast<uint32_t>(arch::page_bytes());
  const std::string devices = kernel.sysfs_root() + "/devices/system";
  const std::string online = read_setting(devices + "/cpu/online");
  if (!online.empty()) machine.cpu_count = static_cast<uint32_t>(parse_cpu_list(online).size());
  const std::string nodes = read_setting(devices + "/node/online");
  if (nodes.empty()) return machine;
  for (const uint32_t id : parse_cpu_list(nodes)) {
    const std::string cpus = read_setting(fmt::format("{}/node/node{}/cpulist", devices, id));
    machine.nodes.push_back({id, cpus.empty() ? std::vector<uint32_t>() : parse_cpu_list(cpus)});
  }
  return machine;
}

std::vector<uint32_t> parse_cpu_list(std::string_view list) {
  constexpr uint64_t kMaxCpus = 1 << 14;
  std::vector<uint32_t> cpus;
  bool valid = true;
  for (const std::string_view range : split(list, ',')) {
    const size_t dash = range.find('-');
    const auto first = parse_unsigned(trim(range.substr(0, dash)));
    const auto last =
        dash == std::string_view::npos ? first : parse_unsigned(trim(range.substr(dash + 1)));
    valid = first && last && *first <= *last && *last < kMaxCpus && cpus.size() < kMaxCpus;
    if (!valid) break;
    for (uint64_t cpu = *first; cpu <= *last; ++cpu) cpus.push_back(static_cast<uint32_t>(cpu));
  }
  if (!valid || cpus.empty()) {
    fail_usage("'{}' is not a list of CPUs; write it like 0-3,8", printable(list));
  }
  std::sort(cpus.begin(), cpus.end());
  cpus.erase(std::unique(cpus.begin(), cpus.end()), cpus.end());
  return cpus;
}

std::string format_cpu_list(const std::vector<uint32_t>& cpus) {
  std::string list;
  for (size_t first = 0, last = 0; first < cpus.size(); first = ++last) {
    while (last + 1 < cpus.size() && cpus[last + 1] == cpus[last] + 1) ++last;
    list += fmt::format("{}{}", list.empty() ? "" : ",", cpus[first]);
    if (last > first) list += fmt::format("-{}", cpus[last]);
  }
  return list;
}

}  // namespace memprof::system
