#include "record/paths/code_facts.h"

#include <sys/mman.h>

#include "base/text.h"
#include "binary/languages/go.h"
#include "naming/user_code.h"
#include "record/paths/frame_walker.h"

namespace memprof::record {
namespace {

/// Whether the function that starts at `start` has a frame record in place at `address`.
bool has_frame_record(const binary::ElfFile& elf, uint64_t start, uint64_t address) {
  using Kind = arch::Instruction::Kind;
  constexpr uint64_t kPrologueBytes = 48;
  constexpr uint64_t kInstructionBytes = 16;
  const arch::Architecture& host = arch::host();
  const auto next =
      host.decode(elf.bytes_at(address, kInstructionBytes), address, arch::DecodeDepth::kFlow);
  if (next && next->kind == Kind::kReturn) return false;
  const auto is_register = [](const arch::Operand& operand, uint8_t number) {
    return operand.is_register() && operand.value == number;
  };
  const std::string_view prologue = elf.bytes_at(start, std::min(address - start, kPrologueBytes));
  size_t pushes = 0;
  for (const arch::Instruction& one : host.decode_all(prologue, start)) {
    if (one.kind == Kind::kMove && is_register(one.source, host.abi.stack_pointer) &&
        is_register(one.target, host.abi.frame_pointer)) {
      return pushes == 1;
    }
    if (one.writes(host.abi.stack_pointer)) pushes += one.kind == Kind::kPush ? 1 : 2;
  }
  return false;
}

}  // namespace

// Compilers that run in the program describe no frames, but most keep a frame pointer. Beside a
// link register, that does not tell where the frame ends, so only the chain of records leads on.
CodeFactsCache::CodeFactsCache(LiveProcesses& processes) : processes_(processes) {
  if (!arch::host().abi.has_link_register()) generated_.rule = frame_record_rule(arch::host().abi);
}

const CodeFacts* CodeFactsCache::at(uint32_t pid, uint64_t address) {
  const spaces::Region* region = processes_.find(pid, address);
  if (region == nullptr || (region->protection & PROT_EXEC) == 0) return nullptr;
  if (region->module == spaces::kNoModule || processes_.binaries().elf(region->module) == nullptr) {
    return &generated_;
  }
  const auto [entry, added] = known_.try_emplace({region->module, address - region->bias});
  if (added)
    entry.value() = &facts_.emplace_back(look_up({region->module, address - region->bias}));
  return entry->second;
}

CodeFacts CodeFactsCache::look_up(naming::ModuleAddress code) {
  naming::Binaries& binaries = processes_.binaries();
  binary::ElfFile& elf = *binaries.elf(code.module);
  const std::string& path = binaries.identity(code.module).path;
  const auto function = elf.function_at(code.address);
  CodeFacts facts = {.module = code.module,
                     .function = function ? function->start : 0,
                     .is_library = naming::is_system_library(path),
                     .is_agent = is_agent_library(path)};
  const auto symbol = elf.symbol_at(Symbol::Kind::kFunction, code.address);
  if (symbol && naming::is_library_function(symbol->name)) facts.is_library = true;
  if (elf.machine() != arch::host().elf_machine) return facts;
  facts.rule = elf.frame_rule_at(code.address);
  if (symbol && binary::go::starts_stack(symbol->name)) facts.rule.emplace();
  // The loader's entry point is the one part of it that has no rule.
  if (!facts.rule && base_name(path).starts_with("ld-")) facts.rule.emplace();
  if (!facts.rule && function && has_frame_record(elf, function->start, code.address)) {
    facts.rule = generated_.rule;
  }
  return facts;
}

}  // namespace memprof::record
