#include <algorithm>
#include <filesystem>
#include <map>
#include <memory>

#include "base/file.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/reading.h"
#include "render/views/annotation.h"

namespace memprof::cli {
namespace {

struct AnnotateOptions {
  Reading reading;
  std::string function;
  std::vector<std::string> source_folders;
  bool shows_all = false;
};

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
std::vector<std::string> source_candidates(const std::string& path,
                                           const AnnotateOptions& options) {
  std::vector<std::string> candidates;
  for (const std::string& folder : options.source_folders) {
    for (size_t start = 0; start != std::string::npos; start = path.find('/', start + 1)) {
      candidates.push_back(folder + "/" + path.substr(start));
    }
  }
  candidates.insert(candidates.end(), {options.reading.symfs + path, path});
  return candidates;
}

render::SourceText read_source(const std::string& path, const AnnotateOptions& options,
                               const std::string& recording) {
  constexpr size_t kMaxSourceBytes = 64 << 20;
  for (const std::string& candidate : source_candidates(path, options)) {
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

int run_annotate(const AnnotateOptions& options) {
  const Reading& reading = options.reading;
  const auto profiles = reading.open_all(naming::Detail::kCode);
  const analysis::Annotation annotation = analysis::annotate(
      profiles, reading.filter, options.function, reading.top_or(options.function.empty() ? 1 : 5));

  std::map<std::string, render::SourceText> sources;
  const auto source = [&](const std::string& path) -> const render::SourceText& {
    const auto [slot, is_new] = sources.try_emplace(path);
    if (is_new) slot->second = read_source(path, options, profiles.front().name());
    return slot->second;
  };
  Output output(reading.output);
  const size_t columns = reading.format == render::Format::kText ? output.style().columns : 0;
  output.finish(render::annotation_result(annotation, {source, columns, options.shows_all}),
                reading.format);
  return kSuccess;
}

Command::Action define_annotate(Arguments& arguments) {
  const auto options = std::make_shared<AnnotateOptions>();
  arguments.text("FUNCTION", "FUNCTION", "A function's name, or a glob; by default, the costliest",
                 options->function);
  options->reading.add_top_option(arguments, "this many functions");
  arguments.flag("--all", "Show the cold parts of a long function too", options->shows_all);
  arguments.list("--source-dir", "DIR", "Look for source files here first",
                 options->source_folders);
  options->reading.add_options(arguments);
  return [options] { return run_annotate(*options); };
}

const Registration annotate_command({
    .name = "annotate",
    .position = 50,
    .summary = "Show source and instructions, with their cost and the data that they touch",
    .examples = {"memprof annotate", "memprof annotate match_orders --source-dir ~/src/book"},
    .define = define_annotate,
});

}  // namespace
}  // namespace memprof::cli
