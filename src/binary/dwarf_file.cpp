#include "binary/dwarf_file.h"

#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <vector>

#include "base/cursor.h"
#include "base/parallel.h"

namespace memprof::binary {
namespace {

constexpr uint64_t kMaxInflatedBytes = uint64_t{4} << 30;
constexpr uint32_t kZstdCompression = 2;  // ELFCOMPRESS_ZSTD, which older headers lack.

/// A section as its file has it.
struct StoredSection {
  std::string name;
  std::string_view bytes;
  uint32_t compression = 0;
  uint64_t inflated_bytes = 0;
};

bool is_needed_section(std::string_view name, DebugSections::Use use) {
  constexpr auto kNeeded = std::to_array<std::string_view>(
      {"info", "types", "abbrev", "str", "str_offsets", "line", "line_str", "addr", "loc",
       "loclists", "ranges", "rnglists", "cu_index"});
  if (use == DebugSections::Use::kUnwinding) return name == ".debug_frame";
  if (!name.starts_with(".debug_")) return false;
  name.remove_prefix(std::size(".debug_") - 1);
  return std::ranges::count(kNeeded, name.substr(0, name.find('.'))) != 0;
}

template <class Header>
void take_compression_header(StoredSection& section) {
  Cursor bytes(section.bytes);
  const auto header = bytes.read<Header>();
  section = {section.name, bytes.rest(), header.ch_type, header.ch_size};
}

std::vector<StoredSection> stored_sections(const ElfImage& image, DebugSections::Use use) {
  std::vector<StoredSection> all;
  for (const Section& section : image.sections()) {
    const bool is_gnu = section.name.starts_with(".zdebug_");
    const bool is_compressed = is_gnu || (section.header.sh_flags & SHF_COMPRESSED) != 0;
    StoredSection one{is_gnu ? "." + section.name.substr(2) : section.name,
                      image.file_bytes(section.header.sh_offset, section.header.sh_size)};
    if (section.header.sh_type == SHT_NOBITS || !is_needed_section(one.name, use) ||
        (is_compressed && one.bytes.size() < sizeof(Elf64_Chdr))) {
      continue;
    }
    if (is_gnu) {
      // "ZLIB", and then the size with its most significant byte first.
      for (const char byte : one.bytes.substr(4, 8))
        one.inflated_bytes = one.inflated_bytes << 8 | static_cast<uint8_t>(byte);
      one.compression = ELFCOMPRESS_ZLIB;
      one.bytes.remove_prefix(12);
    } else if (is_compressed && image.header().e_ident[EI_CLASS] == ELFCLASS64) {
      take_compression_header<Elf64_Chdr>(one);
    } else if (is_compressed) {
      take_compression_header<Elf32_Chdr>(one);
    }
    all.push_back(std::move(one));
  }
  return all;
}

/// Empty if it is damaged.
std::string inflate_section(const StoredSection& section) {
  constexpr uint64_t kMostZlibRatio = 1032;
  constexpr uint64_t kMostZstdRatio = 1 << 15;
  const bool is_zlib = section.compression == ELFCOMPRESS_ZLIB;
  const std::string_view packed = section.bytes;
  if ((!is_zlib && section.compression != kZstdCompression) ||
      section.inflated_bytes > packed.size() * (is_zlib ? kMostZlibRatio : kMostZstdRatio)) {
    return {};
  }
  std::string bytes(section.inflated_bytes, '\0');
  uLongf size = bytes.size();
  if (!is_zlib) {
    size = ZSTD_decompress(bytes.data(), bytes.size(), packed.data(), packed.size());
  } else if (::uncompress(reinterpret_cast<Bytef*>(bytes.data()), &size,
                          reinterpret_cast<const Bytef*>(packed.data()), packed.size()) != Z_OK) {
    return {};
  }
  if (size != bytes.size()) return {};
  return bytes;
}

}  // namespace

Elf* DebugSections::assemble(int fd, std::string& names) const {
  elf_version(EV_CURRENT);
  Elf* elf = elf_begin(fd, ELF_C_WRITE, nullptr);
  Elf64_Ehdr* header = elf64_newehdr(elf);
  if (header == nullptr) return elf;
  header->e_ident[EI_DATA] = std::endian::native == std::endian::little ? ELFDATA2LSB : ELFDATA2MSB;
  header->e_type = ET_REL;
  header->e_machine = machine_;
  header->e_version = EV_CURRENT;
  const auto add = [&](uint32_t type, size_t name, std::string_view bytes) {
    Elf_Scn* section = elf_newscn(elf);
    Elf_Data* data = elf_newdata(section);
    if (data == nullptr) return;
    data->d_buf = const_cast<char*>(bytes.data());
    data->d_size = bytes.size();
    data->d_align = 1;
    *elf64_getshdr(section) = {
        .sh_name = static_cast<uint32_t>(name), .sh_type = type, .sh_size = bytes.size()};
  };
  names.assign(1, '\0');
  for (const auto& [name, bytes] : by_name_) {
    add(SHT_PROGBITS, names.size(), bytes);
    names.append(name).push_back('\0');
  }
  add(SHT_STRTAB, 0, names);
  header->e_shstrndx = static_cast<uint16_t>(by_name_.size() + 1);
  return elf;
}

DebugSections::DebugSections(const ElfImage& image, Use use) : machine_(image.header().e_machine) {
  if (inflated_bytes(image) >= kMaxInflatedBytes) return;
  const std::vector<StoredSection> stored = stored_sections(image, use);
  std::vector<std::string> inflated(stored.size());
  constexpr uint64_t kBytesWorthThreads = 8 << 20;
  const size_t workers = inflated_bytes(image) > kBytesWorthThreads ? worker_count() : 1;
  parallel_for(stored.size(), workers, [&](size_t /*worker*/, size_t index) {
    if (stored[index].compression != 0) inflated[index] = inflate_section(stored[index]);
  });
  // A .dwo file has a section of one name for each type unit.
  std::map<std::string, std::vector<std::string_view>> pieces;
  for (size_t index = 0; index < stored.size(); ++index) {
    const bool is_plain = stored[index].compression == 0;
    if (is_plain) mapped_.push_back(stored[index].bytes);
    pieces[stored[index].name].push_back(
        is_plain ? stored[index].bytes
                 : std::string_view(kept_.emplace_back(std::move(inflated[index]))));
  }
  for (const auto& [name, all] : pieces) {
    if (all.size() == 1) {
      borrow(name, all.front());
      continue;
    }
    std::string joined;
    for (const std::string_view piece : all) {
      if (joined.size() <= image.file_bytes(0, UINT64_MAX).size() * 16) joined += piece;
    }
    keep(name, std::move(joined));
  }
}

bool DebugSections::are_in(const ElfImage& image) {
  return image.section(".debug_info") != nullptr || image.section(".zdebug_info") != nullptr;
}

uint64_t DebugSections::inflated_bytes(const ElfImage& image) {
  uint64_t total = 0;
  for (const Use use : {Use::kNaming, Use::kUnwinding}) {
    for (const StoredSection& section : stored_sections(image, use))
      total += std::min(section.inflated_bytes, kMaxInflatedBytes);
  }
  return total;
}

std::string_view DebugSections::operator[](std::string_view name) const {
  const auto found = by_name_.find(name);
  return found != by_name_.end() ? found->second : std::string_view();
}

void DebugSections::borrow(std::string name, std::string_view bytes) {
  if (!bytes.empty()) by_name_[std::move(name)] = bytes;
}

void DebugSections::keep(std::string name, std::string bytes) {
  borrow(std::move(name), kept_.emplace_back(std::move(bytes)));
}

void DebugSections::release_pages() const {
  const auto page = static_cast<uintptr_t>(::sysconf(_SC_PAGESIZE));
  for (const std::string_view bytes : mapped_) {
    const auto address = reinterpret_cast<uintptr_t>(bytes.data());
    const uintptr_t start = (address + page - 1) & -page;
    const uintptr_t end = (address + bytes.size()) & -page;
    if (start < end) ::madvise(reinterpret_cast<void*>(start), end - start, MADV_DONTNEED);
  }
}

Fd DebugSections::write() const {
  Fd file(::memfd_create("dwarf", MFD_CLOEXEC));
  std::string names;
  Elf* elf = assemble(file.get(), names);
  elf_update(elf, ELF_C_WRITE);
  elf_end(elf);
  return file;
}

std::unique_ptr<DwarfFile> DwarfFile::open(DebugSections sections) {
  std::unique_ptr<DwarfFile> file(new DwarfFile(std::move(sections)));
  // libelf wants a descriptor, though nothing is ever written to it.
  const Fd unused(::memfd_create("dwarf", MFD_CLOEXEC));
  file->elf_ = file->sections_.assemble(unused.get(), file->section_names_);
  file->dwarf_ =
      file->elf_ != nullptr ? dwarf_begin_elf(file->elf_, DWARF_C_READ, nullptr) : nullptr;
  return file->dwarf_ != nullptr ? std::move(file) : nullptr;
}

DwarfFile::~DwarfFile() {
  dwarf_end(dwarf_);
  elf_end(elf_);
}

}  // namespace memprof::binary
