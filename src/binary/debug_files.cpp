#include "binary/debug_files.h"

#include <elfutils/libdwelf.h>

#include <array>
#include <functional>
#include <vector>

#include "base/file.h"
#include "binary/elf_file.h"

namespace memprof::binary {
namespace {

constexpr const char* kDebugFolder = "/usr/lib/debug";

uint32_t debuglink_checksum(std::string_view bytes) {
  std::array<uint32_t, 256> table = {};
  for (uint32_t index = 0; index < table.size(); ++index) {
    uint32_t value = index;
    for (int bit = 0; bit < 8; ++bit) value = (value >> 1) ^ ((value & 1) * 0xedb88320);
    table[index] = value;
  }
  uint32_t sum = ~0U;
  for (const char byte : bytes) sum = table[(sum ^ byte) & 0xff] ^ (sum >> 8);
  return ~sum;
}

std::string folder_of(const std::string& path) {
  return path.substr(0, path.rfind('/') + 1);
}

std::string debug_path_by_id(std::string_view build_id) {
  return kDebugFolder + ("/" + build_id_path(build_id)) + ".debug";
}

DebugFile first_match(const std::vector<std::string>& paths, const std::string& root,
                      const std::function<bool(const ElfImage&)>& matches) {
  for (const std::string& path : paths) {
    for (const std::string& candidate : {root + path, path}) {
      std::unique_ptr<ElfImage> image = ElfImage::open(open_regular_file(candidate).get());
      if (image && matches(*image)) return {std::move(image), path};
      if (root.empty()) break;
    }
  }
  return {};
}

}  // namespace

DebugFile find_debug_file(const ElfImage& binary, const std::string& path,
                          const std::string& root) {
  std::vector<std::string> paths;
  if (!binary.build_id().empty()) paths.push_back(debug_path_by_id(binary.build_id()));
  GElf_Word checksum = 0;
  if (const char* link = dwelf_elf_gnu_debuglink(binary.elf(), &checksum)) {
    const std::string folder = folder_of(path);
    paths.insert(paths.end(),
                 {folder + link, folder + ".debug/" + link, kDebugFolder + folder + link});
  }
  return first_match(paths, root, [&](const ElfImage& debug) {
    if (!debug.section(".symtab") && !debug.section(".debug_info")) return false;
    if (!binary.build_id().empty()) return debug.build_id() == binary.build_id();
    return debuglink_checksum(debug.file_bytes(0, UINT64_MAX)) == checksum;
  });
}

DebugFile find_alt_file(const ElfImage& debug, const std::string& path, const std::string& root) {
  const Section* section = debug.section(".gnu_debugaltlink");
  if (section == nullptr) return {};
  const std::string_view link =
      debug.file_bytes(section->header.sh_offset, section->header.sh_size);
  const size_t name_end = link.find('\0');
  if (name_end == std::string_view::npos || name_end + 1 == link.size()) return {};
  const std::string name(link.substr(0, name_end));
  const std::string_view build_id = link.substr(name_end + 1);
  return first_match(
      {name.starts_with('/') ? name : folder_of(path) + name, debug_path_by_id(build_id)}, root,
      [&](const ElfImage& alt) { return alt.build_id() == build_id; });
}

}  // namespace memprof::binary
