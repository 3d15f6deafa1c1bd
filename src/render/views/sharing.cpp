#include "render/views/sharing.h"

#include <algorithm>
#include <array>
#include <map>

#include <fmt/format.h>

#include "base/share.h"
#include "base/text.h"
#include "render/views/report.h"
#include "render/wording/names.h"
#include "render/wording/numbers.h"
#include "render/wording/sharing.h"

namespace memprof::render {
namespace {

using analysis::ContendedLine;

constexpr size_t kSharingColumns = 100;
constexpr size_t kMostUseRows = 12;

/// The uses of the same bytes in the same way, by any threads and from any code.
struct SharedBytes {
  analysis::LineUse use;  ///< The one seen most often, with the counts of all.
  std::vector<uint32_t> tids;
  std::vector<query::Identity> source_lines;  ///< Most seen first.
};

std::vector<SharedBytes> group_uses(const ContendedLine& line) {
  // First each thread's uses of the same bytes, then the threads that all write them or all do not.
  std::map<std::pair<uint32_t, uint32_t>, bool> writes;
  for (const analysis::LineUse& use : line.uses) writes[{use.offset, use.tid}] |= use.writes();
  std::vector<analysis::LineUse> uses = line.uses;
  std::ranges::stable_sort(uses, std::greater(), &analysis::LineUse::seen);
  std::map<std::pair<uint32_t, bool>, SharedBytes> groups;
  for (const analysis::LineUse& use : uses) {
    const auto [entry, added] =
        groups.try_emplace({use.offset, !writes[{use.offset, use.tid}]}, SharedBytes{use});
    SharedBytes& group = entry->second;
    if (!added) {
      group.use.loads += use.loads;
      group.use.stores += use.stores;
      group.use.seen += use.seen;
      group.use.cost += use.cost;
      group.use.locked = group.use.locked || use.locked;
    }
    const auto place = std::ranges::lower_bound(group.tids, use.tid);
    if (place == group.tids.end() || *place != use.tid) group.tids.insert(place, use.tid);
    if (std::ranges::count(group.source_lines, use.source_line) == 0)
      group.source_lines.push_back(use.source_line);
  }
  std::vector<SharedBytes> ordered;
  ordered.reserve(groups.size());
  for (auto& [key, group] : groups) ordered.push_back(std::move(group));
  return ordered;
}

std::string describe_code(const SharedBytes& group) {
  constexpr size_t kRoomForCode = 40;
  const analysis::LineUse& use = group.use;
  const bool brief = use.source_line.label().size() + use.function.label().size() > kRoomForCode;
  std::string code = brief ? use.source_line.label() : code_text(use.source_line, use.function);
  if (group.source_lines.size() > 1) code += fmt::format(" (+{})", group.source_lines.size() - 1);
  return code;
}

Node access_row(const SharedBytes& group) {
  const auto& [use, tids, source_lines] = group;
  Node row = {
      {{"offset", use.offset},
       {"width", use.width},
       {"object", use.object.label()},
       {"field", (use.field.empty() ? query::Identity(query::Word::kUnknown) : use.field).label()},
       {"tids", array_of(tids)},
       {"loads", {use.loads, Unit::kCount}},
       {"stores", {use.stores, Unit::kCount}},
       {"locked", use.locked},
       {"sym", use.function.label()},
       {"srclines", array_of(source_lines, &query::Identity::label)}}};
  row.show("bytes", use.width > 1 ? fmt::format("{}-{}", use.offset, use.offset + use.width - 1)
                                  : std::to_string(use.offset))
      .show("data",
            (use.has_member() ? use.field : use.object).label() + (use.locked ? " (atomic)" : ""))
      .show("threads", tids.size() > 2 ? counted(tids.size(), "thread") : array_of(tids))
      .show("code", describe_code(group))
      .show("locked_word", text_for_people(use.locked))
      .show("srcline", use.source_line.label());
  return row;
}

/// People are shown the uses that were seen most often.
List access_list(const ContendedLine& line) {
  using enum List::Column::Kind;
  const std::vector<SharedBytes> groups = group_uses(line);
  List list = list_of(groups, access_row);
  list.columns = {{"bytes", "Bytes", kNumber},     {"data", "Data"},
                  {"threads", "Threads", kNumber}, {"loads", "Loads", kNumber},
                  {"stores", "Stores", kNumber},   {"code", "Code"}};
  if (groups.size() <= kMostUseRows) return list;
  std::multimap<uint64_t, Node*, std::greater<>> by_seen;
  for (size_t i = 0; i < groups.size(); ++i) by_seen.emplace(groups[i].use.seen, &list.rows[i]);
  std::for_each(std::next(by_seen.begin(), kMostUseRows), by_seen.end(),
                [](const auto& entry) { entry.second->audience = Audience::kPrograms; });
  const std::string more = fmt::format("({} more)", groups.size() - kMostUseRows);
  list.rows.push_back({{{"data", more}}, Audience::kPeople, Ink::kFaint});
  return list;
}

Value hitm_value(const analysis::Sharing& sharing, const analysis::HitmCounts& counts) {
  return sharing.hitm ? Node{{{"local", counts.local}, {"remote", counts.remote}}} : Value();
}

std::string describe_line(const analysis::Sharing& sharing, const ContendedLine& line) {
  const std::string evidence =
      sharing.hitm ? fmt::format("{} local and {} remote HITM, {} from a peer",
                                 format_count(line.hitm.local), format_count(line.hitm.remote),
                                 format_count(line.hitm.peer))
                   : counted(line.watchpoint_hits, "watchpoint hit");
  return fmt::format("Line {}: {}{}, {}, {}.", format_address(line.address),
                     format_cost(static_cast<double>(line.cost), sharing.unit),
                     sharing.goes_by_snoops ? " cycles" : "", counted(line.samples, "sample"),
                     evidence);
}

Node contended_line_node(const analysis::Sharing& sharing, const ContendedLine& line) {
  constexpr std::array<std::string_view, 4> kVerdicts = {"False sharing", "True sharing",
                                                         "False and true sharing", "Unclear"};
  const std::string remedy = remedy_sentences(line, sharing.line_bytes);
  Node node = {{{"address", {line.address, Unit::kAddress}},
                {"object", line.object.label()},
                {"share", line.share},
                {"verdict", verdict_name(line.verdict)},
                {"remedy", remedy},
                {"cost", line.cost},
                {"samples", line.samples},
                {"watchpoint_hits", line.watchpoint_hits},
                {"hitm", hitm_value(sharing, line.hitm)},
                {"peer", sharing.hitm ? line.hitm.peer : Value()}}};
  node.say(Headline{fmt::format("{}. {} in {}: {} of the {}", &line - sharing.lines.data() + 1,
                                kVerdicts.at(static_cast<size_t>(line.verdict)),
                                line.object.label(), format_percent(line.share),
                                sharing.goes_by_snoops ? "cost of loads" : "CPU time"),
                    has_false_sharing(line.verdict) ? Ink::kRed : Ink::kBold})
      .add("accesses", access_list(line))
      .say(Paragraph{{describe_line(sharing, line)}})
      .say(Paragraph{{"Remedy: " + remedy}});
  return node;
}

void add_localities(Node& root, const SharingView& view) {
  using enum List::Column::Kind;
  List list = list_of(first_of(view.localities, view.top), [](const auto& locality) {
    const auto& [object, local, remote] = locality;
    Node row = {{{"object", object.label()},
                 {"local", {local, Unit::kQuantity}},
                 {"remote", {remote, Unit::kQuantity}}}};
    return row.show("share", {share_of(remote, local + remote), Unit::kShare});
  });
  if (!list.rows.empty() && (view.several_nodes || view.localities.front().remote_cost != 0)) {
    root.say(Headline{"Loads by NUMA node"});
    list.columns = {{"share", "Remote", kNumber},
                    {"remote", "Remote cycles", kNumber},
                    {"local", "Local cycles", kNumber},
                    {"object", "Object"}};
  }
  root.add("numa",
           is_hardware(view.sharing.source) || !list.rows.empty() ? std::move(list) : Value());
}

void add_first_touches(Node& root, const query::Report& report, size_t top) {
  List touches;
  for (const query::Table& table : report.tables) {
    for (const query::Row& row : table.rows.first(top)) {
      touches.rows.push_back(
          labels_node(report.query.keys, row.identities).add("faults", row.totals.cost));
    }
  }
  root.add("first_touch", std::move(touches))
      .say(Headline{"First touches, which decide each page's NUMA node"})
      .show("first_touch_report", report_result(report, {.limits = {top}}).root);
}

}  // namespace

Result sharing_result(const SharingView& view) {
  constexpr std::array<std::string_view, 5> kConclusions = {
      "contended", "no-contention", "single-thread", "too-few-samples", "cannot-tell"};
  const analysis::Sharing& sharing = view.sharing;
  std::string summary = summary_sentences(sharing);
  Result result = versioned_result();
  Node& root = result.root;
  root.add("source", source_name(sharing.source))
      .add("conclusion", kConclusions.at(static_cast<size_t>(sharing.conclusion)))
      .add("summary", summary)
      .add("line_size", sharing.line_bytes)
      .add("samples", sharing.samples)
      .add("unit", sharing.unit)
      .add("cost", sharing.total_cost)
      .add("hitm", hitm_value(sharing, sharing.hitm.value_or(analysis::HitmCounts{})));
  if (sharing.hitm) {
    summary += fmt::format(" HITM loads: {} local, {} remote.", format_count(sharing.hitm->local),
                           format_count(sharing.hitm->remote));
  }
  root.say(Paragraph{{summary}});
  root.add("lines", list_of(first_of(sharing.lines, view.top), [&](const ContendedLine& line) {
             return contended_line_node(sharing, line);
           }));
  if (view.top < sharing.lines.size()) {
    root.say(Paragraph{{fmt::format("{} not shown; --top 0 shows all.",
                                    counted(sharing.lines.size() - view.top, "cheaper line"))}});
  }
  add_localities(root, view);
  if (view.first_touches) {
    add_first_touches(root, *view.first_touches, view.top);
  } else {
    root.add("first_touch", {});
  }

  result.sheet = {{"lines", "accesses"},
                  {Sheet::Column("lines.address", "line"), "lines.verdict", "lines.share", "offset",
                   "width", "object", "field", "tids", "loads", "stores",
                   Sheet::Column("locked_word", "locked"), "sym", "srcline"}};
  result.default_columns = result.most_columns = kSharingColumns;
  return result;
}

}  // namespace memprof::render
