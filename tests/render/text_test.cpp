#include "base/text.h"

#include <gmock/gmock.h>

#include "base/utf8.h"
#include "render/views/layout.h"
#include "render/views/report.h"
#include "render/writers/shorten.h"
#include "render/writers/write.h"
#include "support/made_recording.h"

namespace memprof::render {
namespace {

query::Report report_on_files(const std::vector<std::string>& paths) {
  test::MadeRecording made;
  for (uint64_t i = 1; i <= paths.size(); ++i) {
    made.map(1, i << 16, (i + 1) << 16, paths[i - 1]);
    made.samples.push_back(
        {.pid = 1, .flags = kHasAddress, .addr = i << 16, .period = 4'000'000UL >> i});
  }
  const profile::Profile profile = made.profile();
  return query::build_report({&profile, 1}, {query::parse_keys("dso_daddr,pid")});
}

TEST(ReportText, ShowsTheTopRowsAndSumsTheRest) {
  EXPECT_EQ(
      written(report_result(report_on_files({"/a", "/b", "/c"}), {.limits = {1}}), Format::kText),
      "cpu-clock (timer): 3 samples, 3.50 ms of CPU time, none lost.\n"
      "Addresses: 100.0% exact, 0.0% inferred, 0.0% none. At memory accesses: 100.0% of the time.\n"
      "\n"
      "Share             Cost  Samples  Data Object  Pid\n"
      "57.1%  █████▊  2.00 ms        1  a            1\n"
      "42.9%  ████▎   1.50 ms        2  (2 more)\n");
}

TEST(ReportText, FitsAnyTerminalAndLetsNoNameCommandIt) {
  const auto report = report_on_files(
      {"/" + std::string(300, 'x'), "/数数数数数数数数数数数数数数数数数数数数\x1b[2J"});
  for (size_t columns = 30; columns < 140; ++columns) {
    for (const auto shape : {ReportShape::Kind::kFlat, ReportShape::Kind::kNested}) {
      const std::string text = written(report_result(report, {shape}), Format::kText, {columns});
      EXPECT_EQ(text.find('\x1b'), std::string::npos);
      for (const std::string_view line : split(text, '\n')) EXPECT_LE(display_width(line), columns);
    }
  }
}

TEST(LayoutText, MarksEveryCacheLineInOrder) {
  analysis::LayoutReport result = {report_on_files({"/a"})};
  result.layouts = {{{.type = query::Identity::of_text("Wide"),
                      .size = 320,
                      .fields = {{.name = "text", .offset = 0, .size = 130, .hole_after = 62},
                                 {.name = "tail", .offset = 192, .size = 128}}}}};
  EXPECT_THAT(written(layout_result(result), Format::kText),
              testing::ContainsRegex("text\n +64 +-- cache lines 1 to 2, within it --\n"
                                     " +130 +62 +.hole.\n +192 +-- cache line 3 --\n.*tail\n"
                                     " +256 +-- cache line 4, within it --\n"));
}

TEST(Shorten, GivesUpWhatSaysLeastFirst) {
  const std::string name =
      "db::index::Tree<std::pair<std::__cxx11::basic_string<char>, int>>::insert";
  EXPECT_EQ(shorten(name, 80), name);
  EXPECT_EQ(shorten(name, 50), "db::index::Tree<std::pair<…>>::insert");
  EXPECT_EQ(shorten(name, 30), "db::index::Tree<…>::insert");
  EXPECT_EQ(shorten(name, 16), "Tree<…>::insert");
  EXPECT_EQ(shorten("abcdefghij", 5), "ab…ij");
  EXPECT_EQ(shorten("Stream<char, Traits>::operator<<", 25), "Stream<…>::operator<<");
}

}  // namespace
}  // namespace memprof::render
