#include "render/page/html_report.h"

#include <cmath>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "render/page/html_page.h"
#include "render/page/html_sharing.h"
#include "render/views/report_header.h"
#include "render/writers/grid.h"
#include "render/writers/shorten.h"

namespace memprof::render {
namespace {

using nlohmann::json;

/// A letter for each cell: 0 for nothing, and then by the square root of its share of the peak.
json page_heat(const analysis::HeatMap& map) {
  constexpr std::string_view kShades = "0123456789abcdefghijklmnopqrstuvwxyz";
  const std::vector<analysis::HeatMap::Row> rows = map.rows();
  uint64_t peak = 1;
  for (const auto& row : rows) peak = std::max(peak, std::ranges::max(row.second));
  json drawn = json::array();
  for (const auto& [address, costs] : rows) {
    std::string cells;
    for (const uint64_t cost : costs) {
      const double root = std::sqrt(static_cast<double>(cost) / static_cast<double>(peak));
      cells += kShades[static_cast<size_t>(std::ceil(root * (kShades.size() - 1)))];
    }
    drawn.push_back({{"address", format_address(address)}, {"cells", cells}});
  }
  return {{"rowBytes", map.row_bytes()}, {"peak", peak}, {"rows", drawn}};
}

json page_objects(const analysis::EventPicture& picture) {
  json objects = json::array();
  for (const analysis::PictureObject& object : picture.objects) {
    const size_t index = objects.size();
    json& entry = objects.emplace_back(json{{"name", page_name(object.name)},
                                            {"isData", object.is_data},
                                            {"blocks", object.blocks},
                                            {"bytes", object.bytes}});
    if (index + 1 >= picture.details.size()) continue;
    entry["byAddress"] = page_heat(picture.details[index].by_address);
    entry["byPageOffset"] = page_heat(picture.details[index].by_page_offset);
  }
  return objects;
}

json page_leaves(const analysis::EventPicture& picture) {
  json leaves = json::array();
  for (const analysis::PictureLeaf& leaf : picture.leaves) {
    json& entry = leaves.emplace_back(json{{"object", leaf.object},
                                           {"field", page_name(leaf.field)},
                                           {"line", page_name(leaf.line)},
                                           {"function", page_name(leaf.function)},
                                           {"cost", leaf.cost},
                                           {"samples", leaf.samples}});
    if (leaf.layout) entry["layout"] = *leaf.layout;
    if (leaf.member) entry["member"] = *leaf.member;
  }
  return leaves;
}

json page_latencies(const analysis::EventPicture& picture) {
  json all = json::array();
  for (size_t object = 0; object < picture.details.size(); ++object) {
    for (const auto& [cell, samples] : picture.details[object].latencies) {
      all.push_back({{"object", object},
                     {"level", cell.first},
                     {"bucket", cell.second},
                     {"samples", samples}});
    }
  }
  return all;
}

json page_layout(const analysis::Layout& layout) {
  const auto name_of = [](const analysis::LayoutField& field) {
    return page_name(field.name.empty() ? field.type : field.name);
  };
  json entry = {{"name", page_name(layout.name)},
                {"size", layout.size},
                {"hotLines", layout.hot_lines},
                {"fields", json::array()}};
  for (const analysis::LayoutField& field : layout.fields) {
    const uint64_t end_bit = uint64_t{field.bit_offset} + field.bit_size;
    const uint64_t skipped = field.bit_offset / 8;
    entry["fields"].push_back({{"name", name_of(field)},
                               {"type", shorten(page_name(field.type), 60)},
                               {"offset", field.offset + skipped},
                               {"size", end_bit != 0 ? (end_bit + 7) / 8 - skipped : field.size}});
  }
  if (layout.better) {
    entry["better"] = {{"size", layout.better->size}, {"hotLines", layout.better->hot_lines}};
  }
  return entry;
}

json page_event(const query::Report& report, const analysis::EventPicture& picture) {
  const query::Table& table = report.tables[picture.table];
  const Event& event = table.event;
  json entry = {{"name", page_name(event.name)},
                {"source", event.source == Source::kOther ? "" : source_name(event.source)},
                {"unit", cost_unit(event)},
                {"latencyUnit", latency_unit_name(event)},
                {"header", page_texts(table_header(report, table))},
                {"objects", page_objects(picture)},
                {"leaves", page_leaves(picture)},
                {"levels", picture.levels},
                {"latencies", page_latencies(picture)},
                {"layouts", json::array()}};
  if (samples_time(event.source) && event.has_addresses) {
    entry["accessCost"] = table.coverage.access_cost;
  }
  for (const analysis::Layout& layout : picture.layouts) {
    entry["layouts"].push_back(page_layout(layout));
  }
  return entry;
}

std::string page_title(std::span<const profile::Profile> profiles) {
  const std::vector<std::string>& command = profiles.front().run().command;
  if (command.empty()) return page_name(base_name(profiles.front().name()));
  return page_name(fmt::format("{} {}", base_name(command.front()),
                               fmt::join(command.begin() + 1, command.end(), " ")));
}

json page_facts(std::span<const profile::Profile> profiles, uint64_t duration_ns) {
  const Machine& machine = profiles.front().run().machine;
  std::vector<std::string> facts = {counted(profiles.size(), "recording") +
                                    ", each from its start"};
  if (profiles.size() == 1) facts = {page_name(machine.cpu_model), page_name(machine.kernel)};
  if (duration_ns != 0) facts.push_back(format_duration(static_cast<double>(duration_ns)));
  std::erase(facts, "");
  return facts;
}

}  // namespace

std::string report_html(std::span<const profile::Profile> profiles,
                        const analysis::Picture& picture, const analysis::Sharing& sharing) {
  const query::Report& report = picture.report;
  json data = {{"kind", "report"},
               {"title", page_title(profiles)},
               {"facts", page_facts(profiles, picture.duration_ns)},
               {"durationNs", picture.duration_ns},
               {"notes", page_texts(report.notes)},
               {"sharing", page_sharing(sharing)},
               {"events", json::array()}};
  for (const analysis::EventPicture& event : picture.events) {
    data["events"].push_back(page_event(report, event));
  }
  if (const size_t left_out = report.tables.size() - picture.events.size(); left_out != 0) {
    data["notes"].push_back(fmt::format("Not shown: {} with the fewest samples, or with none.",
                                        counted(left_out, "event")));
  }
  return html_page(data);
}

}  // namespace memprof::render
