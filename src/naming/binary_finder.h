#pragma once

// Where the file behind a mapping may be, and whether what is there is that file.

#include <map>
#include <memory>
#include <string>

#include "binary/elf_file.h"
#include "model/process.h"

namespace memprof::naming {

/// Keeps folders of processes in other mount namespaces within reach after those have gone.
class ForeignFolders {
 public:
  /// A path to what the process sees as `folder`. The root is "".
  std::string reach(uint32_t pid, const std::string& folder);

 private:
  std::map<std::pair<uint64_t, uint64_t>, Fd> held_;  // By device and inode.
};

struct FoundBinary {
  bool is_settled = false;               ///< Looking again would give the same answer.
  std::unique_ptr<binary::ElfFile> elf;  ///< Null if it was not found, or is no binary.
};

/// Through the process while it lives, and then by path. `since_ns` is when recording began.
FoundBinary find_live_binary(const Mapping& mapping, ForeignFolders& folders, uint64_t since_ns);

/// Under `symfs`, or in perf's cache of binaries. Only a matching build id will do.
FoundBinary find_recorded_binary(const FileIdentity& file, const std::string& symfs);

}  // namespace memprof::naming
