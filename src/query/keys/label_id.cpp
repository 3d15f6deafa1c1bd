#include "query/keys/label_id.h"

#include <array>

#include <fmt/core.h>

#include "base/text.h"

namespace memprof::query {
namespace {

constexpr std::array<std::string_view, 15> kWords = {kNotApplicableLabel,
                                                     kNoAccessLabel,
                                                     kUnknownLabel,
                                                     "[stack]",
                                                     "[tls]",
                                                     "",
                                                     "exact",
                                                     "inferred",
                                                     "none",
                                                     "L1 (estimate)",
                                                     "L2 (estimate)",
                                                     "L3 (estimate)",
                                                     "RAM (estimate)",
                                                     "local",
                                                     "remote"};

std::string word_label(const profile::Profile& profile, Word word) {
  if (word != Word::kHost) return std::string(kWords.at(static_cast<size_t>(word)));
  const std::string& host = profile.run().machine.host;
  return host.empty() ? std::string(kUnknownLabel) : host;
}

}  // namespace

LabelId symbol_id(const Names& names, const profile::FoundSymbol& found, NameKind kind) {
  const auto index = found.symbol - names.modules[found.module].symbols.data();
  return name_id(kind, static_cast<uint32_t>(index), found.module);
}

std::string name_label(const profile::Profile& profile, LabelId name) {
  const uint32_t low = low_of(name);
  const uint32_t high = high_of(name);
  const Names& names = profile.names();
  switch (kind_of(name)) {
    case NameKind::kWord:
      return word_label(profile, static_cast<Word>(low));
    case NameKind::kText:
      return profile.spaces().text(low);
    case NameKind::kBracketedText: {
      const std::string& text = profile.spaces().text(low);
      return text.starts_with('[') ? text : "[" + text + "]";
    }
    case NameKind::kAnonymous: {
      const spaces::NamedRegion& region = profile.spaces().region(low);
      return fmt::format("anon #{} ({})", region.ordinal, format_bytes(region.end - region.start));
    }
    case NameKind::kSymbol:
      return names.modules[high].symbols[low].name;
    case NameKind::kFrame:
      return "[stack] " + names.modules[high].symbols[low].name;
    case NameKind::kLine:
      return line_label(*blamed_frame(names.modules[high].points[low]));
    case NameKind::kSite:
      return site_label(*names.site(low));
    case NameKind::kType:
      return names.type(low)->name;
    case NameKind::kField:
      return naming::field_label(names, field_of(name));
  }
  return std::string(kUnknownLabel);
}

std::string site_label(const Site& site) {
  if (site.kind == Site::Kind::kAnnotated) return site.name;
  const std::string_view module = base_name(site.module.path);
  if (site.kind == Site::Kind::kThreadLocal) {
    return module.empty() ? "[tls]" : fmt::format("[tls] {}", module);
  }
  const Frame& frame = site.frame;
  const std::string place = frame.file.empty() ? std::string(module) : line_label(frame);
  if (frame.function.empty()) return place.empty() ? "[heap]" : "[heap] " + place;
  // A function without a symbol is named after its module already.
  if (frame.function.starts_with(place + "+0x")) return "[heap] " + frame.function;
  return fmt::format("{} ({})", frame.function, place);
}

std::string line_label(const Frame& frame) {
  return fmt::format("{}:{}", base_name(frame.file), frame.line);
}

const Frame* blamed_frame(const CodePoint& point) {
  if (point.frames.empty()) return nullptr;
  const Frame& frame = point.frames[point.user_frame < point.frames.size() ? point.user_frame : 0];
  return frame.file.empty() ? nullptr : &frame;
}

}  // namespace memprof::query
