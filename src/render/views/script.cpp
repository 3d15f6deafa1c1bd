#include "render/views/script.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "query/keys/scan.h"
#include "render/views/callers.h"
#include "render/wording/names.h"

namespace memprof::render {
namespace {

using profile::View;
using query::LabelId;

/// A column of the listing. Its value is the label under the key of that name, unless it has a
/// function of its own.
struct ScriptColumn {
  std::string_view name;
  bool numeric = false;  ///< It is a number, or else null.
  size_t width = 0;      ///< For people, who are not shown it if this is 0.
  Value (*value)(View& view, size_t i) = nullptr;
  std::string_view key = name;
};

template <Column Which, Unit ShownAs = Unit::kPlain>
Value column_value(View& view, size_t i) {
  return {view.batch()[Which][i], ShownAs};
}

constexpr auto kScriptColumns = std::to_array<ScriptColumn>({
    {"host"},
    {"time_ns", true, 15, column_value<Column::kTime>},
    {"comm", false, 15},
    {"pid", true},
    {"tid", true, 7},
    {"cpu", true, 3},
    {"event", false, 9, [](View& view, size_t i) { return Value(view.event_of(i).name); }},
    {"period", true, 0, column_value<Column::kPeriod>},
    {"cost", true, 9, [](View& view, size_t i) { return Value(view.costs()[i]); }},
    {"unit", false, 0, [](View& view, size_t i) { return Value(cost_unit(view.event_of(i))); }},
    {"op", false, 5},
    {"addr", false, 14},
    {"precision"},
    {"width", true, 0,
     [](View& view, size_t i) {
       const uint64_t width = view.batch()[Column::kWidth][i];
       return width != 0 ? Value(width) : Value();
     }},
    {"latency", true, 7, nullptr, "local_weight"},
    {"mem", false, 7},
    {"snoop"},
    {"tlb"},
    {"locked"},
    {"object", false, 24},
    {"symbol_daddr"},
    {"dso_daddr"},
    {"alloc_site"},
    {"type"},
    {"field"},
    {"ip", false, 14, column_value<Column::kIp, Unit::kAddress>},
    {"sym", false, 1},
    {"dso"},
    {"srcline"},
});

/// Reads one column from the views of one profile.
class ColumnReader {
 public:
  ColumnReader(const ScriptColumn& column, const query::Directory& directory)
      : column_(column),
        directory_(directory),
        key_(column.value == nullptr ? &query::key_named(column.key) : nullptr) {}

  void prepare(View& view) {
    if (key_ == nullptr) return;
    if (labels_.size() > Batch::kMaxSamples) labels_.clear();
    ids_.resize(view.size());
    key_->ids(view, ids_);
  }

  void read(View& view, size_t i, Value& value) {
    if (key_ == nullptr) {
      value = column_.value(view, i);
    } else if (column_.numeric) {
      value = query::is_name(ids_[i]) ? unknown_value() : Value(ids_[i]);
    } else {
      const auto [entry, added] = labels_.try_emplace(ids_[i]);
      if (added) entry.value() = directory_.of(view.profile(), *key_, ids_[i]).label();
      value = entry->second;
    }
  }

 private:
  const ScriptColumn& column_;
  const query::Directory& directory_;
  const query::Key* key_;
  std::vector<LabelId> ids_;
  HashMap<LabelId, Value> labels_;
};

/// Adds the column "path" to rows, and for JSON the same as "frames".
class PathReader {
 public:
  explicit PathReader(const query::Directory& directory) : directory_(directory) {}

  void prepare(View& view) {
    known_.clear();
    numbers_.resize(view.size());
    query::path_number_key().ids(view, numbers_);
  }

  void read(const View& view, size_t i, Value& text, Value& frames) {
    const auto [entry, added] = known_.try_emplace(numbers_[i]);
    if (added) {
      const auto path = frames_of(directory_, view.profile(), view.profile().paths()[numbers_[i]]);
      std::string joined;
      for (const query::CallFrame& frame : path) {
        joined.append(joined.empty() ? "" : query::kCalledFrom).append(call_text(frame));
      }
      entry.value() = {std::move(joined), list_of(path, call_frame_node)};
    }
    std::tie(text, frames) = entry->second;
  }

 private:
  const query::Directory& directory_;
  std::vector<LabelId> numbers_;
  HashMap<LabelId, std::pair<Value, Value>> known_;
};

bool is_listed(const ScriptColumn& column, Audience audience, bool with_paths) {
  // A path starts with the function.
  return audience == Audience::kPrograms ||
         (column.width != 0 && !(with_paths && column.name == "sym"));
}

void list_samples(const profile::Profile& profile, const query::Directory& directory,
                  const query::Filter& filter, Audience audience, bool with_paths,
                  const std::function<bool()>& wanted, const RowPrinter& print, const Emit& emit) {
  std::vector<ColumnReader> readers;
  Node row;
  for (const ScriptColumn& column : kScriptColumns) {
    if (!is_listed(column, audience, with_paths)) continue;
    readers.emplace_back(column, directory);
    row.add(column.name, {});
  }
  PathReader paths(directory);
  if (with_paths) row.add("path", {}).add("frames", {}, Audience::kPrograms);
  // Chunks overlap in time, so a line waits until no later chunk can have an earlier sample.
  using TimedLine = std::pair<uint64_t, std::string>;
  std::vector<TimedLine> held;
  std::string line;
  query::scan_in_time_order(
      profile, filter, ColumnSet::all(), [&](View& view, uint64_t settled_ns) {
        for (ColumnReader& reader : readers) reader.prepare(view);
        if (with_paths) paths.prepare(view);
        const auto earlier = std::ssize(held);
        for (size_t i = 0; i < view.size(); ++i) {
          if (view.event_of(i).role != Event::Role::kCost) continue;
          for (size_t c = 0; c < readers.size(); ++c)
            readers[c].read(view, i, row.entries[c].value);
          if (with_paths)
            paths.read(view, i, row.entries[readers.size()].value, row.entries.back().value);
          line.clear();
          print(row, line);
          held.emplace_back(view.batch()[Column::kTime][i], line);
        }
        std::ranges::stable_sort(held.begin() + earlier, held.end(), {}, &TimedLine::first);
        std::ranges::inplace_merge(held, held.begin() + earlier, {}, &TimedLine::first);
        const auto unsettled = std::ranges::upper_bound(held, settled_ns, {}, &TimedLine::first);
        std::for_each(held.begin(), unsettled, [&](const TimedLine& one) { emit(one.second); });
        held.erase(held.begin(), unsettled);
        return wanted();
      });
}

}  // namespace

naming::Detail script_detail(Audience audience) {
  return audience == Audience::kPrograms ? naming::Detail::kTypes : naming::Detail::kSymbols;
}

Result script_result(std::span<const profile::Profile> profiles, const query::Filter& filter,
                     Audience audience, const std::function<bool()>& wanted) {
  using enum List::Column::Kind;
  for (const profile::Profile& profile : profiles) filter.check(profile);
  const bool with_paths = query::has_call_paths(profiles);
  List samples = {.is_listing = true};
  for (const ScriptColumn& column : kScriptColumns) {
    if (!is_listed(column, audience, with_paths)) continue;
    samples.columns.push_back({.path = column.name,
                               .heading = std::string(column.name),
                               .kind = column.numeric ? kNumber : kName,
                               .width = column.width});
  }
  if (with_paths) samples.columns.push_back({.path = "path", .heading = "path", .width = 1});
  samples.more = [=](const RowPrinter& print, const Emit& emit) {
    const query::Directory directory(profiles);
    for (const profile::Profile& profile : profiles) {
      list_samples(profile, directory, filter, audience, with_paths, wanted, print, emit);
    }
  };
  return {.root = {{{"samples", std::move(samples)}}}};
}

}  // namespace memprof::render
