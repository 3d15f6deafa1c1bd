#include "binary/elf_image.h"

#include <elfutils/libdwelf.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>

#include "base/cursor.h"
#include "base/hash.h"

namespace memprof::binary {
namespace {

constexpr size_t kMaxBuildIdBytes = 64;
constexpr size_t kMaxSectionNameBytes = 64;

bool has_sound_header(int fd) {
  std::array<char, sizeof(Elf64_Ehdr)> bytes = {};
  if (::pread(fd, bytes.data(), bytes.size(), 0) != std::ssize(bytes)) return false;
  constexpr char kByteOrder =
      std::endian::native == std::endian::little ? ELFDATA2LSB : ELFDATA2MSB;
  if (std::string_view(bytes.data(), SELFMAG) != ELFMAG || bytes[EI_DATA] != kByteOrder) {
    return false;
  }
  // Only object files need the escape for over 65,279 sections, and libelf allocates for each.
  if (bytes[EI_CLASS] == ELFCLASS64) {
    const auto header = std::bit_cast<Elf64_Ehdr>(bytes);
    return header.e_shnum != 0 || header.e_shoff == 0;
  }
  const auto header = Cursor({bytes.data(), bytes.size()}).read<Elf32_Ehdr>();
  return header.e_shnum != 0 || header.e_shoff == 0;
}

}  // namespace

std::unique_ptr<ElfImage> ElfImage::open(int fd) {
  if (!has_sound_header(fd)) return nullptr;
  std::unique_ptr<MappedFile> file = MappedFile::map(fd);
  if (!file) return nullptr;
  elf_version(EV_CURRENT);
  Elf* elf = elf_memory(file->bytes().data(), file->bytes().size());
  std::unique_ptr<ElfImage> image(new ElfImage(std::move(file), elf));
  if (gelf_getehdr(elf, &image->header_) == nullptr) return nullptr;
  image->read_headers();
  return image;
}

ElfImage::~ElfImage() {
  elf_end(elf_);
}

void ElfImage::read_headers() {
  GElf_Phdr segment;
  for (int index = 0; index < header_.e_phnum && gelf_getphdr(elf_, index, &segment); ++index) {
    program_headers_.push_back(segment);
  }
  sections_.emplace_back();
  for (Elf_Scn* handle = nullptr; (handle = elf_nextscn(elf_, handle)) != nullptr;) {
    Section& section = sections_.emplace_back(Section{.handle = handle});
    gelf_getshdr(handle, &section.header);
  }
  for (Section& section : sections_) {
    section.name =
        string_at(header_.e_shstrndx, section.header.sh_name).substr(0, kMaxSectionNameBytes);
  }
  const void* id = nullptr;
  const ssize_t id_bytes = dwelf_elf_gnu_build_id(elf_, &id);
  if (id_bytes > 0 && static_cast<size_t>(id_bytes) <= kMaxBuildIdBytes) {
    build_id_.assign(static_cast<const char*>(id), id_bytes);
  }
  fingerprint_ = fingerprint();
}

// The start has the headers and the build id, and the end is what truncation takes first. The
// section table after it is left out, since libelf writes to that.
size_t ElfImage::fingerprint() const {
  constexpr uint64_t kEdgeBytes = 2048;
  const uint64_t end = header_.e_shoff != 0 ? header_.e_shoff : file_->bytes().size();
  const uint64_t edge = std::min(end, kEdgeBytes);
  return Hash{}(std::pair(file_bytes(0, edge), file_bytes(end - edge, edge)));
}

const GElf_Phdr* ElfImage::program_header(uint32_t type) const {
  const auto found = std::ranges::find(program_headers_, type, &GElf_Phdr::p_type);
  return found != program_headers_.end() ? &*found : nullptr;
}

const Section* ElfImage::section(std::string_view name) const {
  const auto found = std::ranges::find(sections_, name, &Section::name);
  return found != sections_.end() && found->header.sh_type != SHT_NOBITS ? &*found : nullptr;
}

std::string_view ElfImage::file_bytes(uint64_t offset, uint64_t size) const {
  const std::string_view all(file_->bytes().data(), file_->bytes().size());
  return offset < all.size() ? all.substr(offset, size) : std::string_view();
}

std::string_view ElfImage::loaded_bytes(uint64_t address, uint64_t size) const {
  for (const GElf_Phdr& segment : program_headers_) {
    const uint64_t offset = address - segment.p_vaddr;
    if (segment.p_type == PT_LOAD && offset < segment.p_filesz) {
      return file_bytes(segment.p_offset + offset, std::min(size, segment.p_filesz - offset));
    }
  }
  return {};
}

std::string_view ElfImage::string_at(uint32_t section_index, uint64_t offset) const {
  constexpr uint64_t kMaxStringBytes = 1 << 14;
  if (section_index >= sections_.size()) return {};
  const GElf_Shdr& table = sections_[section_index].header;
  if (offset >= table.sh_size) return {};
  const std::string_view rest =
      file_bytes(table.sh_offset + offset, std::min(table.sh_size - offset, kMaxStringBytes));
  return rest.substr(0, rest.find('\0'));
}

}  // namespace memprof::binary
