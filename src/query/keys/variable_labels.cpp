#include "query/keys/variable_labels.h"

#include "naming/containers.h"

namespace memprof::query {
namespace {

Identity variable_identity(const std::string& shown, const std::string& other,
                           const std::string& scope = {}) {
  return Identity({.kind = Parts::Kind::kVariable,
                   .name = shown,
                   .member = other != shown ? other : "",
                   .origin = {.parameters = scope.empty() ? "" : " (" + scope + ")"}},
                  {.parameters = !scope.empty()});
}

}  // namespace

VariableLabels::VariableLabels(std::span<const profile::Profile> profiles) {
  const auto add = [&](const Variable& variable) {
    if (variable.path.empty()) return;
    families_[variable.name][variable.path].insert(variable.scope);
    if (!variable.goes_by_path) hidden_paths_.insert(variable.name);
  };
  for (const profile::Profile& profile : profiles) {
    const Names& names = profile.names();
    for (const Site& site : names.sites) {
      if (const Variable* variable = names.variable(site.variable)) add(*variable);
    }
  }
}

Variable VariableLabels::in_frame(const CodePoint& point) {
  const std::string function =
      point.user_frame < point.frames.size() ? point.frames[point.user_frame].function : "";
  return {point.variable, point.variable, naming::without_template_arguments(function)};
}

Identity VariableLabels::of(const Variable& variable, bool has_namesake) const {
  const auto entry = families_.find(variable.name);
  const Family family = entry != families_.end() ? entry->second : Family();
  const bool is_single = family.size() == 1 && family.begin()->second.size() == 1 && !has_namesake;
  const bool is_plain = variable.path == variable.name;
  // What has no path of its own is taken for the only one of its name.
  if (is_single && (!is_plain || family.begin()->second.contains(variable.scope))) {
    const std::string& path = family.begin()->first;
    return hidden_paths_.contains(variable.name) ? variable_identity(variable.name, path)
                                                 : variable_identity(path, variable.name);
  }
  if (variable.path.empty()) return variable_identity(variable.name, {});
  const auto scopes = family.find(variable.path);
  const bool shares_path = has_namesake || (is_plain && !family.empty()) ||
                           (scopes != family.end() && scopes->second.size() > 1);
  return variable_identity(variable.path, variable.name, shares_path ? variable.scope : "");
}

}  // namespace memprof::query
