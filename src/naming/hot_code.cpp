#include "naming/hot_code.h"

#include <algorithm>

#include "naming/user_code.h"

namespace memprof::naming {
namespace {

constexpr uint64_t kStoredCodeBytes = 256 << 10;
constexpr size_t kStoredFunctions = 200;

FunctionCode code_of(const HotFunction& function, const FrameSource& source) {
  const binary::ElfFile& elf = *source.binaries().elf(function.module);
  FunctionCode code{function.code.start,
                    std::string(elf.bytes_at(function.code.start, function.code.size()))};
  binary::DebugInfo* info = source.debug_info(function.module);
  if (info == nullptr) return code;
  for (const uint64_t address : info->line_starts(function.code)) {
    std::vector<Frame> frames = info->frames_at(address);
    if (frames.empty()) continue;
    Frame& frame = frames[first_user_frame(frames)];
    if (code.lines.empty() || code.lines.back().line != frame.line ||
        code.lines.back().file != frame.file) {
      code.lines.push_back({address, std::move(frame.file), frame.line});
    }
  }
  return code;
}

/// The first access to a line takes all the samples. These points say what else is used with it.
void describe_unsampled(const HotFunction& function, const FunctionCode& code,
                        const FrameSource& source, Typer& typer, Module& module) {
  constexpr size_t kMostFunctionBytes = 16 << 10;
  const arch::Architecture* architecture =
      arch::for_elf(source.binaries().elf(function.module)->machine());
  if (architecture == nullptr || code.bytes.size() > kMostFunctionBytes) return;
  for (const arch::Instruction& one : architecture->decode_all(code.bytes, code.start)) {
    if (!one.memory.is_accessed() || std::ranges::binary_search(function.instructions, one.address))
      continue;
    CodePoint point = {one.address};
    typer.describe(function.module, point);
    if (typer.is_struct(point.data_type) && point.variable.empty())
      module.points.push_back(std::move(point));
  }
}

}  // namespace

void group_by_function(Binaries& binaries, ModuleId module,
                       const HashMap<uint64_t, uint64_t>& costs,
                       std::vector<HotFunction>& functions) {
  binary::ElfFile* elf = binaries.elf(module);
  if (elf == nullptr || !elf->is_intact()) return;
  std::vector<std::pair<uint64_t, uint64_t>> in_order(costs.begin(), costs.end());
  std::ranges::sort(in_order);
  binary::AddressRange current;
  for (const auto& [address, cost] : in_order) {
    if (!current.contains(address)) {
      current = elf->function_at(address).value_or(binary::AddressRange());
      functions.push_back({module, current});
    }
    functions.back().cost += cost;
    functions.back().instructions.push_back(address);
  }
}

void describe_hot_code(std::span<const HotFunction> functions, Detail detail,
                       const FrameSource& source, Typer& typer, std::span<Module> modules) {
  uint64_t stored_bytes = 0;
  size_t stored = 0;
  uint64_t whole_cost = 0;
  for (const HotFunction& function : functions) whole_cost += function.cost;
  for (const HotFunction& function : functions) {
    Module& module = modules[function.module];
    const uint64_t size = function.code.size();
    if (detail >= Detail::kCode && size != 0 && stored < kStoredFunctions &&
        size <= kStoredCodeBytes - stored_bytes) {
      module.functions.push_back(code_of(function, source));
      stored_bytes += size;
      ++stored;
    }
    binary::DebugInfo* info = source.debug_info(function.module);
    if (info == nullptr || info->frames_at(function.instructions.front()).empty()) continue;
    for (const uint64_t address : function.instructions) {
      CodePoint& point =
          module.points.emplace_back(address, source.frames_at({function.module, address}));
      point.user_frame = first_user_frame(point.frames);
      if (detail >= Detail::kTypes) typer.describe(function.module, point);
    }
    const bool is_stored =
        !module.functions.empty() && module.functions.back().start == function.code.start;
    if (is_stored && function.cost >= whole_cost / 100)
      describe_unsampled(function, module.functions.back(), source, typer, module);
  }
}

void describe_calls(std::span<const HotFunction> functions, Detail detail,
                    const FrameSource& source, std::span<Module> modules) {
  constexpr uint64_t kStoredCallerBytes = 64 << 10;
  uint64_t stored_bytes = 0;
  for (const HotFunction& function : functions) {
    Module& module = modules[function.module];
    binary::DebugInfo* info = source.debug_info(function.module);
    if (info == nullptr || info->frames_at(function.instructions.front()).empty()) continue;
    const uint64_t size = function.code.size();
    if (detail >= Detail::kCode && size != 0 && size <= kStoredCallerBytes - stored_bytes &&
        !is_system_library(module.file.path) &&
        std::ranges::count(module.functions, function.code.start, &FunctionCode::start) == 0) {
      module.functions.push_back(code_of(function, source));
      stored_bytes += size;
    }
    for (const uint64_t address : function.instructions) {
      CodePoint& point =
          module.points.emplace_back(address, source.frames_at({function.module, address}));
      point.user_frame = first_user_frame(point.frames);
    }
  }
}

}  // namespace memprof::naming
