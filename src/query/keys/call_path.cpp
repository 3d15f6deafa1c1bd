#include "query/keys/call_path.h"

#include <algorithm>

#include "base/hash.h"
#include "naming/user_code.h"
#include "query/keys/sample_ids.h"

namespace memprof::query {
namespace {

using profile::CallPath;
using profile::PathStep;

PathStep step_at(View& view, size_t i, uint64_t address) {
  const profile::FoundSymbol found = view.function_at(i, address);
  if (found.symbol == nullptr) return {function_id_at(view, i, address)};
  return {symbol_id(view.profile().names(), found), found.symbol->start + found.offset};
}

/// A call may be the last instruction of its function, so it is looked up by its last byte.
PathStep call_step(View& view, size_t i, uint64_t return_address) {
  return step_at(view, i, return_address - 1);
}

/// What a recording knows of a step.
struct StepCode {
  StepCode(const Names& names, PathStep step) {
    if (kind_of(step.function) != NameKind::kSymbol) return;
    module = &names.modules[high_of(step.function)];
    symbol = &module->symbols[low_of(step.function)];
    point = module->point_at(step.address);
    if (point != nullptr && blamed_frame(*point) == nullptr) point = nullptr;
  }

  bool is_in_system() const {
    return module != nullptr && naming::is_system_library(module->file.path);
  }
  bool is_library() const {
    if (module == nullptr || is_in_system()) return true;
    return point != nullptr ? naming::is_library_frame(*blamed_frame(*point))
                            : naming::is_library_function(symbol->name);
  }

  const Module* module = nullptr;
  const Symbol* symbol = nullptr;
  const CodePoint* point = nullptr;  ///< Null unless it has a line.
};

struct CallPathHash {
  size_t operator()(const CallPath& path) const {
    uint64_t sum = 0;
    for (const PathStep& step : path.steps) sum = mix(sum + step.address);
    return sum;
  }
};

void path_numbers(View& view, std::span<LabelId> out) {
  // It spares the shared table's lock.
  tsl::robin_map<CallPath, uint32_t, CallPathHash> known;
  CallPath path;
  for (size_t i = 0; i < out.size(); ++i) {
    path.steps.assign(1, step_at(view, i, view.batch()[Column::kIp][i]));
    path.is_cut = (view.batch()[Column::kFlags][i] & kCutPath) != 0;
    if (view.event_of(i).has_callers) {
      for (const uint64_t caller : view.callers_of(i))
        path.steps.push_back(call_step(view, i, caller));
    }
    const auto [entry, added] = known.try_emplace(path);
    if (added) entry.value() = view.profile().paths().number_of(path);
    out[i] = entry->second;
  }
}

struct OwnIds {
  bool is_library = false;
  LabelId line = 0;  ///< 0 if it has none.
  LabelId function = 0;
};

OwnIds own_ids_of(const Names& names, PathStep step) {
  const StepCode code(names, step);
  if (code.is_library() || code.point == nullptr) return {code.is_library()};
  const auto point_id = [&](NameKind kind) {
    return name_id(kind, static_cast<uint32_t>(code.point - code.module->points.data()),
                   high_of(step.function));
  };
  // The user's lambda may be inlined into std::sort.
  const bool is_in_library = naming::is_library_frame(code.point->frames.back());
  return {false, point_id(NameKind::kLine),
          is_in_library ? point_id(NameKind::kInlined) : step.function};
}

template <LabelId OwnIds::* Wanted, LabelId (*Sampled)(View&, size_t)>
void own_ids(View& view, std::span<LabelId> out) {
  HashMap<std::pair<LabelId, uint64_t>, OwnIds> known;
  const auto ids_of = [&](PathStep step) {
    const auto [entry, added] = known.try_emplace({step.function, step.address});
    if (added) entry.value() = own_ids_of(view.profile().names(), step);
    return entry->second;
  };
  const auto depths = view.batch()[Column::kDepth];
  for (size_t i = 0; i < out.size(); ++i) {
    OwnIds own;
    if (depths[i] != 0) {
      own = ids_of(step_at(view, i, view.batch()[Column::kIp][i]));
      for (const uint64_t caller : view.callers_of(i)) {
        if (!own.is_library) break;
        own = ids_of(call_step(view, i, caller));
      }
    } else if (Wanted == &OwnIds::function) {
      const CodePoint* point = view.instruction_of(i);
      if (point != nullptr && point->user_frame + 1 < point->frames.size())
        own = ids_of(step_at(view, i, view.batch()[Column::kIp][i]));
    }
    out[i] = own.line != 0 ? own.*Wanted : Sampled(view, i);
  }
}

}  // namespace

const Key& path_number_key() {
  static constexpr Key kKey = {.columns = kPathColumns,
                               .detail = naming::Detail::kLines,
                               .ids = path_numbers,
                               .format = [](uint64_t number) { return std::to_string(number); }};
  return kKey;
}

void path_ids(View& view, std::span<LabelId> out) {
  path_numbers(view, out);
  for (size_t i = 0; i < out.size(); ++i) {
    out[i] = view.event_of(i).has_callers ? name_id(NameKind::kPath, static_cast<uint32_t>(out[i]))
                                          : word_id(Word::kNotApplicable);
  }
}

void own_line_ids(View& view, std::span<LabelId> out) {
  own_ids<&OwnIds::line, source_line_id>(view, out);
}

void own_function_ids(View& view, std::span<LabelId> out) {
  own_ids<&OwnIds::function, function_id>(view, out);
}

bool has_call_paths(std::span<const profile::Profile> profiles) {
  return std::ranges::any_of(profiles, [](const profile::Profile& profile) {
    return std::ranges::any_of(profile.run().events, &Event::has_callers);
  });
}

std::vector<CallFrame> frames_of(const Directory& directory, const profile::Profile& profile,
                                 const CallPath& path) {
  std::vector<CallFrame> frames;
  for (const PathStep& step : path.steps) {
    const StepCode code(profile.names(), step);
    if (code.point == nullptr) {
      frames.push_back(
          {.function = directory.of(profile, step.function), .is_library = code.is_library()});
      continue;
    }
    for (const Frame& frame : code.point->frames) {
      const bool is_inlined = &frame != &code.point->frames.back();
      // An inlined function has no symbol. Its file and its callers tell it from its namesakes.
      frames.push_back(
          {is_inlined ? Identity::of_text(frame.function) : directory.of(profile, step.function),
           frame.file, frame.line, is_inlined,
           code.is_in_system() || naming::is_library_frame(frame)});
    }
  }
  if (path.is_cut) frames.push_back({.function = Identity::of_text("[cut]"), .is_cut = true});
  return frames;
}

Identity path_identity(std::span<const CallFrame> frames) {
  Parts parts = {.kind = Parts::Kind::kPath};
  for (const CallFrame& frame : frames) {
    parts.name.append(parts.name.empty() ? "" : kCalledFrom).append(frame.function.label());
  }
  return Identity(std::move(parts));
}

}  // namespace memprof::query
