#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "query/keys/label_id.h"

namespace memprof::query {

/// A way to group samples. Sorting, filters, budgets, help and completions all read these.
struct Key {
  /// What a source must measure for the key to be anything but N/A.
  enum class Needs : uint8_t {
    kNothing,
    kAddress,
    kLatency,
    kLevel,
    kDataSource,
    kOperation,
    kPhysicalAddress,
    kInstructionLatency,
    kCallers,
    kSkid,
    kCpu,
  };

  std::string_view name;
  std::string_view heading;
  std::string_view help;
  Needs needs = Needs::kNothing;
  ColumnSet columns;
  naming::Detail detail = naming::Detail::kSegments;
  /// Fills in an id for each sample of the view, which has `columns` and Column::kEvent.
  void (*ids)(profile::View& view, std::span<LabelId> out) = nullptr;
  /// The label of an id that is a plain number.
  std::string (*format)(uint64_t number) = nullptr;
  bool numbers_are_codes = false;  ///< Different ones may have one label.

  std::string label(const profile::Profile& profile, LabelId id) const {
    return is_name(id) ? name_label(profile, id) : format(id);
  }
};

using Keys = std::vector<const Key*>;

std::span<const Key> all_keys();

/// Takes perf's other spellings too. Throws UsageError, with the nearest name.
const Key& key_named(std::string_view name);
/// "dso_daddr,weight". A key that is named twice counts once.
Keys parse_keys(std::string_view list);

ColumnSet columns_of(const Keys& keys);
naming::Detail detail_of(const Keys& keys);

/// For keys that were N/A throughout an event: what would measure them.
std::string_view how_to_measure(Key::Needs needs, const Event& event);

}  // namespace memprof::query
