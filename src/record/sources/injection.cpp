#include "record/sources/injection.h"

#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <filesystem>

#include "agent/wire/wire.h"
#include "base/error.h"
#include "binary/elf_file.h"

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

std::optional<std::string> agent_obstacle(const std::string& executable) {
  struct stat status = {};
  if (::stat(executable.c_str(), &status) != 0) return std::nullopt;
  if ((status.st_mode & S_ISUID) != 0 && status.st_uid != ::getuid()) return "it is setuid";
  if ((status.st_mode & S_ISGID) != 0 && status.st_gid != ::getgid()) return "it is setgid";
  if (::getuid() != 0 && ::getxattr(executable.c_str(), "security.capability", nullptr, 0) > 0) {
    return "it has file capabilities";
  }
  Fd file = open_regular_file(executable);
  std::array<char, 5> ident = {};
  if (file) read_at(file.get(), 0, ident, executable);
  if (std::string_view(ident.data(), ident.size()) == "\177ELF\1") return "it is a 32-bit program";
  const auto elf = file ? binary::ElfFile::open(std::move(file), executable, "") : nullptr;
  if (elf == nullptr) return std::nullopt;  // A script: its interpreter takes the agent.
  if (!elf->has_interpreter()) return "it is statically linked";
  if (elf->is_sanitized()) return "it is built with a sanitizer";
  return std::nullopt;
}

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
