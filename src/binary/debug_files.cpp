#include "binary/debug_files.h"

#include <dlfcn.h>
#include <elfutils/libdwelf.h>
#include <lzma.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include <cstdlib>
#include <filesystem>
#include <vector>

#include "base/file.h"
#include "base/text.h"
#include "binary/dwarf_file.h"
#include "binary/elf_file.h"

namespace memprof::binary {
namespace {

constexpr const char* kDebugFolder = "/usr/lib/debug";

std::string_view bytes_of_section(const ElfImage& image, std::string_view name) {
  const Section* section = image.section(name);
  return section != nullptr ? image.file_bytes(section->header.sh_offset, section->header.sh_size)
                            : std::string_view();
}

/// .debug_sup has a version, a flag, a file's name, and a checksum after its length.
SharedLink read_supplement(const ElfImage& image) {
  const std::string_view bytes = bytes_of_section(image, ".debug_sup");
  const size_t end = bytes.find('\0', 3);
  if (end == std::string_view::npos || end + 2 > bytes.size()) return {};
  return {std::string(bytes.substr(3, end - 3)), std::string(bytes.substr(end + 2))};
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

std::string linked_debug_name(const ElfImage& binary) {
  GElf_Word checksum = 0;
  const char* link = dwelf_elf_gnu_debuglink(binary.elf(), &checksum);
  return link != nullptr ? link : "";
}

DebugFile find_debug_file(const ElfImage& binary, const FilePlace& place) {
  std::vector<std::string> paths;
  const std::string folder = folder_of(place.path);
  GElf_Word checksum = 0;
  if (!binary.build_id().empty()) paths.push_back(debug_path_by_id(binary.build_id()));
  if (const char* link = dwelf_elf_gnu_debuglink(binary.elf(), &checksum)) {
    paths.insert(paths.end(),
                 {folder + link, folder + ".debug/" + link, kDebugFolder + folder + link});
  }
  if (!binary.build_id().empty())
    paths.insert(paths.end(), {place.path + ".debug", kDebugFolder + place.path + ".debug"});
  return first_match(paths, place.root, [&](const ElfImage& debug) {
    if (!debug.section(".symtab") && !DebugSections::are_in(debug)) return false;
    if (!binary.build_id().empty()) return debug.build_id() == binary.build_id();
    const std::string_view bytes = debug.file_bytes(0, UINT64_MAX);
    return ::crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()) == checksum;
  });
}

std::unique_ptr<ElfImage> embedded_symbols(const ElfImage& binary) {
  constexpr uint64_t kMostBytes = 256 << 20;
  const std::string_view packed = bytes_of_section(binary, ".gnu_debugdata");
  lzma_stream stream = LZMA_STREAM_INIT;
  if (packed.empty() || lzma_stream_decoder(&stream, kMostBytes, 0) != LZMA_OK) return nullptr;
  stream.next_in = reinterpret_cast<const uint8_t*>(packed.data());
  stream.avail_in = packed.size();
  const Fd file(::memfd_create("symbols", MFD_CLOEXEC));
  std::vector<uint8_t> piece(1 << 16);
  lzma_ret status = LZMA_OK;
  while (status == LZMA_OK && stream.total_out < kMostBytes) {
    stream.next_out = piece.data();
    stream.avail_out = piece.size();
    status = lzma_code(&stream, LZMA_FINISH);
    if (::write(file.get(), piece.data(), piece.size() - stream.avail_out) < 0) break;
  }
  lzma_end(&stream);
  return status == LZMA_STREAM_END ? ElfImage::open(file.get()) : nullptr;
}

// The client is loaded only here, since it brings some thirty libraries with it.
DebugFile fetch_debug_file(std::string_view build_id) {
  const char* servers = std::getenv("DEBUGINFOD_URLS");
  if (servers == nullptr || trim(servers).empty() || build_id.empty()) return {};
  static void* const library = ::dlopen("libdebuginfod.so.1", RTLD_NOW);
  if (library == nullptr) return {};
  const auto begin = reinterpret_cast<void* (*)()>(::dlsym(library, "debuginfod_begin"));
  const auto find = reinterpret_cast<int (*)(void*, const char*, int, char**)>(
      ::dlsym(library, "debuginfod_find_debuginfo"));
  const auto end = reinterpret_cast<void (*)(void*)>(::dlsym(library, "debuginfod_end"));
  const std::unique_ptr<void, void (*)(void*)> client(begin(), end);
  if (!client) return {};
  char* path = nullptr;
  const Fd file(find(client.get(), build_id.data(), static_cast<int>(build_id.size()), &path));
  const std::unique_ptr<char, void (*)(void*)> cached(path, std::free);
  if (!file || !cached) return {};
  return first_match({cached.get()}, "", [&](const ElfImage& debug) {
    return debug.build_id() == build_id || read_supplement(debug).id == build_id;
  });
}

SharedLink shared_link(const ElfImage& debug) {
  const std::string_view link = bytes_of_section(debug, ".gnu_debugaltlink");
  const size_t end = link.find('\0');
  if (end == std::string_view::npos) return read_supplement(debug);
  return {std::string(link.substr(0, end)), std::string(link.substr(end + 1))};
}

DebugFile find_shared_file(const SharedLink& link, const FilePlace& debug) {
  // A relative name starts at the debug file itself, and not at the link by which it was found.
  std::error_code ignored;
  const std::string real_path = std::filesystem::canonical(debug.path, ignored);
  const auto from = [&](const std::string& path) {
    return (std::filesystem::path(folder_of(path)) / link.name).string();
  };
  return first_match({from(debug.path), from(real_path), debug_path_by_id(link.id),
                      folder_of(debug.path) + std::string(base_name(link.name))},
                     debug.root, [&](const ElfImage& shared) {
                       const SharedLink own = read_supplement(shared);
                       return !link.id.empty() && (shared.build_id() == link.id ||
                                                   (own.name.empty() && own.id == link.id));
                     });
}

DebugFile find_package(const FilePlace& binary) {
  const std::string name = std::string(base_name(binary.path)) + ".dwp";
  return first_match(
      {binary.path + ".dwp", binary.path + ".debug.dwp", folder_of(binary.path) + ".debug/" + name,
       kDebugFolder + binary.path + ".dwp"},
      binary.root, [](const ElfImage& image) { return image.section(".debug_cu_index"); });
}

void find_split_file(const FilePlace& binary, std::string_view folder, std::string_view name,
                     const std::function<bool(const ElfImage&)>& accept) {
  using std::filesystem::path;
  // A relative folder comes from -fdebug-prefix-map, and starts somewhere above the binary.
  const path stated = path(folder) / name;
  std::vector<std::string> paths = {stated};
  for (path above = binary.path; above.has_relative_path();) {
    above = above.parent_path();
    if (stated.is_relative()) paths.push_back(above / stated);
    if (path(name).is_relative()) paths.push_back(above / name);
  }
  paths.push_back(folder_of(binary.path) + std::string(base_name(name)));
  first_match(paths, binary.root, accept);
}

}  // namespace memprof::binary
