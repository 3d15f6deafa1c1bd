// Chromium is slow to start, so each test takes it through several pages.

#include "page/browser.h"

#include <iostream>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/output_file.h"
#include "formats/memprof/file.h"
#include "page/crowd.h"
#include "render/page/html_diff.h"
#include "render/page/html_report.h"
#include "support/command.h"
#include "support/shop_recording.h"

namespace memprof::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const std::string markup(kMarkupName);

class InBrowser : public testing::Test {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_PROGRAM("chromium");
    browser.emplace();
  }
  void TearDown() override {
    if (browser) {
      EXPECT_THAT(browser->problems, IsEmpty());
    }
  }

  void show(const std::string& page) {
    browser->open(folder.write(std::to_string(++page_count) + ".html", page));
    EXPECT_EQ(browser->value("document.images.length"), 0);
  }
  void show_report(const std::string& recording, const Arguments& more = {}) {
    const Outcome outcome =
        run_memprof(Arguments{"report", "-i", recording, "--format=html"} + more);
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    show(outcome.out);
  }
  void show_shop(const Arguments& more = {}) {
    shop_recording().save(folder / "shop.data");
    show_report(folder / "shop.data", more);
  }

  std::vector<std::string> texts(const std::string& selector) { return browser->texts(selector); }
  std::vector<std::string> names() { return texts("tbody td:first-child code"); }
  std::vector<std::string> objects() { return texts("tr[aria-level='1'] code"); }
  /// Whether the heat map has paint near a point, given as fractions from its top left.
  bool painted(double x, double y) {
    return browser->value(fmt::format(
        R"(((map) => {{
          const pen = new OffscreenCanvas(5, 9).getContext("2d");
          pen.drawImage(map, 2 - map.width * {}, 4 - map.height * {});
          return pen.getImageData(0, 0, 5, 9).data.some(Boolean);
        }})(document.querySelector("canvas")))",
        x, y));
  }

  void check_first_view();
  void check_table();
  void check_time_range();
  void check_theme_and_policy();

  TempDir folder;
  std::optional<Browser> browser;
  int page_count = 0;
};

void InBrowser::check_first_view() {
  EXPECT_THAT(texts("h1"), ElementsAre("shop " + markup));
  // The sweep takes 37.5% of the time, and nearly all of that is waiting.
  const auto lost = testing::MatchesRegex("3[3-7]\\..%");
  EXPECT_THAT(texts(".ranked b"), ElementsAre(lost, "0.0%", "0.0%"));
  EXPECT_THAT(texts(".findings .faint"), Contains(HasSubstr("Bound by memory")));
  EXPECT_THAT(texts(".figure"), ElementsAre(lost, "None found", "2 → 1 line"));
  EXPECT_THAT(names(), ElementsAre("orders", "Order::price", "book.cpp:10", "Order::id", markup,
                                   HasSubstr("=cmd"), "[no access]"));
  EXPECT_THAT(texts("#layout .line > div"),
              ElementsAre("id\n25.0%", "note", "note", "price\n75.0%"));
  EXPECT_THAT(texts("#latency .label"),
              ElementsAre("L2 (estimate)25.0%", "RAM (estimate)75.0%", "ns"));
  // The sweep rises from the bottom left, and is over at 24 ms of 64.
  EXPECT_TRUE(painted(0.375 / 4, 0.75));
  EXPECT_TRUE(painted(0.375 * 3 / 4, 0.25));
  EXPECT_FALSE(painted(0.375 / 4, 0.25));
}

void InBrowser::check_table() {
  browser->click("tbody tr:nth-child(5)");
  EXPECT_THAT(texts("#heat .subject"), ElementsAre(markup));
  EXPECT_THAT(texts("tbody tr:nth-child(6) code"), ElementsAre(markup));
  EXPECT_THAT(texts("#layout"), IsEmpty());
  for (const char* key : {"ArrowLeft", "ArrowUp", "ArrowRight"}) browser->press(key);
  EXPECT_THAT(names(), ElementsAre("orders", "Order::price", "book.cpp:10", "Order::id",
                                   "book.cpp:20", markup, HasSubstr("=cmd"), "[no access]"));
  EXPECT_THAT(texts("#heat .subject"), ElementsAre("orders"));

  browser->click("th:last-child button");
  browser->click("th:last-child button");
  EXPECT_THAT(objects(), ElementsAre("[no access]", HasSubstr("=cmd"), markup, "orders"));

  browser->click("#objects input");
  browser->call("Input.insertText", {{"text", "CPP:2"}});
  EXPECT_THAT(names(), ElementsAre("orders", "Order::id", "book.cpp:20"));
}

void InBrowser::check_time_range() {
  browser->drag(".timeline", 24.5 / 64, 39.5 / 64);
  EXPECT_THAT(texts("#timeline .subject"), ElementsAre("24.0 ms to 40.0 ms"));
  EXPECT_THAT(texts("tr[aria-level='1'] .meter"), ElementsAre("0.0%", "0.0%"));
  EXPECT_THAT(texts("tr[aria-level='1'] td:last-child"), ElementsAre("80", "80"));
  EXPECT_THAT(texts("#layout .line > div"), Contains("id\n100.0%"));
  EXPECT_THAT(texts("#latency .level"), ElementsAre("L2 (estimate)"));
  browser->press("Home");
  browser->press("ArrowRight", true);
  EXPECT_THAT(texts("#objects .subject"), ElementsAre("20 samples"));
  browser->press("Escape");
  EXPECT_THAT(texts("#objects .subject"), ElementsAre("640 samples"));
}

void InBrowser::check_theme_and_policy() {
  const std::string background = "getComputedStyle(document.body).backgroundColor";
  const nlohmann::json before = browser->value(background);
  browser->click("#theme");
  EXPECT_NE(browser->value(background), before);

  ASSERT_THAT(browser->problems, IsEmpty());
  EXPECT_EQ(browser->value("fetch('data:,text').then(() => 'allowed', () => 'refused')"),
            "refused");
  EXPECT_THAT(std::exchange(browser->problems, {}), Contains(HasSubstr("Content Security Policy")));
}

TEST_F(InBrowser, TheReportDrawsFiltersAndOpensRows) {
  show_shop();
  check_first_view();
  check_table();
  show_shop();
  check_time_range();
  check_theme_and_policy();
  show_shop({"--where", "object=absent"});
  EXPECT_THAT(texts("main"), ElementsAre(HasSubstr("no samples")));
}

TEST_F(InBrowser, ContendedLinesAndVerdictsAreDrawn) {
  const profile::Profile profile = shop_recording().profile();
  const auto named = query::Identity::of_text;
  const analysis::ContendedLine line = {
      .object = named(markup),
      .share = 0.4,
      .uses =
          {{{.tid = 1, .width = 8, .stores = 9, .seen = 9}, {}, {}, named("Stats::hits")},
           {{.tid = 2, .offset = 32, .width = 8, .loads = 5, .seen = 5}, {}, {}, named(markup)}},
      .verdict = analysis::SharingVerdict::kFalseSharing,
      .remedies = {
          {analysis::Remedy::Kind::kSeparateObjects, {{{}, named(markup)}, {{}, named("stats")}}}}};
  show(render::report_html(
      {&profile, 1}, analysis::build_picture({&profile, 1}, {}),
      {.conclusion = analysis::Sharing::Conclusion::kContended, .lines = {line}}));
  EXPECT_THAT(texts(".alarm .figure"), ElementsAre("40.0%"));
  EXPECT_THAT(texts("#sharing .line > div"), ElementsAre("W\nhits", "R\n" + markup));
  EXPECT_EQ(browser->value("[...document.querySelectorAll('#sharing .line > div')][1].style.left"),
            "50%");

  const analysis::Change grew = {
      .identities = {named(markup)}, .before = 2e6, .after = 3e6, .significant = true};
  const analysis::Change steady = {.identities = {named("steady")}, .before = 4e6, .after = 3.9e6};
  const analysis::Comparison comparison = {
      .keys = query::parse_keys("object"),
      .tables = {{"cpu-clock", "ns", {.before = 6e6, .after = 6.9e6}, {grew, steady}}}};
  show(render::diff_html(comparison));
  EXPECT_THAT(texts(".figure"), ElementsAre("+15.0%", "+1.00 ms (+50.0%)", "None"));
  EXPECT_THAT(names(), ElementsAre(markup, "steady"));
  browser->click("th:nth-child(5) button");
  EXPECT_THAT(names(), ElementsAre("steady", markup));

  gate::Verdict verdict = {
      .outcome = gate::Outcome::kFail,
      .findings = {{.outcome = gate::Outcome::kFail, .subject = {{named(markup)}}}}};
  for (const size_t rows : {0, 2}) {
    show(render::verdict_html(verdict));
    EXPECT_THAT(texts(".alarm .figure"), ElementsAre("regression"));
    EXPECT_THAT(texts(".rule"), ElementsAre(HasSubstr(markup)));
    EXPECT_EQ(names().size(), rows);
    verdict.comparison = comparison;
  }
}

TEST_F(InBrowser, RealRecordingsAreDrawn) {
  SKIP_WITHOUT_SHARED();
  for (const char* name : {"mem-zen4-ibs-c2c-seqlock", "pipe-3.4", "mem-cometlake-c2c-make"}) {
    show_report(shared_path(fmt::format("recordings/{}.data", name)));
    EXPECT_FALSE(objects().empty()) << name;
  }
  EXPECT_THAT(texts("#latency .level"), Contains("L3 hit"));
  const std::vector<std::string> loads = texts("#objects .subject");
  browser->click("main > .choices button:last-child");
  EXPECT_NE(texts("#objects .subject"), loads);
}

/// A measurement, for the manual.
TEST_F(InBrowser, DISABLED_TenMillionSamples) {
  OutputFile file(folder / "crowd.data", 0600);
  formats::write_memprof_file(crowded_profile(10'000'000).recording(), file.fd(), file.path());
  file.publish();
  const std::string page = run_memprof({"report", "-i", file.path(), "--format=html"}).out;
  show(page);
  EXPECT_THAT(texts("#objects .subject"), ElementsAre("10,000,000 samples"));
  std::cout << page.size() << " bytes, drawn after "
            << browser->value(
                   "new Promise((done) => requestAnimationFrame(() => "
                   "setTimeout(() => done(Math.round(performance.now())))))")
            << " ms\n";
  EXPECT_LT(page.size(), 5'000'000U);
}

}  // namespace
}  // namespace memprof::test
