#include "memprof/memprof.h"

#include <map>

#include "analysis/waiting/judge.h"
#include "base/error.h"
#include "formats/open.h"
#include "query/keys/scan.h"
#include "query/table/report.h"
#include "render/wording/shortfall.h"

namespace memprof::v1 {
namespace {

/// Users can catch only the public error type.
template <class Work>
auto with_public_errors(const Work& work) {
  try {
    return work();
  } catch (const memprof::Error& error) {
    throw Error(error.what());
  }
}

query::Filter filter_of(const Conditions& where) {
  query::Filter filter;
  for (const std::string& text : where) filter.conditions.push_back(query::parse_condition(text));
  return filter;
}

}  // namespace

struct Sample::Cursor {
  uint64_t operator[](Column column) const { return view.batch()[column][index]; }

  profile::View& view;
  const query::Directory& directory;
  size_t index = 0;
  /// Of the whole batch, for the keys that the visitor has asked for.
  std::map<const query::Key*, std::vector<query::LabelId>> ids;
};

std::string_view Sample::event() const {
  return cursor_.view.event_of(cursor_.index).name;
}

std::string_view Sample::unit() const {
  return cost_unit(cursor_.view.event_of(cursor_.index));
}

uint64_t Sample::cost() const {
  return cursor_.view.costs()[cursor_.index];
}

uint64_t Sample::time_ns() const {
  return cursor_[Column::kTime];
}

uint32_t Sample::pid() const {
  return static_cast<uint32_t>(cursor_[Column::kPid]);
}

uint32_t Sample::tid() const {
  return static_cast<uint32_t>(cursor_[Column::kTid]);
}

uint64_t Sample::ip() const {
  return cursor_[Column::kIp];
}

std::optional<uint64_t> Sample::address() const {
  if ((cursor_[Column::kFlags] & (kHasAddress | kBaseOnly)) != kHasAddress) return {};
  return cursor_[Column::kAddr];
}

std::optional<uint64_t> Sample::latency() const {
  if (cursor_[Column::kLatency] == 0) return {};
  return cursor_[Column::kLatency];
}

std::string Sample::label(std::string_view key) const {
  return with_public_errors([&] {
    const query::Key& known = query::key_named(key);
    const auto [entry, added] = cursor_.ids.try_emplace(&known, cursor_.view.size());
    if (added) known.ids(cursor_.view, entry->second);
    return cursor_.directory.of(cursor_.view.profile(), known, entry->second[cursor_.index])
        .label();
  });
}

struct Recording::State {
  profile::Profile profile;
};

Recording::Recording(const std::string& path, const std::string& symfs)
    : state_(with_public_errors([&] {
        auto state = std::make_shared<State>(
            profile::Profile(formats::open_recording(path), path, naming::Detail::kTypes, symfs));
        analysis::judge_waiting(state->profile);
        return state;
      })) {}

std::string_view Recording::source() const {
  return source_name(state_->profile.run().source());
}

std::vector<std::string> Recording::warnings() const {
  return with_public_errors([&] {
    std::vector<std::string> all = state_->profile.metadata().warnings;
    for (const query::Shortfall& shortfall : query::shortfalls(state_->profile.recording())) {
      all.push_back(render::shortfall_warning(shortfall));
    }
    return all;
  });
}

void Recording::visit(const std::function<void(const Sample&)>& visitor,
                      const Conditions& where) const {
  const query::Directory directory(state_->profile);
  const auto visit_batch = [&](size_t /*worker*/, profile::View& view) {
    for (Sample::Cursor cursor = {view, directory}; cursor.index < view.size(); ++cursor.index) {
      if (view.event_of(cursor.index).role == Event::Role::kCost) visitor(Sample(cursor));
    }
  };
  with_public_errors(
      [&] { query::scan(state_->profile, filter_of(where), ColumnSet::all(), 1, visit_batch); });
}

std::vector<Table> Recording::group_by(std::string_view keys, const Conditions& where) const {
  const query::Report report = with_public_errors([&] {
    return query::build_report({&state_->profile, 1}, {query::parse_keys(keys), filter_of(where)});
  });
  std::vector<Table> tables;
  for (const query::Table& table : report.tables) {
    tables.push_back({table.event.name, std::string(cost_unit(table.event)), table.totals.samples,
                      table.totals.cost});
    for (const query::Row& row : table.rows.all()) {
      tables.back().rows.push_back({labels_of(row.identities), row.totals.samples, row.totals.cost,
                                    report.share(table, row.totals)});
    }
  }
  return tables;
}

std::vector<std::string> key_names() {
  std::vector<std::string> names;
  for (const query::Key& key : query::all_keys()) names.emplace_back(key.name);
  return names;
}

}  // namespace memprof::v1
