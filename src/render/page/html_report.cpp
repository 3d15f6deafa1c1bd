#include "render/page/html_report.h"

#include <cmath>

#include <fmt/format.h>

#include "base/text.h"
#include "render/page/html_advice.h"
#include "render/page/html_page.h"
#include "render/page/html_sharing.h"
#include "render/wording/names.h"
#include "render/wording/notes.h"
#include "render/wording/numbers.h"
#include "render/wording/table_header.h"
#include "render/wording/waiting.h"
#include "render/writers/shorten.h"

namespace memprof::render {
namespace {

/// A letter for each cell: 0 for nothing, and then by the square root of its share of the peak.
Node page_heat(const analysis::HeatMap& map) {
  constexpr std::string_view kShades = "0123456789abcdefghijklmnopqrstuvwxyz";
  const std::vector<analysis::HeatMap::Row> rows = map.rows();
  uint64_t peak = 1;
  for (const auto& row : rows) peak = std::max(peak, std::ranges::max(row.second));
  List drawn;
  for (const auto& [address, costs] : rows) {
    std::string cells;
    for (const uint64_t cost : costs) {
      const double root = std::sqrt(static_cast<double>(cost) / static_cast<double>(peak));
      cells += kShades[static_cast<size_t>(std::ceil(root * (kShades.size() - 1)))];
    }
    drawn.rows.push_back({{{"address", {address, Unit::kAddress}}, {"cells", cells}}});
  }
  return {{{"rowBytes", map.row_bytes()}, {"peak", peak}, {"rows", std::move(drawn)}}};
}

/// Those that cost `least` or more, which bounds the size of the page.
List page_callers(const analysis::CallerTree& tree, uint64_t least) {
  List list;
  for (const analysis::CallerTree& caller : tree.callers) {
    if (caller.totals.cost < least) break;
    list.rows.push_back({{{"name", page_name(call_text(caller.frame))},
                          {"cost", caller.totals.cost},
                          {"callers", page_callers(caller, least)}}});
  }
  return list;
}

List page_objects(const analysis::EventPicture& picture, uint64_t whole_cost) {
  constexpr uint64_t kMostPaths = 300;
  return list_of(picture.objects, [&](const analysis::PictureObject& object) {
    Node node = {{{"name", page_label(object.identity)},
                  {"isData", !object.identity.is_blank()},
                  {"blocks", object.blocks},
                  {"bytes", object.bytes}}};
    if (!object.callers.callers.empty()) {
      node.add("callers", page_callers(object.callers, whole_cost / kMostPaths));
    }
    if (const size_t index = &object - picture.objects.data(); index + 1 < picture.details.size()) {
      node.add("byAddress", page_heat(picture.details[index].by_address))
          .add("byPageOffset", page_heat(picture.details[index].by_page_offset));
    }
    return node;
  });
}

Node page_leaf(const analysis::PictureLeaf& leaf, bool with_lost, PageSources& sources) {
  Node node = {{{"object", leaf.object},
                {"field", page_label(leaf.field)},
                {"line", page_label(leaf.line)},
                {"function", page_label(leaf.function)}}};
  node.add("cost", array_of(leaf.cost)).add("samples", array_of(leaf.samples));
  sources.add_place(node, leaf.line);
  if (with_lost) node.add("lost", array_of(leaf.lost));
  if (leaf.layout) node.add("layout", *leaf.layout);
  if (leaf.member) node.add("member", *leaf.member);
  return node;
}

List page_latencies(const analysis::EventPicture& picture) {
  List all;
  for (size_t object = 0; object < picture.details.size(); ++object) {
    for (const auto& [cell, sums] : picture.details[object].latencies) {
      all.rows.push_back({{{"object", object},
                           {"level", cell.first},
                           {"bucket", cell.second},
                           {"samples", array_of(sums.samples)},
                           {"weights", array_of(sums.weights)}}});
    }
  }
  return all;
}

Node page_field(const analysis::LayoutField& field) {
  const uint64_t end_bit = uint64_t{field.bit_offset} + field.bit_size;
  const uint64_t skipped = field.bit_offset / 8;
  return {{{"name", page_name(field.name.empty() ? field.type : field.name)},
           {"type", shorten(page_name(field.type), 60)},
           {"offset", field.offset + skipped},
           {"size", end_bit != 0 ? (end_bit + 7) / 8 - skipped : field.size},
           {"isOpen", field.is_open}}};
}

Node page_layout(const analysis::Layout& layout) {
  return {{{"name", page_label(layout.type)},
           {"size", layout.size},
           {"fields", list_of(layout.fields, page_field)}}};
}

Node page_event(const query::Report& report, const analysis::EventPicture& picture,
                const analysis::Sharing& sharing, PageSources& sources) {
  const query::Table& table = report.tables[picture.table];
  const Event& event = table.event;
  const bool is_judged = report.ranks_by_waiting(table);
  const auto leaf_node = [&](const auto& leaf) { return page_leaf(leaf, is_judged, sources); };
  Node node = {{{"name", page_name(event.name)},
                {"source", event.source == Source::kOther ? "" : source_name(event.source)},
                {"unit", cost_unit(event)},
                {"latencyUnit", latency_unit_name(event)},
                {"header", page_texts(table_header(report, table))},
                {"showsSharing", analysis::can_show_sharing(event) &&
                                     is_hardware(event.source) == sharing.goes_by_snoops},
                {"objects", page_objects(picture, table.totals.cost)},
                {"leaves", list_of(picture.leaves, leaf_node)},
                {"levels", array_of(picture.levels, page_label)},
                {"latencies", page_latencies(picture)},
                {"layouts", list_of(picture.layouts, page_layout)}}};
  if (is_judged) {
    const analysis::TimeSplit split = analysis::split_time(report, table);
    node.add("waiting",
             Node{{{"share", split.waiting + split.faults},
                   {"faults", array_of(picture.faults)},
                   {"verdict", printable(bottleneck_sentences(table, split, nullptr))}}});
  }
  if (samples_time(event.source) && event.has_addresses) {
    node.add("accessCost", table.coverage.access_cost);
  }
  return node;
}

std::string page_title(std::span<const profile::Profile> profiles) {
  const std::vector<std::string>& command = profiles.front().run().command;
  if (command.empty()) return page_name(base_name(profiles.front().name()));
  return page_name(fmt::format("{} {}", base_name(command.front()),
                               fmt::join(command.begin() + 1, command.end(), " ")));
}

Value page_facts(std::span<const profile::Profile> profiles, uint64_t duration_ns) {
  const Machine& machine = profiles.front().run().machine;
  std::vector<std::string> facts = {counted(profiles.size(), "recording") +
                                    ", each from its start"};
  if (profiles.size() == 1) facts = {page_name(machine.cpu_model), page_name(machine.kernel)};
  if (duration_ns != 0) facts.push_back(format_duration(static_cast<double>(duration_ns)));
  std::erase(facts, "");
  return array_of(facts);
}

}  // namespace

std::string report_html(std::span<const profile::Profile> profiles,
                        const analysis::Picture& picture, const analysis::Sharing& sharing,
                        const analysis::Consultation& consultation, const SourceLookup& source) {
  const query::Report& report = picture.report;
  std::vector<std::string> notes = note_sentences(report);
  if (const size_t left_out = report.tables.size() - picture.events.size(); left_out != 0) {
    notes.push_back(fmt::format("Not shown: {} with the fewest samples, or with none.",
                                counted(left_out, "event")));
  }
  PageSources sources(source);
  const auto event_node = [&](const auto& event) {
    return page_event(report, event, sharing, sources);
  };
  Node data = {{{"kind", "report"},
                {"title", page_title(profiles)},
                {"facts", page_facts(profiles, picture.duration_ns)},
                {"durationNs", picture.duration_ns},
                {"notes", page_texts(notes)},
                {"advising", page_advising(consultation, source)},
                {"sharing", page_sharing(sharing, sources)},
                {"events", list_of(picture.events, event_node)}}};
  data.add("files", sources.files());
  return html_page(data);
}

}  // namespace memprof::render
