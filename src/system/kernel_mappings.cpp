#include "system/kernel_mappings.h"

#include <sys/mman.h>

#include <cstdlib>
#include <fstream>

#include <fmt/core.h>

#include "base/text.h"
#include "system/settings.h"

namespace memprof::system {
namespace {

/// 0 if addresses are hidden. The kernel takes tens of milliseconds to list every symbol, so this
/// reads no further than it must.
uint64_t kernel_text_address() {
  std::ifstream symbols("/proc/kallsyms");
  for (std::string line; std::getline(symbols, line);) {
    if (line.ends_with(" _text") || line.ends_with(" _stext")) {
      return std::strtoull(line.c_str(), nullptr, 16);
    }
  }
  return 0;
}

Mapping kernel_mapping(uint64_t start, uint64_t size_bytes, std::string name) {
  return {.pid = kKernelPid,
          .start = start,
          .end = start + size_bytes,
          .protection = PROT_READ | PROT_EXEC,
          .file = {.path = std::move(name)}};
}

/// From the first byte of code to the end of .bss, which lie together in physical memory too.
uint64_t kernel_image_bytes() {
  constexpr uint64_t kUsualBytes = 64 << 20;
  uint64_t start = 0;
  uint64_t end = 0;
  const std::string ranges = read_setting("/proc/iomem");
  for (const std::string_view line : split(ranges, '\n')) {
    if (line.find(" : Kernel ") == std::string_view::npos) continue;
    const auto bounds = split(line.substr(0, line.find(' ')), '-');
    if (bounds.size() != 2) continue;
    if (start == 0) start = parse_unsigned(bounds[0], 16).value_or(0);
    end = parse_unsigned(bounds[1], 16).value_or(0);
  }
  return end > start ? end + 1 - start : kUsualBytes;
}

}  // namespace

std::vector<Mapping> read_kernel_mappings() {
  const uint64_t text = kernel_text_address();
  if (text == 0) return {};
  std::vector<Mapping> mappings = {
      kernel_mapping(text, kernel_image_bytes(), "[kernel.kallsyms]_text")};
  mappings[0].file_offset = text;
  const std::string modules = read_setting("/proc/modules");
  for (const std::string_view line : split(modules, '\n')) {
    const auto words = split(line, ' ');  // name size users dependants state address
    const uint64_t start = words.size() >= 6 ? parse_unsigned(words[5]).value_or(0) : 0;
    if (start == 0) continue;
    mappings.push_back(
        kernel_mapping(start, parse_unsigned(words[1]).value_or(1), fmt::format("[{}]", words[0])));
  }
  return mappings;
}

}  // namespace memprof::system
