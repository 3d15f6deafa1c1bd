#include "system/machine.h"

#include <sys/utsname.h>

#include <algorithm>
#include <cerrno>
#include <fstream>

#include "arch/host.h"
#include "base/error.h"
#include "base/text.h"
#include "system/cpu_list.h"
#include "system/settings.h"

namespace memprof::system {
namespace {

std::string cpu_model() {
  // The kernel asks each CPU for its frequency as it lists it, so stop at the first.
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line) && !line.empty();) {
    if (line.starts_with("model name")) return std::string(trim(line.substr(line.find(':') + 1)));
  }
  return {};
}

/// Those of the first CPU.
CacheSizes read_caches(const std::string& sysfs_root) {
  CacheSizes sizes = {.tlb_pages = arch::tlb_pages()};
  const std::string folder = sysfs_root + "/devices/system/cpu/cpu0/cache/";
  for (const std::string& cache : list_folder(folder)) {
    if (read_setting(folder + cache + "/type") == "Instruction") continue;
    const std::string level = read_setting(folder + cache + "/level");
    const std::string size = read_setting(folder + cache + "/size");
    const uint64_t bytes = parse_unsigned(size.substr(0, size.find('K'))).value_or(0) << 10;
    if (level == "1") sizes.l1_bytes = bytes;
    if (level == "2") sizes.l2_bytes = bytes;
    if (level == "3") sizes.l3_bytes = bytes;
  }
  return sizes;
}

}  // namespace

std::vector<uint32_t> online_cpus(const std::string& sysfs_root) {
  const std::string path = sysfs_root + "/devices/system/cpu/online";
  const std::string list = read_setting(path);
  if (list.empty() && errno == EMFILE) fail_file("read", path);
  if (list.empty()) fail("cannot read {}; mount sysfs, or use --source signal", path);
  return parse_cpu_list(list);
}

Machine read_machine(const std::string& sysfs_root) {
  utsname system = {};
  ::uname(&system);
  Machine machine = {system.nodename, system.machine, system.release, cpu_model()};
  machine.caches = read_caches(sysfs_root);
  machine.stated_line_bytes = static_cast<uint32_t>(arch::line_bytes());
  machine.stated_page_bytes = static_cast<uint32_t>(arch::page_bytes());
  const std::string devices = sysfs_root + "/devices/system";
  const std::string online = read_setting(devices + "/cpu/online");
  if (!online.empty()) machine.cpu_count = static_cast<uint32_t>(parse_cpu_list(online).size());
  for (const char* pmu : {"cpu_atom", "cpu_lowpower"}) {
    const std::string cpus =
        read_setting(fmt::format("{}/bus/event_source/devices/{}/cpus", sysfs_root, pmu));
    if (!cpus.empty())
      std::ranges::copy(parse_cpu_list(cpus), std::back_inserter(machine.small_cpus));
  }
  const std::string nodes = read_setting(devices + "/node/online");
  if (nodes.empty()) return machine;
  for (const uint32_t id : parse_cpu_list(nodes)) {
    const std::string cpus = read_setting(fmt::format("{}/node/node{}/cpulist", devices, id));
    machine.nodes.push_back({id, cpus.empty() ? std::vector<uint32_t>() : parse_cpu_list(cpus)});
  }
  return machine;
}

}  // namespace memprof::system
