#include "render/wording/snippets.h"

#include <algorithm>
#include <optional>

#include <fmt/format.h>

#include "model/remedies.h"
#include "naming/user_code.h"
#include "render/wording/dialects.h"
#include "render/wording/source_edits.h"

namespace memprof::render {
namespace {

using analysis::Advice;
using analysis::AdviceKind;
using analysis::LayoutField;
using Lines = std::vector<std::string>;

/// "Order" for "shop::Order", and "cells" for "grid.cells".
std::string last_part(std::string_view name) {
  const size_t mark = name.substr(0, name.find('<')).find_last_of(":.%>");
  return std::string(mark == std::string_view::npos ? name : name.substr(mark + 1));
}

class SnippetWriter {
 public:
  SnippetWriter(const Advice& advice, const SourceLookup& source)
      : advice_(advice),
        source_(source),
        file_(advice.line.parts().origin.file),
        language_(naming::language_of(advice.storage.site.file.empty() ? file_
                                                                       : advice.storage.site.file)),
        dialect_(dialect_of(language_)) {}

  Lines write() const {
    const analysis::Storage& storage = advice_.storage;
    const bool has_source = !file_.empty() || !storage.site.file.empty();
    if (!has_source) return {};
    if (const auto* relayout = std::get_if<analysis::Relayout>(&advice_.evidence))
      return new_layout(*relayout);
    switch (advice_.kind) {
      case AdviceKind::kPad:
        return padding();
      case AdviceKind::kPool: {
        const bool is_container =
            language_ == naming::Language::kCpp && naming::is_standard_name(storage.type);
        return filled(is_container ? kContainerPool : dialect_.pool,
                      (storage.most_bytes + 7) / 8 * 8);
      }
      case AdviceKind::kReuse:
        return storage.most_bytes >= kLeastKeptBytes ? filled(dialect_.reuse, storage.most_bytes)
                                                     : Lines();
      case AdviceKind::kHugePages:
        return storage.most_bytes >= kHugePageBytes
                   ? filled(dialect_.huge_pages, storage.most_bytes)
                   : Lines();
      case AdviceKind::kWalkOrder:
        return walk(std::get<analysis::Strides>(advice_.evidence));
      case AdviceKind::kPrefetch:
        return prefetch(std::get<analysis::LateMisses>(advice_.evidence));
      default:
        return {};
    }
  }

 private:
  std::string variable() const {
    const query::Parts::Kind kind = advice_.variable.kind();
    const std::string& name = advice_.variable.parts().name;
    // The elements of an array of pointers have no name of their own.
    const bool is_in_code = kind == query::Parts::Kind::kSymbol ||
                            (kind == query::Parts::Kind::kVariable && !name.ends_with(']'));
    return is_in_code ? last_part(name) : "data";
  }

  Lines filled(std::string_view pattern, uint64_t bytes, const std::string& element = {}) const {
    const std::string& type = advice_.storage.type;
    const std::string text = fmt::format(fmt::runtime(pattern), fmt::arg("name", variable()),
                                         fmt::arg("type", type.empty() ? "T" : type),
                                         fmt::arg("bytes", bytes), fmt::arg("element", element));
    Lines lines;
    for (size_t start = 0; start < text.size(); start += lines.back().size() + 1) {
      lines.push_back(text.substr(start, text.find('\n', start) - start));
    }
    return lines;
  }

  std::string declaration(const LayoutField& field, const std::string& owner) const {
    const size_t bounds = field.type.ends_with(']')
                              ? field.type.find('[', field.type.find_last_not_of("[]0123456789"))
                              : field.type.size();
    std::string type = field.type.substr(0, bounds);
    if (language_ == naming::Language::kC && type == owner + "*") type = "struct " + type;
    const std::string bits = field.bit_size != 0 ? fmt::format(" : {}", field.bit_size) : "";
    return fmt::format(
        fmt::runtime(dialect_.member), fmt::arg("type", type), fmt::arg("name", field.name),
        fmt::arg("bounds", field.type.substr(std::min(bounds, field.type.size())) + bits));
  }

  /// `aligned` is the member that is to start a line.
  void append_struct(Lines& lines, const std::string& name, std::span<const LayoutField> fields,
                     std::string_view remark,
                     std::optional<std::pair<size_t, uint32_t>> aligned = {}) const {
    const std::string start =
        fmt::format(fmt::runtime(dialect_.struct_start), fmt::arg("type", name));
    if (const size_t second = start.find('\n'); second != std::string::npos)
      lines.push_back(start.substr(0, second));
    lines.push_back(start.substr(start.find('\n') + 1) +
                    (remark.empty() ? "" : fmt::format("  {} {}", dialect_.comment, remark)));
    for (const LayoutField& field : fields) {
      if (field.is_base || field.name == "_vptr") continue;
      const bool starts_line = aligned && aligned->first == field.member;
      lines.push_back(
          "  " + (starts_line ? filled(dialect_.aligned_member, aligned->second).front() : "") +
          declaration(field, name));
    }
    lines.push_back(fmt::format(fmt::runtime(dialect_.struct_end)));
  }

  Lines new_layout(const analysis::Relayout& relayout) const {
    const analysis::Layout& layout = relayout.layout;
    const analysis::Reordering& order = relayout.order;
    const std::string name = last_part(layout.type.parts().name);
    Lines lines;
    append_struct(lines, name, order.fields, fmt::format("{} bytes", order.size));
    if (advice_.kind != AdviceKind::kSplit) return lines;
    std::vector<LayoutField> cold = layout.fields;
    std::erase_if(cold, [&](const LayoutField& field) {
      return std::ranges::count(order.fields, field.member, &LayoutField::member) != 0;
    });
    append_struct(lines, name + "Rest", cold, "In a second array, under the same index.");
    return lines;
  }

  Lines padding() const {
    const auto* contention = std::get_if<analysis::Contention>(&advice_.evidence);
    const uint32_t line_bytes =
        contention != nullptr ? contention->line_bytes : Machine().line_bytes();
    const bool is_of_blocks =
        contention == nullptr || contention->remedy.kind == analysis::Remedy::Kind::kPadBlocks;
    // C's malloc does not heed a struct's alignment.
    if (contention == nullptr || !contention->layout || dialect_.aligned_member.empty() ||
        (is_of_blocks && language_ == naming::Language::kC)) {
      return is_of_blocks || language_ == naming::Language::kRust
                 ? filled(dialect_.padded_block, line_bytes)
                 : Lines();
    }
    Lines lines;
    append_struct(lines, last_part(contention->layout->type.parts().name),
                  contention->layout->fields, "", {{contention->aligned_member, line_bytes}});
    return lines;
  }

  uint32_t access_line() const {
    return static_cast<uint32_t>(advice_.line.parts().number.value_or(0));
  }

  /// A file that has changed would be misquoted.
  const SourceText& text() const {
    return file_.empty() || source_(file_).is_newer ? no_source(file_) : source_(file_);
  }

  Lines walk(const analysis::Strides& strides) const {
    if (!strides.outer_loop || strides.outer_loop->file != file_) return {};
    return swapped_loops(text(), strides.outer_loop->line, strides.inner_loop->line, access_line());
  }

  Lines prefetch(const analysis::LateMisses& misses) const {
    const uint32_t loop_line = misses.loop && misses.loop->file == file_ ? misses.loop->line : 0;
    const std::optional<std::string> element =
        later_element(text(), variable(), loop_line, access_line(), misses.distance);
    return filled(
        dialect_.prefetch, 0,
        element.value_or(fmt::format("{}[index_{}_turns_ahead]", variable(), misses.distance)));
  }

  const Advice& advice_;
  const SourceLookup& source_;
  std::string file_;  ///< Of the access.
  naming::Language language_;
  const Dialect& dialect_;
};

}  // namespace

std::vector<std::string> advice_snippet(const Advice& advice, const SourceLookup& source) {
  return SnippetWriter(advice, source).write();
}

}  // namespace memprof::render
