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
  FilePlace place;
  std::vector<Segment> segments;
  std::optional<DebugFile> separate;
  DebugFile shared;
  std::unique_ptr<ElfImage> symbols_only;
  std::optional<SymbolTable> symbols;
  std::unique_ptr<FrameRules> frame_rules;
  std::optional<std::unique_ptr<DebugInfo>> debug_info;

  const ElfImage* separate_image() {
    if (!separate) {
      separate = DebugSections::are_in(*image) ? DebugFile() : find_debug_file(*image, place);
    }
    return separate->image.get();
  }

  const ElfImage& dwarf_image() { return separate_image() ? *separate->image : *image; }

  const SymbolTable& symbol_table() {
    if (symbols) return *symbols;
    if (separate_image() == nullptr) symbols_only = embedded_symbols(*image);
    return symbols.emplace(*image, symbols_only ? symbols_only.get() : separate_image());
  }

  std::optional<AddressRange> function_at(uint64_t address) {
    const auto range = symbol_table().range_at(Symbol::Kind::kFunction, address);
    return range ? range : UnwindTable(*image).function_at(address);
  }

  std::unique_ptr<DebugInfo> open_dwarf() {
    const ElfImage& main = dwarf_image();
    std::unique_ptr<DwarfFile> shared_dwarf;
    if (const SharedLink link = shared_link(main); !link.name.empty()) {
      shared = find_shared_file(link, {separate->image ? separate->path : place.path, place.root});
      if (!shared.image) shared = fetch_debug_file(link.id);
      if (!shared.image) return nullptr;
      // One that has only strings is no DWARF to libdw.
      DebugSections sections(*shared.image);
      if (sections[".debug_info"].empty()) sections.keep(".debug_frame", std::string(4, '\0'));
      shared_dwarf = DwarfFile::open(std::move(sections));
    }
    auto dwarf = DebugSections::are_in(main) ? DwarfFile::open(DebugSections(main)) : nullptr;
    if (!dwarf || dwarf->sections()[".debug_info"].empty()) return nullptr;
    symbol_table();  // Threads will share it.
    return std::make_unique<DebugInfo>(
        std::make_unique<DwarfIndex>(std::move(dwarf), std::move(shared_dwarf), place,
                                     [this](uint64_t address) { return function_at(address); }));
  }

  MissingNames why_no_dwarf() {
    using enum MissingNames::Cause;
    if (DebugSections::are_in(dwarf_image())) {
      if (!debug_info) return {kUnread};
      const SharedLink link = shared_link(dwarf_image());
      if (link.name.empty() || shared.image) return {kUnreadable};
      return {kNoSharedFile, link.name};
    }
    if (const std::string link = linked_debug_name(*image); !link.empty())
      return {kNoDebugFile, link};
    // `strip -g` leaves the symbols, but not those that name source files.
    return {image->section(".symtab") && symbol_table().names_files() ? kNotCompiledIn : kStripped};
  }
};

std::unique_ptr<ElfFile> ElfFile::open(Fd file, const std::string& path, const std::string& root) {
  auto state = std::make_unique<State>(State{ElfImage::open(file.get()), {path, root}});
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

std::optional<uint64_t> ElfFile::address_of(std::string_view symbol) {
  return find_symbol(state_->dwarf_image(), symbol);
}

bool ElfFile::is_intact() const {
  return state_->image->is_intact();
}

bool ElfFile::has_debug_info() {
  return DebugSections::are_in(state_->dwarf_image());
}

uint64_t ElfFile::compressed_debug_bytes() {
  return state_->debug_info ? 0 : DebugSections::inflated_bytes(state_->dwarf_image());
}

bool ElfFile::fetch_debug_info() {
  if (has_debug_info()) return false;
  DebugFile fetched = fetch_debug_file(build_id());
  if (!fetched.image) return false;
  state_->symbols.reset();
  state_->symbols_only.reset();
  state_->debug_info.reset();
  state_->frame_rules.reset();
  state_->separate = std::move(fetched);
  return true;
}

std::optional<MissingNames> ElfFile::missing_at(uint64_t address) {
  if (!is_intact()) return {{MissingNames::Cause::kNoBinary}};
  const bool is_open = state_->debug_info && *state_->debug_info;
  return is_open ? (*state_->debug_info)->missing_at(address) : state_->why_no_dwarf();
}

DebugInfo* ElfFile::debug_info() {
  if (!is_intact()) return nullptr;
  if (!state_->debug_info) state_->debug_info = state_->open_dwarf();
  return state_->debug_info->get();
}

}  // namespace memprof::binary
