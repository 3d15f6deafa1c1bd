#include "cli/sources.h"

#include <filesystem>
#include <map>
#include <memory>

#include "base/file.h"

namespace memprof::cli {
namespace {

/// A recording can name any file as source, and must not get a key or a password into a log.
bool looks_like_source(const std::filesystem::path& path) {
  constexpr std::string_view kExtensions =
      ".c .cc .cpp .cxx .c++ .C .h .hh .hpp .hxx .H .inc .inl .ipp .tcc .tpp .def .cppm .ixx .cu "
      ".cuh "
      ".s .S .asm .rs .go .zig .d .f .f90 .F .F90 .m .mm .swift .adb .ads .pyx .y .l ";
  if (!path.has_extension()) return path.string().starts_with("/usr/include/");
  return kExtensions.find(path.extension().string() + " ") != std::string_view::npos;
}

std::vector<std::string> display_lines(std::string_view text) {
  constexpr size_t kTabColumns = 4;
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  std::vector<std::string> lines(1);
  for (const char letter : text) {
    if (letter == '\n') {
      lines.emplace_back();
    } else if (letter == '\t') {
      lines.back().append(kTabColumns - lines.back().size() % kTabColumns, ' ');
    } else if (letter != '\r') {
      lines.back() += letter;
    }
  }
  if (lines.back().empty()) lines.pop_back();
  return lines;
}

/// Under each folder, the whole path and then ever shorter ends of it; then where it was compiled.
std::vector<std::string> source_candidates(const std::string& path, const Reading& reading) {
  std::vector<std::string> candidates;
  for (const std::string& folder : reading.source_folders) {
    for (size_t start = 0; start != std::string::npos; start = path.find('/', start + 1)) {
      candidates.push_back(folder + "/" + path.substr(start));
    }
  }
  candidates.insert(candidates.end(), {reading.symfs + path, path});
  return candidates;
}

render::SourceText read_source(const std::string& path, const Reading& reading,
                               const std::string& recording) {
  constexpr size_t kMaxSourceBytes = 64 << 20;
  for (const std::string& candidate : source_candidates(path, reading)) {
    std::error_code error;
    if (!looks_like_source(std::filesystem::canonical(candidate, error))) continue;
    if (const auto text = read_file(candidate, kMaxSourceBytes)) {
      const auto written = std::filesystem::last_write_time(candidate, error);
      const auto recorded = std::filesystem::last_write_time(recording, error);
      return {display_lines(*text), !error && written > recorded};
    }
  }
  return {};
}

}  // namespace

render::SourceLookup source_lookup(const Reading& reading, std::string recording) {
  const auto known = std::make_shared<std::map<std::string, render::SourceText>>();
  return [known, reading,
          recording = std::move(recording)](const std::string& path) -> const render::SourceText& {
    const auto [slot, is_new] = known->try_emplace(path);
    if (is_new && reading.reads_source) slot->second = read_source(path, reading, recording);
    return slot->second;
  };
}

}  // namespace memprof::cli
