#include "binary/languages/go.h"

#include <algorithm>
#include <array>

namespace memprof::binary::go {
namespace {

constexpr unsigned kElementAttribute = 0x2902;
constexpr unsigned kDescriptorAttribute = 0x2904;

bool finds_in_map(std::string_view function) {
  return function.starts_with("runtime.mapaccess1") || function.starts_with("runtime.mapaccess2") ||
         function.starts_with("runtime.mapassign");
}

}  // namespace

std::optional<uint64_t> descriptor_of(const Die& type) {
  if (!type.has_own(kDescriptorAttribute)) return std::nullopt;
  auto attribute = type.attribute(kDescriptorAttribute);
  Dwarf_Addr place = 0;
  if (!attribute || dwarf_formaddr(&*attribute, &place) != 0 || place == 0) return std::nullopt;
  return place;
}

bool returns_by_descriptor(std::string_view function) {
  return function == "runtime.newobject" || function == "runtime.makeslice" ||
         finds_in_map(function);
}

Die target_of_result(std::string_view function, const Die& type) {
  return finds_in_map(function) ? type.reference(kElementAttribute) : type;
}

Die first_result(const Die& function) {
  if (!function || dwarf_srclang(function.unit().raw()) != DW_LANG_Go) return {};
  for (const Die& parameter : function.children()) {
    auto attribute = parameter.attribute(DW_AT_variable_parameter);
    bool is_result = false;
    if (attribute && dwarf_formflag(&*attribute, &is_result) == 0 && is_result)
      return parameter.type();
  }
  return {};
}

bool starts_stack(std::string_view function) {
  constexpr auto kFunctions = std::to_array<std::string_view>(
      {"runtime.goexit", "runtime.mstart", "runtime.rt0_go", "runtime.systemstack", "runtime.mcall",
       "runtime.morestack", "runtime.asmcgocall", "runtime.cgocallback"});
  if (function.ends_with(".abi0")) function.remove_suffix(5);
  return std::ranges::find(kFunctions, function) != kFunctions.end();
}

}  // namespace memprof::binary::go
