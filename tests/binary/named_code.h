#pragma once

#include <set>
#include <string>

#include "naming/fields.h"
#include "naming/namer.h"
#include "support/compile.h"

namespace memprof::test {

/// What memprof says of a function if each of its instructions is sampled.
struct NamedCode {
  NamedCode(const std::string& path, uint64_t start) {
    naming::Binaries binaries = naming::Binaries::live();
    Mapping mapping = mapping_of_file(path);
    const naming::ModuleId id = binaries.add(mapping);
    naming::Namer namer(binaries, {});
    const binary::AddressRange code = binaries.elf(id)->function_at(start).value();
    for (uint64_t at = code.start; at < code.end; ++at) namer.touch_code({id, at}, 1);
    const Names names = join({namer.finish(naming::Detail::kTypes)});
    const Module& module = names.modules.at(0);
    function = module.symbols.at(0).name;
    missing = module.missing;
    for (const CodePoint& point : module.points) {
      fields.insert(
          naming::field_label(names, naming::locate_field(names, {.instruction = &point})));
      for (const Frame& frame : point.frames) functions.insert(frame.function);
      files.insert(point.frames.back().file);
    }
  }

  std::string function;
  std::set<std::string> functions;  ///< With those that are inlined.
  std::set<std::string> files;
  std::set<std::string> fields;
  std::vector<MissingNames> missing;
};

}  // namespace memprof::test
