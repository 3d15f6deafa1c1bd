#pragma once

// Whether the agent may go into a program. The recorder asks before it starts the first one, and
// the agent before each exec: once a loader or a sanitizer has complained on stderr, it is too
// late.
//
// The agent may ask after vfork or in a signal handler, so this allocates nothing, needs little
// stack, and calls the kernel directly.

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <span>
#include <string_view>

#include "agent/wire/obstacle.h"
#include "arch/host.h"

// NOLINTNEXTLINE(readability-identifier-naming): the linker gives each module its own.
extern "C" [[gnu::visibility("hidden")]] const Elf64_Ehdr __ehdr_start;

namespace memprof::wire {

using arch::raw_system_call;

/// Under a limit, the chunks may take this part of it, and the ticks' workspaces as much again.
inline constexpr uint64_t kShareOfLimit = 128;

/// The lower of this process's limits on address space and on data.
inline uint64_t memory_limit() {
  uint64_t lowest = RLIM_INFINITY;
  for (const int resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit limit = {RLIM_INFINITY};
    raw_system_call(SYS_prlimit64, 0, resource, nullptr, &limit);
    lowest = std::min<uint64_t>(lowest, limit.rlim_cur);
  }
  return lowest;
}

/// A number that rises with each seccomp filter on the calling thread: the sum of the `Seccomp` and
/// `Seccomp_filters` lines that proc(5) describes. Before Linux 5.9 only the first filter shows.
/// It makes only calls that a dynamic loader needs too.
inline uint64_t sandbox_depth() {
  constexpr std::string_view kPrefix = "Seccomp";
  const long fd =
      raw_system_call(SYS_openat, AT_FDCWD, "/proc/thread-self/status", O_RDONLY | O_CLOEXEC);
  if (fd < 0) return 0;
  uint64_t sum = 0;
  uint64_t number = 0;
  size_t matched = 0;  // Beyond the prefix's size in any other line.
  std::array<char, 256> text;
  for (long count = 0; (count = raw_system_call(SYS_read, fd, text.data(), text.size())) > 0;) {
    for (const char letter : std::span(text.data(), count)) {
      if (letter == '\n') {
        sum += number;
        matched = number = 0;
      } else if (matched < kPrefix.size()) {
        matched = letter == kPrefix[matched] ? matched + 1 : SIZE_MAX;
      } else if (matched == kPrefix.size() && letter >= '0' && letter <= '9') {
        number = number * 10 + (letter - '0');
      }
    }
  }
  raw_system_call(SYS_close, fd);
  return sum;
}

/// Whether a list of libraries or symbols names a sanitizer's runtime. GCC's static runtimes export
/// nothing of their own, but each looks for a symbolizer.
inline bool mentions_sanitizer(std::string_view names) {
  constexpr const char* kMarks[] = {
      "__asan_init", "__hwasan_init",  "__lsan_init",      "__msan_init",
      "__tsan_init", "__memprof_init", "libasan.so",       "libhwasan.so",
      "liblsan.so",  "libtsan.so",     "libclang_rt.asan", "__sanitizer_symbolize_flush"};
  return std::ranges::any_of(kMarks, [&](const char* mark) {
    return !names.empty() && ::memmem(names.data(), names.size(), mark, std::strlen(mark));
  });
}

/// An executable file, mapped for a moment. One that cannot be read has no bytes.
class ProgramFile {
 public:
  /// As for execveat: an empty path means the descriptor itself.
  ProgramFile(int folder, const char* path) {
    const int flags = *path == 0 ? AT_EMPTY_PATH : 0;
    if (raw_system_call(SYS_newfstatat, folder, path, &status_, flags) != 0) return;
    if (!is_executable()) return;
    const long fd =
        *path == 0 ? folder : raw_system_call(SYS_openat, folder, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) return;
    has_capabilities_ = raw_system_call(SYS_fgetxattr, fd, "security.capability") > 0;
    const long start = raw_system_call(SYS_mmap, 0, status_.st_size, PROT_READ, MAP_PRIVATE, fd);
    if (start > 0) bytes_ = {reinterpret_cast<const char*>(start), size_t(status_.st_size)};
    if (fd != folder) raw_system_call(SYS_close, fd);
  }
  ProgramFile(const ProgramFile&) = delete;
  ProgramFile& operator=(const ProgramFile&) = delete;
  ~ProgramFile() {
    if (!bytes_.empty()) raw_system_call(SYS_munmap, bytes_.data(), bytes_.size());
  }

  bool is_executable() const { return S_ISREG(status_.st_mode) && (status_.st_mode & 0111) != 0; }

  /// `arguments` is the program's argv. A script is judged by its interpreter, and `ld.so PROGRAM`
  /// by that program. Nothing stands against a file that exec would refuse.
  std::optional<Obstacle> obstacle(char* const* arguments, int depth = 0) const {
    constexpr int kMaxDepth = 5;  // The kernel's, for scripts that interpret scripts.
    if (!is_executable() || depth > kMaxDepth) return std::nullopt;
    if (bytes_.starts_with("#!")) return obstacle_of_script(depth);
    if (const auto privilege = gains_privilege()) return privilege;
    if (!bytes_.starts_with(ELFMAG)) return std::nullopt;
    const auto header = read<Elf64_Ehdr>(0);
    if (header.e_ident[EI_CLASS] == ELFCLASS32) return Obstacle::k32Bit;
    if (header.e_machine != __ehdr_start.e_machine) return Obstacle::kOtherCpu;

    const Elf64_Phdr interpreter = segment(PT_INTERP);
    if (interpreter.p_type != PT_INTERP) {
      if (!part(strings_offset() + dynamic(DT_SONAME), 8).starts_with("ld-linux")) {
        return Obstacle::kStatic;
      }
      const char* program = operand_of_loader(arguments);
      return ProgramFile(AT_FDCWD, program).obstacle(nullptr, depth + 1);
    }
    for (const char* loader : {"/ld-musl", "/ld-uClibc", "/ld64-uClibc", "/linker64"}) {
      if (part(interpreter.p_offset, interpreter.p_filesz).find(loader) != std::string_view::npos) {
        return Obstacle::kOtherLibc;
      }
    }
    if (mentions_sanitizer(part(strings_offset(), dynamic(DT_STRSZ)))) return Obstacle::kSanitizer;
    return std::nullopt;
  }

 private:
  /// As much of the range as the file has.
  std::string_view part(uint64_t offset, uint64_t size) const {
    if (offset >= bytes_.size()) return {};
    return {bytes_.data() + offset, std::min(size, bytes_.size() - offset)};
  }
  /// Zeros if the file ends first.
  template <class T>
  T read(uint64_t offset) const {
    T value = {};
    if (const std::string_view found = part(offset, sizeof value); found.size() == sizeof value) {
      std::memcpy(&value, found.data(), sizeof value);
    }
    return value;
  }

  /// The first of a type that holds the address, if one is given; or zeros.
  Elf64_Phdr segment(uint32_t type, std::optional<uint64_t> address = {}) const {
    const auto header = read<Elf64_Ehdr>(0);
    for (size_t i = 0; i < header.e_phnum; ++i) {
      const auto one = read<Elf64_Phdr>(header.e_phoff + i * sizeof(Elf64_Phdr));
      if (one.p_type == type && (!address || *address - one.p_vaddr < one.p_filesz)) return one;
    }
    return {};
  }
  uint64_t dynamic(int64_t tag) const {
    const Elf64_Phdr table = segment(PT_DYNAMIC);
    for (uint64_t at = 0; at < table.p_filesz; at += sizeof(Elf64_Dyn)) {
      const auto entry = read<Elf64_Dyn>(table.p_offset + at);
      if (entry.d_tag == tag || entry.d_tag == DT_NULL) return entry.d_un.d_val;
    }
    return 0;
  }
  uint64_t strings_offset() const {
    const uint64_t address = dynamic(DT_STRTAB);
    const Elf64_Phdr holder = segment(PT_LOAD, address);
    return address - holder.p_vaddr + holder.p_offset;
  }

  /// The loader ignores LD_PRELOAD's paths in such a program.
  std::optional<Obstacle> gains_privilege() const {
    if ((status_.st_mode & S_ISUID) != 0 && status_.st_uid != raw_system_call(SYS_getuid)) {
      return Obstacle::kSetuid;
    }
    if ((status_.st_mode & S_ISGID) != 0 && status_.st_gid != raw_system_call(SYS_getgid)) {
      return Obstacle::kSetgid;
    }
    if (has_capabilities_ && raw_system_call(SYS_getuid) != 0) return Obstacle::kCapabilities;
    return std::nullopt;
  }

  std::optional<Obstacle> obstacle_of_script(int depth) const {
    std::array<char, 256> path = {};  // The kernel reads no more of the line.
    std::string_view line = part(2, path.size() - 1);
    line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
    std::copy_n(line.begin(), std::min(line.find_first_of(" \t\n"), line.size()), path.begin());
    return ProgramFile(AT_FDCWD, path.data()).obstacle(nullptr, depth + 1);
  }

  /// Skips the options that ld.so(8) lists. Empty if there is no program.
  static const char* operand_of_loader(char* const* arguments) {
    constexpr std::array<std::string_view, 3> kWithoutValue = {"--list", "--verify",
                                                               "--inhibit-cache"};
    if (arguments == nullptr || arguments[0] == nullptr) return "";
    bool is_value = false;
    while (*++arguments != nullptr) {
      const std::string_view word = *arguments;
      if (!is_value && !word.starts_with("--")) return *arguments;
      is_value = !is_value && std::ranges::find(kWithoutValue, word) == kWithoutValue.end();
    }
    return "";
  }

  struct stat status_ = {};
  bool has_capabilities_ = false;
  std::string_view bytes_;
};

}  // namespace memprof::wire
