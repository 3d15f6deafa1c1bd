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
    kPattern,
  };

  /// What its values are, where that bears on comparing them.
  enum class Values : uint8_t {
    kPlain,
    kCodes,      ///< Numbers that stand for words. Several may have one label.
    kTasks,      ///< Ids of processes or threads, which keep only their order in another run.
    kAddresses,  ///< They mean nothing in another run.
    kData,       ///< Variables, allocation sites and mappings.
    kCode,       ///< Functions and source lines.
    kPaths,      ///< Call paths, which a pattern matches if it matches any of their functions.
    kPrograms,   ///< Mappings or threads, which may have the program's name.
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
  Values values = Values::kPlain;

  /// Whether a PMU measures it, where the timer can at best estimate it.
  constexpr bool is_for_hardware() const {
    return needs == Needs::kLatency || needs == Needs::kLevel || needs == Needs::kDataSource ||
           needs == Needs::kPhysicalAddress || needs == Needs::kInstructionLatency ||
           needs == Needs::kSkid;
  }
};

/// A key of an analysis's own, for something finer than a label, such as an offset in a type. Its
/// rows have Identity::number. That is 0 for a number that `is_name` would take for a name.
template <uint64_t (*NumberOf)(profile::View&, size_t)>
constexpr Key number_key(ColumnSet columns, naming::Detail detail) {
  return {.columns = columns,
          .detail = detail,
          .ids =
              [](profile::View& view, std::span<LabelId> out) {
                for (size_t i = 0; i < out.size(); ++i) out[i] = number_id(NumberOf(view, i));
              },
          .format = [](uint64_t number) { return std::to_string(number); }};
}

using Keys = std::vector<const Key*>;

std::span<const Key> all_keys();

/// Takes perf's other spellings too. Throws UsageError, with the nearest name.
const Key& key_named(std::string_view name);
/// "dso_daddr,weight". A key that is named twice counts once.
Keys parse_keys(std::string_view list);

ColumnSet columns_of(const Keys& keys);
naming::Detail detail_of(const Keys& keys);

}  // namespace memprof::query
