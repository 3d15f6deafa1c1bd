#pragma once

// Finds debug information that is kept apart from its binary. It looks under `root` and then on
// this machine, never on the network, and takes only a file whose build id or checksum matches.

#include <memory>
#include <string>

#include "binary/elf_image.h"

namespace memprof::binary {

struct DebugFile {
  std::unique_ptr<ElfImage> image;  ///< Null if none was found.
  std::string path;                 ///< Within the root.
};

/// The separate debug file of the binary at `path`, by build id or by .gnu_debuglink.
DebugFile find_debug_file(const ElfImage& binary, const std::string& path, const std::string& root);

/// The file of shared entries that dwz made for the debug file at `path`.
DebugFile find_alt_file(const ElfImage& debug, const std::string& path, const std::string& root);

}  // namespace memprof::binary
