#include "spaces/region.h"

#include <sys/mman.h>

#include <algorithm>

#include "base/text.h"
#include "model/sample.h"

namespace memprof::spaces {

Region::Kind classify(const Mapping& mapping) {
  const std::string_view path = mapping.file.path;
  if (path.empty()) return Region::Kind::kUnmapped;
  if (mapping.pid == kKernelPid) return Region::Kind::kKernel;
  if (path == "[heap]") return Region::Kind::kHeap;
  if (path.starts_with("[stack")) return Region::Kind::kStack;
  return path == "//anon" ? Region::Kind::kAnonymous : Region::Kind::kFile;
}

bool shows_module(const Mapping& mapping) {
  const Region::Kind kind = classify(mapping);
  return kind == Region::Kind::kFile || kind == Region::Kind::kKernel ||
         (kind == Region::Kind::kAnonymous && (mapping.protection & PROT_EXEC) != 0);
}

std::string mapping_name(const Mapping& mapping) {
  const std::string_view path = mapping.file.path;
  if (mapping.pid != kKernelPid) return std::string(path.starts_with('[') ? path : base_name(path));
  // The image is "[kernel.kallsyms]_text", and a module is "[name]" or the path of name.ko.
  if (path.starts_with('[')) return std::string(path.substr(0, path.find(']'))) + "]";
  const std::string_view file = base_name(path);
  std::string module(file.substr(0, file.find(".ko")));
  std::ranges::replace(module, '-', '_');
  return "[" + module + "]";
}

std::string without_deleted_mark(const std::string& path) {
  constexpr std::string_view kMark = " (deleted)";
  return path.ends_with(kMark) ? path.substr(0, path.size() - kMark.size()) : path;
}

std::optional<std::string> shared_memory_name(const Mapping& mapping) {
  constexpr std::string_view kMemfd = "/memfd:";
  const std::string path = without_deleted_mark(mapping.file.path);
  if (path == "/dev/zero" || path == "/anon_hugepage" || path.starts_with("/SYSV"))
    return "[shared memory]";
  if (path.starts_with(kMemfd)) return "[shared memory " + path.substr(kMemfd.size()) + "]";
  return std::nullopt;
}

}  // namespace memprof::spaces
