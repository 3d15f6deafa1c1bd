#include "record/sources/injection.h"

#include <unistd.h>

#include <filesystem>

#include "agent/wire/wire.h"
#include "base/error.h"

namespace memprof::record {
namespace {

std::string find_agent_library() {
  constexpr char kName[] = "libmemprof-agent.so";
  const auto folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  const auto installed = (folder / MEMPROF_AGENT_DIR / kName).lexically_normal();
  for (const auto& path : {folder / kName, installed}) {
    if (::access(path.c_str(), R_OK) == 0) return path;
  }
  fail("cannot find {}; reinstall memprof, or record with --source timer --no-heap --no-probe",
       installed.string());
}

}  // namespace

Injection::Injection(const std::string& library)
    : library_(library.empty() ? find_agent_library() : library) {
  // LD_PRELOAD has no way to quote its separators.
  if (library_.find_first_of(" :") != std::string::npos) {
    library_file_ = open_regular_file(library_);
    library_ = fmt::format("/proc/{}/fd/{}", ::getpid(), library_file_.get());
  }
}

std::vector<std::string> Injection::preload_into(std::vector<std::string> environment,
                                                 const std::string& link) const {
  constexpr std::string_view kPreload = "LD_PRELOAD=";
  const std::string link_prefix = std::string(wire::kLinkVariable) + "=";
  std::string libraries = library_;
  std::erase_if(environment, [&](const std::string& entry) {
    // First in the list, the agent sees the calls to an allocator that is preloaded too.
    if (entry.starts_with(kPreload)) libraries += ":" + entry.substr(kPreload.size());
    return entry.starts_with(kPreload) || entry.starts_with(link_prefix);
  });
  environment.push_back(std::string(kPreload) + libraries);
  environment.push_back(link_prefix + link);
  return environment;
}

}  // namespace memprof::record
