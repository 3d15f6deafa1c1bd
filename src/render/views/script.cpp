#include "render/views/script.h"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "base/text.h"
#include "query/keys/scan.h"
#include "render/writers/escape.h"

namespace memprof::render {
namespace {

using profile::View;
using query::LabelId;

/// A field of a line: the label of the key of that name, unless it has a function of its own.
struct ScriptField {
  std::string_view name;
  bool numeric = false;  ///< It is a number, or else null.
  int text_width = 0;    ///< In text and Markdown, which leave it out if this is 0.
  std::string (*value)(View& view, size_t i) = nullptr;
  std::string_view key = name;
};

template <Column Which>
std::string column_number(View& view, size_t i) {
  return std::to_string(view.batch()[Which][i]);
}

constexpr auto kScriptFields = std::to_array<ScriptField>({
    {"host"},
    {"time_ns", true, 15, column_number<Column::kTime>},
    {"comm", false, 15},
    {"pid", true},
    {"tid", true, 7},
    {"cpu", true, 3},
    {"event", false, 9, [](View& view, size_t i) { return view.event_of(i).name; }},
    {"period", true, 0, column_number<Column::kPeriod>},
    {"cost", true, 9, [](View& view, size_t i) { return std::to_string(view.costs()[i]); }},
    {"unit", false, 0,
     [](View& view, size_t i) { return std::string(cost_unit(view.event_of(i))); }},
    {"op", false, 5},
    {"addr", false, 14},
    {"precision"},
    {"width", true, 0,
     [](View& view, size_t i) {
       const uint64_t width = view.batch()[Column::kWidth][i];
       return width != 0 ? std::to_string(width) : std::string();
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
    {"ip", false, 14,
     [](View& view, size_t i) { return format_address(view.batch()[Column::kIp][i]); }},
    {"sym", false, 1},
    {"dso"},
    {"srcline"},
});

/// One field in one format.
class FieldWriter {
 public:
  FieldWriter(const ScriptField& field, Format format)
      : field_(field),
        format_(format),
        key_(field.value == nullptr ? &query::key_named(field.key) : nullptr) {}

  void prepare(View& view) {
    if (key_ == nullptr) return;
    if (cells_.size() > Batch::kMaxSamples) cells_.clear();
    ids_.resize(view.size());
    key_->ids(view, ids_);
  }

  void append(View& view, size_t i, std::string& line) {
    if (key_ == nullptr) {
      line += cell(field_.value(view, i));
      return;
    }
    const auto [entry, added] = cells_.try_emplace(ids_[i]);
    if (added) entry.value() = cell(key_->label(view.profile(), ids_[i]));
    line += entry->second;
  }

  std::string heading() const {
    return format_ == Format::kText ? cell(std::string(field_.name)) : std::string(field_.name);
  }

 private:
  std::string cell(const std::string& label) const {
    const bool number = field_.numeric && parse_unsigned(label).has_value();
    switch (format_) {
      case Format::kJson:
        return fmt::format("\"{}\": {}", field_.name,
                           !field_.numeric ? json_string(label)
                           : number        ? label
                                           : "null");
      case Format::kCsv:
        return !field_.numeric ? csv_cell(label) : number ? label : "";
      case Format::kMarkdown:
        return field_.numeric ? label : markdown_code(label);
      default:
        return field_.numeric ? fmt::format("{:>{}}", label, field_.text_width)
                              : fmt::format("{:<{}}", printable(label), field_.text_width);
    }
  }

  const ScriptField& field_;
  Format format_;
  const query::Key* key_;
  std::vector<LabelId> ids_;
  HashMap<LabelId, std::string> cells_;
};

bool is_for_programs(Format format) {
  return format == Format::kJson || format == Format::kCsv;
}

class LineWriter {
 public:
  explicit LineWriter(Format format) : format_(format) {
    for (const ScriptField& field : kScriptFields) {
      if (is_for_programs(format) || field.text_width != 0) fields_.emplace_back(field, format);
    }
  }

  std::string heading() {
    if (format_ == Format::kJson) return {};
    std::string text = join([](FieldWriter& field, std::string& line) { line += field.heading(); });
    if (format_ != Format::kMarkdown) return text;
    return text + join([](FieldWriter& /*field*/, std::string& line) { line += "---"; });
  }

  void prepare(View& view) {
    for (FieldWriter& field : fields_) field.prepare(view);
  }

  std::string line(View& view, size_t i) {
    return join([&](FieldWriter& field, std::string& line) { field.append(view, i, line); });
  }

 private:
  template <class Append>
  std::string join(const Append& append) {
    // By Format: what opens a line, parts its fields, and ends it.
    constexpr auto kMarks = std::to_array<std::array<std::string_view, 3>>(
        {{"", " ", "\n"}, {"{", ", ", "}\n"}, {"", ",", "\n"}, {"| ", " | ", " |\n"}});
    const auto& [open, between, close] = kMarks.at(static_cast<size_t>(format_));
    std::string line;
    for (FieldWriter& field : fields_) {
      line += &field == &fields_.front() ? open : between;
      append(field, line);
    }
    return line.append(close);
  }

  Format format_;
  std::vector<FieldWriter> fields_;
};

}  // namespace

naming::Detail script_detail(Format format) {
  return is_for_programs(format) ? naming::Detail::kTypes : naming::Detail::kSymbols;
}

void write_script(std::span<const profile::Profile> profiles, const query::Filter& filter,
                  Format format, const Sink& out, const std::function<bool()>& wanted) {
  using TimedLine = std::pair<uint64_t, std::string>;
  for (const profile::Profile& profile : profiles) filter.check(profile);
  out(LineWriter(format).heading());
  for (const profile::Profile& profile : profiles) {
    LineWriter writer(format);
    std::vector<TimedLine> held;
    query::scan_in_time_order(
        profile, filter, ColumnSet::all(), [&](View& view, uint64_t settled_ns) {
          writer.prepare(view);
          const auto earlier = std::ssize(held);
          for (size_t i = 0; i < view.size(); ++i) {
            if (view.event_of(i).role != Event::Role::kCost) continue;
            held.emplace_back(view.batch()[Column::kTime][i], writer.line(view, i));
          }
          std::ranges::stable_sort(held.begin() + earlier, held.end(), {}, &TimedLine::first);
          std::ranges::inplace_merge(held, held.begin() + earlier, {}, &TimedLine::first);
          const auto unsettled = std::ranges::upper_bound(held, settled_ns, {}, &TimedLine::first);
          std::for_each(held.begin(), unsettled, [&](const TimedLine& line) { out(line.second); });
          held.erase(held.begin(), unsettled);
          return wanted();
        });
  }
}

}  // namespace memprof::render
