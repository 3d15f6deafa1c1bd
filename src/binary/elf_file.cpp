#include "binary/elf_file.h"

#include <sys/mman.h>

#include <fmt/core.h>

#include "binary/debug_files.h"
#include "binary/debug_info.h"
#include "binary/dwarf_index.h"
#include "binary/frame_rules.h"
#include "binary/symbol_table.h"
#include "binary/unwind_table.h"

namespace memprof::binary {
namespace {

constexpr size_t kMaxSegments = 256;
constexpr uint64_t kMaxInflatedBytes = uint64_t{4} << 30;

std::vector<Segment> loadable_segments(const ElfImage& image) {
  std::vector<Segment> segments;
  for (const GElf_Phdr& header : image.program_headers()) {
    if (header.p_type != PT_LOAD) continue;
    const uint32_t protection = ((header.p_flags & PF_R) != 0 ? PROT_READ : 0) |
                                ((header.p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
                                ((header.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
    segments.push_back(
        {header.p_vaddr, header.p_offset, header.p_filesz, header.p_memsz, protection});
  }
  return segments;
}

uint64_t inflated_bytes(const ElfImage& image) {
  uint64_t total = 0;
  for (const Section& section : image.sections()) {
    GElf_Chdr header;
    if ((section.header.sh_flags & SHF_COMPRESSED) != 0 && gelf_getchdr(section.handle, &header)) {
      total += std::min(header.ch_size, kMaxInflatedBytes);
    }
  }
  return total;
}

}  // namespace

std::string build_id_path(std::string_view build_id) {
  std::string path = ".build-id/";
  for (size_t index = 0; index < build_id.size(); ++index) {
    path += fmt::format("{:02x}{}", static_cast<uint8_t>(build_id[index]), index == 0 ? "/" : "");
  }
  return path;
}

struct ElfFile::State {
  std::unique_ptr<ElfImage> image;
  std::string path;
  std::string root;
  std::vector<Segment> segments;
  std::optional<DebugFile> separate;
  DebugFile alt;
  std::optional<SymbolTable> symbols;
  std::unique_ptr<FrameRules> frame_rules;
  std::optional<std::unique_ptr<DebugInfo>> debug_info;

  const ElfImage* separate_image() {
    if (!separate) {
      separate = image->section(".debug_info") ? DebugFile() : find_debug_file(*image, path, root);
    }
    return separate->image.get();
  }

  const ElfImage& dwarf_image() { return separate_image() ? *separate->image : *image; }

  const SymbolTable& symbol_table() {
    if (!symbols) symbols.emplace(*image, separate_image());
    return *symbols;
  }

  std::optional<AddressRange> function_at(uint64_t address) {
    const auto range = symbol_table().range_at(Symbol::Kind::kFunction, address);
    return range ? range : UnwindTable(*image).function_at(address);
  }

  std::unique_ptr<DebugInfo> open_dwarf() {
    const ElfImage& main = dwarf_image();
    if (!main.section(".debug_info") || inflated_bytes(main) >= kMaxInflatedBytes) return nullptr;
    if (main.section(".gnu_debugaltlink")) {
      // Left without it, libdw would open whatever the link names, be it a FIFO.
      alt = find_alt_file(main, separate->image ? separate->path : path, root);
      if (!alt.image || inflated_bytes(*alt.image) >= kMaxInflatedBytes) return nullptr;
    }
    auto index = DwarfIndex::open(main.elf(), alt.image ? alt.image->elf() : nullptr,
                                  [this](uint64_t address) { return function_at(address); });
    return index ? std::make_unique<DebugInfo>(std::move(index)) : nullptr;
  }
};

std::unique_ptr<ElfFile> ElfFile::open(Fd file, const std::string& path, const std::string& root) {
  auto state = std::make_unique<State>(State{ElfImage::open(file.get()), path, root});
  if (!state->image) return nullptr;
  const GElf_Half type = state->image->header().e_type;
  state->segments = loadable_segments(*state->image);
  if ((type != ET_EXEC && type != ET_DYN) || state->segments.empty() ||
      state->image->program_headers().size() > kMaxSegments) {
    return nullptr;
  }
  return std::unique_ptr<ElfFile>(new ElfFile(std::move(state)));
}

ElfFile::ElfFile(std::unique_ptr<State> state) : state_(std::move(state)) {}
ElfFile::~ElfFile() = default;

const std::string& ElfFile::build_id() const {
  return state_->image->build_id();
}

const std::vector<Segment>& ElfFile::segments() const {
  return state_->segments;
}

uint16_t ElfFile::machine() const {
  const GElf_Ehdr& header = state_->image->header();
  return header.e_ident[EI_CLASS] == ELFCLASS64 ? header.e_machine : EM_NONE;
}

uint64_t ElfFile::tls_size() const {
  const GElf_Phdr* block = state_->image->program_header(PT_TLS);
  if (block == nullptr) return 0;
  const uint64_t alignment = std::max<uint64_t>(block->p_align, 1);
  return (block->p_memsz + alignment - 1) / alignment * alignment;
}

std::string_view ElfFile::bytes_at(uint64_t address, uint64_t size) const {
  return state_->image->loaded_bytes(address, size);
}

std::optional<AddressRange> ElfFile::function_at(uint64_t address) {
  return state_->function_at(address);
}

bool ElfFile::is_folded(uint64_t address) {
  return state_->symbol_table().is_folded(address);
}

std::optional<Symbol> ElfFile::symbol_at(Symbol::Kind kind, uint64_t address) {
  if (!is_intact()) return std::nullopt;
  return state_->symbol_table().symbol_at(kind, address);
}

std::optional<FrameRule> ElfFile::frame_rule_at(uint64_t address) {
  if (!is_intact()) return std::nullopt;
  if (!state_->frame_rules) {
    state_->frame_rules = std::make_unique<FrameRules>(
        *state_->image, [this]() -> const ElfImage& { return state_->dwarf_image(); });
  }
  return state_->frame_rules->at(address);
}

bool ElfFile::is_intact() const {
  return state_->image->is_intact();
}

bool ElfFile::has_debug_info() {
  return state_->dwarf_image().section(".debug_info") != nullptr;
}

uint64_t ElfFile::compressed_debug_bytes() {
  return state_->debug_info ? 0 : inflated_bytes(state_->dwarf_image());
}

DebugInfo* ElfFile::debug_info() {
  if (!is_intact()) return nullptr;
  if (!state_->debug_info) state_->debug_info = state_->open_dwarf();
  return state_->debug_info->get();
}

}  // namespace memprof::binary
