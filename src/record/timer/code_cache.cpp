#include "record/timer/code_cache.h"

#include <sys/uio.h>

#include <algorithm>

#include "arch/host.h"

namespace memprof::record {
namespace {

constexpr uint64_t kLargestFunctionBytes = 4 << 20;
// Of code that has no known start, this much is swept on each side of the sample.
constexpr uint64_t kWindowBytes = 128;

std::shared_ptr<const arch::Arrivals> arrivals_in_window(const arch::Architecture* architecture,
                                                         std::string_view bytes, uint64_t start,
                                                         uint64_t ip, arch::Landing landing) {
  if (architecture == nullptr) return nullptr;
  const auto function = arch::Function::around(*architecture, bytes, start, ip);
  auto arrivals = function ? function->arrivals_at(ip, landing) : std::nullopt;
  if (!arrivals) return nullptr;
  for (arch::Arrival& way : arrivals->ways) way.certain = false;
  return std::make_shared<arch::Arrivals>(std::move(*arrivals));
}

}  // namespace

CodeCache::Found CodeCache::arrivals_at(const Sample& sample, arch::Landing landing) {
  const auto pid = static_cast<uint32_t>(sample.pid);
  const uint64_t ip = sample.ip;
  const spaces::Region* region = processes_.discover(pid, ip, sample.time_ns);
  if (region == nullptr) return {};
  if (region->module == spaces::kNoModule || processes_.binaries().elf(region->module) == nullptr) {
    const auto [entry, added] = generated_.try_emplace({pid, ip << 4 | landing.farthest});
    if (added) entry.value() = from_process(pid, ip, landing);
    return {entry->second, 0};
  }
  const naming::ModuleAddress code = {region->module, ip - region->bias};
  const auto [entry, added] =
      in_files_.try_emplace({code.module, code.address << 4 | landing.farthest});
  if (added) entry.value() = from_file(code, landing);
  return {entry->second, region->bias};
}

CodeCache::Shape CodeCache::shape_at(uint64_t ip, naming::ModuleAddress instruction,
                                     Operation operation) {
  RecentShape& recent = recent_shapes_[slot_of(ip)];
  if (recent.instruction != instruction)
    recent = {instruction, find_shape(instruction, Operation::kUnknown)};
  return recent.shape.width != 0 ? recent.shape : find_shape(instruction, operation);
}

CodeCache::Shape CodeCache::find_shape(naming::ModuleAddress instruction, Operation operation) {
  const uint64_t place = instruction.address << 8 | static_cast<uint8_t>(operation);
  const auto [entry, added] = shapes_.try_emplace({instruction.module, place});
  if (!added) return entry->second;
  const arch::Function* function = function_at(instruction);
  if (const auto access = function != nullptr ? function->access_at(instruction.address, operation)
                                              : std::nullopt) {
    entry.value() = {access->operation, access->width, access->locked, access->own_frame};
  }
  return entry->second;
}

const arch::Function* CodeCache::function_at(naming::ModuleAddress code) {
  binary::ElfFile* elf = processes_.binaries().elf(code.module);
  const arch::Architecture* architecture = elf != nullptr ? arch::for_elf(elf->machine()) : nullptr;
  const auto range = architecture != nullptr ? elf->function_at(code.address) : std::nullopt;
  if (!range || range->end - range->start > kLargestFunctionBytes) return nullptr;
  std::unique_ptr<arch::Function>& function = functions_[{code.module, range->start}];
  if (!function) {
    function = std::make_unique<arch::Function>(
        *architecture, elf->bytes_at(range->start, range->end - range->start), range->start);
  }
  return function.get();
}

CodeCache::SharedArrivals CodeCache::from_file(naming::ModuleAddress code, arch::Landing landing) {
  if (const arch::Function* function = function_at(code)) {
    if (auto arrivals = function->arrivals_at(code.address, landing)) {
      return std::make_shared<arch::Arrivals>(std::move(*arrivals));
    }
  }
  const binary::ElfFile& elf = *processes_.binaries().elf(code.module);
  uint64_t start = code.address - std::min(code.address, kWindowBytes);
  for (const Segment& segment : elf.segments()) {
    if (segment.address <= code.address) start = std::max(start, segment.address);
  }
  return arrivals_in_window(arch::for_elf(elf.machine()), elf.bytes_at(start, 2 * kWindowBytes),
                            start, code.address, landing);
}

CodeCache::SharedArrivals CodeCache::from_process(uint32_t pid, uint64_t ip,
                                                  arch::Landing landing) {
  std::string bytes(2 * kWindowBytes, '\0');
  // The page before may not be mapped. A read that runs off the other end is merely short.
  for (const uint64_t start : {ip - kWindowBytes, ip & -arch::page_bytes()}) {
    const iovec local = {bytes.data(), bytes.size()};
    const iovec remote = {reinterpret_cast<void*>(start), bytes.size()};
    const ssize_t count = ::process_vm_readv(static_cast<pid_t>(pid), &local, 1, &remote, 1, 0);
    if (count > 0)
      return arrivals_in_window(&arch::host(), {bytes.data(), static_cast<size_t>(count)}, start,
                                ip, landing);
  }
  return nullptr;
}

}  // namespace memprof::record
