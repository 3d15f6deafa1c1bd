#include "naming/languages.h"

#include <array>
#include <string>
#include <utility>

#include "base/text.h"

namespace memprof::naming {

Language language_of(std::string_view path) {
  constexpr auto kExtensions = std::to_array<std::pair<Language, std::string_view>>(
      {{Language::kCpp, ".CC .CPP .CXX .C++ .HH .HPP .HXX .IPP .TCC .TPP .CPPM .CU "},
       {Language::kRust, ".RS "},
       {Language::kGo, ".GO "},
       {Language::kFortran, ".F .FOR .F90 .F95 .F03 .F08 "}});
  const size_t dot = path.rfind('.');
  if (dot == std::string_view::npos) return Language::kC;
  const std::string extension = upper_case(path.substr(dot)) + ' ';
  for (const auto& [language, extensions] : kExtensions) {
    if (extensions.find(extension) != std::string_view::npos) return language;
  }
  return Language::kC;
}

}  // namespace memprof::naming
