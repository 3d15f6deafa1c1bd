#include "render/wording/unnamed_code.h"

#include <fmt/core.h>

#include "base/text.h"

namespace memprof::render {
namespace {

std::string cause_and_remedy(const query::UnnamedCode& code) {
  using enum MissingNames::Cause;
  const std::string& wanted = code.missing.wanted;
  const bool is_packaged = code.path.starts_with("/usr/") || code.path.starts_with("/lib");
  const std::string_view from_package =
      "install its debug package, or name a debuginfod server in DEBUGINFOD_URLS";
  switch (code.missing.cause) {
    case kNoBinary:
      return "has no names: the file is gone or has changed; keep it in place while recording, or "
             "for a perf.data give its folder with --symfs";
    case kStripped:
      return fmt::format("has no lines or types: it was stripped of its debug information; {}",
                         is_packaged ? from_package : "record a copy that is not stripped");
    case kNotCompiledIn:
      return fmt::format("has no lines or types: that code has no debug information; {}",
                         is_packaged ? from_package
                                     : "have the compiler write it (-g, or Cargo's debug = true) "
                                       "for all of its sources, and the linker keep it");
    case kNoDebugFile:
      return is_packaged
                 ? fmt::format("has no lines or types: its debug file is not installed; {}",
                               from_package)
                 : fmt::format(
                       "has no lines or types: its debug file {} is missing or is of another "
                       "build; put it beside the binary",
                       wanted);
    case kNoSplitFile:
      return fmt::format(
          "has no types: its split debug information, such as {}, is missing or is of another "
          "build; put the .dwo files, or {}.dwp, beside the binary",
          wanted, base_name(code.path));
    case kNoSharedFile:
      return fmt::format(
          "has no lines or types: its debug information needs {}, which dwz made; put that back, "
          "or "
          "beside the debug file",
          wanted);
    case kLinesOnly:
      return "has no types: its debug information has only lines; raise its level to 2 (-g2, or "
             "Cargo's debug = true)";
    case kUnread:
      return fmt::format(
          "has no lines or types: its debug information was too large to read while recording; {}",
          code.has_build_id ? "put that build back, or give its folder with --symfs"
                            : "link it with --build-id, so that a report can read the rest");
    case kUnreadable:
      break;
  }
  return "has no lines or types: its debug information is damaged, or unpacks to over 4 GiB; build "
         "it again, without compressing that";
}

}  // namespace

std::string unnamed_code_sentence(const query::UnnamedCode& code) {
  return fmt::format("{} of the cost, in {}, {}", format_percent(code.missing.millionths / 1e6),
                     code.path, cause_and_remedy(code));
}

}  // namespace memprof::render
