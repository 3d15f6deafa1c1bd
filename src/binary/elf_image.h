#pragma once

#include <gelf.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "binary/mapped_file.h"

namespace memprof::binary {

struct Section {
  Elf_Scn* handle = nullptr;
  GElf_Shdr header = {};
  std::string name;
};

/// The headers and bytes of an ELF file of any kind: a program, a library or a debug file.
class ElfImage {
 public:
  /// Null unless `fd` is an ELF file in this machine's byte order. It keeps no descriptor.
  static std::unique_ptr<ElfImage> open(int fd);
  ElfImage(const ElfImage&) = delete;
  ElfImage& operator=(const ElfImage&) = delete;
  ~ElfImage();

  Elf* elf() const { return elf_; }
  const GElf_Ehdr& header() const { return header_; }
  const std::vector<GElf_Phdr>& program_headers() const { return program_headers_; }
  const std::vector<Section>& sections() const { return sections_; }
  const std::string& build_id() const { return build_id_; }

  /// These are null if there is none, or it has no contents in this file.
  const GElf_Phdr* program_header(uint32_t type) const;
  const Section* section(std::string_view name) const;

  /// As many of these bytes as the file has.
  std::string_view file_bytes(uint64_t offset, uint64_t size) const;
  /// As many of these bytes as the loadable segment at `address` has.
  std::string_view loaded_bytes(uint64_t address, uint64_t size) const;
  /// A string of a string table, or "" if it is out of bounds.
  std::string_view string_at(uint32_t section_index, uint64_t offset) const;

  /// False once the file has been overwritten in place or truncated.
  bool is_intact() const { return fingerprint() == fingerprint_; }

 private:
  ElfImage(std::unique_ptr<MappedFile> file, Elf* elf) : file_(std::move(file)), elf_(elf) {}
  void read_headers();
  size_t fingerprint() const;

  std::unique_ptr<MappedFile> file_;
  Elf* elf_;
  GElf_Ehdr header_ = {};
  std::vector<GElf_Phdr> program_headers_;
  std::vector<Section> sections_;
  std::string build_id_;
  size_t fingerprint_ = 0;
};

}  // namespace memprof::binary
