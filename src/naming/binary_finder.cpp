#include "naming/binary_finder.h"

#include <elf.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>

#include "base/clock.h"
#include "base/error.h"
#include "spaces/region.h"

namespace memprof::naming {
namespace {

using binary::ElfFile;

constexpr std::string_view kVdsoPath = "[vdso]";

/// Old versions of perf pad every build id to 20 bytes, and the kernel cuts longer ones to that.
bool has_build_id(const ElfFile* elf, std::string wanted) {
  constexpr size_t kPerfBuildIdBytes = 20;
  if (elf == nullptr || elf->build_id().empty()) return false;
  std::string actual = elf->build_id();
  actual.resize(kPerfBuildIdBytes);
  wanted.resize(kPerfBuildIdBytes);
  return actual == wanted;
}

/// The kernel gives the same vdso to every 64-bit process, and so to this one.
std::unique_ptr<ElfFile> open_own_vdso() {
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(::getauxval(AT_SYSINFO_EHDR));
  Fd copy(::memfd_create("vdso", MFD_CLOEXEC));
  if (header == nullptr || !copy) return nullptr;
  const size_t size = header->e_shoff + size_t{header->e_shnum} * header->e_shentsize;
  if (::write(copy.get(), header, size) != static_cast<ssize_t>(size)) return nullptr;
  return ElfFile::open(std::move(copy), std::string(kVdsoPath), "");
}

/// A file system gives a new file the inode of one just deleted, and `cp` keeps the inode.
bool was_written_after(const struct stat& status, const Mapping& mapping, uint64_t since_ns) {
  using std::chrono::nanoseconds;
  const uint64_t now_ns = monotonic_ns();
  if (mapping.time_ns < since_ns || mapping.time_ns > now_ns) return false;
  const auto mapped_at =
      std::chrono::system_clock::now().time_since_epoch() - nanoseconds(now_ns - mapping.time_ns);
  const auto is_later = [&](const timespec& time) {
    return time.tv_sec > INT32_MAX * 4LL ||
           std::chrono::seconds(std::max<int64_t>(time.tv_sec, 0)) + nanoseconds(time.tv_nsec) >
               mapped_at;
  };
  // Either alone misleads: unlinking sets the one, and the other can be set to anything.
  return is_later(status.st_ctim) && is_later(status.st_mtim);
}

/// Devices are not compared: on btrfs and overlayfs, stat and the mapping give different ones.
bool is_mapped_file(const Fd& file, const Mapping& mapping, bool by_name, uint64_t since_ns) {
  struct stat status = {};
  if (::fstat(file.get(), &status) != 0) return false;
  if (by_name && was_written_after(status, mapping, since_ns)) return false;
  if (status.st_ino == mapping.file.inode) return true;
  if (!by_name) return false;
  // Before Linux 6.8, a mapping shows the inode of the layer underneath.
  struct statfs system = {};
  return mapping.file.inode == 0 ||
         (::fstatfs(file.get(), &system) == 0 && system.f_type == OVERLAYFS_SUPER_MAGIC);
}

}  // namespace

std::string ForeignFolders::reach(uint32_t pid, const std::string& folder) {
  constexpr size_t kMaxHeld = 32;
  std::string through_process = fmt::format("/proc/{}/root{}", pid, folder);
  Fd pinned(::open(through_process.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  struct stat theirs = {};
  struct stat ours = {};
  if (::fstat(pinned.get(), &theirs) != 0) return folder;
  ::stat((folder + "/").c_str(), &ours);
  const std::pair<uint64_t, uint64_t> key(theirs.st_dev, theirs.st_ino);
  if (key == decltype(key)(ours.st_dev, ours.st_ino)) return folder;
  if (held_.size() == kMaxHeld && !held_.contains(key)) return through_process;
  return fmt::format("/proc/self/fd/{}",
                     held_.try_emplace(key, std::move(pinned)).first->second.get());
}

FoundBinary find_live_binary(const Mapping& mapping, ForeignFolders& folders, uint64_t since_ns) {
  const FileIdentity& file = mapping.file;
  if (file.path == kVdsoPath) return {true, mapping.start >> 32 != 0 ? open_own_vdso() : nullptr};
  if (!file.path.starts_with('/') || file.path.starts_with("//")) return {true};

  const std::string process = fmt::format("/proc/{}", mapping.pid);
  const std::string root = folders.reach(mapping.pid, "");
  using Candidate = std::pair<std::string, bool>;
  for (const auto& [path, by_name] :
       {Candidate(fmt::format("{}/map_files/{:x}-{:x}", process, mapping.start, mapping.end),
                  false),
        Candidate(process + "/exe", false), Candidate(process + "/root" + file.path, true),
        Candidate(file.path, true)}) {
    Fd fd = open_regular_file(path);
    if (!fd || (file.build_id.empty() && !is_mapped_file(fd, mapping, by_name, since_ns))) continue;
    auto elf = ElfFile::open(std::move(fd), spaces::without_deleted_mark(file.path), root);
    if (file.build_id.empty() || has_build_id(elf.get(), file.build_id)) {
      return {true, std::move(elf)};
    }
  }
  return {};
}

FoundBinary find_recorded_binary(const FileIdentity& file, const std::string& symfs) {
  if (file.build_id.empty()) return {true};
  const std::string path = spaces::without_deleted_mark(file.path);
  std::vector<std::string> candidates = {
      symfs + path, symfs + path.substr(path.rfind('/') + 1).insert(0, "/"), path};
  if (const char* home = std::getenv("HOME")) {
    candidates.push_back(fmt::format("{}/.debug/{}/{}", home, binary::build_id_path(file.build_id),
                                     path == kVdsoPath ? "vdso" : "elf"));
  }
  for (const std::string& candidate : candidates) {
    auto elf = ElfFile::open(open_regular_file(candidate), path, symfs);
    if (has_build_id(elf.get(), file.build_id)) return {true, std::move(elf)};
  }
  auto vdso = path == kVdsoPath ? open_own_vdso() : nullptr;
  return {true, has_build_id(vdso.get(), file.build_id) ? std::move(vdso) : nullptr};
}

}  // namespace memprof::naming
