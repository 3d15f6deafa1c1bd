#pragma once

// Finds debug information that is kept apart from its binary. It looks under the binary's root and
// then on this machine, and takes only a file whose build id or checksum matches.

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "binary/elf_image.h"

namespace memprof::binary {

struct FilePlace {
  std::string path;  ///< Within the root.
  std::string root;
};

struct DebugFile {
  std::unique_ptr<ElfImage> image;  ///< Null if none was found.
  std::string path;                 ///< Within the root.
};

/// The name in the binary's .gnu_debuglink, if it has one.
std::string linked_debug_name(const ElfImage& binary);
/// The separate debug file of a binary, by build id or by .gnu_debuglink.
DebugFile find_debug_file(const ElfImage& binary, const FilePlace& place);
/// The symbols that a stripped binary keeps in .gnu_debugdata (MiniDebugInfo), or null.
std::unique_ptr<ElfImage> embedded_symbols(const ElfImage& binary);
/// Asks the servers in $DEBUGINFOD_URLS, if the user has named any. Nothing else here uses the
/// network.
DebugFile fetch_debug_file(std::string_view build_id);

/// How a debug file names the file of entries that dwz made it share with others.
struct SharedLink {
  std::string name;  ///< Empty if it shares none.
  std::string id;
};
SharedLink shared_link(const ElfImage& debug);
DebugFile find_shared_file(const SharedLink& link, const FilePlace& debug);

/// The .dwp package of a binary.
DebugFile find_package(const FilePlace& binary);
/// Offers each file that may be the .dwo file `name`, compiled in `folder`, until one is accepted.
void find_split_file(const FilePlace& binary, std::string_view folder, std::string_view name,
                     const std::function<bool(const ElfImage&)>& accept);

}  // namespace memprof::binary
