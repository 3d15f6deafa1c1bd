// The reading commands, as `cli` puts them together.

#include <array>

#include "formats/memprof/file.h"
#include "formats/perf_data/file.h"
#include "fuzz/targets.h"
#include "render/export/folded.h"
#include "render/export/pprof.h"
#include "render/page/html_report.h"
#include "render/views/annotation.h"
#include "render/views/diff.h"
#include "render/views/layout.h"
#include "render/views/report.h"
#include "render/views/script.h"
#include "render/views/sharing.h"
#include "render/wording/shortfall.h"
#include "render/writers/write.h"

namespace memprof::fuzz {
namespace {

using render::Format;

struct Question {
  std::span<const profile::Profile> profiles;
  Format format = Format::kText;
  query::Keys keys;
  render::TextStyle style;
  bool other_way = false;  ///< Turns on an option of the command's.

  std::string print(const render::Result& result) const { return written(result, format, style); }
};

std::string report_as(const Question& question, const query::Keys& keys,
                      render::ReportShape::Kind shape) {
  const auto report = query::build_report(question.profiles, {keys, {}, question.other_way});
  return question.print(render::report_result(report, {shape}));
}

std::string ask_overview(const Question& question) {
  std::ranges::for_each(query::shortfalls(question.profiles[0].recording()),
                        render::shortfall_warning);
  return report_as(question, query::overview_keys(), render::ReportShape::Kind::kOverview);
}

std::string ask_report(const Question& question) {
  using enum render::ReportShape::Kind;
  return report_as(question, question.keys, question.other_way ? kNested : kFlat);
}

std::string ask_c2c(const Question& question) {
  const render::SharingView view = {
      analysis::find_sharing(question.profiles, {{}, question.other_way ? 128U : 64U}),
      analysis::object_localities(question.profiles, {}),
      analysis::first_touches(question.profiles, {}),
      question.profiles[0].run().machine.nodes.size() > 1};
  return question.print(sharing_result(view));
}

std::string ask_script(const Question& question) {
  std::string out = question.print(render::script_result(
      question.profiles, {}, audience_of(question.format), [] { return true; }));
  if (question.format != Format::kJson) return out;
  for (size_t at = out.find('\n'); at != std::string::npos; at = out.find('\n', at)) out[at] = ',';
  return "[" + out + "0]";
}

std::string ask_layout(const Question& question) {
  const auto uses = analysis::gather_data_uses(question.profiles, {});
  return question.print(
      render::layout_result(analysis::build_layouts(question.profiles, {}, uses, "", SIZE_MAX)));
}

const render::SourceText& any_source(const std::string& /*path*/) {
  static const render::SourceText source = {std::vector<std::string>(40, "code();")};
  return source;
}

std::string ask_annotate(const Question& question) {
  return question.print(
      render::annotation_result(analysis::annotate(question.profiles, {}, "", SIZE_MAX),
                                {any_source, question.style.columns, question.other_way}));
}

std::string ask_diff(const Question& question) {
  analysis::Survey survey;
  survey.add_run(question.profiles[0], {&question.keys, 1});
  const analysis::Comparison result = compare(survey, survey, question.keys);
  return question.print(render::diff_result(result, {}));
}

// These write files, and print nothing.

std::string ask_page(const Question& question) {
  render::report_html(question.profiles, analysis::build_picture(question.profiles, {}),
                      analysis::find_sharing(question.profiles, {}),
                      analysis::Consultation(question.profiles, {}), any_source);
  return "0";
}

std::string ask_export(const Question& question) {
  const auto stacks = analysis::build_stacks(question.profiles, {}, question.keys);
  render::pprof_bytes(stacks);
  if (!stacks.events.empty()) render::write_folded(stacks, 0, expect_printable);
  return "0";
}

std::string ask_convert(const Question& question) {
  const auto write = question.other_way ? formats::write_memprof_file : formats::write_perf_file;
  write(question.profiles[0].recording(), memory_file().get(), "output");
  return "0";
}

}  // namespace

void ask(const profile::Profile& profile, uint64_t question) {
  constexpr std::array kCommands = {ask_overview, ask_report, ask_c2c,  ask_script, ask_layout,
                                    ask_annotate, ask_diff,   ask_page, ask_export, ask_convert};
  static_assert(kCommands.size() * 4 == kQuestions);
  const auto choose = [&](size_t among) {
    return std::exchange(question, question / among) % among;
  };
  const auto command = kCommands[choose(kCommands.size())];
  Question asked = {{&profile, 1}, static_cast<Format>(choose(4))};
  const auto keys = query::all_keys();
  const size_t first = choose(keys.size());
  for (size_t i = 0; i < 4; ++i) asked.keys.push_back(&keys[(first + i) % keys.size()]);
  asked.other_way = choose(2) != 0;
  asked.style.columns = choose(4) * 40;

  const std::string out = command(asked);
  expect_printable(out);
  if (asked.format == Format::kJson) expect_json(out);
}

}  // namespace memprof::fuzz
