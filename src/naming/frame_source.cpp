#include "naming/frame_source.h"

namespace memprof::naming {

void FrameSource::allow_debug_info(ModuleId module) {
  binary::ElfFile* elf = binaries_.elf(module);
  if (binary::DebugInfo* info = elf != nullptr ? elf->debug_info() : nullptr) {
    debug_infos_[module] = info;
  }
}

binary::DebugInfo* FrameSource::debug_info(ModuleId module) const {
  const auto found = debug_infos_.find(module);
  if (found == debug_infos_.end()) return nullptr;
  found->second->allow_new_units(bytes_read() < limit_bytes_);
  return found->second;
}

void FrameSource::read_ahead(std::span<const ModuleAddress> code, uint64_t bytes) {
  grant_bytes(bytes);
  std::vector<ModuleId> order;
  HashMap<ModuleId, std::vector<uint64_t>> addresses;
  for (const ModuleAddress one : code) {
    if (!addresses.contains(one.module)) order.push_back(one.module);
    addresses[one.module].push_back(one.address);
  }
  for (const ModuleId module : order) {
    binary::DebugInfo* info = debug_info(module);
    if (info != nullptr && bytes_read() < limit_bytes_)
      info->read_ahead(addresses[module], limit_bytes_ - bytes_read());
  }
}

uint64_t FrameSource::bytes_read() const {
  uint64_t total = 0;
  for (const auto& [module, info] : debug_infos_) total += info->bytes_read();
  return total;
}

std::vector<Frame> FrameSource::frames_at(ModuleAddress code) const {
  binary::DebugInfo* info = debug_info(code.module);
  std::vector<Frame> frames =
      info != nullptr ? info->frames_at(code.address) : std::vector<Frame>();
  if (frames.empty()) frames.emplace_back();
  // The function goes by one name under every key.
  if (auto symbol = binaries_.symbol_at(code.module, Symbol::Kind::kFunction, code.address)) {
    frames.back().function = std::move(symbol->name);
  }
  return frames;
}

}  // namespace memprof::naming
