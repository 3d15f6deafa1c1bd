#include "naming/later_names.h"

#include <algorithm>

#include "base/hash.h"
#include "binary/demangle.h"

namespace memprof::naming {
namespace {

void make_readable(std::string& name) {
  if (name.starts_with("_R") || name.starts_with("_QM") || name.find("_MOD_") != std::string::npos)
    name = binary::with_readable_symbols(name);
}

/// Returns the id in `types` of each of `more`, whose parts come before what holds them.
std::vector<TypeId> adopt_types(std::vector<Type>& types, std::vector<Type> more) {
  HashMap<std::string, std::vector<TypeId>> by_name;
  for (TypeId id = 1; id <= types.size(); ++id) by_name[types[id - 1].name].push_back(id);
  std::vector<TypeId> ids = {0};
  for (Type& type : more) {
    type.element = ids.at(type.element);
    for (Member& member : type.members) member.type = ids.at(member.type);
    const std::vector<TypeId>& namesakes = by_name[type.name];
    const auto same =
        std::ranges::find_if(namesakes, [&](TypeId id) { return types[id - 1] == type; });
    if (same == namesakes.end()) types.push_back(std::move(type));
    ids.push_back(same != namesakes.end() ? *same : static_cast<TypeId>(types.size()));
  }
  return ids;
}

}  // namespace

void make_symbols_readable(Names& names) {
  for (Module& module : names.modules) {
    for (Symbol& symbol : module.symbols) make_readable(symbol.name);
    for (CodePoint& point : module.points) {
      if (!point.frames.empty()) make_readable(point.frames.back().function);
    }
  }
  for (Site& site : names.sites) make_readable(site.frame.function);
  for (StackCall& call : names.calls) {
    if (!call.frames.empty()) make_readable(call.frames.back().function);
  }
}

bool is_worth_finishing(const Module& module) {
  constexpr uint32_t kLeastMillionths = 10'000;
  return std::ranges::any_of(module.missing, [](const MissingNames& missing) {
    return missing.cause == MissingNames::Cause::kUnread && missing.millionths >= kLeastMillionths;
  });
}

void adopt_finished(Names& names, Names more) {
  const std::vector<TypeId> ids = adopt_types(names.types, std::move(more.types));
  const auto first_variable = static_cast<VariableId>(names.variables.size());
  std::ranges::move(more.variables, std::back_inserter(names.variables));
  for (Module& module : names.modules) {
    const auto finished = std::ranges::find(more.modules, module.file, &Module::file);
    if (finished == more.modules.end() || finished->points.empty()) continue;
    for (CodePoint& point : finished->points) {
      point.data_type = ids[point.data_type];
      point.second_type = ids[point.second_type];
      if (point.holder != 0) point.holder += first_variable;
    }
    for (Symbol& symbol : module.symbols) {
      const Symbol* typed = finished->symbol_at(symbol.kind, symbol.start);
      if (symbol.type == 0 && typed != nullptr) symbol.type = ids[typed->type];
    }
    module.points = std::move(finished->points);
    module.functions = std::move(finished->functions);
    module.missing = std::move(finished->missing);
  }
}

}  // namespace memprof::naming
